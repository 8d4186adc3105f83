#!/usr/bin/env bash
# Fuzzes the readers for at most ten minutes, in 4 GB of address space, with bounds checks on.
set -euo pipefail
cd "$(dirname "$0")/.."
cache=$(mktemp -d)
trap 'rm -rf "$cache"' EXIT
ulimit -v 4000000
NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$cache \
    timeout 600 python -m pytest tests/test_fuzz.py --hypothesis-profile fuzz "$@"
