"""How to make the instances of one stored shape, worked out once: the mirror of `plans`."""

from typing import Any

import cython
import cython.cimports.graphexport.codec.decode.builders as b
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.cpython.set import PySet_New
from cython.cimports.graphexport.cpython.attributes import attributes_of, key_positions
from cython.cimports.graphexport.cpython.instances import (
    allocate,
    allocate_with_array,
    set_dict,
    slot_offsets,
)
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.graphexport.wire.arrays import release, size_array, zeroed

from graphexport.errors import FormatError
from graphexport.model.evolution import Evolution
from graphexport.model.kinds.pydantic import EXTRA
from graphexport.model.kinds.scrapy import ITEM_ATTRIBUTES, VALUES
from graphexport.model.record import Record
from graphexport.model.registry import class_cache, remember

_builders = cython.declare(dict, class_cache())
_evolutions = cython.declare(dict, class_cache())
_LARGEST_CACHED = 256


@cython.final
@cython.cclass
class Builder:
    def __init__(self, stored: Any, adapter: Any) -> None:
        self.stored = stored
        self.adapter = adapter
        self.cls: Any = Record if adapter is None else adapter.cls
        self.dict_role = b.NO_DICT
        self.template: Any = None
        self.keys: tuple[str, ...] = ()
        self.blanks: Any = None
        self.places = size_array()
        self.added: list[Any] = []
        self.is_model = self.needs_finish = self.completes = self.caches_hash = False
        self.is_root_model = self.may_share_keys = False
        self.positions = b""
        self.model_slots = [0, 0, 0]
        self.set_names: list[str | None] = []
        self.sets_by_mask: dict[Any, set[str]] = {}

    def __dealloc__(self) -> None:
        release(cython.address(self.places))

    @cython.cfunc
    def make(self, fields: object) -> object:
        """Make an instance around `fields`, a copy of the template. No code of the class runs."""
        instance = allocate(self.cls, self.blanks)
        if self.dict_role == b.ATTRIBUTES:
            set_dict(instance, fields)
        elif self.dict_role == b.ITEM_VALUES:
            set_dict(instance, {VALUES: fields})
        elif self.dict_role == b.RECORD_FIELDS:
            instance.stored_class = self.stored
            instance.fields = fields
        return instance

    @cython.cfunc
    def make_bare(self) -> object:
        """Make an instance with no attributes yet, and no `__dict__` if that can be avoided."""
        instance = allocate_with_array(self.cls)
        if not self.positions:
            # The first instance gives the class its keys, unless that has no room for them.
            cython.cast(dict, attributes_of(instance)).update(self.template.items())
            self.positions = key_positions(self.cls, self.keys)
            self.may_share_keys = len(self.positions) > 0
        return instance

    @cython.cfunc
    @cython.exceptval(-1)
    def finish(self, instance: object, fields: object) -> cython.Py_ssize_t:
        """Complete an instance whose stored fields are set. Return how many entries it merged."""
        merged: cython.Py_ssize_t = _finish_model(self, instance) if self.is_model else 0
        if self.added:
            _add_defaults(self, instance, fields)
        if self.completes:
            self.adapter.complete(instance)
        if self.dict_role == b.RESTORED:
            self.adapter.restore(instance, fields)
        elif self.dict_role == b.ITEM_VALUES:
            attributes = cython.cast(dict, fields).pop(ITEM_ATTRIBUTES, {})
            if type(attributes) is not dict or VALUES in attributes:
                raise FormatError("the attributes of an Item are not a dict of attributes")
            py.PyObject_GenericGetDict(instance, cython.NULL).update(attributes)
            merged += len(attributes)
        return merged


@cython.cfunc
def builder_for(stored: object, names: tuple[Any, ...], adapter: object) -> Builder:
    """Return the builder for `adapter`'s class, or for Records if `adapter` is None."""
    if adapter is None:
        return _state_builder(stored, None, names, b.RECORD_FIELDS)
    _, _, declared, hidden, _, _ = cython.cast(tuple, stored)
    if len(names) + len(declared) + len(hidden) > _LARGEST_CACHED:
        return _make_builder(stored, names, adapter)
    key = (adapter, stored, names)
    builder = _builders.get(key)
    return builder or remember(_builders, key, _make_builder(stored, names, adapter))


@cython.cfunc
def _evolution(stored: Any, adapter: Any) -> Any:
    # By identity: hashing a long list of declared fields for each shape would be quadratic.
    key = (adapter, id(stored))
    return _evolutions.get(key) or remember(_evolutions, key, Evolution(stored, adapter))


@cython.cfunc
def _state_builder(stored: Any, adapter: Any, names: tuple[str, ...], role: cython.int) -> Builder:
    builder: Builder = Builder(stored, adapter)
    builder.dict_role = role
    _lay_out(builder, list(names), {}, list(names))
    return builder


