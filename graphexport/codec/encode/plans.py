"""How to take the instances of one class apart, worked out once."""

import sys
from typing import Any

import cython
import cython.cimports.graphexport.codec.encode.plans as p
from cython.cimports.graphexport.codec.encode.fields_sets import FieldsSets
from cython.cimports.graphexport.cpython.instances import slot_offsets
from cython.cimports.graphexport.wire.arrays import extend, release, size_array

from graphexport.errors import ExportError
from graphexport.model.record import Record
from graphexport.model.registry import adapter_for, class_cache, remember
from graphexport.model.standard.types import Atom, standard_for

_plans = cython.declare(dict, class_cache())


@cython.final
@cython.cclass
class Plan:
    def __init__(self, cls: Any) -> None:
        self.cls = cls
        self.storage = self.code = 0
        self.adapter: Any = None
        self.standard: Any = None
        self.stored = self.parts = None
        self.has_dict = self.is_tuple = self.is_constant = False
        self.serialized: Any = None
        self.slot_names: tuple[str, ...] = ()
        self.expected: tuple[str, ...] = ()
        self.usual_names: tuple[str, ...] = ()
        self.awaits_example = False
        self.usual_shape = self.stamp = self.class_number = self.class_stamp = 0
        self.skipped: frozenset[str] = frozenset()
        self.fields_sets: Any = None
        self.offsets = size_array()

    def __dealloc__(self) -> None:
        release(cython.address(self.offsets))


@cython.cfunc
def plan_for(cls: object) -> Plan:
    plan = _plans.get(cls)
    return remember(_plans, cls, _make_plan(cls)) if plan is None else cython.cast(Plan, plan)


@cython.cfunc
def generation() -> object:
    """Return a token that is replaced whenever the cached plans are discarded."""
    token = _plans.get(None)
    return remember(_plans, None, object()) if token is None else token


@cython.cfunc
def expect_like(plan: Plan, attributes: dict[Any, Any]) -> cython.int:
    """Expect of a class that declares no fields the attributes of its first instance."""
    names = [name for name in list(attributes) if type(name) is str and name not in plan.skipped]
    expected = tuple(map(sys.intern, names))
    usual_names = plan.slot_names + expected
    if plan.awaits_example:  # Another thread may have come first, and the names must not change.
        plan.expected, plan.usual_names, plan.awaits_example = expected, usual_names, False
    return 0


@cython.cfunc
def _make_plan(cls: Any) -> Plan:
    plan: Plan = Plan(cls)
    plan.adapter = adapter_for(cls)
    plan.standard = standard_for(cls) if plan.adapter is None else None
    if cls is Record:
        plan.storage = p.RECORD
    elif plan.adapter is not None:
        _plan_instance(plan, plan.adapter)
    elif plan.standard is not None:
        _plan_standard(plan, plan.standard)
    elif issubclass(cls, str | int | float) or cls is bytes:
        plan.storage = p.SCALAR
    else:
        raise _refusal(cls)
    return plan


@cython.cfunc
def _plan_standard(plan: Plan, standard: Any) -> None:
    plan.storage = p.ATOM if isinstance(standard, Atom) else p.CONTAINER
    plan.is_constant = plan.storage == p.ATOM and plan.cls is not bytearray
    plan.code = standard.code
    plan.parts = standard.parts


@cython.cfunc
def _plan_instance(plan: Plan, adapter: Any) -> None:
    adapter.check_storable()
    plan.stored = adapter.stored
    plan.is_constant = adapter.kind == "enum"
    if adapter.serializers and not adapter.is_opaque:
        plan.serialized = Plan(plan.cls)
        plan.serialized.stored = adapter.stored_serialized
        plan.serialized.storage, plan.serialized.parts = p.COMPUTED, adapter.serialized_state
    plan.is_tuple = adapter.kind == "tuple"
    plan.has_dict, plan.parts = adapter.has_dict, adapter.state
    if adapter.computes_state:
        plan.storage = p.COMPUTED
        return
    plan.storage = {"model": p.MODEL, "item": p.SCRAPY_ITEM}.get(adapter.kind, p.ATTRIBUTES)
    offsets = slot_offsets(adapter)
    own = adapter.bookkeeping if plan.storage == p.MODEL else ()
    plan.fields_sets = FieldsSets(adapter.declared) if own else None
    plan.awaits_example = plan.storage == p.ATTRIBUTES and not adapter.declared
    in_order = dict.fromkeys([*adapter.declared, *offsets])
    stored = [sys.intern(name) for name in in_order if name not in {*adapter.caches, *own}]
    plan.slot_names = tuple(name for name in stored if name in offsets)
    plan.expected = tuple(name for name in stored if name not in offsets)
    plan.usual_names = plan.slot_names + plan.expected
    plan.skipped = frozenset([*adapter.caches, *offsets])
    for name in (*plan.slot_names, *own):
        at: cython.Py_ssize_t = extend(cython.address(plan.offsets), 1)
        plan.offsets.items[at] = offsets[name]


def _refusal(cls: Any) -> ExportError:
    name = f"{cls.__module__}.{cls.__qualname__}".removeprefix("builtins.")
    hooks = "gx.register(cls, encode=..., decode=...)"
    hint = f"use gx.register(cls), or {hooks}"
    if cls.__module__ == "builtins" or issubclass(cls, dict | list | set | tuple | bytes | type):
        hint = f"convert it, or use {hooks}"
    return ExportError(f"cannot export a value of type {name}", hint=hint)
