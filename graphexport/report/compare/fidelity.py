"""Say what a round trip lost, by walking the original and the copy side by side."""

from collections.abc import Iterator
from datetime import datetime, time
from typing import Any

from graphexport.model import Record, class_name, stand_in
from graphexport.model.views import plain_scalar
from graphexport.report.nodes import COLLECTIONS, SCALARS, SETS, has_parts, parts

LOSSES = ("values", "types", "sharing")


def losses(original: Any, copy: Any) -> list[str]:
    """Those of `LOSSES` that `copy` shows; none if it is the same graph."""
    found = set(_Walk().run(original, copy))
    return [loss for loss in LOSSES if loss in found]


class _Walk:
    def __init__(self) -> None:
        # By id, a node and its partner. Holding both keeps the ids valid.
        self._copy_of: dict[int, tuple[Any, Any]] = {}
        self._copies: set[int] = set()
        self._pairs: list[tuple[Any, Any]] = []
        self._sets: list[tuple[Any, Any]] = []

    def run(self, original: Any, copy: Any) -> Iterator[str]:
        self._pairs.append((original, copy))
        while self._pairs or self._sets:
            if not self._pairs:  # Sets come last, when the most of their members have partners.
                yield from self._pair_members(*self._sets.pop())
                continue
            old, new = self._pairs.pop()
            if has_parts(old) and has_parts(new):
                yield from self._pair_nodes(old, new)
            elif _kind(old) != _kind(new):
                yield "types"
            elif _spelling(old) != _spelling(new):
                yield "values"

    def _pair_nodes(self, old: Any, new: Any) -> Iterator[str]:
        has_identity = type(old) is not tuple and type(old) is not frozenset
        if id(old) in self._copy_of:
            if has_identity and self._copy_of[id(old)][1] is not new:
                yield "sharing"
            return
        if has_identity and id(new) in self._copies:
            yield "sharing"
        self._copy_of[id(old)] = old, new
        self._copies.add(id(new))
        if _kind(old) != _kind(new):
            yield "types"
        if type(old) in SETS and type(new) in COLLECTIONS:
            self._sets.append((old, new))
        elif (type(old) in COLLECTIONS) == (type(new) in COLLECTIONS):
            yield from self._pair_parts(list(parts(old)), list(parts(new)))

    def _pair_parts(self, old: list[tuple[Any, Any]], new: list[tuple[Any, Any]]) -> Iterator[str]:
        if len(old) != len(new):
            yield "values"
            return
        for (old_step, old_child), (new_step, new_child) in zip(old, new, strict=True):
            if not (type(old_step) is type(new_step) in (str, int) and old_step == new_step):
                self._pairs.append((old_step, new_step))
            if not (type(old_child) is type(new_child) in (str, int) and old_child == new_child):
                self._pairs.append((old_child, new_child))

    def _pair_members(self, old: Any, new: Any) -> Iterator[str]:
        if type(new) not in SETS:  # It has lost its type, and with that any order to pair by.
            return
        ours, theirs = (
            [
                member
                for _, member in parts(members)
                if not has_parts(member) or id(member) not in met
            ]
            for members, met in ((old, self._copy_of), (new, self._copies))
        )
        if len(ours) == len(theirs):
            self._pairs += zip(ours, theirs, strict=True)
        elif len(old) != len(new):
            yield "values"


def _kind(value: Any) -> Any:
    """A class and its Records are alike, and so are a scalar and its unregistered subclasses."""
    if type(value) in SCALARS:
        return type(value)
    if isinstance(value, str | int | float) and not hasattr(value, "_name_"):
        return type(plain_scalar(value))
    settings = getattr(value, "maxlen", None), getattr(value, "default_factory", None)
    return class_name(value), settings if type(value).__module__ == "collections" else None


def _spelling(value: Any) -> Any:
    """What two values of one kind must agree in; `==` would miss `-0.0`, NaN and time zones."""
    if type(value) is Record or hasattr(value, "_name_"):
        return value.name
    value = stand_in(value)
    if isinstance(value, datetime | time):
        return value.isoformat(), value.fold, value.tzname()
    return value if type(value) is int or hasattr(value, "numerator") else repr(value)