@cython.cfunc
def _make_builder(stored: Any, names: tuple[str, ...], adapter: Any) -> Builder:
    evolution = _evolution(stored, adapter)
    if adapter.is_opaque:
        return _state_builder(stored, adapter, names, b.STATE)
    targets, added = evolution.fit(names)
    builder: Builder = Builder(stored, adapter)
    fields = [*targets, *added]
    builder.added = list(added.values())
    if adapter.restores(stored):
        _lay_out(builder, fields, {}, [name for name in fields if name is not None])
        builder.dict_role, builder.needs_finish = b.RESTORED, True
        builder.caches_hash = adapter.caches_hash
        return builder
    offsets = slot_offsets(adapter)
    keys = [name for name in fields if name is not None and name not in offsets]
    if stored.declared != adapter.declared and adapter.kind != "item":
        present = set(keys)
        keys = list(dict.fromkeys([*filter(present.__contains__, adapter.declared), *keys]))
    _lay_out(builder, fields, offsets, keys)
    builder.caches_hash = adapter.caches_hash
    if adapter.kind == "item":
        builder.dict_role = b.ITEM_VALUES
    elif keys or adapter.kind == "model":
        builder.dict_role = b.ATTRIBUTES
    if adapter.kind == "tuple":
        builder.blanks = ((None,) * len(adapter.declared),)
    if adapter.kind == "model":
        _plan_model(builder, evolution, offsets, EXTRA in targets)
    builder.needs_finish = bool(added) or builder.is_model or ITEM_ATTRIBUTES in targets
    if adapter.kind == "object" and keys and not getattr(adapter.cls, "__abstractmethods__", ()):
        builder.may_share_keys = keys == list(targets) and not added
    return builder


@cython.cfunc
def _lay_out(
    builder: Builder, fields: list[Any], offsets: dict[str, int], keys: list[str]
) -> cython.int:
    builder.template = dict.fromkeys(keys)
    builder.keys = tuple(keys)
    if len(builder.template) < len(keys):
        raise FormatError("a shape names a field twice")
    positions = {name: position for position, name in enumerate(keys)}
    zeroed(cython.address(builder.places), len(fields))
    places = builder.places.items
    i: cython.Py_ssize_t
    for i, name in enumerate(fields):
        places[i] = 0 if name is None else offsets[name] if name in offsets else ~positions[name]
    return 0


@cython.cfunc
def _add_defaults(builder: Builder, instance: object, fields: Any) -> cython.int:
    places = builder.places.items + builder.places.count - len(builder.added)
    i: cython.Py_ssize_t
    for i, default in enumerate(builder.added):
        if places[i] > 0:
            _set_slot(instance, places[i], default(instance))
        else:
            fields[builder.keys[~places[i]]] = default(instance)
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _slot(instance: object, offset: cython.Py_ssize_t) -> Objects:
    return py.slot_at(cython.cast(Object, instance), offset)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _set_slot(instance: object, offset: cython.Py_ssize_t, value: object) -> cython.void:
    held = cython.cast(Object, value)
    py.Py_INCREF(held)
    py.replace(_slot(instance, offset), held)


@cython.cfunc
def _plan_model(
    builder: Builder, evolution: Any, offsets: dict[str, int], has_extras: bool
) -> cython.int:
    builder.is_model = True
    builder.is_root_model = builder.adapter.is_root  # Class attributes cover its unset slots.
    extra, private, fields_set = [offsets[name] for name in builder.adapter.bookkeeping]
    builder.model_slots = [extra, private, fields_set]
    builder.set_names = evolution.declared_targets
    builder.completes = builder.adapter.needs_completing(has_extras)
    return 0


@cython.cfunc
def _finish_model(builder: Builder, model: object) -> cython.Py_ssize_t:
    merged: cython.Py_ssize_t = 0
    i: cython.int
    for i in range(2):
        held: Object = _slot(model, builder.model_slots[i])[0]
        if not held and not builder.is_root_model:
            _set_slot(model, builder.model_slots[i], None)
        elif held and not isinstance(cython.cast(object, held), dict):
            raise FormatError("a model's extras or private state are not a dict")
        elif held and builder.completes:
            merged += len(cython.cast(object, held))
    held = _slot(model, builder.model_slots[2])[0]
    mask = cython.cast(object, held) if held else -1
    if type(mask) is int:
        _set_slot(model, builder.model_slots[2], PySet_New(_fields_set(builder, mask)))
    elif type(mask) is not set:
        raise FormatError("a model's fields-set is neither a set nor a mask")
    elif tuple(builder.set_names) != builder.stored.declared:
        today = dict(zip(builder.stored.declared, builder.set_names, strict=True))
        names = {today.get(name, name) for name in mask} - {None}
        _set_slot(model, builder.model_slots[2], names)
        merged += len(mask)
    return merged


@cython.cfunc
def _fields_set(builder: Builder, mask: Any) -> object:
    if not -1 <= mask < 1 << 63:
        raise FormatError("a model's fields-set has more than 63 bits")
    names = builder.sets_by_mask.get(mask)
    if names is None:
        names = {name for bit, name in enumerate(builder.set_names) if name and mask >> bit & 1}
        remember(builder.sets_by_mask, mask, names)
    return names
