"""Build the kernels once for each instruction set, against the limited API of Python 3.11."""

import os
import platform
import sys
import sysconfig
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

CORE = Path("src/fastface/_core")
LIMITED_API = not sysconfig.get_config_var("Py_GIL_DISABLED")

# Never -ffast-math, which can turn on flush-to-zero for the whole process, nor -march=native.
FLAGS = ["-O3", "-g0", "-ffp-contract=fast", "-fno-math-errno", "-fno-wrapv"]
FLAGS += ["-fno-strict-aliasing", "-Wno-unused-function"]  # scratch memory is reused across types
AVX2 = ["-mavx2", "-mfma", "-mbmi", "-mpopcnt"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512dq", "-mavx512bw", "-mavx512vl", "-mprefer-vector-width=512"]
BUILDS = {"_cpu": [], "_baseline": []}
if (
    (os.environ.get("_PYTHON_HOST_PLATFORM") or platform.machine())
    .lower()
    .endswith(("x86_64", "amd64"))
):
    BUILDS |= {"_avx2": AVX2, "_avx512": AVX512}

if sys.platform == "win32":  # MinGW's GCC does not align the stack for vectors past 16 bytes
    FLAGS.append("-Wa,-muse-unaligned-vector-move")

# The tiles rely on inlining to turn their loop counts into constants.
MACROS = [("CYTHON_INLINE", "inline __attribute__((always_inline))")]
if LIMITED_API:
    MACROS.append(("Py_LIMITED_API", "0x030B0000"))


class BuildKernels(build_ext):
    """Add OpenMP where the compiler has it. FASTFACE_OPENMP=1 requires it, and 0 leaves it out."""

    def finalize_options(self):
        if sys.platform == "win32":  # MSVC has no vector types
            self.compiler = self.compiler or "mingw32"
        super().finalize_options()
        self.parallel = self.parallel or min(len(BUILDS), os.cpu_count() or 1)

    def build_extensions(self):
        compiling, linking = ["-fopenmp"], ["-fopenmp"]
        if sys.platform == "darwin":
            compiling, linking = ["-Xpreprocessor", "-fopenmp"], ["-lomp"]
        wanted = os.environ.get("FASTFACE_OPENMP")
        if wanted == "1" or (wanted != "0" and self.builds_openmp(compiling, linking)):
            for extension in self.extensions:
                extension.extra_compile_args += compiling
                extension.extra_link_args += linking
        else:
            self.warn("building without OpenMP: the kernels will use one thread")
        super().build_extensions()

    def builds_openmp(self, compiling, linking):
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.c")
            source.write_text("#include <omp.h>\nint main(void) { return omp_get_max_threads(); }")
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=compiling)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=linking)
            except (CompileError, LinkError):
                return False
        return True


setup(
    ext_modules=cythonize(
        [
            Extension(
                f"fastface._core.{name}",
                [(CORE / f"{name}.pyx").as_posix()],
                include_dirs=[CORE.as_posix(), (CORE / "kernels").as_posix()],
                depends=[header.as_posix() for header in CORE.rglob("*.h")],
                define_macros=MACROS,
                extra_compile_args=FLAGS + flags,
                py_limited_api=LIMITED_API,
            )
            for name, flags in BUILDS.items()
        ],
        build_dir="build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": False,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
            "cpow": True,
            "auto_pickle": False,
        },
    ),
    cmdclass={"build_ext": BuildKernels},
    options={"bdist_wheel": {"py_limited_api": "cp311"}} if LIMITED_API else {},
)
