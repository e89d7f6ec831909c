"""Pair the nodes of new items with the stored ones, one to one, and find which can stay.

A stored node stays only if its values are equal and all the nodes in it stay. So sharing is
compared with everything else, and a dense graph is walked once.
"""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.graphexport.store.differ.values import (
    are_alike,
    has_names,
    id_of,
    is_node,
    parts_of,
    same_value,
)

from graphexport.model import Record
from graphexport.store.read.replay import Pointer

# How far a node is from the stored one
_SAME = cython.declare(cython.int, 0)
_MOVED = cython.declare(cython.int, 1)
"""Its values are equal, but another node has the stored one, or a part of that."""
_DIFFERS = cython.declare(cython.int, 2)

_NEAR = cython.declare(cython.Py_ssize_t, 4)
_MISSING = cython.declare(object, object())
_record = cython.declare(object, Record)
_pointer = cython.declare(object, Pointer)


@cython.final
@cython.cclass
class Pair:
    """A new node, and the stored one that it is compared with."""

    def __cinit__(self) -> None:
        self.node: Any = None
        self.old: Any = None
        self.owns = self.has_changed = self.is_edited = False
        self.level = self.number = self.root = 0
        self.holder = -1
        self.other_holders: list[int] | None = None


@cython.final
@cython.cclass
class Pairing:
    """Add the roots, then `spread`, then `settle`. Both graphs must outlive this."""

    def __init__(self, taken: set[int], bound: dict[int, Any], pointers: dict[int, int]) -> None:
        """`taken` has the ids of the stored nodes that belong to others.

        By a new node's id, `bound` has the stored node that it must be, or None if the page lacks
        that; and `pointers` has its place in a graph.
        """
        self.taken, self.bound, self.pointers = taken, bound, pointers
        self.pairs: list[Pair] = []
        self.by_id: dict[int, Pair] = {}
        self.edited_roots: set[int] = set()
        self.at_pointers: list[tuple[Any, Any]] = []
        self.done, self.is_settled = 0, False

    @cython.ccall
    def add_root(self, node: object, old: object) -> cython.bint:
        return self.meet(node, old, None)

    def spread(self) -> None:
        """Pair what the roots reach, the nearest first."""
        while self.done < len(self.pairs):
            pair: Pair = self.pairs[self.done]
            self.done += 1
            pair.has_changed = not _same_parts(self, pair)

    def settle(self, protected: dict[int, Any] | None = None) -> None:
        """With `protected`, which are by id, all other stored nodes may be changed in place."""
        pair: Pair
        rising: list[Pair] = []
        for pair in self.pairs:
            if pair.has_changed or not pair.owns:
                _raise(self, pair, _DIFFERS if pair.has_changed else _MOVED, protected, rising)
        while rising:
            pair = rising.pop()
            if pair.holder >= 0:
                _raise(self, self.pairs[pair.holder], pair.level, protected, rising)
            for holder in pair.other_holders or ():
                _raise(self, self.pairs[holder], pair.level, protected, rising)
        self.is_settled = True

    @cython.ccall
    def stays(self, node: object, old: object) -> cython.bint:
        """Whether `old` can stand for `node`."""
        return self.meet(node, old, None)

    @cython.ccall
    def differs(self, node: object, old: object) -> cython.bint:
        """Whether it does in more than which nodes it shares with other items."""
        pair: Pair | None = self.by_id.get(id_of(node))
        if pair is not None and pair.old is old:
            return pair.level == _DIFFERS
        return not self.meet(node, old, None)

    @cython.cfunc
    def meet(self, node: object, old: object, holder: Pair | None) -> cython.bint:
        """Whether `old` may stand for `node`, as far as is known. Until settled, pair them."""
        cls = type(node)
        if cls is str or cls is int:
            return cls is type(old) and node == old
        if (self.pointers or cls is _pointer) and (address := self.address_of(node)) is not None:
            return type(old) is _pointer and old.address == address  # type: ignore[attr-defined]
        if not is_node(node):
            return same_value(node, old)
        name = id_of(node)
        if self.bound and old is not None and self.bound.get(name) is old:
            return True
        pair: Pair | None = self.by_id.get(name)
        if pair is None:
            if type(old) is _pointer and not self.is_settled:
                self.at_pointers.append((node, old))
            if self.is_settled or not are_alike(node, old):
                return False
            self.by_id[name] = pair = _new_pair(self, node, old, holder)
        elif pair.old is not old:
            return False
        elif self.is_settled:
            return pair.level == _SAME or pair.is_edited
        if holder is not None:
            _add_holder(pair, holder.number)
        return True

    @cython.cfunc
    def address_of(self, node: object) -> object:
        """Of the slot in a graph that `node` stands for, or None."""
        return node.address if type(node) is _pointer else self.pointers.get(id_of(node))  # type: ignore[attr-defined]

    @cython.cfunc
    def anchor(self, node: object) -> object:
        """What a new element has in common with the `_anchor` of the stored one; or None."""
        if (address := self.address_of(node)) is not None:
            return str(address)
        if not is_node(node):
            return _anchor(node)
        pair: Pair | None = self.by_id.get(id_of(node))
        old = self.bound.get(id_of(node), None if pair is None else pair.old)
        return None if old is None else id_of(old)

    @cython.cfunc
    def steps(self, node: list[Any], old: list[Any], holder: Pair) -> list[Any]:
        """How to make `node` of `old`, as `replay` reads it. Empty if the two are alike."""
        steps: list[Any] = []
        places: dict[Any, int] | None = None
        step: cython.Py_ssize_t = -1
        kept: cython.Py_ssize_t = 0
        at: cython.Py_ssize_t = 0
        i: cython.Py_ssize_t
        for i in range(len(node)):
            if at < len(old) and _may_meet(self, node[i], old[at], holder):
                kept, at = kept + 1, at + 1
                continue
            if kept or step < 0:
                step = len(steps)
                steps += [kept, 0, 0]
                kept = 0
            anchor = self.anchor(node[i]) if at < len(old) else None
            places = _places(old) if places is None and anchor is not None else places
            place: cython.Py_ssize_t = -1 if anchor is None else places.get(anchor, -1)  # type: ignore[union-attr]
            if place > at and _resumes(self, node, i, old, place, at, holder):
                steps[step + 1] += place - at
                kept, at = 1, place + 1
                continue
            steps[step + 2] += 1
            steps.append(node[i])
            if _replaces(self, node, i, old, at, place):
                steps[step + 1] += 1
                at += 1
        return [*steps, kept, len(old) - at, 0] if at < len(old) else steps


