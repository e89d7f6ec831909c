"""Write a graph out as a tree of plain values, within limits that keep this cheap to refuse."""

from typing import Any

import cython
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.libc.math import isfinite

from graphexport.errors import ExportError, GraphExportError, LimitError, raise_located
from graphexport.formats.base.notation import MAX_DEPTH

VALUE_SIZE = cython.declare(cython.longlong, 8)
"""A tree's size is an estimate of its bytes: this for each value, plus the length of all text."""

UNWATCHED_SIZE = cython.declare(cython.longlong, 1 << 14)
"""Up to this size an item pays nothing for the watch on expansion."""

NOTABLE_SIZE = cython.declare(cython.longlong, 256)
"""A smaller subtree is cheaper to walk again than to remember."""

LONG_TEXT = cython.declare(cython.Py_ssize_t, 512)
"""Longer text counts as a node that may be shared."""

_CURE = "--refs (refs=True) writes each node once in JSON, as do .gx and .cbor"


@cython.cclass
class Expander:
    """Gives dicts, lists and the scalars of a `Notation`, reusing all that is so already."""

    size = cython.declare(cython.longlong, visibility="readonly")
    """Of the last tree; or, where that was refused, of the part that was walked."""

    _notation: Any
    _fields: Any
    _limits: Any
    _checks_text: cython.bint
    _max_depth: cython.Py_ssize_t
    _met: Any
    """By id, the nodes of this tree so far; None where one may be written twice."""
    _most_bytes: cython.longlong
    _repeated: cython.longlong
    _open: list[Any]
    _steps: list[Any]
    # By id: the node, which keeps its id from being reused, its tree and that tree's size.
    _finished: dict[int, tuple[Any, Any, int]]

    def __init__(self, notation: Any, fields: Any, limits: Any) -> None:
        self._notation = notation
        self._fields = fields
        self._limits = limits
        self._checks_text = notation.unicode_only
        self._max_depth = MAX_DEPTH
        self._most_bytes = min(limits.decoded_bytes, 1 << 61)
        self._open = []
        self._steps = []
        self._finished = {}
        self._met = None

    def refuse_graphs(self, max_depth: int) -> None:
        """From now on, fail on a node that recurs within one value, or beyond this depth."""
        self._met, self._max_depth = {}, max_depth

    def expand(self, value: Any, position: Any = None) -> Any:
        """`position` is the number of the item, for messages."""
        self.size = self._repeated = 0
        try:
            return value if self._is_leaf(value) else self._visit(value)
        except Exception as error:
            steps = self._steps
            self.size -= self._repeated
            self._open, self._steps = [], []
            raise_located(error, steps, ExportError, position)
        finally:
            if self._finished:
                self._finished = {}
            if self._met:
                self._met.clear()

    def expand_all(self, values: list[Any], most: cython.double) -> list[Any]:
        """The trees of as many of `values` as come before an error, or a total `size` of `most`."""
        trees = []
        total: cython.longlong = 0
        for value in values:
            try:
                tree = self.expand(value)
            except GraphExportError:
                break
            if total + self.size > most:
                break
            total += self.size
            trees.append(tree)
        self.size = total
        return trees

    @cython.cfunc
    @cython.final
    def _is_leaf(self, value: object) -> cython.bint:
        """Count `value`, and say whether it needs no closer look."""
        overflow: cython.int = 0
        self.size += VALUE_SIZE
        if type(value) is str:
            text: str = value
            if len(text) > LONG_TEXT or (self._checks_text and not text.isascii()):
                return False
            self.size += len(text)
            return True
        if type(value) is int:
            PyLong_AsLongLongAndOverflow(value, cython.address(overflow))
            return overflow == 0
        if type(value) is float:
            return isfinite(cython.cast(cython.double, value))
        return value is None or value is True or value is False

    @cython.cfunc
    @cython.final
    def _visit(self, value: object) -> object:
        if self._finished and self._met is None:
            known = self._finished.get(id(value))
            if known is not None:
                self._repeat(known[2])
                return known[1]
        start: cython.longlong = self.size
        tree: Any = value
        if type(value) is not dict and type(value) is not list:
            tree = self._notation.node(value, self._fields)
        if type(tree) is dict or type(tree) is list:
            self._meet(value)
            self._enter(value)
            tree = self._dict(tree) if isinstance(tree, dict) else self._list(tree)
            self._open.pop()
        else:
            if type(tree) is str or type(tree) is bytes:
                self.size += len(tree)
            elif type(tree) is int:
                self.size += tree.bit_length() // 3
            if self.size - start > NOTABLE_SIZE:
                self._meet(value)
        if self.size > self._most_bytes:
            raise _too_large(f"{self._most_bytes:,} bytes", "decoded_bytes")
        if self.size > UNWATCHED_SIZE and self.size - start > NOTABLE_SIZE:
            self._finished[id(value)] = (value, tree, self.size - start)
        return tree

    @cython.cfunc
    @cython.final
    def _meet(self, value: object) -> cython.int:
        if self._met is not None:
            met: dict[int, Any] = self._met
            count: cython.Py_ssize_t = len(met)
            met[cython.cast(cython.size_t, cython.cast(cython.p_void, value))] = value
            if len(met) == count:
                raise ExportError("this node occurs twice")
        return 0

    @cython.cfunc
    @cython.final
    def _enter(self, value: object) -> cython.int:
        for ancestor in self._open:
            if ancestor is value:
                raise ExportError(f"this closes a cycle, which a tree can't hold; {_CURE}")
        if len(self._open) >= self._max_depth:
            raise LimitError(f"nested more than {MAX_DEPTH} deep; {_CURE}")
        self._open.append(value)
        return 0

    @cython.cfunc
    @cython.final
    def _repeat(self, size: cython.longlong) -> cython.int:
        self.size += size
        self._repeated += size
        if self.size > self._most_bytes:
            raise _too_large(f"{self._most_bytes:,} bytes", "decoded_bytes")
        if self.size // max(self.size - self._repeated, UNWATCHED_SIZE) > self._limits.expansion:
            raise _too_large(f"{self._limits.expansion:,} times their size", "expansion")
        return 0

    @cython.cfunc
    @cython.final
    def _child(self, step: object, value: object) -> object:
        self._steps.append(step)
        tree = self._visit(value)
        self._steps.pop()
        return tree

    @cython.cfunc
    @cython.final
    def _list(self, values: list[Any]) -> object:
        tree: list[Any] = values
        index: cython.Py_ssize_t = 0
        for value in values:
            if not self._is_leaf(value):
                child = self._child(index, value)
                if child is not value:
                    if tree is values:
                        tree = values[:]
                    tree[index] = child
            index += 1  # noqa: SIM113
        return tree

    @cython.cfunc
    @cython.final
    def _dict(self, values: dict[Any, Any]) -> object:
        tree: dict[Any, Any] = values
        has_odd_keys: cython.bint = False
        for key, value in values.items():
            if type(key) is not str:
                has_odd_keys = True
            if (type(key) is str or type(key) is bytes) and not self._is_leaf(key):
                self._visit(key)
            if not self._is_leaf(value):
                child = self._child(key, value)
                if child is not value:
                    if tree is values:
                        tree = values.copy()
                    tree[key] = child
        return with_plain_keys(tree, self._notation) if has_odd_keys else tree


def with_plain_keys(values: dict[Any, Any], notation: Any) -> dict[Any, Any]:
    plain: dict[Any, Any] = {}
    for key, value in values.items():
        name = notation.key(key)
        if name in plain:
            raise ExportError(f"two different keys would both be written as {name!r:.80}")
        plain[name] = value
    return plain


def _too_large(bound: str, limit: str) -> GraphExportError:
    reason = f"shared nodes, written out in full, would pass {bound} (limits.{limit})"
    return LimitError(reason, hint=_CURE, limits=(limit,))
