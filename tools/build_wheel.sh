#!/usr/bin/env bash
# Build an sdist and, from it, a manylinux cp311-abi3 wheel with OpenMP bundled, into dist/.
set -euo pipefail
cd "$(dirname "$0")/.."

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
python3 -m venv "$scratch/venv"
export PATH="$scratch/venv/bin:$PATH"
pip install --quiet build auditwheel patchelf abi3audit

FASTFACE_OPENMP=1 python -m build --outdir "$scratch/built" . >"$scratch/log" 2>&1 ||
    { cat "$scratch/log"; exit 1; }
auditwheel repair --wheel-dir "$scratch/repaired" "$scratch"/built/*.whl
abi3audit --strict --summary "$scratch"/repaired/*.whl
mkdir -p dist
cp -v "$scratch"/built/*.tar.gz "$scratch"/repaired/*.whl dist/
