"""graphexport verify"""

import os
import sys

import click

from graphexport.cli.common import (
    DATA_FAULT,
    harmless,
    json_option,
    limit_options,
    print_json,
    progress,
    tell,
)
from graphexport.cli.item_files import open_items
from graphexport.errors import FormatError
from graphexport.limits import Limits
from graphexport.report.inspect.inspection import plain_run
from graphexport.report.text import counted
from graphexport.store.history.verify import verify
from graphexport.store.read.reader import Run

_FAULTS_SHOWN = 20


@click.command("verify")
@click.argument("file")
@json_option
@limit_options
def command(file: str, as_json: bool, limits: Limits) -> None:
    """Check every checksum of FILE, decode every item, and compare the directories with the items.

    \b
    Example:
      graphexport verify shop.gx || graphexport recover shop.gx saved.gx
    """
    faults: list[str] = []
    runs: list[Run] = []
    items = None
    try:
        with progress(file) as show, open_items(file, limits, partial=True) as reader:
            faults, runs = list(reader.faults), reader.runs
            verify(reader.catalog, reader.layout, show)
            items = len(reader)
    except FormatError as error:
        faults.append(str(error))
    if os.path.exists(f"{file}.partial"):
        tell(f"Note: {file}.partial holds items of a replacement that has not finished.")
    if as_json:
        report = {"ok": not faults, "items": items, "faults": faults}
        print_json(report | {"runs": list(map(plain_run, runs))})
    elif not faults:
        unfinished = [str(run.number) for run in runs if not run.finished]
        note = f" (unfinished: {', '.join(unfinished)})" if unfinished else ""
        summary = f"{counted(items or 0, 'item')} in {counted(len(runs), 'run')}{note}"
        click.echo(harmless(f"{file}: ok, {summary}"))
    if faults:
        for fault in faults[:_FAULTS_SHOWN]:
            tell(f"Error: {file}: {fault}")
        if items is not None:
            tell(f"Intact: {counted(items, 'item')}; `graphexport recover` saves them.")
        sys.exit(DATA_FAULT)
