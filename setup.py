"""Compile every module that imports ``cython``; the rest of the build is in pyproject.toml."""

import os
import re
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

if sys.maxsize < 1 << 32:
    raise SystemExit("graphexport needs a 64-bit Python: its engine relies on that object layout.")
if sysconfig.get_config_var("Py_GIL_DISABLED"):
    raise SystemExit(
        "graphexport does not support free-threaded Python: its engine relies on the GIL and on "
        "the standard build's object layout. Install it with the standard build of this version."
    )

COMPILED = [
    path
    for path in sorted(Path("graphexport").rglob("*.py"))
    if re.search(r"^import cython\b", path.read_text(encoding="utf-8"), re.MULTILINE)
]

# A sanitized build (.ci/sanitize) brings flags of its own.
OWN_FLAGS = os.name == "nt" or "-fsanitize" in os.environ.get("CFLAGS", "")


def remove_stale_extensions(root: Path) -> None:
    """Python prefers an extension to the source, even once the module is no longer compiled."""
    for path in [*root.glob("graphexport/**/*.so"), *root.glob("graphexport/**/*.pyd")]:
        source = path.relative_to(root).with_name(path.name.partition(".")[0] + ".py")
        if source not in COMPILED:
            path.unlink()


class BuildOnce(build_ext):
    """Let every way of building share its work, and leave the checkout importable."""

    def run(self) -> None:
        if self.inplace:
            # An editable install would use a temporary folder, and so compile all each time.
            self.build_lib = f"build/lib.{sysconfig.get_platform()}-{sys.implementation.cache_tag}"
        remove_stale_extensions(Path())
        remove_stale_extensions(Path(self.build_lib))
        super().run()
        if not self.inplace:
            # After `pip install .`, a Python started in this folder imports the checkout.
            self.copy_extensions_to_source()


setup(
    cmdclass={"build_ext": BuildOnce},
    ext_modules=cythonize(
        [
            Extension(
                ".".join(path.with_suffix("").parts),
                [path.as_posix()],
                # Opens CPython's own header for the layout of dicts: see cpython/layout.pxd.
                define_macros=[("Py_BUILD_CORE_MODULE", None)],
                extra_compile_args=[] if OWN_FLAGS else ["-O3", "-g0", "-fno-plt"],
            )
            for path in COMPILED
        ],
        build_dir="build/cython",
        compiler_directives={"language_level": 3, "cdivision": True, "auto_pickle": False},
    ),
    options={"build_ext": {"parallel": os.cpu_count()}},
)
