#!/usr/bin/env bash
# Follows the walk-through of docs/adding-a-format.md in a copy of the tree, with the commands and code that it shows.
set -euo pipefail
cd "$(dirname "$0")/.."

target=${CARGO_TARGET_DIR:-$PWD/target}
work=$target/guide
# The copy has a target folder of its own. It starts as ours, so that only this workspace's crates are built again.
if [ ! -d "$work/target" ] && [ -d "$target/debug" ]; then
    mkdir -p "$work/target/debug"
    cp -Rp "$target"/debug/{.fingerprint,build,deps} "$work/target/debug"
fi
rm -rf "$work/tree"
mkdir -p "$work/tree"
git ls-files -z --cached --others --exclude-standard | tar --null --files-from - -c | tar -xm -C "$work/tree"
export CARGO_TARGET_DIR=$work/target
cd "$work/tree"
git init --quiet
git add --all

# The Nth block of code in a language.
block() { awk -v start="\`\`\`$1" -v n="$2" '/^```$/ { on = 0 } on; $0 == start && ++seen == n { on = 1 }' docs/adding-a-format.md; }
follow() { bash -eux <<<"$(block sh "$1")"; }
format=harness/gguf/src/formats/demo7.rs

follow 1
block python 1 >reference/workers/demo7.py
block rust 1 >$format
follow 2
follow 3
test -s demo7.npy
grep --quiet '^## DEMO7' docs/formats.md
cargo run --quiet -- test demo7 --json >"$work/report.json"
grep --quiet '"DEMO7": *"exact"' "$work/report.json"

echo "Of the files that were there, only the list of formats and their page may have changed."
diff <(git diff --name-only) <(printf '%s\n' docs/formats.md harness/gguf/src/formats/mod.rs)

echo "With the sub-scales swapped by mistake, the report must name that field."
sed -i.right 's/with("scales", 4, packed(2))/with("scales", 4, at(|i| 20 - 4 * i))/' $format
cargo xtask record DEMO7
if cargo run --quiet -- test demo7 --json >"$work/report.json"; then exit 1; fi
tr -d ' \n' <"$work/report.json" | grep --quiet '"cause":"field".*"fields":\["sc"\]'