@cython.cfunc
def can_derive(node: object, old: object) -> cython.bint:
    """Whether `node` can be stored as what differs from `old`, which is of its class."""
    if type(node) is list:
        return True
    if type(node) is _record and node.stored_class.kind in ("object", "model", "item"):  # type: ignore[attr-defined]
        node, old = node.fields, old.fields  # type: ignore[attr-defined]
    if type(node) is not dict:
        return False
    fields: dict[Any, Any] = node
    before: dict[Any, Any] = old  # type: ignore[assignment]
    if _same_names(fields, before):
        return True
    if not has_names(fields) or not has_names(before):
        return False
    kept = [name for name in before if name in fields]
    return kept == list(fields)[: len(kept)]


@cython.cfunc
def _new_pair(pairing: Pairing, node: object, old: object, holder: Pair | None) -> Pair:
    pair: Pair = Pair.__new__(Pair)
    pair.node, pair.old, pair.number = node, old, len(pairing.pairs)
    pair.root = pair.number if holder is None else holder.root
    if not pairing.bound or id_of(node) not in pairing.bound:  # Or it is only being compared.
        before: cython.Py_ssize_t = len(pairing.taken)
        pairing.taken.add(id_of(old))
        pair.owns = len(pairing.taken) > before
    pairing.pairs.append(pair)
    return pair


@cython.cfunc
def _add_holder(pair: Pair, holder: cython.Py_ssize_t) -> cython.int:
    if pair.holder < 0:
        pair.holder = holder
    elif pair.other_holders is None:
        pair.other_holders = [holder]
    else:
        pair.other_holders.append(holder)
    return 0


@cython.cfunc
def _raise(
    pairing: Pairing, pair: Pair, level: cython.int, protected: Any, rising: list[Pair]
) -> cython.int:
    if pair.level >= level:
        return 0
    if protected is not None and pair.owns and not pair.level:
        is_free: cython.bint = id_of(pair.old) not in protected
        pair.is_edited = bool(is_free and can_derive(pair.node, pair.old))
    pair.level = level
    if not pair.is_edited:
        rising.append(pair)
    elif level == _DIFFERS:
        pairing.edited_roots.add(id_of(cython.cast(Pair, pairing.pairs[pair.root]).node))
    return 0


@cython.cfunc
def _same_parts(pairing: Pairing, pair: Pair) -> cython.bint:
    node, old = pair.node, pair.old
    if type(node) is list:
        if _has_shifted(node, old):
            _pair_by_looks(pairing, node, old, pair)
        return not pairing.steps(node, old, pair)
    if type(node) is _record:
        return _same_fields(pairing, node.fields, old.fields, pair)
    if type(node) is dict and has_names(node):
        return _same_fields(pairing, node, old, pair)
    if type(node) is dict and has_names(old):
        return False
    return not pairing.steps(list(parts_of(node)), list(parts_of(old)), pair)


