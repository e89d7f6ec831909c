"""Take one node apart.

Its parts go on a stack, so the walk sees each node as it was at one moment, whatever hooks,
finalizers and other threads do to it afterwards. The references there are borrowed, so `pin` must
come before anything that can run Python code: a call, a hash, or an allocation that the collector
counts. It must also come before a temporary that holds pushed parts is let go.
"""

from typing import Any

import cython
import cython.cimports.graphexport.codec.encode.plans as p
import cython.cimports.graphexport.cpython.layout as py
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.set import PySet_Contains
from cython.cimports.graphexport.codec.encode.nodes import PartStack
from cython.cimports.graphexport.codec.encode.plans import Plan, expect_like, plan_for
from cython.cimports.graphexport.cpython.attributes import (
    attributes_of,
    read_attributes,
)
from cython.cimports.graphexport.cpython.containers import read_dict
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.graphexport.wire.arrays import recycle, release, reserve

from graphexport.errors import ExportError
from graphexport.model.kinds.pydantic import EXTRA, FIELDS_SET, PRIVATE
from graphexport.model.kinds.scrapy import VALUES
from graphexport.model.record import StoredClass

_FIELDS_SET = cython.declare(object, FIELDS_SET)
_ITEM_ATTRIBUTE = cython.declare(tuple, (VALUES,))


class RefcountsMislead(Exception):
    """A part may be reached twice through its one holder; the walk must start again."""


@cython.final
@cython.cclass
class NodeExpander:
    def __cinit__(self) -> None:
        self.parts = self.names = PartStack(cython.NULL, 0, 0, cython.sizeof(Object), 0)
        self.trusts_refcounts = self.temporary = self.usual = self.lends_state = False
        self.stand_ins: Any = None
        self.linked: Any = None
        self.stubs: Any = None
        self.tag = 0
        self.plan: Any = None
        self.stored: Any = None

    def __dealloc__(self) -> None:
        _empty(cython.address(self.parts))
        _empty(cython.address(self.names))
        release(cython.address(self.parts))
        release(cython.address(self.names))

    @cython.cfunc
    @cython.exceptval(-1)
    def expand(self, node: Object, plan: Plan) -> cython.Py_ssize_t:
        """Push the parts of `node`, whose plan is from `find_plan`, and return how many."""
        before: cython.Py_ssize_t = self.parts.count
        _drop(cython.address(self.names), 0)
        if self.stand_ins is not None and plan is not None and plan.serialized is not None:
            plan = plan.serialized
        if self.plan is not plan:
            self.plan = plan
            self.stored = None if plan is None else plan.stored
        self.temporary = self.usual = self.lends_state = False
        self.tag = t.SHAPED
        if plan is not None:
            _push_planned(self, node, plan)
        elif py.Py_TYPE(node) != cython.address(py.PyDict_Type):
            _push_sequence(self, node)
        elif not _push_fields(self, node):
            self.pin()
            return self.expand(node, plan_for(dict))
        if self.stand_ins:
            _substitute(self, before, self.stand_ins, self.stand_ins)
        if self.linked:
            _substitute(self, before, self.linked, self.stubs)
        return self.parts.count - before

    @cython.cfunc
    def push(self, value: Object) -> cython.int:
        """Push a root. Names borrowed from the previous one are dropped, as they may be freed."""
        self.names.count = self.names.pinned
        return _push(cython.address(self.parts), value)

    @cython.cfunc
    @cython.exceptval(check=False)
    def pin(self) -> cython.void:
        """Make every reference on the stacks a strong one."""
        _pin(cython.address(self.parts))
        _pin(cython.address(self.names))

    @cython.cfunc
    @cython.exceptval(check=False)
    def pop_to(self, count: cython.Py_ssize_t) -> cython.void:
        """Pop parts down to `count`. That may free the last node, so drop its borrowed names."""
        self.names.count = self.names.pinned
        _drop(cython.address(self.parts), count)

    @cython.cfunc
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        _empty(cython.address(self.names))
        _empty(cython.address(self.parts))
        self.plan = self.stored = None


@cython.cfunc
def _substitute(
    expander: NodeExpander, first: cython.Py_ssize_t, ids: dict[Any, Any], stand_ins: Any
) -> cython.int:
    """Replace the parts from `first` on that are among `ids` by their stand-ins."""
    expander.pin()
    i: cython.Py_ssize_t
    for i in range(first, expander.parts.count):
        part: Object = expander.parts.items[i]
        if py.Py_TYPE(part) == cython.address(py.PyUnicode_Type):
            continue
        address: Any = cython.cast(cython.size_t, part)
        if address in ids:
            stand_in = stand_ins[address]
            expander.parts.items[i] = cython.cast(Object, stand_in)
            py.Py_INCREF(expander.parts.items[i])
            py.Py_DECREF(part)
    return 0


