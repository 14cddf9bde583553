// The worker protocol, for the peers in JavaScript. They read only headers.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** JSON has no bigint, no -0 and nothing that is not finite. Those floats go as the bits of an f64. */
function exactly(_, value) {
  if (typeof value === "bigint") return String(value);
  if (typeof value !== "number" || (Number.isFinite(value) && !Object.is(value, -0))) return value;
  return `0x${Buffer.from(Float64Array.of(value).buffer).reverse().toString("hex")}`;
}

/** `parse` is the peer's own, and throws to reject a file. `dump` turns what it gives into a dump. */
export async function serve(parse, dump) {
  const rejected = (error) => ({ verdict: "rejected", reason: error.message });
  for await (const line of createInterface({ input: process.stdin })) {
    const [task, file, folder] = line.split("\t");
    if (task === "read") {
      writeFileSync(join(folder, "dump.json"), JSON.stringify(await parse(file).then(dump, rejected), exactly));
    }
    console.log(task === "hello" ? "@ok read" : "@ok");
  }
}
