"""Keys that are stored once: for the instances of a class, or for many dicts.

Each instance then has only an array of values. A `__dict__` around that array is made on demand,
and then costs memory and slows attribute access for good, so attributes are read and set without
one. Where the array lies is private to each version of CPython; an unknown one takes the usual way.
"""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.cpython.attributes import NEWEST_KNOWN, Array, Order
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.libc.stdint import uint8_t

INLINE_VALUES_FLAG = cython.declare(cython.ulonglong, 1 << 2)  # of a type, from 3.13 on
MAX_SHARED_KEYS = cython.declare(cython.Py_ssize_t, 29)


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
        return _read_array(_own_array(instance), _keys_of(py.Py_TYPE(instance)), names, values)
    if py.Py_REFCNT(cython.cast(Object, fields)) > 1:
        return False
    if fields.ma_values:
        return _read_array(fields.ma_values, fields.ma_keys, names, values)
    return _read_entries(fields, names, values)


@cython.cfunc
def key_positions(cls: object, names: tuple[Any, ...]) -> bytes:
    """Where each of `names` is among the keys of a class's arrays; empty if one is not there.

    From 3.14 on, those keys begin with the attributes that the class's methods set, sorted.
    """
    shared: tuple[Any, ...] = _shared_names(cls)
    return bytes(map(shared.index, names)) if set(shared).issuperset(names) else b""


@cython.cfunc
def _shared_names(cls: object) -> tuple[Any, ...]:
    """The keys that a class has for its instances' arrays. More may follow, but these stay."""
    slots = cython.cast(cython.pointer[py.TypeSlots], cls)
    has_arrays: cython.bint = py.PY_MINOR_VERSION < 13 or slots.tp_flags & INLINE_VALUES_FLAG != 0
    keys = _keys_of(slots) if _is_known(slots) and has_arrays else cython.NULL
    names: list[Any] = []
    while keys and len(names) < keys.dk_nentries:
        names.append(cython.cast(object, py.DK_UNICODE_ENTRIES(keys)[len(names)].me_key))
    return tuple(names)


@cython.cfunc
def sharing_keys(template: dict[Any, Any]) -> dict[Any, Any]:
    """An equal dict whose copies share its keys, which halves their memory."""
    if len(template) > MAX_SHARED_KEYS:
        return template
    row = type("Row", (), {})
    for _ in range(MAX_SHARED_KEYS - len(template)):
        row()  # Each instance gives up one of the places that CPython keeps for further keys.
    fields = cython.cast(dict, attributes_of(row()))
    fields.update(template.items())  # Given the dict itself, this would copy its table of keys.
    shares: cython.bint = _shared_names(row) == tuple(template)
    # A class is a cycle, which would stay for as long as the collector is off.
    py.PyType_Type.tp_clear(cython.cast(Object, row))
    return fields.copy() if shares else template


@cython.cfunc
@cython.exceptval(check=False)
def clear_order(instance: Object) -> cython.void:
    """Finish what `tp_clear` began: CPython 3.11 empties the array, but still lists its places."""
    array: Array = _bare_array(instance)
    if array:
        _order_of(array).count[0] = 0


@cython.cfunc
@cython.exceptval(check=False)
def read_shared(fields: Object, names: Objects, values: Objects) -> cython.bint:
    """Borrow the keys and values of a dict, if it shares its keys."""
    table = cython.cast(cython.pointer[py.PyDictObject], fields)
    if not table.ma_values or py.PY_MINOR_VERSION > NEWEST_KNOWN:
        return False
    order: Order = _order_of(table.ma_values)
    entries = py.DK_UNICODE_ENTRIES(table.ma_keys)
    i: cython.Py_ssize_t
    for i in range(table.ma_used):
        position: uint8_t = order.positions[i * order.step]
        names[i], values[i] = entries[position].me_key, table.ma_values.values[position]
    return True


@cython.cfunc
@cython.exceptval(check=False)
def append_attributes(
    instance: Object,
    positions: cython.p_uchar,
    first: cython.Py_ssize_t,
    values: Objects,
    count: cython.Py_ssize_t,
) -> cython.bint:
    """Set the attributes whose keys are at `positions[first:]`, taking the references.

    The class had those keys when the instance was made. Nothing is set if user code has been at it.
    """
    array: Array = _bare_array(instance)
    if not array:
        return False
    order: Order = _order_of(array)
    if order.count[0] != first:
        return False
    i: cython.Py_ssize_t
    for i in range(first, first + count):
        if array.values[positions[i]]:
            return False
    for i in range(first, first + count):
        place: uint8_t = positions[i]
        array.values[place] = values[i - first]
        order.positions[i * order.step] = place
    order.count[0] = first + count
    return True


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _read_array(
    array: Array, keys: cython.pointer[py.PyDictKeysObject], names: Object, values: Objects
) -> cython.bint:
    if not array:
        return False
    order: Order = _order_of(array)
    if order.count[0] != py.Py_SIZE(names):
        return False
    entries = py.DK_UNICODE_ENTRIES(keys)
    i: cython.Py_ssize_t
    for i in range(py.Py_SIZE(names)):
        position: uint8_t = order.positions[i * order.step]
        if entries[position].me_key != _name(names, i):
            return False
        values[i] = array.values[position]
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
    return cls.tp_flags & py.Py_TPFLAGS_MANAGED_DICT != 0 and py.PY_MINOR_VERSION <= NEWEST_KNOWN


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _keys_of(cls: cython.pointer[py.TypeSlots]) -> cython.pointer[py.PyDictKeysObject]:
    return cython.cast(cython.pointer[py.PyHeapTypeObject], cls).ht_cached_keys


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
def _bare_array(instance: Object) -> Array:
    """The array of any object, if it has one and no `__dict__`; else NULL."""
    is_bare: cython.bint = _is_known(py.Py_TYPE(instance)) and not _dict_of(instance)
    return _own_array(instance) if is_bare else cython.NULL


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _own_array(instance: Object) -> Array:
    """The array of an instance that has no `__dict__`, or NULL."""
    before = cython.cast(cython.pointer[cython.p_char], instance)
    if py.PY_MINOR_VERSION == 11:
        return cython.cast(Array, before[-4])
    if py.PY_MINOR_VERSION == 12:
        return cython.cast(Array, before[-3] + 1) if before[-3] else cython.NULL
    # It follows the object's slots, and begins with its capacity, count, "embedded" and "valid".
    cls = py.Py_TYPE(instance)
    array: cython.p_char = cython.cast(cython.p_char, instance) + cls.tp_basicsize
    valid: cython.bint = cls.tp_flags & INLINE_VALUES_FLAG and array[3]
    return cython.cast(Array, array) if valid else cython.NULL


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _order_of(array: Array) -> Order:
    start = cython.cast(cython.pointer[uint8_t], array)
    if py.PY_MINOR_VERSION <= 12:
        return Order(start - 2, start - 3, -1)
    return Order(start + 1, cython.cast(cython.pointer[uint8_t], array.values + start[0]), 1)
