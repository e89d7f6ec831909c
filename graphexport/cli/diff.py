"""graphexport diff"""

import math
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from typing import Any

import click

from graphexport.cli.common import harmless, json_option, limit_options, print_json, progress, tell
from graphexport.cli.item_files import hidden_option, open_items
from graphexport.errors import FormatError, GraphExportError
from graphexport.limits import Limits
from graphexport.store.history.diff import Change, changes
from graphexport.store.read.reader import Reader

_SIGNS = {"added": "+", "changed": "~", "not_seen": "-"}


@click.command("diff")
@click.argument("file")
@click.argument("other", required=False)
@click.option("--runs", type=(int, int), metavar="A B", help="The runs (default: the last two).")
@click.option("--key", "field", metavar="FIELD", help="Match items by this field.")
@hidden_option
@json_option
@limit_options
def command(
    file: str,
    other: str | None,
    runs: tuple[int, int] | None,
    field: str | None,
    hidden: bool,
    as_json: bool,
    limits: Limits,
) -> None:
    """List the items that were added (+), changed (~) or not seen (-).

    Compares two runs of FILE, or FILE with OTHER. Items are matched by their keys, or by position
    if they have none.

    \b
    Examples:
      graphexport diff shop.gx --runs 1 7
      graphexport diff monday.gx tuesday.gx --key url --json
    """
    if file == "-" and other in (None, "-"):
        raise click.UsageError("stdin can be read only once; save it to a file first")
    with ExitStack() as stack:
        if runs is None and other is None:
            total = len(stack.enter_context(_opened(file, limits, None)).runs)
            if total < 2:
                raise GraphExportError(f"{file} has one run; name a second file to compare it with")
            runs = (total - 1, total)
        first, second = runs or (None, None)
        old = stack.enter_context(_opened(file, limits, first))
        new = stack.enter_context(_opened(other or file, limits, second))
        if new.runs and not (last := new.runs[-1]).finished:
            tell(f"Note: run {last.number} did not finish, so it may have missed items.")
        field = field or _common_field(old, new)
        stack.enter_context(old.guard)
        stack.enter_context(new.guard)
        show = stack.enter_context(progress(file))
        found: Iterable[Change] = changes(
            old.catalog, new.catalog, field, other is None, show, hidden
        )
        if sys.stdout.isatty() and sys.stderr.isatty():  # Lines would run into the progress bar.
            found = list(found)
            stack.close()
        if as_json:
            print_json(_report(found))
        else:
            _print_lines(found)


def _opened(path: str, limits: Limits, run: int | None) -> Reader:
    """There may be two files, so an error says which one is at fault."""
    try:
        return open_items(path, limits, run=run)
    except FormatError as error:
        error.at(file=path)
        raise


def _common_field(old: Reader, new: Reader) -> str | None:
    """The field to read keys from, where only one side has them."""
    keys = [reader.key for reader in (old, new) if len(reader)]
    if len(set(keys)) < 2:
        return None
    if None in keys and True not in keys:
        return str(keys[0] or keys[1])
    raise click.UsageError("the two have different keys; name a field to match by with --key")


def _print_lines(found: Iterable[Change]) -> None:
    counts: Counter[str] = Counter()
    for kind, key, paths in found:
        counts[kind] += 1
        if kind in _SIGNS:
            where = f": {', '.join(paths)}" if paths else ""
            click.echo(harmless(f"{_SIGNS[kind]} {_plain(key)}{where}"))
    kinds = (*_SIGNS, "unchanged")
    click.echo(", ".join(f"{counts[kind]:,} {kind.replace('_', ' ')}" for kind in kinds))


def _report(found: Iterable[Change]) -> dict[str, Any]:
    report: dict[str, Any] = {"added": [], "changed": [], "not_seen": [], "unchanged": 0}
    for kind, key, paths in found:
        if kind == "unchanged":
            report[kind] += 1
        else:
            report[kind].append({"key": _plain(key), "paths": paths} if paths else _plain(key))
    return report


def _plain(key: Any) -> Any:
    if type(key) is tuple:
        return [_plain(part) for part in key]
    if isinstance(key, int):
        return key if key.bit_length() < 2048 else hex(key)
    is_plain = key is None or (type(key) is float and math.isfinite(key))
    return key if is_plain else str(key)
