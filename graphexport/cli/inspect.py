"""graphexport inspect"""

from typing import Any

import click

from graphexport.cli.common import json_option, limit_options, print_json, progress
from graphexport.cli.item_files import hidden_option, item_at, open_items
from graphexport.limits import Limits
from graphexport.report.graph import Graph
from graphexport.report.inspect.inspection import SAMPLE, TOP, describe, inspect
from graphexport.store.read.reader import Reader


@click.command("inspect")
@click.argument("path", metavar="FILE")
@click.option("--serial", is_flag=True, help="Print the walk instead, a line for each item.")
@click.option("--item", type=int, metavar="N", help="With --serial: only this item, from 0.")
@click.option(
    "--top", type=click.IntRange(1), default=TOP, help=f"Rows in a table (default: {TOP})."
)
@click.option(
    "--sample",
    type=click.IntRange(0),
    default=SAMPLE,
    help=f"Items to look for classes and sharing in; 0 for all (default: {SAMPLE:,}).",
)
@click.option("--partial", is_flag=True, help="Look at the intact part of a damaged file.")
@hidden_option
@json_option
@limit_options
def command(
    path: str,
    serial: bool,
    item: int | None,
    top: int,
    sample: int,
    partial: bool,
    hidden: bool,
    as_json: bool,
    limits: Limits,
) -> None:
    """Show a .gx file's runs, classes and most shared nodes, and which fields its bytes go to.

    --serial prints the exporter's walk: a node's index where it is first met, and #index where
    it is met again, as in 1 2 3 4 5 #4 6 #2 7.

    \b
    Examples:
      graphexport inspect shop.gx
      graphexport inspect shop.gx --serial --item 0
    """
    if item is not None and not serial:
        raise click.UsageError("--item goes with --serial")
    with open_items(path, limits, partial=partial) as reader:
        if serial:
            lines = Graph(_roots(reader, item), hidden).serial()
            report, text = {"serial": lines}, "\n".join(lines)
        else:
            with progress("Inspecting") as show:
                report = inspect(reader, sample, top, limits, show, hidden)
            text = describe(report, top)
    if as_json:
        print_json(report)
    else:
        click.echo(text)


def _roots(reader: Reader, item: int | None) -> list[Any]:
    if item is not None:
        return [item_at(reader, item)]
    return [reader.value()] if reader.holds_value else reader[:]
