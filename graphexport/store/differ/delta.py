"""Turn a settled pairing into a change: what differs, with stubs for all that stays."""

from typing import Any

import cython
from cython.cimports.graphexport.store.differ.pairs import Pair, Pairing, can_derive
from cython.cimports.graphexport.store.differ.values import id_of, is_node, parts_of

from graphexport.codec.encode.numbered import NumberedBlock
from graphexport.model import Record
from graphexport.store.changes import (
    DERIVED,
    EDIT,
    LABEL,
    POINTER,
    REMOVED,
    STUB,
    Change,
    address,
)
from graphexport.store.container.records import PREFIXED
from graphexport.store.read.replay import PageState

_MISSING = cython.declare(object, object())
_record = cython.declare(object, Record)


@cython.final
@cython.cclass
class Delta:
    """Give it the changed slots in order, then the new items, and then ask for the `change`."""

    class_names = cython.declare(list, visibility="readonly")
    _pairing: Pairing
    _state: Any
    _labels: dict[int, int]
    _is_graph: cython.bint
    _roots: list[Any]
    _changed: list[int]
    _edits: list[Any]
    _todo: list[Any]
    _stand_ins: dict[int, Any]
    _emitted: dict[int, Any]
    """By id, each new node that the change has, whole or in part, and what is written for it."""
    _mentions: list[tuple[Any, int, Any]]
    """What is written, its kind, and an address or a stored node."""
    _removed: Any
    _block: Any

    def __init__(
        self, pairing: Pairing, state: PageState, labels: dict[int, int], is_graph: bool = False
    ) -> None:
        """`labels` has one for each of the pairing's bound nodes."""
        self._pairing, self._state, self._labels, self._is_graph = pairing, state, labels, is_graph
        self._roots, self._changed, self._edits, self._todo = [], [], [], []
        self._stand_ins, self._emitted, self._mentions = {}, {}, []
        self._removed = (None,)
        self.class_names = []

    @cython.ccall
    def replace(self, slot: cython.Py_ssize_t, item: object, old: object) -> cython.int:
        pair: Pair = self._pairing.by_id.get(id_of(item))
        is_derived: cython.bint = False
        if pair is not None and pair.old is old and id_of(item) not in self._emitted:
            is_derived = pair.level > 0 and not pair.is_edited and self._derive(pair)
        self._changed.append(slot << 1 | (not is_derived))
        self._roots.append(item)
        self._todo.append(item)
        return 0

    def append(self, items: list[Any]) -> None:
        self._roots += items
        self._todo += items

    def change(self, level: int, limits: Any, offset: int) -> Change:
        """For the commit at `offset`."""
        slots = len(self._state.items) + len(self._roots) - len(self._changed)
        change = Change(slots, changed=self._changed)
        self._add_edits()
        while self._todo:
            self._emit(self._todo.pop())
        if not self._roots and not self._edits:
            return change
        mentioned = [self._removed, *[written for written, _, _ in self._mentions]]
        roots = self._roots + self._edits
        self._block = block = NumberedBlock(roots, level, limits, self._stand_ins, mentioned)
        self.class_names, change.payload = block.class_names, block.payload
        if (packed := self._state.history.deflate(block.payload, level)) is not None:
            change.payload, change.flags = packed, PREFIXED
        stored = labels_of(self._state, [at for _, _, at in self._mentions if type(at) is not int])
        for written, kind, at in self._mentions:
            at = at if type(at) is int else stored[id_of(at)]
            change.mentions.append((block.number_of(written), kind, at))
        if (number := block.number_of(self._removed)) >= 0:
            change.mentions.append((number, REMOVED, address(offset, 0)))
        return change

    def starts_any(self, nodes: dict[int, Any]) -> bool:
        """Whether the change has any of these new nodes, by id, as new to the file."""
        known = self._pairing.by_id
        return any(n in nodes and n not in known and n not in self._labels for n in self._emitted)

    def homes(self, wanted: dict[int, Any], offset: int) -> dict[int, int]:
        """By id, the label that each of these new nodes now has in this page, if it is in it."""
        stayed = [
            pair for pair in self._pairing.pairs if not pair.level and id_of(pair.node) in wanted
        ]
        stored = labels_of(self._state, [pair.old for pair in stayed])
        found = {id_of(pair.node): stored[id_of(pair.old)] for pair in stayed}
        for name, written in self._emitted.items():
            if name in wanted and name not in self._labels:
                found[name] = address(offset, self._block.number_of(written))
        return found

    @cython.cfunc
    def _add_edits(self) -> cython.int:
        pair: Pair
        for pair in self._pairing.pairs if self._is_graph else ():
            if pair.is_edited:
                self._edits.append(self._partial(pair, True))
                self._mentions.append((self._edits[-1], EDIT, pair.old))
        return 0

    @cython.cfunc
    def _emit(self, node: object) -> cython.int:
        if type(node) is str or type(node) is int or node is None:
            return 0
        name = id_of(node)
        if name in self._stand_ins or name in self._emitted:
            return 0
        if (at := self._pairing.address_of(node)) is not None:
            return self._stub(name, POINTER, at)
        if not is_node(node):
            return 0
        pair: Pair = self._pairing.by_id.get(name)
        if pair is not None and (not pair.level or pair.is_edited):
            return self._stub(name, STUB, pair.old)
        if self._pairing.bound.get(name) is not None:
            return self._stub(name, STUB, self._labels[name])
        if pair is not None and self._derive(pair):
            self._mentions.append((self._emitted[name], DERIVED, pair.old))
            return 0
        if name in self._labels:
            self._mentions.append((node, LABEL, self._labels[name]))
        self._emitted[name] = node
        self._todo += parts_of(node)
        return 0

    @cython.cfunc
    def _stub(self, name: object, kind: object, target: object) -> cython.int:
        """A stub is a tuple, since it may be a member of a set. No two are alike."""
        stub = self._stand_ins[name] = (len(self._mentions),)  # type: ignore[index]
        self._mentions.append((stub, kind, target))  # type: ignore[arg-type]
        return 0

    @cython.cfunc
    def _derive(self, pair: Pair) -> cython.bint:
        if id_of(pair.node) in self._labels:
            return False
        # In a graph, the stored node's owner may be changing it.
        if (self._is_graph and not pair.owns) or not can_derive(pair.node, pair.old):
            return False
        partial = self._partial(pair, False)
        if partial is not None:
            self._stand_ins[id_of(pair.node)] = self._emitted[id_of(pair.node)] = partial
        return partial is not None

    @cython.cfunc
    def _partial(self, pair: Pair, is_needed: cython.bint) -> object:
        """What differs in a node; or None if that is nearly all of it, and not `is_needed`."""
        node, old = pair.node, pair.old
        if type(node) is list:
            steps: list[Any] = self._pairing.steps(node, old, pair)
            if len(steps) >= len(node) and not is_needed:
                return None
            self._todo += steps
            return steps
        if type(node) is dict:
            return self._changed_fields(node, old, is_needed)
        fields = self._changed_fields(node.fields, old.fields, is_needed)
        return None if fields is None else _record(node.stored_class, fields)

    @cython.cfunc
    def _changed_fields(
        self, fields: dict[Any, Any], before: dict[Any, Any], is_needed: cython.bint
    ) -> object:
        changed: dict[Any, Any] = {}
        shared: cython.Py_ssize_t = 0
        for name, value in fields.items():
            old = before.get(name, _MISSING)
            shared += old is not _MISSING
            if not self._pairing.meet(value, old, None):
                changed[name] = value
        if len(changed) + len(before) - shared >= len(fields) and not is_needed:
            return None
        for value in changed.values():
            if type(value) is not str and type(value) is not int:
                self._todo.append(value)
        if shared < len(before):
            changed.update({name: self._removed for name in before if name not in fields})
        return changed


def labels_of(state: PageState, nodes: Any) -> dict[int, int]:
    """By id, the label of each of these stored nodes: its own address, unless it is a copy."""
    found: dict[int, int] = {}
    missing: set[int] = {id_of(node) for node in nodes}
    for name, node in state.labelled.items() if missing else ():
        if id_of(node) in missing:
            missing.remove(id_of(node))
            found[id_of(node)] = int.from_bytes(name)
    stored: list[Any]
    number: cython.Py_ssize_t
    for offset, stored in state.frames.items():
        for number in range(len(stored) if missing else 0):
            if (name := id_of(stored[number])) in missing:
                missing.remove(name)
                found[name] = address(offset, number)
    return found
