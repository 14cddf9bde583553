// The parser of @huggingface/gguf. It has no dequantizer.

import { GGMLQuantizationType, GGUFValueType, gguf } from "@huggingface/gguf";
import { serve } from "../common/worker.mjs";

const typeName = (id) => GGUFValueType[id].replace("UINT", "u").replace("INT", "i").replace("FLOAT", "f");

function encode(type, value) {
  const bits = (floats) => `0x${Buffer.from(floats.buffer).reverse().toString("hex")}`;
  if (type === GGUFValueType.FLOAT32) return bits(Float32Array.of(value));
  if (type === GGUFValueType.FLOAT64) return bits(Float64Array.of(value));
  return value;
}

function entry([key, { type, subType, value }]) {
  if (type !== GGUFValueType.ARRAY) return { key, type: typeName(type), value: encode(type, value) };
  return { key, type: "array", item_type: typeName(subType), value: value.map((item) => encode(subType, item)) };
}

function dump({ typedMetadata: { version, tensor_count, kv_count, ...keys }, tensorInfos, tensorDataOffset }) {
  // A file of a type that is newer than its list of names is unsupported, not misread.
  if (tensorInfos.length && !tensorInfos.some(({ dtype }) => dtype in GGMLQuantizationType)) {
    return { verdict: "rejected", reason: "it has no name for this type" };
  }
  // It does not say what the items of an inner array are, which the protocol needs.
  const nested = Object.values(keys).some(({ subType }) => subType === GGUFValueType.ARRAY);
  return {
    verdict: "ok",
    version: version.value,
    data_offset: Number(tensorDataOffset),
    metadata: nested ? undefined : Object.entries(keys).map(entry),
    tensors: tensorInfos.map(({ name, dtype, shape, offset }) => ({
      name,
      type: GGMLQuantizationType[dtype] ?? `unknown-${dtype}`,
      ne: shape.map(Number),
      offset: offset < 2 ** 52 ? Number(tensorDataOffset + offset) : undefined, // A larger sum would be inexact.
    })),
  };
}

await serve((file) => gguf(file, { allowLocalFile: true, typedMetadata: true }), dump);
