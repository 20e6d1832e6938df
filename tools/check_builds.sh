#!/usr/bin/env bash
# Build and test the package in the ways that .ci/run does not. Name some checks, or run them all:
#
#   wheel       the wheel in dist/ runs the demo with no compiler, on each Python in $PYTHONS
#   sources     so do installs from the sdist in dist/, and from this checkout's git URL
#   oldest      the oldest declared dependencies pass the tests
#   clang       the kernels match the reference when built by Clang,
#   serial      ... without OpenMP,
#   sanitizers  ... under AddressSanitizer and UBSan,
#   nehalem     ... on an x86 processor without AVX,
#   aarch64     ... and on 64-bit Arm.
#
# On Debian x86-64 it needs uv, micromamba, clang, libomp-dev, qemu-user and gcc-aarch64-linux-gnu.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
PYTEST=(-m pytest -q -p no:cacheprovider)
KERNEL_TESTS=("$root/tests/_core/test_kernels.py" "$root/tests/mixture/test_model.py")

# A clean copy, so that no object file of another build is used.
fresh_source() {
    rm -rf source && mkdir source
    git -C "$root" ls-files -z | (cd "$root" && xargs -0 cp --parents -t "$scratch/source")
}
fresh_venv() { rm -rf venv && uv venv --quiet --python "${1:-python3}" venv; }
install() { uv pip install --quiet --no-cache --python venv "$@"; }
install_source() { fresh_source && fresh_venv && install "$@" "./source[test]"; }
demo() { LOKY_MAX_CPU_COUNT=1 PATH="$scratch/venv/bin" fastface demo | sed -n '1p;/^supervector/{p;q}'; }

wheel() {
    for python in ${PYTHONS:-python3}; do
        fresh_venv "$python" && install --only-binary :all: "$root"/dist/*.whl
        venv/bin/python --version && demo
    done
}
sources() {
    fresh_venv && install "$root"/dist/*.tar.gz && demo
    fresh_venv && install "git+file://$root" && demo
}
oldest() {
    fresh_source && fresh_venv
    install --resolution lowest-direct --all-extras -r source/pyproject.toml
    install --no-deps ./source
    uv pip list --quiet --python venv | grep -iE '^(numpy|scipy|scikit|opencv|pillow|click|dask)'
    venv/bin/python "${PYTEST[@]}" "$root/tests"
}
clang() {
    CC=clang FASTFACE_OPENMP=1 install_source
    venv/bin/python "${PYTEST[@]}" "$root/tests/_core" "$root/tests/mixture/test_model.py"
}
serial() {
    FASTFACE_OPENMP=0 install_source
    venv/bin/fastface info | grep 'openmp: False'
    venv/bin/python "${PYTEST[@]}" "$root/tests/_core" "$root/tests/mixture/test_model.py"
}
sanitizers() {
    flags="-fsanitize=address,undefined -fno-sanitize-recover=all"
    CFLAGS="$flags" LDFLAGS="$flags" install_source
    LD_PRELOAD="$(gcc -print-file-name=libasan.so)" ASAN_OPTIONS=detect_leaks=0 \
        PYTHONMALLOC=malloc venv/bin/python "${PYTEST[@]}" --capture=sys "${KERNEL_TESTS[@]}"
}
nehalem() {
    install_source
    emulated=(env -u OPENBLAS_CORETYPE qemu-x86_64 -cpu Nehalem venv/bin/python)
    "${emulated[@]}" -m fastface info | grep '^available_kernels: baseline, reference'
    "${emulated[@]}" "${PYTEST[@]}" "${KERNEL_TESTS[@]}"
}
aarch64() {
    micromamba create --quiet --yes --prefix "$scratch/arm" --platform linux-aarch64 \
        --channel conda-forge python=3.11 >/dev/null
    fresh_source && fresh_venv
    CC=aarch64-linux-gnu-gcc LDSHARED="aarch64-linux-gnu-gcc -shared" FASTFACE_OPENMP=1 \
        CFLAGS="-I$scratch/arm/include/python3.11" _PYTHON_HOST_PLATFORM=linux-aarch64 \
        uv build --quiet --python venv --wheel --out-dir built source
    install --target arm/lib/python3.11/site-packages --python-version 3.11 \
        --python-platform aarch64-manylinux_2_31 built/*.whl pytest hypothesis
    emulated=(env -u OPENBLAS_CORETYPE qemu-aarch64 -L /usr/aarch64-linux-gnu arm/bin/python3.11)
    "${emulated[@]}" -c 'import platform, fastface; print(platform.machine(), fastface.info())'
    "${emulated[@]}" "${PYTEST[@]}" "${KERNEL_TESTS[@]}"
}

[[ $# -gt 0 ]] || set -- wheel sources oldest clang serial sanitizers nehalem aarch64
for check in "$@"; do
    echo "== $check"
    "$check"
done
