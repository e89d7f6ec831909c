"""Keep Python object graphs: shared nodes and cycles, compact, fast and safe to read."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphexport import _built  # noqa: F401  (first: it explains a missing build)
from graphexport.api import dumps, loads
from graphexport.errors import (
    ClassError,
    ExportError,
    FormatError,
    GraphExportError,
    LimitError,
    StoreError,
)
from graphexport.limits import Limits
from graphexport.model import Record, register

if TYPE_CHECKING:
    from graphexport.formats import Exporter, convert
    from graphexport.opening import dump, load, open
    from graphexport.report.compare.comparison import compare
    from graphexport.store.entry import Entry
    from graphexport.store.read.reader import Reader, Run
    from graphexport.store.write.writer import Writer

__all__ = [
    "ClassError",
    "Entry",
    "ExportError",
    "Exporter",
    "FormatError",
    "GraphExportError",
    "LimitError",
    "Limits",
    "Reader",
    "Record",
    "Run",
    "StoreError",
    "Writer",
    "compare",
    "convert",
    "dump",
    "dumps",
    "load",
    "loads",
    "open",
    "register",
]

_LAZY_MODULES = {
    **dict.fromkeys(["dump", "load", "open"], "opening"),
    **dict.fromkeys(["Reader", "Run"], "store.read.reader"),
    "Entry": "store.entry",
    **dict.fromkeys(["Exporter", "convert"], "formats"),
    "Writer": "store.write.writer",
    "compare": "report.compare.comparison",
}


def _load_lazily(name: str) -> Any:
    """Load the upper layers on first use, which keeps `import graphexport` cheap."""
    if name not in _LAZY_MODULES:
        raise AttributeError(f"module 'graphexport' has no attribute {name!r}")
    found = globals()[name] = getattr(import_module(f".{_LAZY_MODULES[name]}", __name__), name)
    return found


if not TYPE_CHECKING:  # A type checker that saw it would accept any misspelt name.
    __getattr__ = _load_lazily


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
