"""What every command shares: messages, exit statuses, options and the progress bar.

A command raises `GraphExportError` for a fault in the data and `click.UsageError` for a wrong
call, and catches neither.
"""

import functools
import os
import re
import signal
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import click

from graphexport.errors import GraphExportError, OptionError
from graphexport.files.urls import hide_passwords
from graphexport.limits import DEFAULT_LIMITS, Limits

DATA_FAULT = 1
WRONG_CALL = 2

# Control characters, line and direction controls, and surrogates, which no terminal can encode.
_UNPRINTABLE = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_BAD_PATH = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError)


def harmless(text: object) -> str:
    """Return `text` as one line that can't steer a terminal."""
    return re.sub(_UNPRINTABLE, lambda found: ascii(found[0])[1:-1], str(text))


def tell(message: object) -> None:
    """Print one line on stderr."""
    click.echo(harmless(hide_passwords(str(message))), err=True)


def print_json(report: object) -> None:
    """Print a report of plain values. The text is ASCII, so it is safe on a terminal."""
    import json

    click.echo(json.dumps(report, indent=2, allow_nan=False))


@contextmanager
def reporting() -> Iterator[None]:
    """Turn failures into one line on stderr and an exit status."""
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: tell(f"Warning: {message}")
            yield
        sys.stdout.flush()
    except click.UsageError as error:
        message = harmless(hide_passwords(error.format_message()))
        raise click.UsageError(message, error.ctx) from None
    except OptionError as error:
        tell(f"Error: {error}")
        sys.exit(WRONG_CALL)
    except click.ClickException as error:
        tell(f"Error: {error.format_message()}")
        sys.exit(error.exit_code)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except BrokenPipeError:
        # Python flushes stdout again as it exits, which would fail aloud.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(141)  # As if killed by SIGPIPE, which Windows has no name for.
    except OSError as error:
        cause = error.strerror or str(error)
        tell(f"Error: {error.filename}: {cause}" if error.filename else f"Error: {cause}")
        sys.exit(WRONG_CALL if isinstance(error, _BAD_PATH) else DATA_FAULT)
    except MemoryError:
        tell("Error: out of memory")
        sys.exit(DATA_FAULT)
    except GraphExportError as error:
        error.hint = error.shell_hint or error.hint
        tell(f"Error: {error}")
        for name in error.limits or ():
            tell(f"If you trust the input, raise the limit with {_limit_flag(name)}.")
        sys.exit(DATA_FAULT)


def _limit_flag(name: str) -> str:
    return "--max-" + name.replace("_", "-")


def _check_limit(context: click.Context, option: click.Parameter, value: int | None) -> int | None:
    return (
        None if value is None else click.IntRange(1, (1 << 62) - 1).convert(value, option, context)
    )


json_option = click.option("--json", "as_json", is_flag=True, help="Print the report as JSON.")
"""Gives the command `as_json: bool`."""


def limit_options(function: Callable[..., None]) -> Callable[..., None]:
    """Add a ``--max-...`` flag for each field of `Limits`; gives the command `limits: Limits`."""

    @functools.wraps(function)
    def with_limits(*arguments: Any, **options: Any) -> None:
        limits = Limits(*(options.pop(f"max_{name}") for name in Limits._fields))
        function(*arguments, limits=limits, **options)

    command: Callable[..., None] = with_limits
    for name, default in reversed(DEFAULT_LIMITS._asdict().items()):
        shown = f"{default:,}" if default else "2 GiB, or 2,000 times the file"
        command = click.option(
            _limit_flag(name),
            type=int,
            default=default,
            callback=_check_limit,  # An IntRange would print its 19 digits in --help.
            metavar="N",
            help=f"Limit on {name.replace('_', ' ')} (default: {shown}).",
        )(command)
    return command


@contextmanager
def progress(label: str, shown: bool = True) -> Iterator[Callable[[int, float | None], None]]:
    """Yield `show(items_done, fraction_done_or_None)`, which draws only on a terminal.

    Call it once for some hundred items, not for each.
    """
    if not (shown and sys.stderr.isatty()):
        yield lambda items, fraction: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TextColumn("{task.fields[items]:,} items"),
        TimeElapsedColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    ) as bar:
        task = bar.add_task(harmless(hide_passwords(label)), total=None, items=0)
        yield lambda items, fraction: bar.update(
            task, items=items, completed=fraction, total=None if fraction is None else 1
        )
