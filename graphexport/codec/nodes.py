"""Take one node apart.

Its parts go on a stack as strong references, so the walk sees each node as it was at one moment,
whatever hooks, finalizers and other threads do to it afterwards.
"""

from typing import Any

import cython
import cython.cimports.graphexport.codec.layout as py
import cython.cimports.graphexport.codec.plans as p
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.set import PySet_Contains
from cython.cimports.graphexport.codec.layout import POINTER, Object, Objects
from cython.cimports.graphexport.codec.plans import Plan, plan_for
from cython.cimports.graphexport.wire.buffer import Buffer, empty, recycle, release, reserve

from graphexport.errors import ExportError
from graphexport.model.record import EXTRA, FIELDS_SET, ITEM_ATTRIBUTES, PRIVATE, StoredClass


class RefcountsMislead(Exception):
    """A part may be reached twice through its one holder; the walk must start again."""


@cython.final
@cython.cclass
class Expander:
    def __cinit__(self) -> None:
        self.parts = empty()
        self.names = empty()
        self.trusts_refcounts = self.temporary = self.usual = False
        self.tag = 0
        self.plan: Any = None
        self.stored: Any = None

    def __dealloc__(self) -> None:
        _drop(cython.address(self.parts), 0)
        _drop(cython.address(self.names), 0)
        release(cython.address(self.parts))
        release(cython.address(self.names))

    @cython.cfunc
    def expand(self, node: Object, plan: Plan) -> cython.Py_ssize_t:
        """Push the parts of `node`, whose plan is from `find_plan`, and return how many."""
        before: cython.Py_ssize_t = self.parts.size
        _drop(cython.address(self.names), 0)
        self.plan = plan
        self.stored = None
        self.temporary = self.usual = False
        self.tag = t.SHAPED
        if plan is not None:
            _push_planned(self, cython.cast(object, node), plan)
        elif py.Py_TYPE(node) != cython.address(py.PyDict_Type):
            _push_sequence(self, node)
        elif not _push_fields(self, node):
            self.pop_to(before // POINTER)
            return self.expand(node, plan_for(dict))
        return cython.cast(cython.size_t, self.parts.size - before) // cython.sizeof(Object)

    @cython.cfunc
    def push(self, value: Object) -> cython.int:
        return _push(cython.address(self.parts), value)

    @cython.cfunc
    @cython.exceptval(check=False)
    def pop_to(self, count: cython.Py_ssize_t) -> cython.void:
        _drop(cython.address(self.parts), count)

    @cython.cfunc
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        _drop(cython.address(self.parts), 0)
        _drop(cython.address(self.names), 0)
        recycle(cython.address(self.parts))
        recycle(cython.address(self.names))
        self.plan = self.stored = None


@cython.cfunc
def find_plan(value: Object) -> Plan:
    """None for an exact dict, list or tuple, which need no plan."""
    cls = py.Py_TYPE(value)
    if cls == cython.address(py.PyDict_Type) or cls == cython.address(py.PyList_Type):
        return None
    return None if cls == cython.address(py.PyTuple_Type) else plan_for(cython.cast(object, cls))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _drop(stack: cython.pointer[Buffer], count: cython.Py_ssize_t) -> cython.void:
    i: cython.Py_ssize_t = cython.cast(cython.size_t, stack.size) // cython.sizeof(Object)
    values = cython.cast(Objects, stack.data)
    stack.size = count * cython.sizeof(Object)
    while i > count:
        i -= 1
        py.Py_DECREF(values[i])


@cython.cfunc
@cython.inline
def _room(stack: cython.pointer[Buffer], count: cython.Py_ssize_t) -> Objects:
    if stack.size + count * POINTER >= stack.capacity:
        reserve(stack, count * POINTER)
    return cython.cast(Objects, stack.data + stack.size)


@cython.cfunc
@cython.inline
def _push(stack: cython.pointer[Buffer], value: Object) -> cython.int:
    _room(stack, 1)[0] = value
    py.Py_INCREF(value)
    stack.size += cython.sizeof(Object)
    return 0


@cython.cfunc
@cython.inline
def _push_field(expander: Expander, name: Object, value: Object) -> cython.int:
    _push(cython.address(expander.names), name)
    return _push(cython.address(expander.parts), value)


@cython.cfunc
def _push_named(expander: Expander, name: str, value: object) -> cython.int:
    return _push_field(expander, cython.cast(Object, name), cython.cast(Object, value))


@cython.cfunc
def _push_sequence(expander: Expander, sequence: Object) -> cython.int:
    count: cython.Py_ssize_t = py.Py_SIZE(sequence)
    items: Objects
    if py.PyTuple_Check(sequence):
        expander.tag = t.TUPLE
        items = cython.cast(cython.pointer[py.PyTupleObject], sequence).ob_item
    else:
        expander.tag = t.LIST
        items = cython.cast(cython.pointer[py.PyListObject], sequence).ob_item
    out: Objects = _room(cython.address(expander.parts), count)
    i: cython.Py_ssize_t
    for i in range(count):
        out[i] = items[i]
        py.Py_INCREF(items[i])
    expander.parts.size += count * POINTER
    return 0


@cython.cfunc
@cython.inline
def _push_fields(expander: Expander, fields: Object) -> cython.bint:
    """Push a dict's items as named parts, or stop with False at a key that is no exact `str`."""
    table = cython.cast(cython.pointer[py.PyDictObject], fields)
    names: Objects = _room(cython.address(expander.names), table.ma_used)
    values: Objects = _room(cython.address(expander.parts), table.ma_used)
    count: cython.Py_ssize_t = 0
    position: cython.Py_ssize_t = 0
    if table.ma_keys.dk_kind == py.DICT_KEYS_UNICODE and table.ma_keys.dk_nentries == table.ma_used:
        entries = py.DK_UNICODE_ENTRIES(table.ma_keys)
        count = table.ma_used
        for position in range(count):
            names[position], values[position] = entries[position].me_key, entries[position].me_value
    else:
        while py.PyDict_Next(fields, cython.address(position), names + count, values + count):
            if py.Py_TYPE(names[count]) != cython.address(py.PyUnicode_Type):
                return False
            count += 1
    for position in range(count):
        py.Py_INCREF(names[position])
        py.Py_INCREF(values[position])
    expander.names.size += count * POINTER
    expander.parts.size += count * POINTER
    return True


@cython.cfunc
@cython.inline
def _push_planned(expander: Expander, node: Any, plan: Plan) -> cython.int:
    expander.stored = plan.stored
    if plan.source == p.ATTRIBUTES and _push_usual(expander, node, plan):
        expander.usual = True
    elif plan.source <= p.MODEL:
        _push_slots(expander, cython.cast(Object, node), plan)
        if plan.has_dict:
            _push_attributes(expander, _attributes_of(node), plan)
        if plan.source == p.MODEL:
            _push_model_state(expander, cython.cast(Object, node), plan)
    elif plan.source >= p.ATOM:
        parts = plan.parts(node)
        _push_sequence(expander, cython.cast(Object, parts))
        expander.tag = t.STANDARD
    elif plan.source == p.OPAQUE:
        if plan.is_hook and expander.trusts_refcounts:
            raise RefcountsMislead
        expander.temporary = True
        _push_state(expander, plan.adapter.state(node), 1)
    elif plan.source == p.RECORD:
        expander.stored = node.stored_class
        if type(expander.stored) is not StoredClass:
            raise ExportError("this Record's stored_class is not a StoredClass")
        _push_state(expander, node.fields, 2)
    else:
        _push_scrapy_item(expander, node)
    return 0


@cython.cfunc
@cython.inline
def _push_usual(expander: Expander, node: object, plan: Plan) -> cython.bint:
    """Push an instance's values if it has its declared fields, in order, and no others."""
    attributes = _attributes_of(node) if plan.has_dict else None
    instance, fields = cython.cast(Object, node), cython.cast(Object, attributes)
    slots: cython.Py_ssize_t = py.Py_SIZE(cython.cast(Object, plan.slot_names))
    count: cython.Py_ssize_t = py.Py_SIZE(cython.cast(Object, plan.usual_names))
    if plan.is_tuple and py.Py_SIZE(instance) != slots:
        return False
    values: Objects = _room(cython.address(expander.parts), count)
    i: cython.Py_ssize_t
    for i in range(slots):
        values[i] = _slot(instance, plan, i)
        if not values[i]:
            return False
    if not plan.has_dict:
        if count > slots:
            return False
    elif py.Py_REFCNT(fields) > 2 or not _find_expected(fields, plan, values + slots):
        return False
    for i in range(count):
        py.Py_INCREF(values[i])
    expander.parts.size += count * POINTER
    return True


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _find_expected(fields: Object, plan: Plan, values: Objects) -> cython.bint:
    expected = cython.cast(Object, plan.expected)
    if cython.cast(cython.pointer[py.PyDictObject], fields).ma_used != py.Py_SIZE(expected):
        return False
    position: cython.Py_ssize_t = 0
    name: Object = cython.NULL
    i: cython.Py_ssize_t
    for i in range(py.Py_SIZE(expected)):
        py.PyDict_Next(fields, cython.address(position), cython.address(name), values + i)
        if name != cython.cast(cython.pointer[py.PyTupleObject], expected).ob_item[i]:
            return False
    return True


@cython.cfunc
def _push_slots(expander: Expander, instance: Object, plan: Plan) -> cython.int:
    count: cython.Py_ssize_t = len(plan.slot_names)
    if plan.is_tuple and py.Py_SIZE(instance) != len(plan.stored[2]):
        raise ExportError(f"this {plan.stored.name} does not have one value for each field")
    names = cython.cast(cython.pointer[py.PyTupleObject], plan.slot_names).ob_item
    i: cython.Py_ssize_t
    for i in range(count):
        value: Object = _slot(instance, plan, i)
        if value:
            _push_field(expander, names[i], value)
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _slot(instance: Object, plan: Plan, number: cython.Py_ssize_t) -> Object:
    offset: cython.Py_ssize_t = cython.cast(cython.p_Py_ssize_t, plan.offsets.data)[number]
    return cython.cast(Objects, cython.cast(cython.p_char, instance) + offset)[0]


@cython.cfunc
@cython.inline
def _push_state(expander: Expander, state: object, holders: cython.Py_ssize_t) -> cython.int:
    """Push the dict that is a node's own storage, and normally has `holders` references."""
    fields = cython.cast(Object, state)
    if expander.trusts_refcounts and py.Py_REFCNT(fields) > holders:
        raise RefcountsMislead
    if not isinstance(state, dict) or not _push_fields(expander, fields):
        raise ExportError("an attribute's name is not a string")
    return 0


@cython.cfunc
@cython.inline
def _push_attributes(expander: Expander, attributes: object, plan: Plan) -> cython.int:
    """Push an instance's `__dict__`, less its caches."""
    first: cython.Py_ssize_t = expander.names.size // POINTER
    _push_state(expander, attributes, 2)
    count: cython.Py_ssize_t = expander.names.size // POINTER - first
    names: Objects = cython.cast(Objects, expander.names.data) + first
    values: Objects = cython.cast(Objects, expander.parts.data + expander.parts.size) - count
    expected = cython.cast(cython.pointer[py.PyTupleObject], plan.expected).ob_item
    kept: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(count):
        usual: cython.bint = i < len(plan.expected) and names[i] == expected[i]
        if usual or not PySet_Contains(plan.skipped, cython.cast(object, names[i])):
            names[kept], names[i] = names[i], names[kept]
            values[kept], values[i] = values[i], values[kept]
            kept += 1
    if kept < count:
        _drop(cython.address(expander.names), first + kept)
        expander.pop_to(expander.parts.size // POINTER - count + kept)
    return 0


@cython.cfunc
def _push_model_state(expander: Expander, model: Object, plan: Plan) -> cython.int:
    first: cython.Py_ssize_t = len(plan.slot_names)
    i: cython.Py_ssize_t
    for i in range(2):
        value: Object = _slot(model, plan, first + i)
        if value and value != py.Py_None:
            _push_named(expander, PRIVATE if i else EXTRA, cython.cast(object, value))
    value = _slot(model, plan, first + 2)
    fields_set = _fields_set(cython.cast(object, value), plan.stored[2]) if value else 0
    if fields_set is not None:
        _push_named(expander, FIELDS_SET, fields_set)
    return 0


@cython.cfunc
def _fields_set(names: Any, declared: tuple[str, ...]) -> object:
    """None if `names` are all the declared fields; a bit for each, if some; else themselves."""
    if type(names) is not set:
        return set(names)
    mask: cython.ulonglong = 0
    found: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(len(declared)):
        if PySet_Contains(names, declared[i]):
            mask |= cython.cast(cython.ulonglong, 1) << (i & 63)
            found += 1
    if found < len(names):
        return names
    if found == len(declared):
        return None
    return mask if len(declared) < 64 else names


@cython.cfunc
def _push_scrapy_item(expander: Expander, item: Any) -> cython.int:
    attributes: dict[str, Any] = _attributes_of(item)
    if expander.trusts_refcounts and py.Py_REFCNT(cython.cast(Object, attributes)) > 2:
        raise RefcountsMislead
    _push_state(expander, attributes["_values"], 2)
    if len(attributes) > 1:
        skipped = {"_values", *expander.plan.skipped}
        others = {name: value for name, value in attributes.items() if name not in skipped}
        if others:
            expander.temporary = True
            _push_named(expander, ITEM_ATTRIBUTES, others)
    return 0


@cython.cfunc
@cython.inline
def _attributes_of(instance: object) -> Any:
    # CPython 3.11 may collect while it makes a `__dict__`. If a finalizer or another thread then
    # asks for the same one, two dicts own one storage, and each frees it.
    collecting: cython.bint = py.PyGC_Disable()
    try:
        return py.PyObject_GenericGetDict(instance, cython.NULL)
    finally:
        if collecting:
            py.PyGC_Enable()
