"""Read and set an instance's attributes where CPython keeps them, without making a `__dict__`.

The instances of a class share one table of keys, and each has only an array of values. A dict
around that array is made on demand, and then costs memory and slows attribute access for good.
Where the array lies is private to each version of CPython; an unknown one takes the usual way.
"""

import cython
import cython.cimports.graphexport.codec.layout as py
from cython.cimports.graphexport.codec.attributes import Values
from cython.cimports.graphexport.codec.layout import POINTER, Object, Objects
from cython.cimports.libc.stdint import uint8_t

INLINE_VALUES_FLAG = cython.declare(cython.ulonglong, 1 << 2)  # of a type, from 3.13 on


@cython.cfunc
def attributes_of(instance: object) -> object:
    """The `__dict__`, which is made if need be."""
    # CPython 3.11 may collect while it makes one. If a finalizer or another thread then asks for
    # the same one, two dicts own one array, and each frees it.
    collecting: cython.bint = py.PyGC_Disable()
    try:
        return py.PyObject_GenericGetDict(instance, cython.NULL)
    finally:
        if collecting:
            py.PyGC_Enable()


@cython.cfunc
@cython.exceptval(check=False)
def read_attributes(instance: Object, names: Object, values: Objects) -> cython.bint:
    """Borrow the attributes, if they are the tuple `names` and nothing else holds their dict."""
    if not _is_known(py.Py_TYPE(instance)):
        return False
    fields = cython.cast(cython.pointer[py.PyDictObject], _dict_of(instance))
    if not fields:
        return _read_array(_own_array(instance), _shared_keys(instance), names, values)
    if py.Py_REFCNT(cython.cast(Object, fields)) > 1:
        return False
    if fields.ma_values:
        return _read_array(fields.ma_values, fields.ma_keys, names, values)
    return _read_entries(fields, names, values)


@cython.cfunc
@cython.exceptval(check=False)
def has_shared_keys(cls: Object, names: Object) -> cython.bint:
    """Whether a class's keys begin with the tuple `names`. If so, they always will."""
    if not _is_known(cython.cast(cython.pointer[py.TypeSlots], cls)):
        return False
    flags: cython.ulonglong = cython.cast(cython.pointer[py.TypeSlots], cls).tp_flags
    if py.PY_MINOR_VERSION == 13 and not flags & INLINE_VALUES_FLAG:
        return False
    keys = cython.cast(cython.pointer[py.PyHeapTypeObject], cls).ht_cached_keys
    if not keys or keys.dk_nentries < py.Py_SIZE(names):
        return False
    i: cython.Py_ssize_t
    for i in range(py.Py_SIZE(names)):
        if py.DK_UNICODE_ENTRIES(keys)[i].me_key != _name(names, i):
            return False
    return True


@cython.cfunc
@cython.exceptval(check=False)
def append_attributes(
    instance: Object, first: cython.Py_ssize_t, values: Objects, count: cython.Py_ssize_t
) -> cython.bint:
    """Set the attributes from position `first` among the class's keys, taking the references.

    The class had those keys when the instance was made. Nothing is set if user code has been at it.
    """
    array: cython.p_void = cython.NULL if _dict_of(instance) else _own_array(instance)
    if not array:
        return False
    held: Values = _parse(array)
    if held.count[0] != first:
        return False
    i: cython.Py_ssize_t
    for i in range(first, first + count):
        if held.items[i]:
            return False
    for i in range(first, first + count):
        held.items[i] = values[i - first]
        held.order[i * held.step] = i
    held.count[0] = first + count
    return True


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _read_array(
    array: cython.p_void, keys: cython.pointer[py.PyDictKeysObject], names: Object, values: Objects
) -> cython.bint:
    if not array:
        return False
    held: Values = _parse(array)
    if held.count[0] != py.Py_SIZE(names):
        return False
    entries = py.DK_UNICODE_ENTRIES(keys)
    i: cython.Py_ssize_t
    for i in range(py.Py_SIZE(names)):
        position: uint8_t = held.order[i * held.step]
        if entries[position].me_key != _name(names, i):
            return False
        values[i] = held.items[position]
        py.prefetch(values[i])
    return True


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _read_entries(
    fields: cython.pointer[py.PyDictObject], names: Object, values: Objects
) -> cython.bint:
    keys = fields.ma_keys
    count: cython.Py_ssize_t = py.Py_SIZE(names)
    if keys.dk_kind != py.DICT_KEYS_UNICODE or not keys.dk_nentries == fields.ma_used == count:
        return False
    entries = py.DK_UNICODE_ENTRIES(keys)
    i: cython.Py_ssize_t
    for i in range(count):
        key: Object = entries[i].me_key
        if key != _name(names, i) and cython.cast(str, key) != cython.cast(str, _name(names, i)):
            return False
        values[i] = entries[i].me_value
        py.prefetch(values[i])
    return True


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _name(names: Object, i: cython.Py_ssize_t) -> Object:
    return cython.cast(cython.pointer[py.PyTupleObject], names).ob_item[i]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_known(cls: cython.pointer[py.TypeSlots]) -> cython.bint:
    return cls.tp_flags & py.Py_TPFLAGS_MANAGED_DICT != 0 and py.PY_MINOR_VERSION <= 13


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _shared_keys(instance: Object) -> cython.pointer[py.PyDictKeysObject]:
    return cython.cast(cython.pointer[py.PyHeapTypeObject], py.Py_TYPE(instance)).ht_cached_keys


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _dict_of(instance: Object) -> Object:
    """The `__dict__`, if one has been made. 3.12 marks an array in its place by an odd address."""
    fields: Object = cython.cast(Objects, instance)[-3]
    return cython.NULL if cython.cast(cython.size_t, fields) & 1 else fields


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _own_array(instance: Object) -> cython.p_void:
    """The array of an instance that has no `__dict__`, or NULL."""
    before = cython.cast(cython.pointer[cython.p_char], instance)
    if py.PY_MINOR_VERSION == 11:
        return before[-4]
    if py.PY_MINOR_VERSION == 12:
        return before[-3] + 1 if before[-3] else cython.NULL
    array: cython.p_char = cython.cast(cython.p_char, instance) + 2 * POINTER
    return array if py.Py_TYPE(instance).tp_flags & INLINE_VALUES_FLAG and array[3] else cython.NULL


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _parse(array: cython.p_void) -> Values:
    start = cython.cast(cython.pointer[uint8_t], array)
    if py.PY_MINOR_VERSION <= 12:
        return Values(cython.cast(Objects, array), start - 2, start - 3, -1)
    # Four bytes come first: the capacity, the count, and whether it is embedded and valid.
    items: Objects = cython.cast(Objects, array) + 1
    return Values(items, start + 1, cython.cast(cython.pointer[uint8_t], items + start[0]), 1)
