"""What the commands for item files share."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, nullcontext
from typing import IO, Any

import click

from graphexport.cli.common import progress
from graphexport.files.access import status_of
from graphexport.files.replace import replacing
from graphexport.limits import Limits
from graphexport.store.reader import Reader

level_option = click.option(
    "--level", type=click.IntRange(0, 19), default=3, help="Compression, from 0 to 19 (default: 3)."
)
hidden_option = click.option(
    "--hidden", is_flag=True, help="Also show what a class would leave out or mask."
)


def open_items(path: str, limits: Limits, **options: Any) -> Reader:
    """Open a path, or stdin for "-", with no need of its classes."""
    target = sys.stdin.buffer if path == "-" else path
    return Reader(target, unknown="record", limits=limits, **options)


def output(path: str, source: str) -> AbstractContextManager[IO[bytes]]:
    """Open stdout for "-", or else a file that is no more readable than `source`."""
    if path == "-":
        return nullcontext(sys.stdout.buffer)
    return replacing(path, status_of(sys.stdin if source == "-" else source))


def same_file(first: str, second: str) -> bool:
    return os.path.exists(first) and os.path.exists(second) and os.path.samefile(first, second)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def watching(label: str, batches: Iterable[list[Any]], total: int) -> Iterator[list[Any]]:
    """Show progress, unless the items themselves are going to the terminal."""
    if sys.stdout.isatty():
        yield from batches
        return
    done = 0
    with progress(label) as show:
        for batch in batches:
            yield batch
            done += len(batch)
            show(done, done / total)