@cython.cfunc
def _has_shifted(node: list[Any], old: list[Any]) -> cython.bint:
    """Whether records may have come or gone, so that pairing them by position would be poor."""
    if len(old) < 2 or not node or (type(old[0]) is not dict and type(old[0]) is not _record):
        return False
    if len(node) != len(old):
        return True
    at: cython.Py_ssize_t
    for at in range(0, len(old), 8):  # noqa: SIM110
        if _looks(node[at]) != _looks(old[at]):
            return True
    return False


@cython.cfunc
def _pair_by_looks(pairing: Pairing, node: list[Any], old: list[Any], holder: Pair) -> cython.int:
    free: dict[str, list[Any]] = {}
    for element in reversed(old):
        if id_of(element) not in pairing.taken:
            free.setdefault(str(_looks(element)), []).append(element)
    for element in node if free else ():
        looks: cython.size_t = 0 if id_of(element) in pairing.by_id else _looks(element)
        if looks and (alike := free.get(str(looks))):
            pairing.meet(element, alike.pop(), holder)
    return 0


@cython.cfunc
def _looks(value: object) -> cython.size_t:
    """A hash of a record's texts and numbers, or 0."""
    fields: Any = value.fields if type(value) is _record else value  # type: ignore[attr-defined]
    looks: cython.size_t = 0
    if type(fields) is dict:
        for field in cython.cast(dict, fields).values():
            if type(field) is str or type(field) is int or type(field) is float:
                looks = 31 * looks + cython.cast(cython.size_t, hash(field))
    return looks


@cython.cfunc
def _same_fields(
    pairing: Pairing, fields: dict[Any, Any], before: dict[Any, Any], holder: Pair
) -> cython.bint:
    is_same: cython.bint = len(fields) == len(before)
    at: cython.Py_ssize_t = 0
    old_name: Object = cython.NULL
    old: Object = cython.NULL
    for name, value in fields.items():
        is_in_step: cython.bint = py.PyDict_Next(
            cython.cast(Object, before),
            cython.address(at),
            cython.address(old_name),
            cython.address(old),
        ) and _same_name(name, cython.cast(object, old_name))
        other = cython.cast(object, old) if is_in_step else before.get(name, _MISSING)
        is_same &= pairing.meet(value, other, holder) and is_in_step
    return is_same


@cython.cfunc
def _same_names(fields: dict[Any, Any], before: dict[Any, Any]) -> cython.bint:
    at: cython.Py_ssize_t = 0
    old_name: Object = cython.NULL
    for name in fields:
        if not py.PyDict_Next(
            cython.cast(Object, before), cython.address(at), cython.address(old_name), cython.NULL
        ) or not _same_name(name, cython.cast(object, old_name)):
            return False
    return len(fields) == len(before)


@cython.cfunc
@cython.inline
def _same_name(name: object, other: object) -> cython.bint:
    return type(name) is str and type(other) is str and cython.cast(str, name) == other


@cython.cfunc
def _may_meet(pairing: Pairing, node: object, old: object, holder: Pair) -> cython.bint:
    """A new element takes no stored one that another node has, since that may come next."""
    is_open: cython.bint = not pairing.is_settled and type(node) is not str and is_node(node)
    if is_open and holder.owns and id_of(old) in pairing.taken and pairing.anchor(node) is None:
        return False
    return pairing.meet(node, old, holder)


@cython.cfunc
def _resumes(
    pairing: Pairing,
    node: list[Any],
    i: cython.Py_ssize_t,
    old: list[Any],
    place: cython.Py_ssize_t,
    at: cython.Py_ssize_t,
    holder: Pair,
) -> cython.bint:
    """Whether to skip to `place`. One element that has moved far is no reason to."""
    is_far: cython.bint = place - at > _NEAR and i + 1 < len(node)
    if is_far and (place + 1 == len(old) or pairing.anchor(node[i + 1]) != _anchor(old[place + 1])):
        return False
    return pairing.meet(node[i], old[place], holder)


@cython.cfunc
def _replaces(
    pairing: Pairing,
    node: list[Any],
    i: cython.Py_ssize_t,
    old: list[Any],
    at: cython.Py_ssize_t,
    place: cython.Py_ssize_t,
) -> cython.bint:
    """Whether an added element takes the place of `old[at]`, rather than coming before it."""
    if at >= len(old):
        return False
    if place == at:
        return True
    if is_node(old[at]):
        return False
    return len(node) - i <= len(old) - at


@cython.cfunc
def _places(old: list[Any]) -> dict[Any, int]:
    return {_anchor(old[at]): at for at in range(len(old) - 1, -1, -1)}


@cython.cfunc
def _anchor(value: object) -> object:
    """A hint at a stored element. Numbers become text, since a file could make them collide."""
    cls = type(value)
    if cls is str or cls is bytes:
        return value
    if cls is float or (cls is int and -(1 << 64) < value < 1 << 64):  # type: ignore[operator]
        return repr(value)
    if cls is _pointer:
        return str(value.address)  # type: ignore[attr-defined]
    return id_of(value) if is_node(value) else None
