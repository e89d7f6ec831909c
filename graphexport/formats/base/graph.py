"""Copy a graph to plain dicts and lists, keeping its sharing and cycles, at any depth."""

from collections.abc import Iterator
from typing import Any

import cython

from graphexport.errors import ExportError, LimitError, raise_located
from graphexport.formats.base.fields import Fields
from graphexport.formats.base.notation import Notation
from graphexport.formats.base.tree import with_plain_keys
from graphexport.limits import Limits

LIBRARY_DEPTH = 200
"""A tree up to this deep is safe to hand to a library's recursive encoder."""

_SMALL_TEXT = 256
_CHILD_SIZE = 32
_NODE_MEMORY = 400


class Linker:
    """Collects the nodes of one graph, a root at a time."""

    def __init__(self, notation: Notation, fields: Fields, limits: Limits) -> None:
        self._notation, self._fields, self._limits = notation, fields, limits
        # By id: the node, which keeps its id from being reused, and its copy.
        self._copies: dict[int, tuple[Any, Any]] = {}
        self._text = self._repeated_text = 0
        self.recurring: set[int] = set()
        """The ids of the copies that more than one place refers to."""
        self.depth = 0
        self.size = 0
        """About the bytes of all that has been walked."""

    @property
    def is_shallow_tree(self) -> bool:
        return not self.recurring and self.depth < LIBRARY_DEPTH

    @property
    def memory(self) -> int:
        """About the bytes that the nodes, their copies and the table of both take."""
        return 2 * self.size + _NODE_MEMORY * len(self._copies)

    def add(self, root: Any, position: int | None = None) -> Any:
        """Return the copy of `root`. On an error, nothing of it is kept."""
        top = [root]
        known = len(self._copies), self._text, self._repeated_text
        # The way to a node is a linked list from its end: (the way to its parent, step) or None.
        way: Any = None
        pending: list[tuple[Any, Any, int]] = [(top, way, 0)]
        step: Any = None
        try:
            while pending:
                parent, way, depth = pending.pop()
                self.depth = max(self.depth, depth)
                self.size += _CHILD_SIZE * len(parent)
                for step, value in parent.items() if type(parent) is dict else enumerate(parent):
                    if not _is_leaf(value):
                        parent[step], is_new = self._copy(value)
                        if is_new:
                            pending.append((parent[step], (way, step), depth + 1))
        except Exception as error:
            count, self._text, self._repeated_text = known
            while len(self._copies) > count:
                self.recurring.discard(id(self._copies.popitem()[1][1]))
            steps = [*_backwards((way, step))][-2::-1]
            raise_located(error, steps, ExportError, position)
        return top[0]

    def _copy(self, value: Any) -> tuple[Any, bool]:
        """The copy of one node, and whether it has children that are still to be copied."""
        if id(value) in self._copies:
            copy = self._copies[id(value)][1]
            if type(copy) is dict or type(copy) is list:
                self.recurring.add(id(copy))
            else:
                self._repeat_text(_length(copy))
            return copy, False
        is_plain = type(value) is dict or type(value) is list
        copy = value if is_plain else self._notation.node(value, self._fields)
        if type(copy) is dict:
            copy = copy.copy() if _has_plain_keys(copy) else self._with_other_keys(copy)
        elif type(copy) is list:
            copy = copy.copy()
            if type(value) is tuple and not value:  # Python has only one, which shares nothing.
                return copy, False
        else:
            if _length(copy) >= _SMALL_TEXT:
                self._text += _length(copy)
                self.size += _length(copy)
                self._copies[id(value)] = value, copy
            return copy, False
        self._copies[id(value)] = value, copy
        return copy, True

    def _with_other_keys(self, node: dict[Any, Any]) -> dict[Any, Any]:
        for key in node:
            if isinstance(key, str | bytes):
                self._copy(key)  # Counts a long key that many dicts have.
        return with_plain_keys(node, self._notation)

    def _repeat_text(self, length: int) -> None:
        """Scalars have no ids, so a long one is written again wherever it occurs."""
        self._text += _SMALL_TEXT
        self._repeated_text += length
        if self._repeated_text > self._limits.expansion * self._text:
            raise LimitError(
                f"repeated text would pass {self._limits.expansion:,} times its size "
                "(limits.expansion)",
                limits=("expansion",),
            )


@cython.cfunc
def _is_leaf(value: object) -> bool:
    if type(value) is str:
        return len(value) < _SMALL_TEXT and value.isascii()
    if type(value) is int:
        return value.bit_length() < 64
    if type(value) is float:
        return value - value == 0
    return value is None or type(value) is bool


@cython.cfunc
def _length(scalar: Any) -> int:
    if type(scalar) is int:
        return scalar.bit_length() // 3
    return len(scalar) if isinstance(scalar, str | bytes) else 0


@cython.cfunc
def _has_plain_keys(node: dict[Any, Any]) -> bool:
    return all(type(key) is str and _is_leaf(key) for key in node)


def _backwards(way: Any) -> Iterator[Any]:
    while way:
        way, step = way
        yield step
