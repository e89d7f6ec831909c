"""graphexport compare"""

from dataclasses import asdict
from pathlib import Path

import click

from graphexport.cli.common import json_option, limit_options, print_json, progress
from graphexport.formats import open_source
from graphexport.formats.gx import GxSource
from graphexport.limits import Limits
from graphexport.report.compare.comparison import compare
from graphexport.report.compare.history import compare_history
from graphexport.report.compare.plot import picture_format


@click.command("compare")
@click.argument("source", metavar="FILE")
@click.option(
    "--level", type=click.IntRange(0, 19), default=3, help="zstd level for all (default: 3)."
)
@click.option("--from", "input_format", metavar="FORMAT", help="Read FILE as this format.")
@click.option("--input-encoding", metavar="NAME", help="FILE's encoding, if it is not UTF-8.")
@click.option("--project", metavar="NAME", help="A crawler's database: the project to read.")
@click.option("--plot", metavar="PICTURE", help="Also draw the result to this .svg or .png file.")
@json_option
@limit_options
def command(
    source: str,
    level: int,
    input_format: str | None,
    input_encoding: str | None,
    project: str | None,
    plot: str | None,
    as_json: bool,
    limits: Limits,
) -> None:
    """Compare sizes and times with JSON, msgpack, CBOR and pickle.

    FILE is in any format that convert reads, or - for JSON Lines on stdin. It is read whole.
    Each row says whether its format gave the same graph back. For a .gx file with several runs,
    a second table compares all of them with compressed JSON Lines.

    \b
    Example:
      graphexport compare feed.jsonl --plot sizes.svg
    """
    try:
        if plot is not None:
            picture_format(plot)
    except (ValueError, ImportError) as error:
        raise click.UsageError(str(error)) from None
    options = {"encoding": input_encoding, "project": project}
    given = {name: value for name, value in options.items() if value}
    history = None
    with progress("Comparing") as show:
        with open_source(source, input_format, limits=limits, **given) as opened:
            opened.watch_memory(holds_all=True)
            value = opened.value()
            items = len(value) if type(value) is list else 1

            def advance(done: int, total: int) -> None:
                show(items, done / total)

            if isinstance(opened, GxSource) and len(opened.reader.runs) > 1:
                history = compare_history(opened.reader, level or 3, advance)
        comparison = compare(value, level, limits=limits, progress=advance)
    if as_json:
        print_json(comparison.as_dict() | {"history": history and asdict(history)})
    else:
        click.echo(f"{comparison}\n\n{history}" if history else comparison)
    if plot is not None:
        comparison.plot(plot, title=Path(source).name if Path(source).is_file() else "")
