"""Lower any value to a tree of dicts, lists and the scalars of a `Notation`.

Every format but .gx is written from such a tree. Parts that are plain already are not copied.
"""

from collections.abc import Iterator
from typing import Any

import cython
from cython.cimports.cpython.dict import PyDict_Next
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.cpython.object import PyObject
from cython.cimports.cpython.unicode import PyUnicode_KIND
from cython.cimports.libc.math import isfinite

from graphexport.errors import ExportError, GraphExportError, LimitError, raise_located
from graphexport.formats.base.notation import MAX_DEPTH
from graphexport.limits import too_much_memory

VALUE_SIZE = cython.declare(cython.longlong, 8)
"""A tree's size is an estimate of its bytes: this for each value, plus the length of all text."""

UNWATCHED_SIZE = cython.declare(cython.longlong, 1 << 14)
"""Up to this size, an item is not watched for expansion."""

NOTABLE_SIZE = cython.declare(cython.longlong, 256)
"""A smaller subtree is cheaper to walk again than to remember."""

LONG_TEXT = cython.declare(cython.Py_ssize_t, 512)
"""Longer text counts as a node that may be shared."""

NODE_MEMORY = cython.declare(cython.longlong, 500)
"""The bytes of a small container, its copy, and our record of both."""

_MAX_DEPTH = cython.declare(cython.Py_ssize_t, MAX_DEPTH)
_USE_REFS = "--refs (refs=True) writes each node once in JSON, as do .gx and .cbor"


@cython.final
@cython.no_gc
@cython.freelist(32)
@cython.cclass
class _Node:
    """A container that the walk has entered."""

    value: Any
    children: Any
    """The dict or list that `value` stands for."""
    tree: Any
    """The same object, until a child has to be replaced; then a copy."""
    new_keys: Any
    """The key in `tree` for each key of `children`; None if they are the same."""
    index: cython.Py_ssize_t
    parent: cython.Py_ssize_t
    """An index, since a long chain of references would be freed by recursion."""
    step: Any
    """From the parent to this node."""
    cursor: cython.Py_ssize_t
    size_before: cython.longlong


