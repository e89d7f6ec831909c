"""Keep a writer's window small, by forgetting the nodes that its caller has let go of.

Those can never be written again. Cyclic ones are found as Python's collector finds them: by
counting the references that come from inside the window.
"""

import cython
import cython.cimports.graphexport.codec.cpython.layout as py
import cython.cimports.graphexport.codec.identity.entries as e
from cython.cimports.graphexport.codec.cpython.layout import Object, Objects
from cython.cimports.graphexport.codec.identity.addresses import Addresses
from cython.cimports.graphexport.codec.identity.entries import Entries
from cython.cimports.graphexport.codec.identity.window import Known, Window
from cython.cimports.graphexport.wire.buffer import Buffer, empty, release, reserve

MAX_PRIVATE_DEPTH = cython.declare(cython.int, 2)
"""How far to look through storage that is no node, such as `__dict__` and an Item's values."""


@cython.final
@cython.cclass
class _Visitor:
    window: Window
    marking: cython.bint
    depth: cython.int
    alive: cython.pointer[Known]
    """A stack of the entries whose references are still to be marked. Each is pushed once."""
    waiting: cython.Py_ssize_t


def sweep(window: Window, most: cython.Py_ssize_t) -> int:
    """Keep at most the `most` nodes met last, and return the number of their parts."""
    entries: Entries = window.entries
    window.drop_unheld(0)
    _count_outside_references(window)
    _forget_oldest(entries, most)
    window.drop_unheld(0)
    _forget_addresses(window)
    parts: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(entries.count):
        parts += entries.items[i].size + 1
    return parts


@cython.cfunc
def _forget_addresses(window: Window) -> cython.int:
    """Those of dropped nodes stay in the table, until they are most of it."""
    entries: Entries = window.entries
    if window.addresses.count <= 2 * cython.cast(cython.size_t, entries.count):
        return 0
    addresses: Addresses = Addresses()
    i: cython.Py_ssize_t
    for i in range(entries.count):
        addresses.add(entries.references[entries.items[i].first]).number = i
    window.addresses = addresses
    return 0


@cython.cfunc
def _count_outside_references(window: Window) -> cython.int:
    """Afterwards `outside` is above 0 for just the nodes that the caller can still reach."""
    entries: Entries = window.entries
    visitor: _Visitor = _Visitor()
    stack: Buffer = empty()
    visitor.window = window
    visitor.alive = cython.cast(
        cython.pointer[Known], reserve(cython.address(stack), entries.count * cython.sizeof(Known))
    )
    i: cython.Py_ssize_t
    for i in range(entries.count):
        entries.items[i].outside = py.Py_REFCNT(entries.references[entries.items[i].first]) - 1
    for i in range(entries.count):
        _visit_references(visitor, entries.items + i)
    for i in range(entries.count):
        if entries.items[i].outside > 0:
            _push(visitor, entries.items + i)
    visitor.marking = True
    while visitor.waiting:
        visitor.waiting -= 1
        _visit_references(visitor, visitor.alive[visitor.waiting])
    release(cython.address(stack))
    return 0


@cython.cfunc
def _forget_oldest(entries: Entries, most: cython.Py_ssize_t) -> cython.int:
    i: cython.Py_ssize_t
    if entries.count > most:
        held = [i for i in range(entries.count) if entries.items[i].outside > 0]
        seen = [entries.items[i].seen for i in range(entries.count)]
        held.sort(key=seen.__getitem__)
        for i in held[: max(len(held) - most, 0)]:
            entries.items[i].outside = 0
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _push(visitor: _Visitor, entry: Known) -> cython.void:
    visitor.alive[visitor.waiting] = entry
    visitor.waiting += 1


@cython.cfunc
@cython.exceptval(check=False)
def _visit_references(visitor: _Visitor, entry: Known) -> cython.void:
    """Those of the snapshot, and those that the node holds now."""
    kept: Objects = visitor.window.entries.references + entry.first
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
    entry: Known = visitor.window.find(target)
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
