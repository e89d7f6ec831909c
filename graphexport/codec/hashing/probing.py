"""Replay on hashes alone how CPython would fill a dict or a set, to learn the cost beforehand.

Numbers hash alike in every process, so a file can choose distinct hashes that all probe the same
slots. The sequences and the growth below are those of `dictobject.c` and `setobject.c`.
"""

from typing import Any

import cython
from cython.cimports.graphexport.codec.hashing.probing import SimulatedTable
from cython.cimports.graphexport.wire.arrays import (
    SizeArray,
    U32Array,
    WordArray,
    release,
    reserve,
    size_array,
    u32_array,
    word_array,
    zeroed,
)

FREE_PROBES = cython.declare(cython.longlong, 48)
"""For each key, over all sizes of its table. Multiples of a large power of two need up to 40."""


@cython.cfunc
@cython.exceptval(-1, check=False)
def crowding(
    keys: list[Any], weights: list[Any], is_set: cython.bint, most: cython.longlong
) -> cython.longlong:
    """The steps that collisions add to filling a container, counted until they pass `most`."""
    count: cython.size_t = len(keys)
    free: cython.longlong = FREE_PROBES * count
    hashes: WordArray = word_array()
    costs: SizeArray = size_array()
    slots = cython.declare(U32Array[2])
    slots[0] = slots[1] = u32_array()
    try:
        reserve(cython.address(hashes), count)
        reserve(cython.address(costs), count)
        table = SimulatedTable(cython.NULL, 0, hashes.items, cython.NULL, -free, 0, most)
        i: cython.size_t
        for i in range(count):
            hashes.items[i] = cython.cast(cython.Py_ssize_t, hash(keys[i]))
            costs.items[i] = weights[i] if weights else 1
        if is_set:
            _fill_set(cython.address(table), count, costs.items, slots)
        else:
            # The first key that is no string makes a dict of strings grow early.
            room: cython.size_t = 2 * count if type(keys[0]) is str else count
            _fill_dict(cython.address(table), count, room, costs.items, slots)
        return max(table.probes, 0) + table.compared
    finally:
        release(cython.address(hashes))
        release(cython.address(costs))
        release(slots)
        release(slots + 1)


@cython.cfunc
def _resize(
    table: cython.pointer[SimulatedTable], size: cython.size_t, slots: cython.pointer[U32Array]
) -> cython.int:
    zeroed(slots, size)
    table.slots, table.mask = slots.items, size - 1
    return 0


@cython.cfunc
def _fill_dict(
    table: cython.pointer[SimulatedTable],
    count: cython.size_t,
    room: cython.size_t,
    weights: cython.p_Py_ssize_t,
    slots: cython.pointer[U32Array],
) -> cython.int:
    """A dict doubles when two thirds full, and files its keys again in their order."""
    size: cython.size_t = 128
    key: cython.size_t
    while not table.weights:
        _resize(table, size, slots)
        table.weights = weights if size * 2 // 3 >= room else cython.NULL
        for key in range(min(count, size * 2 // 3)):
            if not _insert(table, key, 0):
                return 0
        size *= 2
    return 0


@cython.cfunc
def _fill_set(
    table: cython.pointer[SimulatedTable],
    count: cython.size_t,
    weights: cython.p_Py_ssize_t,
    slots: cython.pointer[U32Array],
) -> cython.int:
    """A set grows when three fifths full, and files its members again in the order of its slots."""
    size: cython.size_t = 8
    _resize(table, size, slots)
    key: cython.size_t
    at: cython.size_t
    for key in range(count):
        table.weights = weights
        if not _insert(table, key, 9):
            break
        if (key + 1) * 5 >= table.mask * 3:
            old: SimulatedTable = table[0]
            while size <= (key + 1) * (2 if key >= 50_000 else 4):
                size *= 2
            slots[0], slots[1] = slots[1], slots[0]
            _resize(table, size, slots)
            table.weights = cython.NULL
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
    """File one key, and return whether the cost so far is still bearable."""
    code: cython.size_t = table.hashes[key]
    perturb: cython.size_t = code
    start: cython.size_t = code & table.mask
    at: cython.size_t
    while True:
        for at in range(start, start + 1 + (neighbours if start + neighbours <= table.mask else 0)):
            other: cython.uint = table.slots[at]
            if not other:
                table.slots[at] = key + 1
                return max(table.probes, table.compared) <= table.most
            if table.weights and table.hashes[other - 1] == code:
                table.compared += table.weights[other - 1]
        table.probes += 1
        perturb >>= 5
        start = (start * 5 + perturb + 1) & table.mask