@cython.cfunc
def find_plan(value: Object) -> Plan:
    """Return the plan of a value's class, or None for an exact dict, list or tuple."""
    cls = py.Py_TYPE(value)
    if cls == cython.address(py.PyDict_Type) or cls == cython.address(py.PyList_Type):
        return None
    return None if cls == cython.address(py.PyTuple_Type) else plan_for(cython.cast(object, cls))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _pin(stack: cython.pointer[PartStack]) -> cython.void:
    items: Objects = stack.items
    i: cython.Py_ssize_t
    for i in range(stack.pinned, stack.count):
        py.Py_INCREF(items[i])
    stack.pinned = stack.count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _drop(stack: cython.pointer[PartStack], count: cython.Py_ssize_t) -> cython.void:
    """A finalizer may run here, but only when all that stays on this stack is pinned."""
    stack.count = count
    while stack.pinned > count:
        stack.pinned -= 1
        py.Py_DECREF(stack.items[stack.pinned])


@cython.cfunc
@cython.exceptval(check=False)
def _empty(stack: cython.pointer[PartStack]) -> cython.void:
    _drop(stack, 0)
    recycle(stack)


@cython.cfunc
@cython.inline
def _room(stack: cython.pointer[PartStack], count: cython.Py_ssize_t) -> Objects:
    if stack.count + count >= stack.capacity:
        reserve(stack, count)
    return stack.items + stack.count


@cython.cfunc
@cython.inline
def _push(stack: cython.pointer[PartStack], value: Object) -> cython.int:
    _room(stack, 1)[0] = value
    stack.count += 1
    return 0


@cython.cfunc
@cython.inline
def _push_field(expander: NodeExpander, name: Object, value: Object) -> cython.int:
    _push(cython.address(expander.names), name)
    return _push(cython.address(expander.parts), value)


@cython.cfunc
def _push_named(expander: NodeExpander, name: str, value: object) -> cython.int:
    _push_field(expander, cython.cast(Object, name), cython.cast(Object, value))
    expander.pin()
    return 0


@cython.cfunc
@cython.inline
def _push_sequence(expander: NodeExpander, sequence: Object) -> cython.int:
    count: cython.Py_ssize_t = py.Py_SIZE(sequence)
    is_tuple: cython.bint = py.PyTuple_Check(sequence)
    expander.tag = t.TUPLE if is_tuple else t.LIST
    items: Objects = py.tuple_items(sequence) if is_tuple else py.list_items(sequence)
    out: Objects = _room(cython.address(expander.parts), count)
    i: cython.Py_ssize_t
    for i in range(count):
        out[i] = items[i]
    expander.parts.count += count
    return 0


@cython.cfunc
@cython.inline
def _push_fields(expander: NodeExpander, fields: Object) -> cython.bint:
    """Push a dict's items as named parts. If a key is not an exact `str`, push nothing."""
    count: cython.Py_ssize_t = py.dict_size(fields)
    names: Objects = _room(cython.address(expander.names), count)
    if not read_dict(fields, names, _room(cython.address(expander.parts), count)):
        return False
    expander.names.count += count
    expander.parts.count += count
    return True


@cython.cfunc
@cython.inline
def _push_planned(expander: NodeExpander, node: Object, plan: Plan) -> cython.int:
    if plan.storage <= p.MODEL and _push_usual(expander, node, plan):
        return 0
    if plan.storage == p.SCRAPY_ITEM and _push_usual_item(expander, node):
        return 0
    expander.pin()
    _push_general(expander, cython.cast(object, node), plan)
    expander.pin()
    return 0


@cython.cfunc
def _push_general(expander: NodeExpander, node: Any, plan: Plan) -> cython.int:
    if plan.storage <= p.MODEL:
        _push_slots(expander, cython.cast(Object, node), plan)
        expander.pin()
        if plan.has_dict:
            _push_attributes(expander, attributes_of(node), plan)
            if plan.awaits_example:
                expect_like(plan, attributes_of(node))
        if plan.storage == p.MODEL:
            _push_model_state(expander, cython.cast(Object, node), plan)
    elif plan.storage >= p.ATOM:
        parts = plan.parts(node)
        _push_sequence(expander, cython.cast(Object, parts))
        expander.pin()
        expander.tag = t.STANDARD
    elif plan.storage == p.RECORD:
        expander.stored = node.stored_class
        if type(expander.stored) is not StoredClass:
            raise ExportError("this Record's stored_class is not a StoredClass")
        expander.lends_state = _lends_state(expander.stored)
        _push_state(expander, node.fields, 2)
    else:
        # A computed state borrows from objects that the walk may reach by another way too.
        if expander.trusts_refcounts and not plan.is_constant:
            raise RefcountsMislead
        expander.temporary, expander.lends_state = True, _lends_state(plan.stored)
        _push_state(expander, plan.parts(node), 1)
    return 0


