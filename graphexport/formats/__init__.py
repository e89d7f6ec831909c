"""JSON, CSV, XML and the rest, behind one exporter lifecycle and one kind of source."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from graphexport.formats.conversion import Converted, convert, read_entries, read_value
    from graphexport.formats.exporter import Exporter
    from graphexport.formats.json_parse import json_value
    from graphexport.formats.json_write import JsonLinesExporter, json_bytes
    from graphexport.formats.registry import OptionError, open_exporter, open_source
    from graphexport.formats.source import Entry, Source

__all__ = [
    "Converted",
    "Entry",
    "Exporter",
    "JsonLinesExporter",
    "OptionError",
    "Source",
    "convert",
    "json_bytes",
    "json_value",
    "open_exporter",
    "open_source",
    "read_entries",
    "read_value",
]

# A conversion loads only the two formats that it uses.
_MODULES = {
    "conversion": ("Converted", "convert", "read_entries", "read_value"),
    "exporter": ("Exporter",),
    "json_parse": ("json_value",),
    "json_write": ("JsonLinesExporter", "json_bytes"),
    "registry": ("OptionError", "open_exporter", "open_source"),
    "source": ("Entry", "Source"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
