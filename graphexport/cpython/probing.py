"""Simulate how CPython would fill a dict or a set, using only hashes, to learn the cost first.

Numbers hash alike in every process, so a file can choose distinct hashes that all probe the same
slots. The sequences and the growth below are those of `dictobject.c` and `setobject.c`.
"""

from typing import Any

import cython
from cython.cimports.cpython.mem import PyMem_Calloc, PyMem_Free
from cython.cimports.graphexport.cpython.probing import Key, SimulatedTable

FREE_PROBES = cython.declare(cython.longlong, 48)
"""For each key, over all sizes of its table. Multiples of a large power of two need up to 40."""


@cython.cfunc
@cython.exceptval(-1, check=False)
def crowding(
    keys: list[Any], weights: list[Any], is_set: cython.bint, most: cython.longlong
) -> cython.longlong:
    """Count the steps that collisions add to filling a container, until they pass `most`."""
    count: cython.size_t = len(keys)
    free: cython.longlong = FREE_PROBES * count
    memory = cython.cast(cython.pointer[Key], PyMem_Calloc(count, cython.sizeof(Key)))
    if not memory:
        raise MemoryError
    table = SimulatedTable(cython.NULL, cython.NULL, 0, memory, False, -free, 0, most)
    try:
        i: cython.size_t
        for i in range(count):
            table.keys[i].hash = cython.cast(cython.Py_ssize_t, hash(keys[i]))
            table.keys[i].weight = weights[i] if weights else 1
        if is_set:
            _fill_set(cython.address(table), count)
        else:
            # The first key that is not a string makes a dict of strings grow early.
            room: cython.size_t = 2 * count if type(keys[0]) is str else count
            _fill_dict(cython.address(table), count, room)
        return max(table.probes, 0) + table.compared
    finally:
        PyMem_Free(table.keys)
        PyMem_Free(table.slots)
        PyMem_Free(table.old_slots)


@cython.cfunc
def _resize(table: cython.pointer[SimulatedTable], size: cython.size_t) -> cython.int:
    PyMem_Free(table.old_slots)
    table.old_slots, table.mask = table.slots, size - 1
    table.slots = cython.cast(cython.p_uint, PyMem_Calloc(size, cython.sizeof(cython.uint)))
    if not table.slots:
        raise MemoryError
    return 0


@cython.cfunc
def _fill_dict(
    table: cython.pointer[SimulatedTable], count: cython.size_t, room: cython.size_t
) -> cython.int:
    """A dict doubles when two thirds full, and reinserts its keys in their order."""
    size: cython.size_t = 128
    key: cython.size_t
    while not table.counts_comparisons:
        _resize(table, size)
        table.counts_comparisons = size * 2 // 3 >= room
        for key in range(min(count, size * 2 // 3)):
            if not _insert(table, key, 0):
                return 0
        size *= 2
    return 0


@cython.cfunc
def _fill_set(table: cython.pointer[SimulatedTable], count: cython.size_t) -> cython.int:
    """A set grows when three fifths full, and reinserts its members in the order of its slots."""
    size: cython.size_t = 8
    _resize(table, size)
    key: cython.size_t
    at: cython.size_t
    for key in range(count):
        table.counts_comparisons = True
        if not _insert(table, key, 9):
            break
        if (key + 1) * 5 >= table.mask * 3:
            old: SimulatedTable = table[0]
            while size <= (key + 1) * (2 if key >= 50_000 else 4):
                size *= 2
            _resize(table, size)
            table.counts_comparisons = False
            for at in range(old.mask + 1):
                if old.slots[at] and not _insert(table, old.slots[at] - 1, 9):
                    return 0
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _insert(
    table: cython.pointer[SimulatedTable], key: cython.size_t, neighbours: cython.size_t
) -> cython.bint:
    """Insert one key, and return whether the cost so far is still within `most`."""
    code: cython.size_t = table.keys[key].hash
    perturb: cython.size_t = code
    start: cython.size_t = code & table.mask
    at: cython.size_t
    while True:
        for at in range(start, start + 1 + (neighbours if start + neighbours <= table.mask else 0)):
            other: cython.uint = table.slots[at]
            if not other:
                table.slots[at] = key + 1
                return max(table.probes, table.compared) <= table.most
            if table.counts_comparisons and table.keys[other - 1].hash == code:
                table.compared += table.keys[other - 1].weight
        table.probes += 1
        perturb >>= 5
        start = (start * 5 + perturb + 1) & table.mask
