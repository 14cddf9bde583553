#!/usr/bin/env bash
# What CI runs on a Debian or Ubuntu machine that has Rust.
set -euo pipefail
cd "$(dirname "$0")/.."

if ! { command -v c++ && command -v curl && command -v node && python3 -c 'import ensurepip'; } >/dev/null 2>&1; then
    sudo=$([ "$(id -u)" = 0 ] || echo sudo)
    $sudo apt-get update
    $sudo apt-get install --yes --no-install-recommends curl g++ nodejs python3-venv
fi

cargo test
tools/check.sh
