#!/usr/bin/env bash
# Every check: format, lints, the dumps against freshly built references, a part of the sweeps, and the tests.
set -euo pipefail
cd "$(dirname "$0")/.."

step() { printf '\n== %s\n' "$1"; }
need() {
    "${@:2}" >/dev/null 2>&1 || { echo "tools/check.sh needs $1, but \`${*:2}\` fails." >&2; exit 2; }
}
files() { git ls-files --cached --others --exclude-standard "$@"; }

python=${PYTHON:-python3}
need "Rust with rustfmt and clippy" cargo clippy --version
# shellcheck disable=SC2086 # CC may be "ccache gcc".
need "a C compiler (\$CC)" ${CC:-cc} --version
# shellcheck disable=SC2086
need "a C++ compiler (\$CXX)" ${CXX:-c++} --version
need "Node.js, for the JavaScript template" node --version
need "Python 3.11 to 3.14 with venv (\$PYTHON)" "$python" -c 'import ensurepip, sys; assert (3, 11) <= sys.version_info < (3, 15)'

step "Python tools"
venv=${CARGO_TARGET_DIR:-$PWD/target}/venv
"$python" -m venv "$venv"
# shellcheck disable=SC1091
. "$venv/bin/activate"
# A virtual environment has no user folder to install into.
export PIP_USER=0
pip install --quiet --disable-pip-version-check --requirement tools/requirements.txt

step "Format"
# `cargo fmt` would miss the formats, whose modules a macro declares, and the crates outside the workspace.
files '*.rs' | xargs rustfmt --check --edition 2024
ruff format --check .

step "Lints"
cargo clippy --locked --workspace --all-targets -- -D warnings
# Of the crates outside the workspace, those that need no peer.
cargo clippy --locked --manifest-path tools/bench/Cargo.toml --features ours -- -D warnings
cargo clippy --locked --manifest-path tools/fuzz/Cargo.toml -- -D warnings
RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --no-deps --lib
ruff check .
files '*.py' ':!*/tests/*' | xargs mypy --strict --ignore-missing-imports --scripts-are-modules

step "The codebooks, corpus and dumps, from the pinned references"
cargo xtask codebooks --check
cargo xtask llama-cpp --check
cargo xtask record --check

step "Sweeps"
cargo xtask sweep --quick

step "Tests, with those that need the references"
# One test plants every fault in every type, which takes minutes; docs/reports.md has its command.
cargo test --locked --quiet -- --include-ignored --skip in_every_type_and_arithmetic

step "The guide to adding a format"
tools/check-guide.sh

step "The adapter templates"
harness/adapters/templates/check.sh

step "The Python module"
maturin develop --quiet --locked --manifest-path harness/python/Cargo.toml
pytest --quiet harness/python

step "All checks passed"
