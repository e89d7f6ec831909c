"""Spell the steps from a root to a value, for messages."""

import reprlib
from collections.abc import Iterable

_STEPS_AT_EACH_END = 12


class _Marker:
    """Stands where there is no step or no value to give."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __repr__(self) -> str:
        return f"<{self._name.lower()}>"

    def __reduce__(self) -> str:
        return self._name


KEY = _Marker("KEY")
"""The step to a dict's key."""
MEMBER = _Marker("MEMBER")
"""The step to a set's member."""
MISSING = _Marker("MISSING")
"""In a difference, the side that has no value."""
HIDDEN = _Marker("HIDDEN")
"""In place of the value of a hidden field."""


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
    if step is None or isinstance(step, str | int | float | bytes | _Marker):
        return f"[{reprlib.repr(step)}]"
    return f"[<{type(step).__name__}>]"
