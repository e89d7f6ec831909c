"""Spell the way from a root to a value, for messages."""

import reprlib
from collections.abc import Iterable
from typing import cast

from graphexport.errors import GraphExportError

_STEPS_AT_EACH_END = 12

KEY = type("key", (), {})()
MEMBER = type("member", (), {})()
"""Steps into a dict's key and a set's member, which have no index: `[<key>]` and `[<member>]`."""


def format_path(steps: Iterable[object]) -> str:
    """Spell `[3, "brand", "logo"]` as `[3].brand.logo`, leaving out the middle of a long path."""
    steps = list(steps)
    hidden = len(steps) - 2 * _STEPS_AT_EACH_END
    if hidden > 1:
        head, tail = steps[:_STEPS_AT_EACH_END], steps[-_STEPS_AT_EACH_END:]
        return f"{format_path(head)} ... {hidden} steps ... {format_path(tail)}"
    return "".join(map(_format_step, steps)).removeprefix(".")


def _format_step(step: object) -> str:
    if isinstance(step, str) and step.isidentifier() and len(step) < 80:
        return f".{step}"
    if isinstance(step, int) and step.bit_length() > 128:
        return "[<int>]"
    if step is None or isinstance(step, str | int | float | bytes):
        return f"[{reprlib.repr(step)}]"
    return f"[<{type(step).__name__}>]"


def located(
    error: Exception, steps: Iterable[object], fallback: type[GraphExportError]
) -> GraphExportError:
    """Return `error` with its path; one raised by the user's own code becomes a `fallback`."""
    place = format_path(steps) or "the top level"
    if isinstance(error, GraphExportError):
        # A hook may raise a subclass of its own, whose constructor takes other arguments.
        ours = next(cls for cls in type(error).__mro__ if cls.__module__.startswith("graphexport."))
        fallback = cast(type[GraphExportError], ours)
        return fallback(f"at {place}: {error}")
    return fallback(f"at {place}: {type(error).__name__}: {error}")


def cause_of(error: Exception) -> BaseException | None:
    """What to chain a `located` error to: the user's exception, never our own first draft."""
    return error.__cause__ if isinstance(error, GraphExportError) else error