@cython.final
@cython.cclass
class Lowering:
    """Where the notation has references, a node that recurs is defined once and then referred to.
    Otherwise it is written out each time, within limits that keep a bomb cheap to refuse."""

    holds = cython.declare(cython.bint, visibility="public")
    """Whether the values are copied and kept for `take`, so that they may share nodes."""
    total = cython.declare(cython.longlong, visibility="public")
    """The size of all values so far."""
    allowance = cython.declare(cython.double, visibility="public")
    """The bound on `total`. Once that is passed, no later value can be lowered."""
    memory_bound = cython.declare(cython.double, visibility="public")
    restarts_numbers = cython.declare(cython.bint, visibility="public")
    """Whether the definitions of each value are numbered from 0, and not after earlier ones."""
    depth = cython.declare(cython.Py_ssize_t, visibility="readonly")
    """The deepest nesting in the last list of trees."""

    _notation: Any
    _fields: Any
    _limits: Any
    _checks_text: cython.bint
    """Whether to look for lone surrogates, which text of one byte a character cannot have."""
    _has_references: cython.bint
    _most_bytes: cython.longlong
    _size: cython.longlong
    _repeated: cython.longlong
    _definitions: cython.Py_ssize_t
    _roots: list[Any]
    """The values that are held; or else the present one, in a place that is reused."""
    _nodes: list[Any]
    """One for `_roots`, and then the open nodes. With references, finished nodes stay too."""
    _count: cython.Py_ssize_t
    """Of the nodes. Their list never shrinks, which would cost an allocation for each item."""
    _by_address: dict[int, _Node]
    _references: list[tuple[_Node, Any, _Node]]
    """The parent, the step and the target of each."""
    _finished: dict[int, tuple[Any, Any, int]]
    """By address, each large value that is written out in full, with its tree and size."""

    def __init__(self, notation: Any, fields: Any, limits: Any, holds: bool = False) -> None:
        self._notation, self._fields, self._limits = notation, fields, limits
        self._checks_text = notation.unicode_only
        self._has_references = notation.has_references
        self._most_bytes = min(limits.decoded_bytes, 1 << 61)
        self.holds = holds and notation.has_references
        self.allowance = self.memory_bound = float("inf")
        self._by_address, self._references, self._finished = {}, [], {}
        top: _Node = _Node.__new__(_Node)
        top.tree = self._roots = []
        self._nodes, self._count = [top], 1

    @cython.ccall
    def lower(self, value: Any) -> Any:
        """The tree of `value`, or None if that is held. After an error, nothing of it is kept."""
        nodes: cython.Py_ssize_t = self._count
        references: cython.Py_ssize_t = len(self._references)
        self._size = self._repeated = 0
        if self.holds or not self._roots:
            self._roots.append(None)
        self._roots[-1] = value
        try:
            if not self._is_leaf(value):
                self._walk(value)
            self.total += self._size
            if self.total > self.allowance:
                raise _beyond_allowance()
        except BaseException:
            self._roots.pop()
            self._forget(nodes, references)
            raise
        finally:
            if self._finished:
                self._finished = {}
        if self.holds:
            return None
        self._finish()
        tree, self._roots[-1] = self._roots[-1], None
        return tree

    def lower_some(
        self,
        values: list[Any],
        start: cython.Py_ssize_t,
        count: cython.Py_ssize_t,
        total: cython.longlong,
    ) -> tuple[list[Any], Any]:
        """The trees of up to `count` values, until one passes `total` or fails; and its error."""
        trees: list[Any] = []
        self.depth = self.depth if self.holds else 0
        try:
            while len(trees) < count and start + len(trees) < len(values):
                trees.append(self.lower(values[start + len(trees)]))
                if self.total > total:
                    break
        except GraphExportError as error:
            return trees, error
        return trees, None

    def take(self) -> list[Any]:
        """The trees of the values that were held."""
        self._finish()
        return self._roots if self.holds else []

    @cython.cfunc
    def _walk(self, value: object) -> cython.int:
        top: _Node = self._nodes[0]
        node: _Node = top
        step: Any = len(self._roots) - 1
        depth: cython.Py_ssize_t = 0
        key: cython.pointer[PyObject] = cython.NULL
        child: cython.pointer[PyObject] = cython.NULL
        try:
            while True:
                entered: _Node | None = self._visit(node, step, value)
                if entered is not None:
                    node = entered
                    depth += 1
                    self.depth = max(self.depth, depth)
                while True:  # Find the next child that is no leaf.
                    if node is top:
                        return 0
                    if type(node.children) is list:
                        children: list[Any] = node.children
                        if node.cursor < len(children):
                            value = children[node.cursor]
                            node.cursor += 1
                            if self._is_leaf(value):
                                continue
                            step = node.cursor - 1
                            break
                    elif PyDict_Next(
                        node.children,
                        cython.address(node.cursor),
                        cython.address(key),
                        cython.address(child),
                    ):
                        name, value = cython.cast(object, key), cython.cast(object, child)
                        if not self._is_plain_key(name):
                            step = _ABSENT  # A bad key is the fault of its dict.
                            self._visit_key(node, name)
                        step = name
                        if self._is_leaf(value):
                            continue
                        break
                    node = self._leave(node)
                    depth -= 1
        except Exception as error:
            self.total += self._size - self._repeated
            steps = [] if step is _ABSENT else [step]
            while node is not top:
                steps.append(node.step)
                node = self._nodes[node.parent]
            raise_located(error, steps[-2::-1], ExportError)

    @cython.cfunc
    @cython.inline
    @cython.exceptval(check=False)
    def _is_leaf(self, value: object) -> cython.bint:
        """Count `value`, and say whether every notation takes it as it is."""
        overflow: cython.int = 0
        self._size += VALUE_SIZE
        if type(value) is str:
            text: str = value
            if len(text) > LONG_TEXT or (self._checks_text and PyUnicode_KIND(text) > 1):
                return False
            self._size += len(text)
            return True
        if type(value) is int:
            PyLong_AsLongLongAndOverflow(value, cython.address(overflow))
            return overflow == 0
        if type(value) is float:
            return isfinite(cython.cast(cython.double, value))
        return value is None or value is True or value is False

    @cython.cfunc
    def _visit(self, parent: _Node, step: object, value: object) -> _Node:
        """Lower a child, or return its node if it has children of its own to walk."""
        if self._has_references and (known := self._by_address.get(_address(value))) is not None:
            self._references.append((parent, step, known))
            return None  # type: ignore[return-value]
        node: Any = None
        tree = self._repeat(value) if self._finished else _ABSENT
        if tree is _ABSENT:
            tree = self._lowered(value)
            if type(tree) is dict or (type(tree) is list and value is not _EMPTY_TUPLE):
                node = self._enter(parent, step, value, tree)
                tree = cython.cast(_Node, node).tree
        if tree is not value:
            self._put(parent, step, tree)
        if self._size > self._most_bytes:
            raise self._too_large(f"{self._most_bytes:,} bytes", "decoded_bytes")
        return node

    @cython.cfunc
    def _repeat(self, value: object) -> object:
        """The tree of a large value that has occurred before, which is counted again."""
        known = self._finished.get(_address(value))
        if known is None:
            return _ABSENT
        size: cython.longlong = known[2]
        self._size += size
        self._repeated += size
        if self._size // max(self._size - self._repeated, UNWATCHED_SIZE) > self._limits.expansion:
            raise self._too_large(f"{self._limits.expansion:,} times their size", "expansion")
        return known[1]

    @cython.cfunc
    def _lowered(self, value: object) -> object:
        """`value` as a scalar, or as a dict or list whose children are not lowered yet."""
        if type(value) is dict or type(value) is list:
            return value
        tree = self._notation.node(value, self._fields)
        before: cython.longlong = self._size
        if type(tree) is str or type(tree) is bytes:
            self._size += len(tree)
        elif type(tree) is int:
            self._size += tree.bit_length() // 3
        self._remember(value, tree, before)
        return tree

    @cython.cfunc
    def _remember(self, value: object, tree: object, size_before: cython.longlong) -> cython.int:
        if self._size > UNWATCHED_SIZE and self._size - size_before > NOTABLE_SIZE:
            self._finished[_address(value)] = (value, tree, self._size - size_before)
        return 0

    @cython.cfunc
    def _enter(self, parent: _Node, step: object, value: object, children: Any) -> _Node:
        node: _Node = _Node.__new__(_Node)
        node.value, node.parent, node.step = value, parent.index, step
        node.children = node.tree = children
        node.index, node.size_before = self._count, self._size
        if self._has_references:
            if 2 * (self.total + self._size) + NODE_MEMORY * node.index > self.memory_bound:
                self.allowance = -1
                raise _beyond_memory(self.memory_bound)
        else:
            self._check_nesting(value)
        if self.holds:
            node.tree = children.copy()
        if self._count == len(self._nodes):
            self._nodes.append(None)
        self._nodes[self._count] = node
        self._count += 1
        if self._has_references:
            self._by_address[_address(value)] = node
        return node

    @cython.cfunc
    def _check_nesting(self, value: object) -> cython.int:
        index: cython.Py_ssize_t
        for index in range(self._count):
            if cython.cast(_Node, self._nodes[index]).value is value:
                raise ExportError("it has a cycle, which a tree can't hold", hint=_USE_REFS)
        if self._count > _MAX_DEPTH:
            raise LimitError(f"nested more than {MAX_DEPTH} deep", hint=_USE_REFS)
        return 0

    @cython.cfunc
    @cython.inline
    def _is_plain_key(self, key: object) -> cython.bint:
        if type(key) is not str or not self._is_leaf(key):
            return False
        # JSON spells its references with keys that start so.
        return not (self._has_references and cython.cast(str, key).startswith("$"))

    @cython.cfunc
    def _visit_key(self, node: _Node, key: object) -> cython.int:
        if (type(key) is str or type(key) is bytes) and self._repeat(key) is _ABSENT:
            self._lowered(key)  # Counts it, since many dicts may share a long key.
        if node.new_keys is None:
            node.new_keys = self._notation.keys_of(node.children)
            node.tree = dict(zip(node.new_keys.values(), node.tree.values(), strict=True))
            self._put(self._nodes[node.parent], node.step, node.tree)
        return 0

    @cython.cfunc
    def _leave(self, node: _Node) -> _Node:
        if not self._has_references:
            self._remember(node.value, node.tree, node.size_before)
            self._count -= 1
            self._nodes[self._count] = None
        return self._nodes[node.parent]

    @cython.cfunc
    def _put(self, node: _Node, step: object, tree: object) -> cython.int:
        """Replace a child. Its ancestors are copied first, as far as they are still the user's."""
        while node.tree is node.children:
            node.tree = node.children.copy()
            node.tree[step] = tree
            node, step, tree = self._nodes[node.parent], node.step, node.tree
        node.tree[step if node.new_keys is None else node.new_keys[step]] = tree
        return 0

    @cython.cfunc
    def _finish(self) -> cython.int:
        if self._references:
            self._spell_references()
        return self._forget(1, 0) if self._has_references else 0

    @cython.cfunc
    def _spell_references(self) -> cython.int:
        """Number the nodes that recur, in the output's order, and have the notation mark them."""
        parent: _Node
        target: _Node
        indexes = sorted({target.index for _, _, target in self._references})
        numbers = {index: number for number, index in enumerate(indexes, self._definitions)}
        self._definitions += 0 if self.restarts_numbers else len(indexes)
        for index in indexes:
            target = self._nodes[index]
            if target.tree is target.children:
                target.tree = target.children.copy()
                self._put(self._nodes[target.parent], target.step, target.tree)
        for parent, step, target in self._references:
            self._put(parent, step, self._notation.reference(numbers[target.index], target.tree))
        for index in reversed(indexes):  # Children first, since a definition may copy its node.
            target = self._nodes[index]
            definition = self._notation.definition(numbers[index], target.tree)
            self._put(self._nodes[target.parent], target.step, definition)
        return 0

    @cython.cfunc
    def _forget(self, nodes: cython.Py_ssize_t, references: cython.Py_ssize_t) -> cython.int:
        """Keep only so many of each."""
        while len(self._references) > references:
            self._references.pop()
        while self._count > nodes:
            self._count -= 1
            node: _Node = self._nodes[self._count]
            self._by_address.pop(_address(node.value), None)
            self._nodes[self._count] = None
        return 0

    def _too_large(self, bound: str, limit: str) -> LimitError:
        what = "repeated texts" if self._has_references else "shared nodes"
        reason = f"{what}, written out in full, would pass {bound} (limits.{limit})"
        return LimitError(reason, hint=None if self._has_references else _USE_REFS, limits=(limit,))


