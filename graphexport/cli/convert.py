"""``graphexport convert``."""

import gc
import signal
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

import click

from graphexport.cli.common import (
    DATA_FAULT,
    json_option,
    limit_options,
    print_json,
    progress,
    tell,
)
from graphexport.errors import GraphExportError
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.notation import NAN_CHOICES
from graphexport.formats.base.options import option_names
from graphexport.formats.conversion import convert

_MOST_ERRORS_SHOWN = 20
_SEPARATOR_NAMES = {"tab": "\t", "crlf": "\r\n", "lf": "\n", "cr": "\r"}
_PYTHON_ONLY = ("progress", "source", "target", "types", "unknown")
_COUNT = click.IntRange(1)

_Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _separator(_: object, __: object, text: str | None) -> str | None:
    if text is None:
        return None
    text = text.replace(r"\t", "\t").replace(r"\r", "\r").replace(r"\n", "\n")
    return _SEPARATOR_NAMES.get(text.lower(), text)


def _names(_: object, __: object, values: Iterable[str]) -> list[str] | None:
    return [name.strip() for value in values for name in value.split(",") if name.strip()] or None


def _fields(context: object, option: object, values: Iterable[str]) -> dict[str, str] | None:
    pairs = [name.partition("=") for name in _names(context, option, values) or ()]
    return {name: new or name for name, _, new in pairs} or None


def _pairs(_: object, __: object, values: Iterable[str]) -> dict[str, str] | None:
    pairs = [value.partition("=") for value in values]
    if not all(name and equals for name, equals, _ in pairs):
        raise click.BadParameter("it takes NAME=VALUE")
    if len({name for name, _, _ in pairs}) < len(pairs):
        raise click.BadParameter("a name is given twice")
    return {name: value for name, _, value in pairs} or None


def _option(*names: str, text: str, **settings: Any) -> _Decorator:
    """An option that is None unless it is given, so that each format's own default holds."""
    if "metavar" not in settings and "type" not in settings:
        settings["is_flag"] = True
    return click.option(*names, default=None, help=text, **settings)


def _names_option(
    *names: str, text: str, metavar: str = "FIELD,...", parse: Any = _names
) -> _Decorator:
    return click.option(*names, help=text, metavar=metavar, multiple=True, callback=parse)


