"""graphexport compact"""

import os

import click

from graphexport.cli.common import harmless, json_option, limit_options, print_json, progress
from graphexport.cli.item_files import level_option, open_items, output
from graphexport.limits import Limits
from graphexport.report.text import counted
from graphexport.store.history.rewrite import rewrite


@click.command("compact")
@click.argument("file")
@click.argument("out", required=False)
@level_option
@json_option
@limit_options
def command(file: str, out: str | None, level: int, as_json: bool, limits: Limits) -> None:
    """Rewrite FILE, or copy it to OUT, as the differences between its runs.

    Every run stays, with its keys, provenance, class names and sharing. The old file stays whole
    until the new one is complete.

    \b
    Example:
      graphexport compact shop.gx --level 19
    """
    out = out or file
    if out == "-" and as_json:
        raise click.UsageError("--json needs stdout, so OUT cannot be -")
    # The lock comes first, or a run that ended between reading and replacing would be lost.
    with output(out, file) as target, progress(file) as show, open_items(file, limits) as reader:
        items, runs, before = len(reader), len(reader.runs), reader.catalog.source.size
        with reader.guard:
            rewrite(reader, target, level, progress=show)
    after = os.path.getsize(out) if os.path.isfile(out) else None
    if as_json:
        print_json({"items": items, "runs": runs, "bytes_before": before, "bytes": after})
        return
    sizes = f", {before:,} bytes to {after:,}" if after else ""
    summary = f"{out}: kept {counted(items, 'item')} in {counted(runs, 'run')}"
    click.echo(harmless(summary + sizes), err=after is None)
