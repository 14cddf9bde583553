// A ggufcheck adapter to copy: ggufcheck test --adapter "node adapter.mjs"
//
// Keep `main`, and make `read` and `dequantize` call your implementation. As they stand they are a small one
// that decodes F32 and Q8_0, and needs only Node.js.

import { openSync, readSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

function main(file, folder) {
  let dump;
  try {
    dump = { verdict: "ok", ...read(file) };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error; // Anything but your refusals should show as a crash.
    dump = { verdict: "rejected", reason: error.message };
  }
  dump.tensors?.forEach((tensor, index) => {
    const values = dequantize(file, tensor);
    if (values) writeFileSync(join(folder, `${index}.bin`), values);
  });
  // A 64-bit integer of the metadata may be a decimal string.
  const json = JSON.stringify(dump, (_, value) => (typeof value === "bigint" ? String(value) : value));
  writeFileSync(join(folder, "dump.json"), json);
}

/** A Float32Array or its bytes, or nothing if you lack the type. */
function dequantize(file, { type, offset, n_bytes }) {
  const blocks = Buffer.alloc(n_bytes);
  readSync(openSync(file), blocks, { position: offset });
  if (type === "F32") return blocks;
  if (type === "Q8_0") {
    return new Float32Array((n_bytes / 34) * 32).map((_, index) => {
      const block = (index >> 5) * 34;
      return blocks.readInt8(block + 2 + (index & 31)) * half(blocks.readUInt16LE(block));
    });
  }
}

/** Only `tensors` is required, each with `name`, `type` and `ne`. What else you give is compared too. */
function read(file) {
  const [descriptor, { size }] = [openSync(file), statSync(file)];
  let position = 0;
  const take = (count) => {
    ensure(count <= size - position, "the file ends in the header");
    const bytes = Buffer.alloc(count);
    position += readSync(descriptor, bytes, { position });
    return bytes;
  };
  const u32 = () => take(4).readUInt32LE();
  const u64 = () => take(8).readBigUInt64LE();
  const readers = {
    u8: () => take(1).readUInt8(),
    i8: () => take(1).readInt8(),
    u16: () => take(2).readUInt16LE(),
    i16: () => take(2).readInt16LE(),
    u32,
    i32: () => take(4).readInt32LE(),
    f32: () => `0x${u32().toString(16)}`, // As bits, because JSON has no NaN.
    bool: () => take(1)[0] !== 0,
    string: () => ({ hex: take(Number(u64())).toString("hex") }), // Or a plain string, if it is UTF-8.
    array: () => ensure(false, "an array in an array"),
    u64,
    i64: () => take(8).readBigInt64LE(),
    f64: () => `0x${u64().toString(16)}`,
  };
  const valueType = () => Object.keys(readers)[u32()] ?? ensure(false, "unknown type of value");
  const repeat = (count, item) => {
    const items = [];
    while (items.length < count) items.push(item());
    return items;
  };
  const entry = () => {
    const [key, type] = [readers.string(), valueType()];
    if (type !== "array") return { key, type, value: readers[type]() };
    const item_type = valueType();
    return { key, type, item_type, value: repeat(u64(), readers[item_type]) };
  };
  const tensor = () => {
    const [name, ne] = [readers.string(), repeat(u32(), u64).map(Number)];
    const [type, blockLen, blockBytes] = TENSOR_TYPES[u32()] ?? ensure(false, "unknown tensor type");
    ensure((ne[0] ?? 1) % blockLen === 0, "a row is not whole blocks");
    const n_bytes = (ne.reduce((product, length) => product * length, 1) / blockLen) * blockBytes;
    return { name, type, ne, offset: Number(u64()), n_bytes };
  };

  const [magic, version, nTensors, nKeys] = [take(4).toString(), u32(), u64(), u64()];
  ensure(magic === "GGUF" && [2, 3].includes(version), "not GGUF version 2 or 3");
  const [metadata, tensors] = [repeat(nKeys, entry), repeat(nTensors, tensor)];
  const keys = new Map(metadata.map((entry) => [Buffer.from(entry.key.hex, "hex").toString(), entry]));
  const names = new Set(tensors.map(({ name }) => name.hex));
  ensure(keys.size === metadata.length && names.size === tensors.length, "a name is repeated");
  const alignment = keys.get("general.alignment") ?? { type: "u32", value: 32 };
  ensure(alignment.type === "u32" && alignment.value > 0, "bad alignment");
  for (const tensor of tensors) {
    tensor.offset += Math.ceil(position / alignment.value) * alignment.value;
    ensure(tensor.offset + tensor.n_bytes <= size, "the file ends in the data");
  }
  return { version, metadata, tensors };
}

// Id, name, values in a block, bytes in a block.
const TYPES = `
0:F32:1:4 1:F16:1:2 2:Q4_0:32:18 3:Q4_1:32:20 6:Q5_0:32:22 7:Q5_1:32:24 8:Q8_0:32:34 9:Q8_1:32:36 10:Q2_K:256:84
11:Q3_K:256:110 12:Q4_K:256:144 13:Q5_K:256:176 14:Q6_K:256:210 15:Q8_K:256:292 16:IQ2_XXS:256:66
17:IQ2_XS:256:74 18:IQ3_XXS:256:98 19:IQ1_S:256:50 20:IQ4_NL:32:18 21:IQ3_S:256:110 22:IQ2_S:256:82
23:IQ4_XS:256:136 24:I8:1:1 25:I16:1:2 26:I32:1:4 27:I64:1:8 28:F64:1:8 29:IQ1_M:256:56 30:BF16:1:2
34:TQ1_0:256:54 35:TQ2_0:256:66 39:MXFP4:32:17 40:NVFP4:64:36 41:Q1_0:128:18 42:Q2_0:64:18 43:F8_E4M3:1:1`;
const TENSOR_TYPES = Object.fromEntries(
  Array.from(TYPES.matchAll(/(\d+):(\w+):(\d+):(\d+)/g), ([, id, name, len, size]) => [id, [name, +len, +size]]),
);

function half(bits) {
  const [sign, exponent, fraction] = [bits >> 15 ? -1 : 1, (bits >> 10) & 31, bits & 1023];
  if (exponent === 31) return fraction ? NaN : sign * Infinity;
  return sign * (exponent ? (1024 + fraction) * 2 ** (exponent - 25) : fraction * 2 ** -24);
}

class Refusal extends Error {}

function ensure(condition, reason) {
  if (!condition) throw new Refusal(reason);
}

main(...process.argv.slice(2));
