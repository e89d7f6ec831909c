"""Keep a writer's window small, by forgetting the nodes that its caller has let go of.

Such nodes can never be written again. Cyclic ones are found as Python's collector finds
them: by counting the references that come from inside the window.
"""

import cython
import cython.cimports.graphexport.codec.identity.entries as e
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.codec.identity.addresses import Addresses
from cython.cimports.graphexport.codec.identity.entries import EntryPointer, WindowEntries
from cython.cimports.graphexport.codec.identity.window import Window
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.graphexport.wire.arrays import SizeArray, release, reserve, size_array

MAX_PRIVATE_DEPTH = cython.declare(cython.int, 2)
"""How far to look through storage that is no node, such as `__dict__` and an Item's values."""


@cython.final
@cython.cclass
class _Visitor:
    window: Window
    marking: cython.bint
    depth: cython.int
    alive: SizeArray
    """The positions of the entries whose references are still to be marked, each pushed once."""


def sweep(window: Window, most: cython.Py_ssize_t) -> int:
    """Keep no more than the `most` latest nodes, and return the number of their parts."""
    entries: WindowEntries = window.entries
    window.drop_unheld(0)
    _count_outside_references(window)
    _forget_oldest(entries, most)
    window.drop_unheld(0)
    _forget_addresses(window)
    parts: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(entries.array.count):
        parts += entries.array.items[i].size + 1
    return parts


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _node(entries: WindowEntries, position: cython.Py_ssize_t) -> Object:
    return entries.references.items[entries.array.items[position].first + e.NODE]


@cython.cfunc
def _forget_addresses(window: Window) -> cython.int:
    """Rebuild the table of addresses, once most of it is about nodes that have been dropped."""
    entries: WindowEntries = window.entries
    if window.addresses.count <= 2 * cython.cast(cython.size_t, entries.array.count):
        return 0
    addresses: Addresses = Addresses()
    i: cython.Py_ssize_t
    for i in range(entries.array.count):
        addresses.add(_node(entries, i)).number = i
    window.addresses = addresses
    return 0


@cython.cfunc
def _count_outside_references(window: Window) -> cython.int:
    """Make `outside` positive for exactly the nodes that the caller can still reach."""
    entries: WindowEntries = window.entries
    visitor: _Visitor = _Visitor()
    visitor.window = window
    visitor.alive = size_array()
    reserve(cython.address(visitor.alive), entries.array.count)
    i: cython.Py_ssize_t
    for i in range(entries.array.count):
        entries.array.items[i].outside = py.Py_REFCNT(_node(entries, i)) - 1
    for i in range(entries.array.count):
        _visit_references(visitor, entries.array.items + i)
    for i in range(entries.array.count):
        if entries.array.items[i].outside > 0:
            _push(visitor, entries.array.items + i)
    visitor.marking = True
    while visitor.alive.count:
        visitor.alive.count -= 1
        _visit_references(visitor, entries.array.items + visitor.alive.items[visitor.alive.count])
    release(cython.address(visitor.alive))
    return 0


@cython.cfunc
def _forget_oldest(entries: WindowEntries, most: cython.Py_ssize_t) -> cython.int:
    i: cython.Py_ssize_t
    if entries.array.count > most:
        held = [i for i in range(entries.array.count) if entries.array.items[i].outside > 0]
        seen = [entries.array.items[i].seen for i in range(entries.array.count)]
        held.sort(key=seen.__getitem__)
        for i in held[: max(len(held) - most, 0)]:
            entries.array.items[i].outside = 0
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _push(visitor: _Visitor, entry: EntryPointer) -> cython.void:
    visitor.alive.items[visitor.alive.count] = entry - visitor.window.entries.array.items
    visitor.alive.count += 1


@cython.cfunc
@cython.exceptval(check=False)
def _visit_references(visitor: _Visitor, entry: EntryPointer) -> cython.void:
    """Visit the parts in the entry's snapshot, and the parts that its node holds now."""
    kept: Objects = visitor.window.entries.references.items + entry.first
    i: cython.Py_ssize_t
    visitor.depth = MAX_PRIVATE_DEPTH
    for i in range(entry.size):
        _visit(kept[e.PARTS + i], cython.cast(cython.p_void, visitor))
    visitor.depth = 0
    if py.PyObject_IS_GC(kept[e.NODE]):
        py.Py_TYPE(kept[e.NODE]).tp_traverse(
            kept[e.NODE], _visit, cython.cast(cython.p_void, visitor)
        )


@cython.cfunc
@cython.exceptval(check=False)
def _visit(target: Object, argument: cython.p_void) -> cython.int:
    cls = py.Py_TYPE(target)
    if cls == cython.address(py.PyUnicode_Type) or cls == cython.address(py.PyLong_Type):
        return 0
    visitor: _Visitor = cython.cast(_Visitor, argument)
    entry: EntryPointer = visitor.window.find(target)
    if not entry:
        private: cython.bint = py.Py_REFCNT(target) == 1 and py.PyObject_IS_GC(target)
        if private and visitor.depth < MAX_PRIVATE_DEPTH:
            visitor.depth += 1
            cls.tp_traverse(target, _visit, argument)
            visitor.depth -= 1
    elif not visitor.marking:
        entry.outside -= 1
    elif entry.outside <= 0:
        entry.outside = 1
        _push(visitor, entry)
    return 0
