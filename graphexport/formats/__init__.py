"""JSON, CSV, XML and the rest, behind one exporter lifecycle and one kind of source."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from graphexport.errors import OptionError

if TYPE_CHECKING:
    from graphexport.formats.base.exporter import Exporter
    from graphexport.formats.base.source import Source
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
    from graphexport.store.entry import Entry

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
    "Entry": "store.entry",
    "Exporter": "formats.base.exporter",
    "JsonLinesExporter": "formats.json.write",
    "Source": "formats.base.source",
    "json_bytes": "formats.json.write",
    "json_value": "formats.json.parse",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"graphexport.{_MODULES.get(name, 'formats.conversion')}"), name)
