"""graphexport cat"""

import re
import sys
from collections.abc import Iterator
from itertools import islice
from typing import Any

import click

from graphexport.cli.common import limit_options, progress
from graphexport.cli.item_files import hidden_option, open_items, stored_key
from graphexport.files.compression import allowed_bytes
from graphexport.formats import JsonLinesExporter
from graphexport.limits import Limits
from graphexport.store.read.reader import Reader


def _parse_range(context: click.Context, option: click.Parameter, text: str | None) -> slice | None:
    if text is None:
        return None
    if re.fullmatch(r"-?\d{1,18}", text):
        return slice(int(text), int(text) + 1 or None)
    if not re.fullmatch(r"(-?\d{1,18})?:(-?\d{1,18})?", text):
        raise click.BadParameter(f"{text!r} is not a position or START:STOP, such as 10:20 or -5:")
    return slice(*(int(end) if end else None for end in text.split(":")))


@click.command("cat")
@click.argument("file")
@click.option(
    "--range",
    "positions",
    metavar="START:STOP",
    callback=_parse_range,
    help="Only these positions, as in a Python slice; or one position.",
)
@click.option("--key", "keys", metavar="KEY", multiple=True, help="The item with this key.")
@click.option("--fields", metavar="A,B", help="Only these fields.")
@click.option("--run", type=int, metavar="N", help="The file as of run N; -2 is the last but one.")
@click.option("--provenance", is_flag=True, help="Add each item's source, fetch time and run.")
@hidden_option
@click.option("--refs", is_flag=True, help="Write an item's shared nodes and cycles as $id/$ref.")
@click.option(
    "--nan",
    type=click.Choice(["error", "null", "string"]),
    default="error",
    help="What to write for NaN and infinities, which JSON lacks.",
)
@click.option("--partial", is_flag=True, help="Print what is intact in a damaged file.")
@limit_options
def command(
    file: str,
    positions: slice | None,
    keys: tuple[str, ...],
    fields: str | None,
    run: int | None,
    partial: bool,
    limits: Limits,
    **options: Any,
) -> None:
    """Print the items of FILE as JSON Lines.

    \b
    Examples:
      graphexport cat shop.gx --range 10:20 --fields url,price
      graphexport cat shop.gx --key https://shop.example/p/7 --run 3
    """
    if keys and positions:
        raise click.UsageError("--key and --range exclude each other")
    names = [name.strip() for name in fields.split(",")] if fields else None
    exporter = JsonLinesExporter(
        sys.stdout.buffer, fields_to_export=names, limits=limits, **options
    )
    with open_items(file, limits, run=run, partial=partial) as reader, exporter:
        exporter.lowering.allowance = allowed_bytes(reader.catalog.source.size, limits)
        chosen = range(len(reader))[positions or slice(None)]
        exporter.first_position = chosen.start
        if options["provenance"]:
            exporter.source_key = reader.key
            exporter.export_entries(_entries(reader, keys, chosen))
        elif keys:
            exporter.export_items(reader.get(stored_key(reader, key)) for key in keys)
        else:
            batches = reader.batches(chosen if positions else None)
            for batch in _with_progress(file, batches, len(chosen)):
                exporter.export_items(batch)


def _entries(reader: Reader, keys: tuple[str, ...], chosen: range) -> Iterator[Any]:
    if not keys:
        return islice(reader.entries(), chosen.start, chosen.stop)
    wanted = [stored_key(reader, key) for key in keys]
    return (entry for entry in reader.entries() if entry.key in wanted)


def _with_progress(label: str, batches: Iterator[list[Any]], total: int) -> Iterator[list[Any]]:
    """Show progress, unless the items themselves are going to the terminal."""
    done = 0
    with progress(label, shown=not sys.stdout.isatty()) as show:
        for batch in batches:
            yield batch
            done += len(batch)
            show(done, done / total)
