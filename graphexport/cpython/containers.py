"""Read and write the built-in containers in place.

That includes the immutable ones, which an import must make before their parts to close a cycle.
"""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.cpython.attributes import clear_order, read_shared
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.libc.stdint import uint64_t


@cython.cfunc
@cython.exceptval(check=False)
def read_dict(fields: Object, names: Objects, values: Objects) -> cython.bint:
    """Borrow all of a dict's keys and values. Return False if a key is not an exact `str`."""
    table = cython.cast(cython.pointer[py.PyDictObject], fields)
    i: cython.Py_ssize_t = 0
    if table.ma_keys.dk_kind == py.DICT_KEYS_UNICODE and table.ma_keys.dk_nentries == table.ma_used:
        entries = py.DK_UNICODE_ENTRIES(table.ma_keys)
        count: cython.Py_ssize_t = table.ma_used
        for i in range(count):
            names[i], values[i] = entries[i].me_key, entries[i].me_value
    elif not read_shared(fields, names, values):
        position: cython.Py_ssize_t = 0
        while py.PyDict_Next(fields, cython.address(position), names + i, values + i):
            if py.Py_TYPE(names[i]) != cython.address(py.PyUnicode_Type):
                return False
            i += 1
    return True


@cython.cfunc
@cython.exceptval(check=False)
def fill_dict(
    fields: Object,
    keys: Objects,
    first: cython.Py_ssize_t,
    values: Objects,
    count: cython.Py_ssize_t,
) -> cython.Py_ssize_t:
    """Give `keys[first:]` their values in a dict made by `dict.fromkeys(keys)`, or a copy of one.

    This stops at an entry that has been changed. It returns how many references it took over.
    """
    table = cython.cast(cython.pointer[py.PyDictObject], fields)
    if table.ma_keys.dk_kind == py.DICT_KEYS_GENERAL or first + count > table.ma_keys.dk_nentries:
        return 0
    entries = py.DK_UNICODE_ENTRIES(table.ma_keys) + first
    place: Objects = (
        table.ma_values.values + first if table.ma_values else cython.address(entries.me_value)
    )
    step: cython.Py_ssize_t = 1 if table.ma_values else 2
    keys += first
    i: cython.Py_ssize_t = 0
    while i < count and entries[i].me_key == keys[i] and place[i * step] == py.Py_None:
        place[i * step] = values[i]
        py.Py_DECREF(py.Py_None)
        i += 1
    return i


@cython.cfunc
@cython.exceptval(check=False)
def value_place(fields: Object, position: cython.Py_ssize_t) -> Objects:
    """Return where a dict keeps the value of one entry, or NULL unless all keys are strings."""
    table = cython.cast(cython.pointer[py.PyDictObject], fields)
    if table.ma_values:
        return table.ma_values.values + position
    if table.ma_keys.dk_kind == py.DICT_KEYS_UNICODE:
        return cython.address(py.DK_UNICODE_ENTRIES(table.ma_keys)[position].me_value)
    return cython.NULL


@cython.cfunc
@cython.exceptval(check=False)
def sum_of_addresses(members: Object) -> uint64_t:
    """Add up the addresses of a set's members, which is a cheap hash of which objects they are."""
    table = cython.cast(cython.pointer[py.PySetObject], members)
    total: uint64_t = 0
    i: cython.Py_ssize_t
    for i in range(table.mask + 1):
        total += cython.cast(cython.size_t, table.table[i].key)
    return total


@cython.cfunc
def fill_frozenset(target: object, members: list[Any]) -> cython.int:
    # From 3.15 on, the collector ignores a frozenset that was made empty.
    if not py.PyObject_GC_IsTracked(cython.cast(Object, target)):
        py.PyObject_GC_Track(cython.cast(Object, target))
    # set.__init__ empties the table and forgets its hash, and a frozenset has the same layout.
    return py.PySet_Type.tp_init(target, (members,), cython.NULL)


@cython.cfunc
@cython.exceptval(check=False)
def forget_tuple_hashes(nodes: Objects, count: cython.Py_ssize_t) -> cython.void:
    """From 3.14 on, a tuple keeps its first hash, which is wrong if a part was unfinished then."""
    i: cython.Py_ssize_t
    for i in range(count if py.PY_MINOR_VERSION >= 14 else 0):
        if nodes[i] and py.PyTuple_Check(nodes[i]):
            # Its field, `ob_hash`, is just before the items. Older headers do not declare it.
            cython.cast(cython.p_Py_ssize_t, py.tuple_items(nodes[i]))[-1] = -1


@cython.cfunc
@cython.exceptval(check=False)
def drop_references(node: Object) -> cython.void:
    """Empty a container or an instance as the collector would, and fill a tuple with None."""
    if py.Py_TYPE(node).tp_clear:
        py.Py_TYPE(node).tp_clear(node)
        clear_order(node)
    i: cython.Py_ssize_t
    for i in range(py.Py_SIZE(node) if py.PyTuple_Check(node) else 0):
        py.Py_INCREF(py.Py_None)
        py.replace(py.tuple_items(node) + i, py.Py_None)