@cython.cfunc
@cython.inline
def _lends_state(stored: object) -> bool:
    _, kind, _, _, _, from_state = cython.cast(tuple, stored)
    return from_state or kind == "custom"


@cython.cfunc
@cython.inline
def _push_usual(expander: NodeExpander, instance: Object, plan: Plan) -> cython.bint:
    """Push an instance's values if it has its declared fields, in order, and no others."""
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
    elif plan.awaits_example or not read_attributes(
        instance, cython.cast(Object, plan.expected), values + slots
    ):
        return False
    fields_set: Object = (
        _known_fields_set(instance, plan) if plan.storage == p.MODEL else py.Py_None
    )
    if not fields_set:
        return False
    expander.parts.count += count
    expander.usual = fields_set == py.Py_None
    if not expander.usual:
        names = py.tuple_items(cython.cast(Object, plan.usual_names))
        for i in range(count):
            _push(cython.address(expander.names), names[i])
        _push_field(expander, cython.cast(Object, _FIELDS_SET), fields_set)
    return True


@cython.cfunc
@cython.inline
def _push_usual_item(expander: NodeExpander, item: Object) -> cython.bint:
    """Push a Scrapy Item's values, if it has no other attribute and nothing else holds them."""
    values: Object = cython.NULL
    if not read_attributes(item, cython.cast(Object, _ITEM_ATTRIBUTE), cython.address(values)):
        return False
    plain: cython.bint = py.Py_TYPE(values) == cython.address(py.PyDict_Type)
    return plain and py.Py_REFCNT(values) == 1 and _push_fields(expander, values)


@cython.cfunc
@cython.exceptval(check=False)
def _known_fields_set(model: Object, plan: Plan) -> Object:
    """Return the cached form of a model's fields-set; NULL if none, or if it has other state."""
    first: cython.Py_ssize_t = len(plan.slot_names)
    names: Object = _slot(model, plan, first + 2)
    if _slot(model, plan, first) != py.Py_None or _slot(model, plan, first + 1) != py.Py_None:
        return cython.NULL
    return plan.fields_sets.recall(names) if names else cython.NULL


@cython.cfunc
def _push_slots(expander: NodeExpander, instance: Object, plan: Plan) -> cython.int:
    count: cython.Py_ssize_t = len(plan.slot_names)
    if plan.is_tuple and py.Py_SIZE(instance) != len(plan.stored[2]):
        raise ExportError(f"this {plan.stored.name} does not have one value for each field")
    names = py.tuple_items(cython.cast(Object, plan.slot_names))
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
    return py.slot_at(instance, plan.offsets.items[number])[0]


@cython.cfunc
@cython.inline
def _push_state(expander: NodeExpander, state: object, holders: cython.Py_ssize_t) -> cython.int:
    """Push the dict that is a node's own storage, and normally has `holders` references."""
    fields = cython.cast(Object, state)
    if expander.trusts_refcounts and py.Py_REFCNT(fields) > holders:
        raise RefcountsMislead
    if not isinstance(state, dict) or not _push_fields(expander, fields):
        raise ExportError("an attribute's name is not a string")
    expander.pin()
    return 0


@cython.cfunc
@cython.inline
def _push_attributes(expander: NodeExpander, attributes: object, plan: Plan) -> cython.int:
    """Push the entries of an instance's `__dict__`, except its caches."""
    first: cython.Py_ssize_t = expander.names.count
    _push_state(expander, attributes, 2)
    count: cython.Py_ssize_t = expander.names.count - first
    names: Objects = expander.names.items + first
    values: Objects = expander.parts.items + expander.parts.count - count
    expected = py.tuple_items(cython.cast(Object, plan.expected))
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
        expander.pop_to(expander.parts.count - count + kept)
    return 0


@cython.cfunc
def _push_model_state(expander: NodeExpander, model: Object, plan: Plan) -> cython.int:
    first: cython.Py_ssize_t = len(plan.slot_names)
    i: cython.Py_ssize_t
    for i in range(2):
        value: Object = _slot(model, plan, first + i)
        if value and value != py.Py_None:
            _push_named(expander, PRIVATE if i else EXTRA, cython.cast(object, value))
    value = _slot(model, plan, first + 2)
    fields_set = plan.fields_sets.stored(cython.cast(object, value)) if value else 0
    return 0 if fields_set is None else _push_named(expander, FIELDS_SET, fields_set)
