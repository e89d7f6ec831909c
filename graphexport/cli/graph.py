"""graphexport graph"""

import io
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

from graphexport.api import dumps
from graphexport.cli import item_files
from graphexport.cli.common import json_option, limit_options, print_json, tell
from graphexport.files.compression import split_name
from graphexport.formats import read_value
from graphexport.limits import Limits
from graphexport.report.draw.picture import MAX_NODES, MAX_ROWS, draw
from graphexport.report.text import counted
from graphexport.store.read.reader import Reader

FORMATS = ("dot", "svg", "png")


@click.command("graph")
@click.argument("path", metavar="FILE")
@click.option("--item", type=int, metavar="N", help="Start at this item, counted from 0.")
@click.option("--key", help="Start at the item with this key.")
@click.option("--from", "input_format", metavar="FORMAT", help="Read FILE as this format.")
@click.option("-o", "--output", metavar="PICTURE", help="Write to this .dot, .svg or .png file.")
@click.option(
    "--format",
    "picture_format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="By default, that of --output's extension, or else dot.",
)
@click.option(
    "--max-nodes",
    type=click.IntRange(1),
    default=MAX_NODES,
    help=f"Draw this many of the nearest nodes (default: {MAX_NODES}).",
)
@click.option(
    "--max-rows",
    type=click.IntRange(0),
    default=MAX_ROWS,
    help=f"Show this many fields of a node, and all with an arrow (default: {MAX_ROWS}).",
)
@item_files.hidden_option
@json_option
@limit_options
def command(
    path: str,
    item: int | None,
    key: str | None,
    input_format: str | None,
    output: str | None,
    picture_format: str | None,
    max_nodes: int,
    max_rows: int,
    hidden: bool,
    as_json: bool,
    limits: Limits,
) -> None:
    """Draw an item and what it reaches, with shared nodes in blue and back edges in red.

    FILE is a .gx file, or any other that convert reads. Without --item or --key, the picture
    starts at the first item, or at the top of a single value. SVG and PNG need Graphviz.

    \b
    Examples:
      graphexport graph shop.gx --item 3 -o item.svg
      graphexport graph shop.gx --key https://shop.example/kettle | dot -Tpdf > item.pdf
    """
    if item is not None and key is not None:
        raise click.UsageError("give --item or --key, not both")
    if as_json and (output or picture_format):
        raise click.UsageError("--json prints nodes and edges, and draws no picture")
    picture_format = picture_format or _format_of(output)
    if picture_format != "dot" and not shutil.which("dot"):
        raise click.UsageError(f"{picture_format} needs Graphviz's dot; install it, or write .dot")
    if picture_format == "png" and output in (None, "-") and sys.stdout.isatty():
        raise click.UsageError("png is binary; give --output, or send it to a pipe")
    with _open(path, input_format, limits) as reader:
        picture = draw(_start(reader, item, key), max_nodes, max_rows, hidden)
    if as_json:
        print_json(picture.as_dict())
        return
    data = _render(picture.dot, picture_format)
    with item_files.output(output or "-", path) as file:
        file.write(data)
    if picture.left_out:
        tell(f"Left out {counted(picture.left_out, 'node')}; --max-nodes draws more.")


def _format_of(output: str | None) -> str:
    suffix = "dot" if output in (None, "-") else Path(str(output)).suffix[1:].lower()
    if suffix not in (*FORMATS, "gv"):
        raise click.UsageError("--output must end in .dot, .svg or .png, unless --format is given")
    return "dot" if suffix == "gv" else suffix


def _open(path: str, input_format: str | None, limits: Limits) -> Reader:
    if not input_format and split_name(path)[1:] in (("gx", ""), ("partial", ""), ("", "")):
        return item_files.open_items(path, limits)
    value = read_value(path, input_format, limits=limits)
    return item_files.open_items(io.BytesIO(dumps(value, 0, limits=limits)), limits)


def _start(reader: Reader, item: int | None, key: str | None) -> Any:
    if key is not None:
        return reader.get(item_files.stored_key(reader, key))
    if item is None and reader.holds_value:
        return reader.value()
    return item_files.item_at(reader, item or 0)


def _render(dot: str, picture_format: str) -> bytes:
    if picture_format == "dot":
        return dot.encode()
    done = subprocess.run(["dot", f"-T{picture_format}"], input=dot.encode(), capture_output=True)
    if done.returncode:
        raise click.ClickException(f"Graphviz failed: {done.stderr.decode(errors='replace')[:300]}")
    return done.stdout
