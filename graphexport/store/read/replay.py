"""Apply a page's changes, to get its items as they are stored: plain values and Records."""

from typing import Any

import cython

from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.hashing.members import are_simple
from graphexport.errors import FormatError
from graphexport.limits import Limits, MemoryBudget, too_much_memory
from graphexport.model import Record
from graphexport.store.changes import DERIVED, EDIT, LABEL, POINTER, REMOVED, STUB, Change
from graphexport.store.container.records import PREFIXED, RESTATES
from graphexport.store.container.source import locating
from graphexport.store.container.tables import RecordsOnly
from graphexport.store.differ.sharing import held_twice
from graphexport.store.prefixes import History
from graphexport.store.read.slots import Slots

_BYTES_A_FIELD = 32
_record = cython.declare(object, Record)


@cython.final
@cython.cclass
class Pointer:
    """In a page, stands for what is in a slot of a graph."""

    address = cython.declare(object, visibility="readonly")

    def __init__(self, address: int) -> None:
        self.address = address


class PageState:
    """A page as of the changes applied so far. Outside a graph, a node never changes."""

    def __init__(self, limits: Limits, file_size: int) -> None:
        self.items: list[Any] = []
        self.slots = Slots()
        self.history = History()
        self.pointers: list[Pointer] = []
        self.labelled: dict[bytes, Any] = {}
        """The nodes that are copies of others, by the `label` of those."""
        self.frames: dict[int, list[Any]] = {}
        """The nodes of each change, by its offset. Those that no item reaches are among them."""
        self.may_share = False
        """False if no node has two holders."""
        self.last_payload: Any = None
        self.settled_weight = 0
        """The `weight` as of the first change or the last checkpoint."""
        self._records, self._limits = RecordsOnly(), limits
        self._budget = MemoryBudget(limits, file_size)

    @property
    def weight(self) -> int:
        """The estimated bytes of what was built, which is a fair measure of the time too."""
        return self._budget.bound - self._budget.left

    @property
    def class_names(self) -> set[str]:
        return self._records.met

    def apply(self, change: Change, count: int = -1) -> None:
        """With `count`, build only so many items of a page's one change."""
        with locating(change.offset):
            first = len(self.items)
            self.slots.apply(change)
            roots = self._decode(change, count) if change.payload is not None else []
            expected = len(change.changed) + change.slots - first
            edits = sum(kind == EDIT for _, kind, _ in change.mentions)
            if len(roots) != (expected + edits if count < 0 or change.is_lone else count):
                raise FormatError(f"it should hold {expected:,} items, not {len(roots):,}")
            self._complete(change, roots)
            self.items += roots[len(change.changed) : expected]
            for slot in change.dead:
                self.items[slot] = None
        if not self.settled_weight or change.flags & RESTATES:
            self.settled_weight = self.weight

    def node_at(self, address: int) -> Any:
        """The node with this address or label, or None."""
        nodes = self.frames.get(address >> 32)
        if nodes is None:
            return self.labelled.get(label(address))
        number = address & 0xFFFFFFFF
        return nodes[number] if number < len(nodes) else None

    def _decode(self, change: Change, count: int) -> list[Any]:
        payload = change.payload
        if change.flags & PREFIXED:
            payload = self.history.inflate(payload)
        self.history.add(payload)
        self.last_payload = payload
        known = [(n, self._stand_in(k, at)) for n, k, at in change.mentions if k in (STUB, POINTER)]
        count = -1 if change.is_lone else count
        options = (count, by_node(known), None, 0, change.is_lone, self._budget)
        roots, nodes = decode_block(payload, self._records, self._limits, *options)
        self.frames[change.offset] = nodes
        self.may_share = self.may_share or bool(held_twice(nodes))
        return list(roots[0]) if change.is_lone and type(roots[0]) is list else roots

    def _stand_in(self, kind: int, address: int) -> Any:
        if kind == STUB:
            return self._earlier(address)
        self.pointers.append(Pointer(address))
        return self.pointers[-1]

    def _earlier(self, address: int) -> Any:
        node = self.node_at(address)
        if node is None:
            raise FormatError("this change builds on a node that its page does not have")
        return node

    def _complete(self, change: Change, roots: list[Any]) -> None:
        nodes = self.frames.get(change.offset, [])
        mentions = [mention for mention in change.mentions if mention[0] < len(nodes)]
        removed = next((nodes[node] for node, kind, _ in mentions if kind == REMOVED), None)
        for node, kind, address in mentions:
            if kind == LABEL:
                self.labelled[label(address)] = nodes[node]
            elif kind in (DERIVED, EDIT):
                if kind == EDIT and not change.is_graph:
                    raise FormatError("only a node of a graph can be edited")
                if address >> 32 == change.offset:
                    raise FormatError("a node is derived from one of its own change")
                base = self._earlier(address)
                self._charge(_merge(nodes[node], base, removed, kind == EDIT))
        _check_derived_roots(change, roots, [nodes[n] for n, kind, _ in mentions if kind != LABEL])
        _set_items(self, change.changed, roots, removed)

    def _charge(self, fields: int) -> None:
        self._budget.left -= _BYTES_A_FIELD * fields
        if self._budget.left < 0:
            raise too_much_memory(self._budget.bound)


