#!/bin/sh
# Runs the whole corpus on each template. Needs python3 with numpy, node, cc and clippy.
# Usage: check.sh [GGUFCHECK], which by default is built from this tree.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

run() {
    if [ -n "$binary" ]; then "$binary" "$@"; else cargo run --quiet --manifest-path "$here/../../cli/Cargo.toml" -- "$@"; fi
}

check() {
    run test "$2" "$3" --require "$4" >"$scratch/report" || { cat "$scratch/report"; exit 1; }
    echo "$1: $(tail -n 1 "$scratch/report" | cut -d ';' -f 1,2)"
}

binary=${1:-}
for name in adapter worker; do
    # shellcheck disable=SC2086
    ${CC:-cc} -std=c11 -O1 -Wall -Wextra -Werror -o "$scratch/$name" "$here/$name.c" -lm
done
clippy-driver --edition 2021 -D warnings -O -o "$scratch/rust" "$here/worker.rs"
check adapter.c --adapter "$scratch/adapter" F32,Q8_0
check adapter.py --adapter "python3 '$here/adapter.py'" F32,Q8_0
check adapter.mjs --adapter "node '$here/adapter.mjs'" F32,Q8_0
check worker.c --worker "$scratch/worker" Q8_0
check worker.py --worker "python3 '$here/worker.py'" Q8_0
check worker.mjs --worker "node '$here/worker.mjs'" Q8_0
check worker.rs --worker "$scratch/rust" Q8_0

# A template must hand every type to its decoder, or a wrong one would go untried.
sed 's/  if (type === "F32")/  if (type === "Q4_K") return new Float32Array((n_bytes \/ 144) * 256).fill(42);\n&/' \
    "$here/adapter.mjs" >"$scratch/wrong.mjs"
run test values/q4_k --adapter "node '$scratch/wrong.mjs'" | grep -q 'all of them are 42' || { echo "42 passes"; exit 1; }
