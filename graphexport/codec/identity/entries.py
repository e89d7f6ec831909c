"""What a writer remembers of each node: where it is stored, and its parts at that time."""

import cython
import cython.cimports.graphexport.codec.cpython.layout as py
import cython.cimports.graphexport.codec.identity.entries as e
from cython.cimports.graphexport.codec.cpython.layout import POINTER, Object, Objects
from cython.cimports.graphexport.codec.encode.nodes import Expander
from cython.cimports.graphexport.codec.identity.addresses import Addresses
from cython.cimports.graphexport.codec.identity.entries import Entry
from cython.cimports.graphexport.wire.buffer import empty, release, reserve
from cython.cimports.libc.string import memmove


@cython.final
@cython.cclass
class Entries:
    def __cinit__(self) -> None:
        self.entry_memory = empty()
        self.reference_memory = empty()
        self.items = cython.cast(cython.pointer[Entry], cython.NULL)
        self.references = cython.cast(Objects, cython.NULL)
        self.count = 0

    def __dealloc__(self) -> None:
        self.truncate(0)
        release(cython.address(self.entry_memory))
        release(cython.address(self.reference_memory))

    @cython.cfunc
    @cython.exceptval(-1)
    def add(
        self,
        node: Object,
        epoch: cython.longlong,
        block: cython.Py_ssize_t,
        number: cython.Py_ssize_t,
    ) -> cython.int:
        reserve(cython.address(self.entry_memory), cython.sizeof(Entry))
        self.items = cython.cast(cython.pointer[Entry], self.entry_memory.data)
        first: cython.Py_ssize_t = self.reference_memory.size // POINTER
        _make_room(self, 1)
        self.items[self.count] = Entry(
            first, 0, 0, epoch, epoch, block, number, block, number, 1, False, False
        )
        _resize(self, self.count + 1)
        _hold(self, cython.address(node), 1)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def take_snapshot(self, expander: Expander, size: cython.Py_ssize_t) -> cython.int:
        """Keep the `size` parts that `expander` has just pushed for the newest entry."""
        entry = self.items + self.count - 1
        _make_room(self, e.PARTS + size + expander.names.count + 1)
        cls: Object = cython.cast(Object, py.Py_TYPE(self.references[entry.first]))
        stored: Object = cython.cast(Object, expander.stored)
        _hold(self, cython.address(cls), 1)
        _hold(self, cython.address(stored), 1)
        plan = expander.plan
        entry.constant = plan is not None and plan.is_constant
        if not entry.constant:
            entry.size = size
            _hold(self, expander.parts.items + expander.parts.count - size, size)
            _hold(self, expander.names.items, expander.names.count)
        if expander.usual:
            names: Object = cython.cast(Object, plan.usual_names)
            _hold(self, cython.address(names), 1)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def truncate(self, count: cython.Py_ssize_t) -> cython.void:
        i: cython.Py_ssize_t
        for i in range(count, self.count):
            _let_go(self, self.items + i)
        _resize(self, count)

    @cython.cfunc
    @cython.exceptval(check=False)
    def drop_unheld(self, start: cython.Py_ssize_t, addresses: Addresses) -> cython.void:
        """From `start` on, drop what is stale, is not held from `outside`, or only by its entry.

        Holders come before their parts, so one pass frees a whole tree.
        """
        count: cython.Py_ssize_t = start
        first: cython.Py_ssize_t = self.items[start].first if start < self.count else 0
        i: cython.Py_ssize_t
        for i in range(start, self.count):
            entry = self.items + i
            node: Object = self.references[entry.first]
            if entry.stale or entry.outside <= 0 or py.Py_REFCNT(node) == 1:
                _renumber(addresses, node, i, -1)
                _let_go(self, entry)
                continue
            if count < i:
                _renumber(addresses, node, i, count)
                memmove(
                    self.references + first, self.references + entry.first, entry.held * POINTER
                )
                entry.first = first
                self.items[count] = entry[0]
            first += entry.held
            count += 1
        _resize(self, count)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _renumber(
    addresses: Addresses, node: Object, old: cython.Py_ssize_t, new: cython.Py_ssize_t
) -> cython.void:
    """A stale entry's node may have a later one, which stays."""
    place = addresses.find(node)
    if place and place.number == old:
        place.number = new


@cython.cfunc
@cython.inline
def _make_room(entries: Entries, count: cython.Py_ssize_t) -> cython.int:
    reserve(cython.address(entries.reference_memory), count * POINTER)
    entries.references = cython.cast(Objects, entries.reference_memory.data)
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _resize(entries: Entries, count: cython.Py_ssize_t) -> cython.void:
    last = entries.items + count - 1 if count else cython.NULL
    entries.count, entries.entry_memory.size = count, count * cython.sizeof(Entry)
    entries.reference_memory.size = (last.first + last.held) * POINTER if last else 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hold(entries: Entries, values: Objects, count: cython.Py_ssize_t) -> cython.void:
    """Add references to the newest entry."""
    entry = entries.items + entries.count - 1
    out: Objects = entries.references + entry.first + entry.held
    i: cython.Py_ssize_t
    for i in range(count):
        out[i] = values[i]
        py.Py_INCREF(values[i])
    entry.held += count
    entries.reference_memory.size += count * POINTER


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _let_go(entries: Entries, entry: cython.pointer[Entry]) -> cython.void:
    i: cython.Py_ssize_t
    for i in range(entry.first, entry.first + entry.held):
        py.Py_DECREF(entries.references[i])
