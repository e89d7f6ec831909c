"""Keep Python object graphs: shared nodes and cycles, compact, fast and safe to read."""

from graphexport.errors import ClassError, ExportError, FormatError, GraphExportError, LimitError
from graphexport.limits import Limits

__all__ = ["ClassError", "ExportError", "FormatError", "GraphExportError", "LimitError", "Limits"]
