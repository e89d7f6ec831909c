"""Identity across the writes of one run.

A node from an earlier write is still the same node if neither it nor anything that it reaches has
changed, which is found by comparing each with a snapshot of its parts.
"""

from typing import Any

import cython
import cython.cimports.graphexport.codec.addresses as a
import cython.cimports.graphexport.codec.layout as py
import cython.cimports.graphexport.codec.plans as p
from cython.cimports.graphexport.codec.addresses import Addresses, Identity
from cython.cimports.graphexport.codec.entries import Entry
from cython.cimports.graphexport.codec.layout import Object, Objects
from cython.cimports.graphexport.codec.nodes import Expander, find_plan

from graphexport.model.views import plain_scalar

MAX_TEMPORARY_DEPTH = cython.declare(cython.int, 32)


@cython.final
@cython.cclass
class Window(Identity):  # type: ignore[misc]
    def __cinit__(self) -> None:
        self.addresses = Addresses()
        self.entries: list[Any] = []
        self.forgotten = Entry.__new__(Entry)
        self.forgotten.stale = True
        self.expander = Expander()
        self.epoch = self.block = self.rechecked = 0
        self.aliases: list[tuple[int, int, int]] = []
        self.placed: list[Any] = []

    @cython.cfunc
    @cython.exceptval(-1)
    def meet(self, node: Object, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
        position: cython.Py_ssize_t = self.addresses.add(node).number
        if position >= 0:
            known: Entry = self.entries[position]
            if known.seen != self.epoch and not known.stale:
                _recheck(self, known)
            if not known.stale:
                return known.number if known.block == self.block else _repeat(self, known, number)
        entry: Entry = Entry.__new__(Entry)
        entry.node = cython.cast(object, node)
        entry.born = entry.seen = self.epoch
        entry.home_block = entry.block = self.block
        entry.home_number = entry.number = number
        self.placed.append(entry)
        if position >= 0:
            self.entries[position] = entry
        else:
            self.entries.append(entry)
            self.addresses.find(node).number = len(self.entries) - 1
        return a.NEW

    @cython.cfunc
    @cython.exceptval(-1)
    def note(self, expander: Expander, size: cython.Py_ssize_t) -> cython.int:
        return cython.cast(Entry, self.placed[-1]).take_snapshot(expander, size)

    @cython.cfunc
    def find(self, node: Object) -> Entry:
        place = self.addresses.find(node)
        return self.entries[place.number] if place and place.number >= 0 else None

    @cython.cfunc
    def undo(self, nodes: cython.Py_ssize_t) -> cython.int:
        """The current write has failed, and the block is back to `nodes` nodes."""
        entry: Entry
        for entry in self.placed:
            entry.block = -1
            if entry.home_block == self.block:
                entry.stale = True
                place = self.addresses.find(cython.cast(Object, entry.node))
                if place and place.number >= 0:
                    self.entries[place.number] = self.forgotten
        while self.aliases and cython.cast(cython.Py_ssize_t, self.aliases[-1][0]) >= nodes:
            self.aliases.pop()
        self.expander.clear()
        self.epoch += 1
        return 0


@cython.cfunc
def _repeat(window: Window, entry: Entry, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
    window.placed.append(entry)
    window.aliases.append((number, entry.home_block, entry.home_number))
    entry.block, entry.number = window.block, number
    return a.REPEATED


@cython.cfunc
def _recheck(window: Window, start: Entry) -> cython.int:
    """Compare all that `start` reaches, and mark as stale whatever reaches a change."""
    start.seen = window.epoch
    links: list[Any] = []  # a holder, then the entry that it holds, and so on
    changed: list[Any] = []
    todo: list[Any] = [start]
    while todo:
        entry: Entry = todo.pop()
        first: cython.Py_ssize_t = len(links)
        if not _unchanged(window, entry, links):
            changed.append(entry)
            window.rechecked += 2
            del links[first:]
        i: cython.Py_ssize_t
        for i in range(first + 1, len(links), 2):
            held: Entry = links[i]
            if held.seen != window.epoch:
                held.seen = window.epoch
                todo.append(held)
    return _spread(changed, links) if changed else 0


@cython.cfunc
def _spread(changed: list[Any], links: list[Any]) -> cython.int:
    holders: dict[Any, list[Any]] = {}
    i: cython.Py_ssize_t
    for i in range(0, len(links), 2):
        holders.setdefault(links[i + 1], []).append(links[i])
    while changed:
        entry: Entry = changed.pop()
        entry.stale = True
        changed += holders.pop(entry, ())
    return 0


@cython.cfunc
def _unchanged(window: Window, entry: Entry, links: list[Any]) -> cython.bint:
    try:
        if not _matches(window, entry, cython.cast(Object, entry.node), entry, links, 0):
            return False
    except Exception:
        return False  # the walk will meet the same fault, and report it with its path
    finally:
        window.expander.pop_to(0)
    window.rechecked += entry.size + 1
    return True


@cython.cfunc
def _matches(
    window: Window, entry: Entry, node: Object, holder: Entry, links: list[Any], depth: cython.int
) -> cython.bint:
    """Compare `node` with a snapshot, and add the nodes that it shares with it to `links`.

    An encode hook builds its state anew at each call. At a `depth` above 0, `node` is such a
    temporary, and `entry` is the one that stood in its place when `holder` was stored.
    """
    if type(cython.cast(object, node)) is not entry.cls:
        return False
    if entry.constant:
        return not depth or repr(entry.node) == repr(cython.cast(object, node))
    expander: Expander = window.expander
    base: cython.Py_ssize_t = expander.parts.count
    size: cython.Py_ssize_t = expander.expand(node, find_plan(node))
    expander.pin()
    if size != entry.size or expander.stored != entry.stored or not _same_names(expander, entry):
        return False
    if expander.temporary or depth:
        depth += 1
    i: cython.Py_ssize_t
    for i in range(size):
        old: Object = entry.parts[i]
        new: Object = expander.parts.items[base + i]
        if old == new:
            if not _link(window, holder, old, links):
                return False
        elif not _same_scalar(cython.cast(object, old), cython.cast(object, new)):
            stored: Entry = window.find(old)
            if not 0 < depth <= MAX_TEMPORARY_DEPTH or stored is None or stored.stale:
                return False
            if window.find(new) is not None or stored.born > holder.born:
                return False
            if not _matches(window, stored, new, holder, links, depth):
                return False
    return True


@cython.cfunc
def _same_names(expander: Expander, entry: Entry) -> cython.bint:
    """Either side has no names if it is a sequence, or has the usual fields of its class."""
    if not entry.named and not expander.names.count:
        return True
    plan = expander.plan
    usual: Objects = cython.NULL
    if not entry.named or not expander.names.count:
        if plan is None or len(plan.usual_names) != entry.size:
            return False
        usual = cython.cast(cython.pointer[py.PyTupleObject], plan.usual_names).ob_item
    old: Objects = entry.parts + entry.size if entry.named else usual
    new: Objects = expander.names.items if expander.names.count else usual
    i: cython.Py_ssize_t = 0
    while i < entry.size and cython.cast(str, old[i]) == cython.cast(str, new[i]):
        i += 1
    return i == entry.size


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
def _link(window: Window, holder: Entry, part: Object, links: list[Any]) -> cython.bint:
    """Whether `part` is a scalar, or may still be the version that `holder` was stored with."""
    value = cython.cast(object, part)
    cls = type(value)
    if cls is str or cls is int or cls is bool or cls is bytes or value is None:
        return True
    held: Entry = window.find(part)
    if held is None:
        if cls is float or cls is tuple:
            return value == value if cls is float else not py.Py_SIZE(part)
        plan = find_plan(part)
        return plan is not None and plan.source == p.SCALAR
    if held.stale or held.born > holder.born:
        return False
    links.append(holder)
    links.append(held)
    return True
