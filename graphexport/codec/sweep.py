"""Keep a writer's window small, by forgetting the nodes that its caller has let go of.

Those can never be written again. Cyclic ones are found as Python's collector finds them: by
counting the references that come from inside the window.
"""

from typing import Any

import cython
import cython.cimports.graphexport.codec.layout as py
from cython.cimports.graphexport.codec.entries import Entry
from cython.cimports.graphexport.codec.layout import Object
from cython.cimports.graphexport.codec.window import Window

MAX_PRIVATE_DEPTH = cython.declare(cython.int, 2)
"""How far to look through storage that is no node, such as `__dict__` and an Item's values."""


@cython.final
@cython.cclass
class _Visitor:
    window: Window
    marking: cython.bint
    depth: cython.int
    alive: list[Any]
    failed: cython.bint


def sweep(window: Window, most: cython.Py_ssize_t) -> int:
    """Keep at most the `most` nodes met last, and return the number of their parts."""
    entries: list[Any] = window.entries
    del window.placed[:]
    if not _all_held(entries):
        _index(window, [])
        _index(window, _without_unheld(entries))
    survivors = _held_from_outside(window)
    if len(survivors) > most:
        survivors.sort(key=_last_seen)
        del survivors[: len(survivors) - most]
    if len(survivors) < len(window.entries):
        _index(window, survivors)
    return sum([cython.cast(Entry, entry).size + 1 for entry in survivors])


def _last_seen(entry: Entry) -> Any:
    return entry.seen


@cython.cfunc
@cython.inline
def _is_held(entry: Entry) -> cython.bint:
    return not entry.stale and py.Py_REFCNT(cython.cast(Object, entry.node)) > 1


@cython.cfunc
def _all_held(entries: list[Any]) -> cython.bint:
    i: cython.Py_ssize_t = 0
    while i < len(entries) and _is_held(entries[i]):
        i += 1
    return i == len(entries)


@cython.cfunc
def _without_unheld(entries: list[Any]) -> list[Any]:
    """Holders come before their parts, so one pass frees a whole tree."""
    held: list[Any] = []
    i: cython.Py_ssize_t
    for i in range(len(entries)):
        entry: Entry = entries[i]
        if _is_held(entry):
            held.append(entry)
        entries[i] = entry = None
    return held


@cython.cfunc
def _index(window: Window, entries: list[Any]) -> cython.int:
    window.addresses.reset()
    window.entries = entries
    i: cython.Py_ssize_t
    for i in range(len(entries)):
        window.addresses.add(cython.cast(Object, cython.cast(Entry, entries[i]).node)).number = i
    return 0


@cython.cfunc
def _held_from_outside(window: Window) -> list[Any]:
    visitor: _Visitor = _Visitor()
    visitor.window, visitor.alive = window, []
    entry: Entry
    for entry in window.entries:
        entry.outside = py.Py_REFCNT(cython.cast(Object, entry.node)) - 1
    for entry in window.entries:
        _visit_references(visitor, entry)
    visitor.alive = [entry for entry in window.entries if entry.outside > 0]
    visitor.marking = True
    while visitor.alive:
        _visit_references(visitor, visitor.alive.pop())
    if visitor.failed:
        raise MemoryError
    return [entry for entry in window.entries if entry.outside > 0]


@cython.cfunc
def _visit_references(visitor: _Visitor, entry: Entry) -> cython.int:
    """Those of the snapshot, and those that the node holds now."""
    i: cython.Py_ssize_t
    visitor.depth = MAX_PRIVATE_DEPTH
    for i in range(entry.size):
        _visit(entry.parts[i], cython.cast(cython.p_void, visitor))
    visitor.depth = 0
    node = cython.cast(Object, entry.node)
    if py.PyObject_IS_GC(node):
        py.Py_TYPE(node).tp_traverse(node, _visit, cython.cast(cython.p_void, visitor))
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _visit(target: Object, argument: cython.p_void) -> cython.int:
    cls = py.Py_TYPE(target)
    if cls == cython.address(py.PyUnicode_Type) or cls == cython.address(py.PyLong_Type):
        return 0
    visitor: _Visitor = cython.cast(_Visitor, argument)
    entry: Entry = visitor.window.find(target)
    if entry is None:
        private: cython.bint = py.Py_REFCNT(target) == 1 and py.PyObject_IS_GC(target)
        if private and visitor.depth < MAX_PRIVATE_DEPTH:
            visitor.depth += 1
            cls.tp_traverse(target, _visit, argument)
            visitor.depth -= 1
    elif not visitor.marking:
        entry.outside -= 1
    elif entry.outside <= 0:
        entry.outside = 1
        try:
            visitor.alive.append(entry)
        except MemoryError:
            visitor.failed = True
    return 0
