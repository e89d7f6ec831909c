"""Compile every module that imports ``cython``; the rest of the build is in pyproject.toml."""

import os
import re
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

COMPILED = [
    path
    for path in sorted(Path("graphexport").rglob("*.py"))
    if re.search(r"^import cython\b", path.read_text(encoding="utf-8"), re.MULTILINE)
]

# A sanitized build (.ci/sanitize) brings flags of its own.
OWN_FLAGS = os.name == "nt" or "-fsanitize" in os.environ.get("CFLAGS", "")

setup(
    ext_modules=cythonize(
        [
            Extension(
                ".".join(path.with_suffix("").parts),
                [path.as_posix()],
                # Opens CPython's own header for the layout of dicts: see codec/layout.pxd.
                define_macros=[("Py_BUILD_CORE_MODULE", None)],
                extra_compile_args=[] if OWN_FLAGS else ["-O3", "-g0"],
            )
            for path in COMPILED
        ],
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
