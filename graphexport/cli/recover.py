"""graphexport recover"""

import os

import click

from graphexport.cli.common import harmless, json_option, limit_options, print_json, progress, tell
from graphexport.cli.item_files import level_option, open_items, output, same_file
from graphexport.errors import FormatError
from graphexport.limits import Limits
from graphexport.report.text import counted
from graphexport.store.history.rewrite import rewrite


@click.command("recover")
@click.argument("file")
@click.argument("out", required=False)
@level_option
@json_option
@limit_options
def command(file: str, out: str | None, level: int, as_json: bool, limits: Limits) -> None:
    """Copy all that is intact in FILE to OUT, with keys, provenance and runs.

    FILE is never changed. If it is whole and FILE.partial is beside it, that is what gets
    recovered. OUT is NAME.recovered.gx unless given.

    \b
    Examples:
      graphexport recover shop.gx saved.gx
      graphexport recover shop.gx.partial --json
    """
    if out is None:
        stem = file.removesuffix(".partial").removesuffix(".gx")
        out = "-" if file == "-" else f"{stem}.recovered.gx"
        if os.path.exists(out):
            raise click.UsageError(f"{out} exists; name it as OUT to replace it")
    if out == "-" and as_json:
        raise click.UsageError("--json needs stdout, so OUT cannot be -")
    file = _with_most_to_save(given := file, limits)
    if same_file(given, out) or same_file(file, out):
        raise click.UsageError("OUT must be another file, so that nothing more can be lost")
    with progress(file) as show, open_items(file, limits, partial=True) as reader:
        items = len(reader)
        if not reader.runs:
            raise FormatError(f"{reader.faults[0]}; nothing in {file} is intact")
        with output(out, file) as target:
            rewrite(reader, target, level, progress=show)
    if as_json:
        report = {"input": file, "output": out, "items": items, "runs": len(reader.runs)}
        print_json(report | {"faults": reader.faults})
        return
    for fault in reader.faults:
        tell(f"Passed over: {fault}")
    click.echo(harmless(f"Saved {counted(items, 'item')} from {file} in {out}"), err=out == "-")


def _with_most_to_save(file: str, limits: Limits) -> str:
    partial = f"{file}.partial"
    if not os.path.exists(partial):
        return file
    try:
        with open_items(file, limits, partial=True) as reader:
            damaged = bool(reader.faults)
    except (FileNotFoundError, FormatError):
        damaged = False
    if damaged:
        tell(f"Note: {partial} holds other items; recover it under that name.")
    return file if damaged else partial
