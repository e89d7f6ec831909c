"""What a writer remembers of each node: where it is stored, and its parts at that time."""

import cython
import cython.cimports.graphexport.codec.identity.entries as e
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.codec.encode.nodes import NodeExpander
from cython.cimports.graphexport.codec.identity.addresses import Addresses
from cython.cimports.graphexport.codec.identity.entries import EntryArray, EntryPointer, WindowEntry
from cython.cimports.graphexport.cpython.layout import POINTER_SIZE, Object, Objects
from cython.cimports.graphexport.wire.arrays import extend, object_array, release, reserve
from cython.cimports.libc.string import memmove


@cython.final
@cython.cclass
class WindowEntries:
    def __cinit__(self) -> None:
        self.array = EntryArray(cython.NULL, 0, 0, cython.sizeof(WindowEntry))
        self.references = object_array()

    def __dealloc__(self) -> None:
        self.truncate(0)
        release(cython.address(self.array))
        release(cython.address(self.references))

    @cython.cfunc
    @cython.exceptval(-1)
    def add(
        self,
        node: Object,
        epoch: cython.longlong,
        block: cython.Py_ssize_t,
        number: cython.Py_ssize_t,
    ) -> cython.int:
        reserve(cython.address(self.references), 1)
        at: cython.Py_ssize_t = extend(cython.address(self.array), 1)
        first: cython.Py_ssize_t = self.references.count
        self.array.items[at] = WindowEntry(
            first, 0, 0, epoch, epoch, block, number, block, number, -1, 1, False, False
        )
        _hold(self, cython.address(node), 1)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def take_snapshot(self, expander: NodeExpander, size: cython.Py_ssize_t) -> cython.int:
        """Keep the `size` parts that `expander` has just pushed for the newest entry."""
        entry = self.array.items + self.array.count - 1
        reserve(cython.address(self.references), e.PARTS + size + expander.names.count + 1)
        cls: Object = cython.cast(Object, py.Py_TYPE(self.references.items[entry.first]))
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
        for i in range(count, self.array.count):
            _release_references(self, self.array.items + i)
        _resize(self, count)

    @cython.cfunc
    @cython.exceptval(check=False)
    def drop_unheld(self, start: cython.Py_ssize_t, addresses: Addresses) -> cython.void:
        """From `start` on, drop the entries that are stale or whose node the caller has let go of.

        A container's entry comes before those of its parts, so one pass frees a whole tree.
        """
        count: cython.Py_ssize_t = start
        first: cython.Py_ssize_t = self.array.items[start].first if start < self.array.count else 0
        i: cython.Py_ssize_t
        for i in range(start, self.array.count):
            entry = self.array.items + i
            node: Object = self.references.items[entry.first]
            if entry.stale or entry.outside <= 0 or py.Py_REFCNT(node) == 1:
                _renumber(addresses, node, i, -1)
                _release_references(self, entry)
                continue
            if count < i:
                _renumber(addresses, node, i, count)
                kept: Objects = self.references.items
                memmove(kept + first, kept + entry.first, entry.held * POINTER_SIZE)
                entry.first = first
                self.array.items[count] = entry[0]
            first += entry.held
            count += 1
        _resize(self, count)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _renumber(
    addresses: Addresses, node: Object, old: cython.Py_ssize_t, new: cython.Py_ssize_t
) -> cython.void:
    """Update the node's place, unless that points at a later entry because this one is stale."""
    place = addresses.find(node)
    if place and place.number == old:
        place.number = new


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _resize(entries: WindowEntries, count: cython.Py_ssize_t) -> cython.void:
    last = entries.array.items + count - 1 if count else cython.NULL
    entries.array.count = count
    entries.references.count = last.first + last.held if last else 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hold(entries: WindowEntries, values: Objects, count: cython.Py_ssize_t) -> cython.void:
    """Add references to the newest entry."""
    entry = entries.array.items + entries.array.count - 1
    out: Objects = entries.references.items + entry.first + entry.held
    i: cython.Py_ssize_t
    for i in range(count):
        out[i] = values[i]
        py.Py_INCREF(values[i])
    entry.held += count
    entries.references.count += count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _release_references(entries: WindowEntries, entry: EntryPointer) -> cython.void:
    i: cython.Py_ssize_t
    for i in range(entry.first, entry.first + entry.held):
        py.Py_DECREF(entries.references.items[i])
