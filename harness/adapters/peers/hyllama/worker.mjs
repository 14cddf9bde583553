// hyllama's `ggufMetadata`. It has no dequantizer, and its keys have no types.

import { open } from "node:fs/promises";
import { ggufMetadata } from "hyllama";
import { serve } from "../common/worker.mjs";

const LARGEST_HEADER = 1 << 25;

/** It is given the start of the file, as its README advises. */
async function parse(file) {
  const handle = await open(file);
  const size = Math.min((await handle.stat()).size, LARGEST_HEADER);
  const { buffer } = await handle.read(new Uint8Array(size)).finally(() => handle.close());
  return ggufMetadata(buffer.buffer);
}

await serve(parse, ({ metadata: { version, tensorCount, ...keys }, tensorInfos }) => ({
  verdict: "ok",
  version,
  metadata: Object.entries(keys).map(([key, value]) => ({ key, value })),
  tensors: tensorInfos.map(({ name, type, shape }) => ({ name, type, ne: shape })),
}));
