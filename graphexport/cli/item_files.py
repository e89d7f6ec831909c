"""What the commands for item files share."""

import json
import os
import sys
from contextlib import AbstractContextManager, nullcontext, suppress
from typing import IO, Any

import click

from graphexport.errors import GraphExportError
from graphexport.files.access import status_of
from graphexport.files.replace import replacing
from graphexport.limits import Limits
from graphexport.store.read.reader import Reader

level_option = click.option(
    "--level", type=click.IntRange(0, 19), default=3, help="Compression, from 0 to 19 (default: 3)."
)
hidden_option = click.option(
    "--hidden", is_flag=True, help="Also show what a class would leave out or mask."
)


def open_items(path: str | IO[bytes], limits: Limits, **options: Any) -> Reader:
    """Open a file, or stdin for "-", without needing its classes."""
    target = sys.stdin.buffer if path == "-" else path
    return Reader(target, unknown="record", limits=limits, **options)


def output(path: str, source: str) -> AbstractContextManager[IO[bytes]]:
    """Open stdout for "-", or else a file that is no more readable than `source`."""
    if path == "-":
        return nullcontext(sys.stdout.buffer)
    return replacing(path, status_of(sys.stdin if source == "-" else source))


def same_file(first: str, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def item_at(reader: Reader, position: int) -> Any:
    try:
        return reader[position]
    except IndexError as error:
        raise click.UsageError(str(error)) from None


def stored_key(reader: Reader, text: str) -> Any:
    """The key that a --key option spells: the text itself, or else a number or a list in JSON."""
    if text in reader:
        return text
    with suppress(ValueError, RecursionError):
        if (key := json.loads(text)) in reader:
            return tuple(key) if isinstance(key, list) else key
    raise GraphExportError(f"no item has the key {text}")