@click.command("convert")
@click.argument("source", metavar="IN")
@click.argument("target", metavar="OUT")
@_option("--format", "--to", "format", metavar="NAME", text="Format of OUT.")
@_option("--from", "--input-format", "input_format", metavar="NAME", text="Format of IN.")
@_option("--append", text="Add to OUT (.gx, JSON Lines, CSV, TSV, msgpack).")
@_names_option("--key", text="Upsert by this field (.gx, SQL).", metavar="FIELD")
@_names_option("--fields", text="Keep these fields; a.b is nested, a=b renames.", parse=_fields)
@_option("--export-empty-fields", text="Write null for the fields that an item lacks.")
@_names_option("--where", text="Keep items with this value.", metavar="FIELD=VALUE", parse=_pairs)
@_names_option("--not-null", text="Keep items that have a value in these fields.")
@_names_option("--unique", text="Keep the first item for each value of these fields.")
@_option("--provenance", text="Add the columns _key, _source, _fetched_at and _run.")
@_option("--hidden", text="Also write the fields that an item's class would leave out or mask.")
@_option("--mode", type=click.Choice(["buffered", "stream"]), text="Stream: write items at once.")
@_option("--buffer-size", type=_COUNT, metavar="N", text="Items in a buffer (default: 500).")
@_option("--skip-bad-input", text="Report and skip bad lines of JSON Lines or CSV.")
@_option("--level", type=click.IntRange(0, 19), metavar="0..19", text="Compression level.")
@_option("--encoding", metavar="NAME", text="Text encoding of OUT (default: UTF-8).")
@_option("--input-encoding", metavar="NAME", text="Text encoding of IN (default: UTF-8).")
@_option("--indent", type=click.IntRange(0, 16), metavar="N", text="JSON, XML: indent.")
@_option("--refs", text="JSON: read and write sharing and cycles as $id and $ref.")
@_option("--nan", type=click.Choice(NAN_CHOICES), text="JSON: what NaN and infinity become.")
@_option("--separator", metavar="CHAR", callback=_separator, text="CSV: field separator.")
@_option("--input-separator", metavar="CHAR", callback=_separator, text="CSV: the same, of IN.")
@_option("--line-separator", metavar="TEXT", callback=_separator, text="CSV: crlf, lf or other.")
@_option("--header-line", type=_COUNT, metavar="N", text="CSV: the line of IN with the names.")
@_option("--escape-formulas/--no-escape-formulas", text="CSV: guard =, +, - and @ (the default).")
@_option("--item-element", metavar="NAME", text="XML: the element of an item.")
@_option("--root-element", metavar="NAME", text="XML: the root element of OUT.")
@_option("--page-limit", type=_COUNT, metavar="N", text="ZIP: items in each archive.")
@_option("--name-field", metavar="FIELD", text="ZIP: the field that names an item's files.")
@_option("--table", metavar="NAME", text="SQL: the table (default: the name of IN).")
@_option("--run", type=int, metavar="N", text=".gx: read IN as of this run.")
@_option("--partial", text=".gx: read what is intact in a damaged IN.")
@_option("--drop-history", text=".gx: replace IN even though some of its runs are lost.")
@_option("--project", metavar="NAME", text="A crawler's database: the project to read.")
@_names_option("--option", text="Any other option of a format.", metavar="NAME=VALUE", parse=_pairs)
@json_option
@limit_options
def command(source: str, target: str, as_json: bool, option: Any, **options: Any) -> None:
    """Convert the items of IN to the format of OUT.

    Formats go by extension: .gx, .json, .jsonl (.ndjson, .jl), .csv, .tsv, .xml, .msgpack and
    .cbor, each also with .gz, .bz2, .xz or .zst. OUT may also be .zip, or a database URL such as
    sqlite:///shop.db. "-" is a pipe, of JSON Lines unless a format is named.

    If IN can't be read, OUT stays as it was. An item that OUT can't hold is reported and left
    out, and the exit status is 1.

    \b
    Examples:
      graphexport convert shop.gx shop.csv --fields url,price,brand.name
      graphexport convert feed.jsonl shop.gx --append --key url
    """
    if as_json and target == "-":
        raise click.UsageError("--json and the items can't both go to stdout")
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in (option or {}).items():
        name = name.replace("-", "_")
        if name in {*options, *option_names(Exporter), *_PYTHON_ONLY}:
            raise click.UsageError(f"--option can't set {name}; see --help for its flag, if any")
        given[name] = _typed(value)
    if len(given.get("key", ())) == 1 and isinstance(given["key"], list):
        [given["key"]] = given["key"]
    errors: list[str] = []

    def report(error: GraphExportError) -> None:
        if len(errors) < _MOST_ERRORS_SHOWN:
            errors.append(str(error))
            tell(f"Error: {error}")

    _tune_process()
    with progress("Converting", shown=target != "-" or not sys.stdout.isatty()) as show:
        result = convert(source, target, on_error=report, progress=show, **given)
    if as_json:
        print_json(result._asdict() | {"errors": errors})
    if result.failed:
        tell(f"Wrote {result.items:,} and left out {result.failed:,} of the items.")
        sys.exit(DATA_FAULT)


def _typed(text: str) -> Any:
    if text.isascii() and text.isdigit() and str(int(text[:18])) == text:
        return int(text)
    return {"true": True, "false": False}.get(text.lower(), text)


def _tune_process() -> None:
    context = click.get_current_context()
    # Most items are freed by their reference counts, long before a collection could help.
    thresholds = gc.get_threshold()
    context.call_on_close(lambda: gc.set_threshold(*thresholds))
    gc.set_threshold(50_000, 2, 2)
    if threading.current_thread() is threading.main_thread():
        # So that the output is tidied up, as it is after Ctrl-C.
        before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
        context.call_on_close(lambda: signal.signal(signal.SIGTERM, before))
