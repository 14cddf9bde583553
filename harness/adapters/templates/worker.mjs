// A ggufcheck worker to copy: ggufcheck test --worker "node worker.mjs"
//
// Declare your types in HELLO, and make `dequantize` call your implementation. As it stands it decodes Q8_0.

import { readFileSync, writeFileSync } from "node:fs";
import { createInterface } from "node:readline";

const HELLO = "dequantize=Q8_0";

/** `blocks` is a Buffer of whole rows of `columns` values. Gives a Float32Array. */
function dequantize(type, blocks, columns) {
  return new Float32Array((blocks.length / 34) * 32).map((_, index) => {
    const block = (index >> 5) * 34;
    return blocks.readInt8(block + 2 + (index & 31)) * half(blocks.readUInt16LE(block));
  });
}

function half(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

async function answer([task, type, columns, source, target]) {
  if (task === "hello") return `@ok ${HELLO}`;
  writeFileSync(target, await dequantize(type, readFileSync(source), Number(columns)));
  return "@ok";
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(await answer(line.split("\t")).catch((error) => `@error ${error}`));
}
