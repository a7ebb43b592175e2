"""Compiles the kernels: the modules named `*_kernel.py`. The rest of the build is in pyproject.toml."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CCompilerError, ExecError, PlatformError

NO_COMPILER = """
textclf needs a C compiler and the Python headers to install from source, and could not use them.
  Debian, Ubuntu:  apt-get install build-essential python3-dev
  Fedora:          dnf install gcc python3-devel
  macOS:           xcode-select --install
"""

CHECK_BOUNDS = os.environ.get("TEXTCLF_BOUNDSCHECK") == "1"


class BuildKernels(build_ext):
    def build_extensions(self):
        with TemporaryDirectory() as folder:
            probe = Path(folder, "probe.c")
            probe.write_text("#include <Python.h>\n")
            try:
                self.compiler.compile([str(probe)], output_dir=folder)
            except (CCompilerError, ExecError, PlatformError, OSError):
                raise SystemExit(NO_COMPILER) from None
        self.parallel = True
        super().build_extensions()


kernels = [
    # Fused multiply-adds would round differently from one CPU to the next.
    Extension(
        ".".join(path.with_suffix("").parts),
        [str(path)],
        extra_compile_args=["-O3", "-g0", "-funroll-loops", "-ffp-contract=off"],
    )
    for path in sorted(Path("textclf_cli").rglob("*_kernel.py"))
]

setup(
    cmdclass={"build_ext": BuildKernels},
    ext_modules=cythonize(
        kernels,
        build_dir="build/checked" if CHECK_BOUNDS else "build/cython",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECK_BOUNDS,
            "wraparound": False,
            "initializedcheck": False,
            "cdivision": True,
        },
    ),
)
