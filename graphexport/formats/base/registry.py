"""Find the format for a name, an extension or a URL."""

import os
from importlib import import_module
from typing import IO, Any, Literal, TextIO, TypeAlias, cast

from graphexport.errors import OptionError
from graphexport.files.compression import split_name
from graphexport.files.urls import local_path, scheme_of
from graphexport.formats.base.options import option_names

Location: TypeAlias = str | os.PathLike[str] | IO[bytes]
"""A path, "-" for stdin or stdout, a database URL, or a binary stream."""

Role: TypeAlias = Literal["exporters", "sources"]

_ALIASES = {
    "ndjson": "jsonl",
    "jl": "jsonl",
    "jsonlines": "jsonl",
    "mpk": "msgpack",
    "tab": "tsv",
    "db": "sql",
    "sqlite": "sql",
    "sqlite3": "sql",
}
_BUILT_IN: dict[Role, dict[str, str]] = {
    "exporters": {
        "gx": "gx:GxExporter",
        "json": "json.write:JsonExporter",
        "jsonl": "json.write:JsonLinesExporter",
        "csv": "csv.write:CsvExporter",
        "tsv": "csv.write:TsvExporter",
        "xml": "xml.write:XmlExporter",
        "msgpack": "messagepack:MsgpackExporter",
        "cbor": "cbor.write:CborExporter",
        "zip": "zip:ZipExporter",
        "sql": "sql.write:SqlExporter",
    },
    "sources": {
        "gx": "gx:GxSource",
        "json": "json.read:JsonSource",
        "jsonl": "json.read:JsonLinesSource",
        "csv": "csv.read:CsvSource",
        "tsv": "csv.read:TsvSource",
        "xml": "xml.read:XmlSource",
        "msgpack": "messagepack:MsgpackSource",
        "cbor": "cbor.read:CborSource",
    },
}
_custom: dict[Role, dict[str, type]] = {"exporters": {}, "sources": {}}


def add_format(role: Role, cls: type) -> None:
    """Let the extensions that `cls` itself declares select it."""
    extensions = vars(cls).get("extensions", ())
    for extension in [extensions] if isinstance(extensions, str) else extensions:
        _custom[role][extension.lstrip(".").lower()] = cls


def find(role: Role, location: Location, format: str | None) -> type:
    """The class for `format` if that is given, else for `location`."""
    name = (format or _format_of(role, location)).lower()
    if name in _custom[role]:
        return _custom[role][name]
    built_in = _BUILT_IN[role].get(_ALIASES.get(name, name))
    if built_in:
        module, _, attribute = built_in.partition(":")
        cls: type = getattr(import_module(f"graphexport.formats.{module}"), attribute)
        return cls

    from importlib.metadata import entry_points

    plugins = entry_points(group=f"graphexport.{role}")
    if name in plugins.names:
        # Kept, since the search reads the metadata of every installed package.
        return _custom[role].setdefault(name, plugins[name].load())
    verb, flag = ("write", "--format") if role == "exporters" else ("read", "--from")
    known = ", ".join({**_BUILT_IN[role], **_custom[role], **dict.fromkeys(plugins.names)})
    problem = f"can't {verb} the format {name!r}" if name else f"can't tell what format to {verb}"
    raise OptionError(f"{problem}; name one of these with {flag}: {known}")


def build(cls: type, location: Location, options: dict[str, Any]) -> Any:
    unknown = sorted(options.keys() - option_names(cls))
    if unknown:
        raise OptionError(f"{cls.__name__} has no option {', '.join(unknown)}")
    return cls(location, **options)


def path_of(location: Location) -> str | None:
    """The path that `location` is, or None for a pipe or stream."""
    if isinstance(location, str | os.PathLike) and location != "-":
        return os.fspath(location)
    return None


def handle_of(location: Location, standard: TextIO) -> IO[bytes]:
    """The stream of a location that is no path; "-" is `standard`."""
    return standard.buffer if location == "-" else cast(IO[bytes], location)


def _format_of(role: Role, location: Location) -> str:
    if location == "-":
        return "jsonl"
    path = path_of(location)
    if path is None:
        return split_name(str(getattr(location, "name", "")))[1]
    if role == "exporters" and (scheme_of(path) or "").startswith(("sqlite", "postgres")):
        return "sql"
    return split_name(local_path(path))[1]
