"""Show users their data: its size beside other formats, what a file holds, and pictures."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphexport.report.comparison import Comparison, Row, compare

__all__ = ["Comparison", "Row", "compare"]


def __getattr__(name: str) -> Any:
    """The other reports need none of the libraries that a comparison loads."""
    if name in __all__:
        return getattr(import_module(f"{__name__}.comparison"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
