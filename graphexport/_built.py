"""Refuse sources that were never compiled for this Python, which would fail obscurely later."""

import os
from importlib.machinery import EXTENSION_SUFFIXES

_FOLDER = os.path.dirname(__file__)

if not any(os.path.exists(os.path.join(_FOLDER, "api" + suffix)) for suffix in EXTENSION_SUFFIXES):
    import sysconfig

    if sysconfig.get_config_var("Py_GIL_DISABLED"):
        raise ImportError(
            "graphexport does not support free-threaded Python: use the standard build"
        )
    raise ImportError(
        f"graphexport in {_FOLDER} has not been compiled for this Python: "
        f"run `pip install .` or `make build` in {os.path.dirname(_FOLDER)}"
    )
