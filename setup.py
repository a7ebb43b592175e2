"""Compiles the kernels: the modules named `*_kernel.py`. The rest of the build is in pyproject.toml.

TEXTCLF_LEAN=1 builds the lean package, which depends only on what linear models need.
"""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from setuptools import Distribution, Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

NO_COMPILER = """
textclf needs a C compiler and the Python headers to install from source, and could not use them.
  Debian, Ubuntu:  apt-get install build-essential python3-dev
  Fedora:          dnf install gcc python3-devel
  macOS:           xcode-select --install
"""

CHECK_BOUNDS = os.environ.get("TEXTCLF_BOUNDSCHECK") == "1"
LEAN = os.environ.get("TEXTCLF_LEAN") == "1"

# Cython's support code for memoryviews and functions is some 20,000 lines of C. It is compiled once, into this module,
# and not into each kernel. Indexing a memoryview stays inline.
SHARED_MODULE = "textclf_cli._cython_shared"


class LeanDistribution(Distribution):
    """The same code, with the dependencies of requirements-lean.txt and a version that ends in `+lean`.

    pip then finds nothing missing, as it would after `--no-deps`. An extra cannot do this: it only adds dependencies.
    """

    def parse_config_files(self, *args, **kwargs):
        super().parse_config_files(*args, **kwargs)
        lines = Path("requirements-lean.txt").read_text().splitlines()
        requirements = [line for line in lines if not line.startswith("#")]
        self.install_requires = self.metadata.install_requires = requirements
        self.metadata.version += "+lean"


class BuildKernels(build_ext):
    def build_extensions(self):
        with TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except (CCompilerError, ExecError, PlatformError, OSError):
                raise SystemExit(NO_COMPILER) from None
        self.parallel = usable_cores()
        super().build_extensions()


def usable_cores():
    """The cores that this process may run on, which in a container can be far fewer than the machine's."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def extensions():
    """Translates the kernels to C on all cores, and returns them with the module that they share."""
    shared = Extension(SHARED_MODULE, [SHARED_MODULE.replace(".", "/") + ".c"], extra_compile_args=["-O2", "-g0"])
    kernels = [
        # Fused multiply-adds would round differently from one CPU to the next.
        Extension(
            ".".join(path.with_suffix("").parts),
            [str(path)],
            extra_compile_args=["-O3", "-g0", "-funroll-loops", "-ffp-contract=off"],
        )
        for path in sorted(Path("textclf_cli").rglob("*_kernel.py"))
    ]
    return cythonize(
        [shared, *kernels],
        nthreads=usable_cores(),
        shared_utility_qualified_name=SHARED_MODULE,
        build_dir="build/checked" if CHECK_BOUNDS else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECK_BOUNDS,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    )


# Where processes are spawned, as on macOS, Cython's workers import this file again.
if __name__ == "__main__":
    setup(
        distclass=LeanDistribution if LEAN else Distribution,
        cmdclass={"build_ext": BuildKernels},
        ext_modules=extensions(),
    )
