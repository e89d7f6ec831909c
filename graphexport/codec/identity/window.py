"""Identity across the writes of one run.

A node from an earlier write is still the same node if neither it nor anything that it reaches has
changed, which is found by comparing each with a snapshot of its parts.
"""

from typing import Any

import cython
import cython.cimports.graphexport.codec.cpython.layout as py
import cython.cimports.graphexport.codec.encode.plans as p
import cython.cimports.graphexport.codec.identity.addresses as a
import cython.cimports.graphexport.codec.identity.entries as e
from cython.cimports.graphexport.codec.cpython.layout import Object, Objects
from cython.cimports.graphexport.codec.encode.nodes import Expander, find_plan
from cython.cimports.graphexport.codec.identity.addresses import Addresses, Identity
from cython.cimports.graphexport.codec.identity.entries import Entries
from cython.cimports.graphexport.codec.identity.window import Known, Link
from cython.cimports.graphexport.wire.buffer import empty, extend, recycle, release

from graphexport.model.views import plain_scalar

MAX_TEMPORARY_DEPTH = cython.declare(cython.int, 32)
YOUNG_ENTRIES = cython.declare(cython.Py_ssize_t, 128)


@cython.final
@cython.cclass
class Window(Identity):  # type: ignore[misc]
    def __cinit__(self) -> None:
        self.addresses = Addresses()
        self.entries = Entries()
        self.expander = Expander()
        self.links = empty()
        self.epoch = self.block = self.aged = self.settled = self.rechecked = 0
        self.aliases: list[tuple[int, int, int]] = []
        self.repeated: list[int] = []

    def __dealloc__(self) -> None:
        release(cython.address(self.links))

    @cython.cfunc
    @cython.exceptval(-1)
    def meet(self, node: Object, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
        place = self.addresses.add(node)
        if place.number >= 0:
            known: Known = self.entries.items + place.number
            if known.seen != self.epoch and not known.stale:
                _recheck(self, known)
            if not known.stale:
                return known.number if known.block == self.block else _repeat(self, known, number)
        self.entries.add(node, self.epoch, self.block, number)
        place.number = self.entries.count - 1
        return a.NEW

    @cython.cfunc
    @cython.exceptval(-1)
    def note(self, expander: Expander, size: cython.Py_ssize_t) -> cython.int:
        return self.entries.take_snapshot(expander, size)

    @cython.cfunc
    @cython.exceptval(check=False)
    def find(self, node: Object) -> Known:
        place = self.addresses.find(node)
        return self.entries.items + place.number if place and place.number >= 0 else cython.NULL

    @cython.cfunc
    @cython.exceptval(check=False)
    def drop_unheld(self, start: cython.Py_ssize_t) -> cython.void:
        self.entries.drop_unheld(start, self.addresses)
        self.aged = self.entries.count

    @cython.cfunc
    def begin_write(self) -> cython.int:
        """Let go of dropped items soon, before the collector comes upon them."""
        if self.entries.count - self.aged >= YOUNG_ENTRIES:
            self.drop_unheld(self.aged)
        self.settled, self.rechecked = self.entries.count, 0
        if self.repeated:
            self.repeated.clear()
        return 0

    @cython.cfunc
    def undo(self, nodes: cython.Py_ssize_t) -> cython.int:
        """The current write has failed, and the block is back to `nodes` nodes."""
        i: cython.Py_ssize_t
        for i in self.repeated:
            self.entries.items[i].block = -1
        for i in range(self.settled, self.entries.count):
            self.addresses.find(_references(self, self.entries.items + i)[e.NODE]).number = -1
        while self.aliases and cython.cast(cython.Py_ssize_t, self.aliases[-1][0]) >= nodes:
            self.aliases.pop()
        self.epoch += 1
        self.entries.truncate(self.settled)
        self.expander.clear()
        return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _references(window: Window, entry: Known) -> Objects:
    return window.entries.references + entry.first


@cython.cfunc
def _repeat(window: Window, entry: Known, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
    window.repeated.append(entry - window.entries.items)
    window.aliases.append((number, entry.home_block, entry.home_number))
    entry.block, entry.number = window.block, number
    return a.REPEATED


@cython.cfunc
def _recheck(window: Window, start: Known) -> cython.int:
    """Compare all that `start` reaches, and mark as stale whatever reaches a change."""
    window.links.size = 0
    changed: cython.bint = _has_changed(window, start)
    i: cython.size_t = 0
    while i < window.links.size // cython.sizeof(Link):
        held: Known = cython.cast(cython.pointer[Link], window.links.data)[i].held
        if held.seen != window.epoch:
            changed |= _has_changed(window, held)
        i += 1
    if changed:
        _spread(window)
    recycle(cython.address(window.links))
    return 0


@cython.cfunc
def _spread(window: Window) -> cython.int:
    entries: Known = window.entries.items
    links = cython.cast(cython.pointer[Link], window.links.data)
    holders: dict[int, list[int]] = {}
    changed: list[int] = []
    i: cython.size_t
    for i in range(window.links.size // cython.sizeof(Link)):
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
def _has_changed(window: Window, entry: Known) -> cython.bint:
    """Compare one node, and add its links to the window's or else mark it as stale."""
    entry.seen = window.epoch
    linked: cython.Py_ssize_t = window.links.size
    try:
        entry.stale = not _matches(window, entry, _references(window, entry)[e.NODE], entry, 0)
    except Exception:
        entry.stale = True  # the walk will meet the same fault, and report it with its path
    finally:
        window.expander.pop_to(0)
    if entry.stale:
        window.links.size = linked
    window.rechecked += 2 if entry.stale else entry.size + 1
    return entry.stale


@cython.cfunc
def _matches(
    window: Window, entry: Known, node: Object, holder: Known, depth: cython.int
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
    expander: Expander = window.expander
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
    window: Window, old: Object, new: Object, holder: Known, depth: cython.int
) -> cython.bint:
    if old == new:
        return _link(window, holder, old)
    if _same_scalar(cython.cast(object, old), cython.cast(object, new)):
        return True
    stored: Known = window.find(old)
    if not 0 < depth <= MAX_TEMPORARY_DEPTH or not stored or stored.stale:
        return False
    if window.find(new) or stored.born > holder.born:
        return False
    return _matches(window, stored, new, holder, depth)


@cython.cfunc
def _same_names(expander: Expander, old: Objects, size: cython.Py_ssize_t) -> cython.bint:
    """A sequence has no names. What is usual for a class can change when it is planned again."""
    new: Objects = expander.names.items if expander.names.count else cython.NULL
    if old and py.PyTuple_Check(old[0]):
        old = cython.cast(cython.pointer[py.PyTupleObject], old[0]).ob_item
    if expander.usual:
        new = cython.cast(cython.pointer[py.PyTupleObject], expander.plan.usual_names).ob_item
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
    plain: cython.bint = find_plan(cython.cast(Object, old)).source == p.SCALAR
    return plain and _same_scalar(plain_scalar(old), plain_scalar(new))


@cython.cfunc
@cython.inline
def _link(window: Window, holder: Known, part: Object) -> cython.bint:
    """Whether `part` is a scalar, or may still be the version that `holder` was stored with."""
    value = cython.cast(object, part)
    cls = type(value)
    if cls is str or cls is int or cls is bool or cls is bytes or value is None:
        return True
    held: Known = window.find(part)
    if not held:
        if cls is float or cls is tuple:
            return value == value if cls is float else not py.Py_SIZE(part)
        plan = find_plan(part)
        return plan is not None and plan.source == p.SCALAR
    if held.stale or held.born > holder.born:
        return False
    link = extend(cython.address(window.links), cython.sizeof(Link))
    cython.cast(cython.pointer[Link], link)[0] = Link(holder, held)
    return True
