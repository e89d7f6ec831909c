"""Identity across the writes of one run.

A node from an earlier write is still the same node if neither it nor anything that it reaches has
changed, which is found by comparing each with a snapshot of its parts.
"""

from typing import Any

import cython
import cython.cimports.graphexport.codec.encode.plans as p
import cython.cimports.graphexport.codec.identity.addresses as a
import cython.cimports.graphexport.codec.identity.entries as e
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.codec.encode.nodes import NodeExpander, find_plan
from cython.cimports.graphexport.codec.identity.addresses import Addresses, Identity
from cython.cimports.graphexport.codec.identity.entries import EntryPointer, WindowEntries
from cython.cimports.graphexport.codec.identity.window import Link, LinkArray
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.graphexport.wire.arrays import extend, recycle, release

from graphexport.model.views import plain_scalar

MAX_TEMPORARY_DEPTH = cython.declare(cython.int, 32)
YOUNG_ENTRIES = cython.declare(cython.Py_ssize_t, 128)


@cython.final
@cython.cclass
class Window(Identity):  # type: ignore[misc]
    def __cinit__(self) -> None:
        self.addresses = Addresses()
        self.entries = WindowEntries()
        self.expander = NodeExpander()
        self.links = LinkArray(cython.NULL, 0, 0, cython.sizeof(Link))
        self.epoch = self.block = self.aged = self.settled = self.rechecked = self.root_entry = 0
        self.met_item = self.has_repeats = False
        self.aliases: list[tuple[int, int, int]] = []
        self.repeated: list[int] = []
        self.displaced: list[int] = []
        self.stubs: Any = None
        self.suspects: dict[int, Any] = {}

    def __dealloc__(self) -> None:
        release(cython.address(self.links))

    @cython.cfunc
    @cython.exceptval(-1)
    def meet(self, node: Object, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
        place = self.addresses.add(node)
        position: cython.longlong = -1
        if place.number >= 0:
            known: EntryPointer = self.entries.array.items + place.number
            position = known.position
            if position >= 0 or (node == self.root and place.number < self.settled):
                self.suspect(node)
            self.has_repeats |= place.number >= self.settled
            if known.seen != self.epoch and not known.stale:
                _recheck(self, known)
            if not known.stale:
                self.root_entry = place.number if node == self.root else self.root_entry
                return known.number if known.block == self.block else _repeat(self, known, number)
        if position >= 0:
            self.displaced.append(place.number)
        self.entries.add(node, self.epoch, self.block, number)
        place.number = self.entries.array.count - 1
        self.entries.array.items[place.number].position = position
        self.root_entry = place.number if node == self.root else self.root_entry
        return a.NEW

    @cython.cfunc
    @cython.exceptval(-1)
    def take_snapshot(self, expander: NodeExpander, size: cython.Py_ssize_t) -> cython.int:
        return self.entries.take_snapshot(expander, size)

    @cython.cfunc
    def suspect(self, item: Object) -> cython.int:
        self.met_item = True
        self.suspects[cython.cast(cython.size_t, item)] = cython.cast(object, item)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def find(self, node: Object) -> EntryPointer:
        place = self.addresses.find(node)
        return (
            self.entries.array.items + place.number if place and place.number >= 0 else cython.NULL
        )

    @cython.cfunc
    @cython.exceptval(check=False)
    def drop_unheld(self, start: cython.Py_ssize_t) -> cython.void:
        self.entries.drop_unheld(start, self.addresses)
        self.aged = self.entries.array.count

    @cython.cfunc
    def begin_write(self, root: Object) -> cython.int:
        """Release the items that the caller has dropped, before the collector has to scan them."""
        if self.entries.array.count - self.aged >= YOUNG_ENTRIES:
            self.drop_unheld(self.aged)
        self.settled, self.rechecked, self.met_item = self.entries.array.count, 0, False
        self.root, self.root_entry = root, -1
        if self.repeated:
            self.repeated.clear()
        if self.displaced:
            self.displaced.clear()
        return 0

    @cython.cfunc
    def undo(self, nodes: cython.Py_ssize_t) -> cython.int:
        """Forget the current write, which has failed and left the block with `nodes` nodes."""
        i: cython.Py_ssize_t
        for i in self.repeated:
            self.entries.array.items[i].block = -1
        for i in range(self.settled, self.entries.array.count):
            self.addresses.find(_references(self, self.entries.array.items + i)[e.NODE]).number = -1
        for i in self.displaced:
            self.addresses.find(_references(self, self.entries.array.items + i)[e.NODE]).number = i
        while self.aliases and cython.cast(cython.Py_ssize_t, self.aliases[-1][0]) >= nodes:
            self.aliases.pop()
        self.epoch += 1
        self.entries.truncate(self.settled)
        self.expander.clear()
        return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _references(window: Window, entry: EntryPointer) -> Objects:
    return window.entries.references.items + entry.first


@cython.cfunc
def _repeat(window: Window, entry: EntryPointer, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
    window.repeated.append(entry - window.entries.array.items)
    window.aliases.append((number, entry.home_block, entry.home_number))
    entry.block, entry.number = window.block, number
    return a.REPEATED


@cython.cfunc
def _recheck(window: Window, start: EntryPointer) -> cython.int:
    """Compare all that `start` reaches, and mark as stale whatever reaches a change."""
    window.links.count = 0
    changed: cython.bint = _has_changed(window, start)
    i: cython.Py_ssize_t = 0
    while i < window.links.count:
        held: EntryPointer = window.links.items[i].held
        if held.seen != window.epoch:
            changed |= _has_changed(window, held)
        i += 1
    if changed:
        _mark_holders_stale(window)
    recycle(cython.address(window.links))
    return 0


@cython.cfunc
def _mark_holders_stale(window: Window) -> cython.int:
    """Follow the links backwards, and mark as stale each entry that reaches a stale one."""
    entries: EntryPointer = window.entries.array.items
    links = window.links.items
    holders: dict[int, list[int]] = {}
    changed: list[int] = []
    i: cython.Py_ssize_t
    for i in range(window.links.count):
        if links[i].held.stale:
            changed.append(links[i].holder - entries)
        else:
            holders.setdefault(links[i].held - entries, []).append(links[i].holder - entries)
    while changed:
        position: cython.Py_ssize_t = changed.pop()
        entries[position].stale = True
        changed += holders.pop(position, ())
    return 0


@cython.cfunc
def _has_changed(window: Window, entry: EntryPointer) -> cython.bint:
    """Compare one node with its snapshot. Mark it as stale if it differs, else add its links."""
    entry.seen = window.epoch
    linked: cython.Py_ssize_t = window.links.count
    try:
        entry.stale = not _matches(window, entry, _references(window, entry)[e.NODE], entry, 0)
    except Exception:
        entry.stale = True  # The walk will meet the same error, and report it with its path.
    finally:
        window.expander.pop_to(0)
    if entry.stale:
        window.links.count = linked
    window.rechecked += entry.size + 1
    if entry.position >= 0:
        window.suspect(_references(window, entry)[e.NODE])
    return entry.stale


@cython.cfunc
def _matches(
    window: Window, entry: EntryPointer, node: Object, holder: EntryPointer, depth: cython.int
) -> cython.bint:
    """Compare `node` with a snapshot, and link `holder` to the nodes that it shares with it.

    An encode hook builds its state anew at each call. At a `depth` above 0, `node` is such a
    temporary, and `entry` is the one that stood in its place when `holder` was stored.
    """
    kept: Objects = _references(window, entry)
    if cython.cast(Object, py.Py_TYPE(node)) != kept[e.CLASS]:
        return False
    if entry.constant:
        return not depth or repr(cython.cast(object, kept[e.NODE])) == repr(
            cython.cast(object, node)
        )
    expander: NodeExpander = window.expander
    base: cython.Py_ssize_t = expander.parts.count
    size: cython.Py_ssize_t = expander.expand(node, find_plan(node))
    expander.pin()
    stored = cython.cast(object, kept[e.STORED])
    if size != entry.size or (expander.stored is not stored and expander.stored != stored):
        return False
    if not _same_names(
        expander, kept + e.PARTS + size if entry.held > e.PARTS + size else cython.NULL, size
    ):
        return False
    if expander.temporary or depth:
        depth += 1
    i: cython.Py_ssize_t
    for i in range(size):
        if not _same_part(window, kept[e.PARTS + i], expander.parts.items[base + i], holder, depth):
            return False
    return True


@cython.cfunc
@cython.inline
def _same_part(
    window: Window, old: Object, new: Object, holder: EntryPointer, depth: cython.int
) -> cython.bint:
    if old == new:
        return _link(window, holder, old)
    if _same_scalar(cython.cast(object, old), cython.cast(object, new)):
        return True
    stub = window.stubs.get(cython.cast(cython.size_t, new)) if window.stubs else None
    if stub is not None and cython.cast(Object, stub) == old:
        return True
    stored: EntryPointer = window.find(old)
    if not 0 < depth <= MAX_TEMPORARY_DEPTH or not stored or stored.stale:
        return False
    if window.find(new) or stored.born > holder.born:
        return False
    return _matches(window, stored, new, holder, depth)


@cython.cfunc
def _same_names(expander: NodeExpander, old: Objects, size: cython.Py_ssize_t) -> cython.bint:
    """Compare field names, if any. A class's usual names can change when it is planned again."""
    new: Objects = expander.names.items if expander.names.count else cython.NULL
    if old and py.PyTuple_Check(old[0]):
        old = py.tuple_items(old[0])
    if expander.usual:
        new = py.tuple_items(cython.cast(Object, expander.plan.usual_names))
    if old == new or not size:
        return True
    if not old or not new:
        return False
    i: cython.Py_ssize_t = 0
    while i < size and cython.cast(str, old[i]) == cython.cast(str, new[i]):
        i += 1
    return i == size


@cython.cfunc
def _same_scalar(old: Any, new: Any) -> cython.bint:
    cls = type(old)
    if cls is not type(new):
        return False
    if cls is float:
        return old == new and (old != 0 or repr(old) == repr(new))
    if cls is str or cls is int or cls is bytes:
        return old == new
    if cls is bool or not isinstance(old, (str, int, float)):
        return False
    plain: cython.bint = find_plan(cython.cast(Object, old)).storage == p.SCALAR
    return plain and _same_scalar(plain_scalar(old), plain_scalar(new))


@cython.cfunc
@cython.inline
def _link(window: Window, holder: EntryPointer, part: Object) -> cython.bint:
    """Link `holder` to a part that is a node. Return False if that is known to have changed."""
    value = cython.cast(object, part)
    cls = type(value)
    if cls is str or cls is int or cls is bool or cls is bytes or value is None:
        return True
    held: EntryPointer = window.find(part)
    if not held:
        if cls is float or cls is tuple:
            return value == value if cls is float else not py.Py_SIZE(part)
        plan = find_plan(part)
        return plan is not None and plan.storage == p.SCALAR
    if held.stale or held.born > holder.born:
        return False
    at: cython.Py_ssize_t = extend(cython.address(window.links), 1)
    window.links.items[at] = Link(holder, held)
    return True