def label(address: int) -> bytes:
    """An address as a dict's key. A file could choose integers that collide there."""
    return address.to_bytes(12)


def by_node(pairs: list[tuple[int, Any]]) -> dict[int, Any]:
    if not are_simple([node for node, _ in pairs], False):
        raise FormatError("the numbers of its shared nodes are chosen to collide")
    return dict(pairs)


@cython.cfunc
def _check_derived_roots(change: Any, roots: list[Any], mentioned: list[Any]) -> cython.int:
    """A derived root is completed in place, so nothing else may have made or completed it."""
    taken: set[int] = {id(node) for node in mentioned}
    changed: list[int] = change.changed
    count: cython.Py_ssize_t = len(taken)
    i: cython.Py_ssize_t
    for i in range(len(changed)):
        if not cython.cast(cython.Py_ssize_t, changed[i]) & 1:
            taken.add(cython.cast(cython.size_t, cython.cast(cython.p_void, roots[i])))
            count += 1
    if len(taken) != count:
        raise FormatError("this change completes a derived node twice")
    return 0


@cython.cfunc
def _set_items(state: Any, changed: list[int], roots: list[Any], removed: Any) -> cython.int:
    items: list[Any] = state.items
    fields: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(len(changed)):
        marked: cython.Py_ssize_t = changed[i]
        if not marked & 1:
            fields += _merge(roots[i], items[marked >> 1], removed, False)
        items[marked >> 1] = roots[i]
        if fields > 1 << 16:
            state._charge(fields)
            fields = 0
    state._charge(fields)
    return 0


@cython.cfunc
def _merge(partial: Any, base: Any, removed: Any, in_place: cython.bint) -> cython.Py_ssize_t:
    """Complete `partial` from `base` or, `in_place`, change `base`. Return the fields copied."""
    if type(partial) is not type(base) or partial is base:
        raise FormatError("a node is derived from one of another type")
    if type(partial) is list:
        merged = _spliced(partial, base)
        (base if in_place else partial)[:] = merged
        return 0 if in_place and len(merged) < 64 else len(merged) // (64 if in_place else 4)
    if type(partial) is _record:
        partial, base = partial.fields, base.fields
    elif type(partial) is not dict:
        raise FormatError("only a list, a dict or an instance can be derived")
    return _merge_fields(partial, base, removed, in_place)


@cython.cfunc
def _merge_fields(
    partial: dict[Any, Any], base: dict[Any, Any], removed: Any, in_place: cython.bint
) -> cython.Py_ssize_t:
    changes, target = partial, base
    if not in_place:
        changes, target = partial.copy(), partial
        target.clear()
        target.update(base)
    for name, value in changes.items():
        if type(name) is not str:
            raise FormatError("a derived node has a key that is not text")
        if value is removed and removed is not None:
            target.pop(name, None)
        else:
            target[name] = value
    return len(changes) if in_place else len(target)


@cython.cfunc
def _spliced(steps: list[Any], base: list[Any]) -> list[Any]:
    """Each step is three counts, of elements to keep, to drop and to add, and then the new ones."""
    merged: list[Any] = []
    at: cython.Py_ssize_t = 0
    done: cython.Py_ssize_t = 0
    while at < len(steps):
        counts = steps[at : at + 3]
        if len(counts) < 3 or set(map(type, counts)) != {int} or min(counts) < 0:
            raise FormatError("a derived list is invalid")
        keep, drop, add = counts
        if done + keep + drop > len(base) or at + 3 + add > len(steps):
            raise FormatError("a derived list does not fit the one that it is derived from")
        merged += base[done : done + keep]
        merged += steps[at + 3 : at + 3 + add]
        done, at = done + keep + drop, at + 3 + add
    return merged + base[done:]
