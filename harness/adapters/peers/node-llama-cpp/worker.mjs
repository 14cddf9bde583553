// node-llama-cpp's `readGgufFileInfo`, which is JavaScript and not llama.cpp's reader. Its keys have no types.

import { readGgufFileInfo } from "node-llama-cpp";
import { serve } from "../common/worker.mjs";

/** It nests keys at their dots. */
function entries(object, prefix = "") {
  return Object.entries(object).flatMap(([key, value]) =>
    value.constructor === Object ? entries(value, `${prefix}${key}.`) : [{ key: prefix + key, value }],
  );
}

/** Given any shard it describes the first, unless it is told not to splice. */
async function parse(file) {
  const read = (spliceSplitFiles) => readGgufFileInfo(file, { sourceType: "filesystem", spliceSplitFiles });
  const info = await read(false);
  return { ...info, model: info.metadata.split?.no === 0 ? await read(true) : undefined };
}

const place = (offset) => (Number.isSafeInteger(offset) ? offset : undefined);

await serve(parse, ({ version, metadata, tensorInfo, infoEndOffset, model }) => ({
  verdict: "ok",
  version,
  data_offset: place(infoEndOffset),
  metadata: entries(metadata),
  tensors: tensorInfo.map(({ name, ggmlType, dimensions, fileOffset }) => ({
    name,
    type: ggmlType,
    ne: dimensions,
    offset: place(fileOffset),
  })),
  model_tensors: model?.fullTensorInfo.map(({ name }) => name),
}));