_ABSENT = cython.declare(object, object())
"""Stands for no value, where None is one."""
_EMPTY_TUPLE = cython.declare(object, ())
"""Python has only one, so meeting it again is no sign of sharing."""


@cython.cfunc
@cython.inline
def _address(value: object) -> Any:
    return cython.cast(cython.size_t, cython.cast(cython.p_void, value))


def _beyond_allowance() -> LimitError:
    return LimitError(
        "nodes that items share, written out in each, would dwarf the input (limits.expansion)",
        hint=".gx, .cbor and .json with --refs write each node once",
        limits=("expansion",),
    )


def _beyond_memory(bound: float) -> LimitError:
    error = too_much_memory(int(bound))
    error.hint = "--mode stream lets each item stand alone"
    return error


def preorder(tree: Any, unwrap: Any = None) -> Iterator[tuple[list[Any], Any, Any]]:
    """Each value of a lowered tree, at any depth, after its ancestors and its key or index.

    The list of ancestors is reused. `unwrap` gives the node inside a mark of the notation.
    """
    ancestors: list[Any] = []
    stack: list[Iterator[tuple[Any, Any]]] = [enumerate([tree])]
    while stack:
        for step, value in stack[-1]:
            yield ancestors, step, value
            value = unwrap(value) if unwrap else value
            if type(value) is dict or type(value) is list:
                ancestors.append(value)
                stack.append(iter(value.items()) if type(value) is dict else enumerate(value))
                break
        else:
            stack.pop()
            del ancestors[-1:]
