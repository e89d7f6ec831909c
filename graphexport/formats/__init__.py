"""JSON, CSV, XML and the rest, behind one exporter lifecycle and one kind of source."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphexport.errors import OptionError

if TYPE_CHECKING:
    from graphexport.formats.base.exporter import Exporter
    from graphexport.formats.base.source import Entry, Source
    from graphexport.formats.conversion import (
        Converted,
        convert,
        open_exporter,
        open_source,
        read_entries,
        read_value,
    )
    from graphexport.formats.json.parse import json_value
    from graphexport.formats.json.write import JsonLinesExporter, json_bytes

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
    "conversion": (
        "Converted",
        "convert",
        "open_exporter",
        "open_source",
        "read_entries",
        "read_value",
    ),
    "base.exporter": ("Exporter",),
    "json.parse": ("json_value",),
    "json.write": ("JsonLinesExporter", "json_bytes"),
    "base.source": ("Entry", "Source"),
}


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
