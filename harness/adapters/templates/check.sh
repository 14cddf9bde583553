#!/bin/sh
# Runs the whole corpus on each template. Needs python3, node and cc.
# Usage: check.sh [GGUFCHECK], which by default is built from this tree.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

run() {
    if [ -n "$binary" ]; then "$binary" "$@"; else cargo run --quiet --manifest-path "$here/../../cli/Cargo.toml" -- "$@"; fi
}

check() {
    run test --adapter "$2" >"$scratch/report" || { cat "$scratch/report"; exit 1; }
    # Giving up on a type would pass too.
    for type in F32 Q8_0; do
        grep -Eq "^$type .* [0-9]+ passed\$" "$scratch/report" || { echo "$1 does not decode all of $type"; exit 1; }
    done
    echo "$1: $(tail -n 1 "$scratch/report")"
}

binary=${1:-}
cc -std=c11 -O1 -Wall -Wextra -Werror -o "$scratch/adapter" "$here/adapter.c" -lm
check adapter.c "$scratch/adapter"
check adapter.py "python3 '$here/adapter.py'"
check adapter.mjs "node '$here/adapter.mjs'"
