"""Ask any value about its class and fields. An instance and its Record give the same answers."""

from typing import Any

from graphexport.model.kinds import BY_STORED_KIND
from graphexport.model.kinds.base import Adapter
from graphexport.model.record import PICKLED, Record
from graphexport.model.registry import adapter_for


def class_name(instance: Any) -> str:
    """The name that files have for the class of `instance`."""
    if type(instance) is Record:
        return instance.class_name
    cls = type(instance)
    adapter = adapter_for(cls)
    return adapter.name if adapter else f"{cls.__module__}.{cls.__qualname__}"


def kind_of(value: Any) -> Any:
    """The adapter of an instance, the class of adapters that reads a Record, or None."""
    return BY_STORED_KIND[value.kind] if type(value) is Record else adapter_for(type(value))


def as_record(instance: Any) -> Record:
    """An instance of an item class or a registered one, as a file would give it back without it."""
    if type(instance) is Record:
        return instance
    adapter = _adapter(instance)
    return Record(adapter.stored, adapter.state(instance))


def is_item(value: Any) -> bool:
    """Whether `value` is an instance with named fields, or a Record of one."""
    kind = kind_of(value)
    return kind is not None and not kind.is_opaque


def declared_fields(item: Any) -> tuple[str, ...]:
    declared: tuple[str, ...] = item.declared if type(item) is Record else _adapter(item).declared
    return declared


def all_fields(item: Any) -> dict[str, Any]:
    """Every field that `item` holds, hidden or not, in a new dict. The declared ones come first."""
    if type(item) is Record:
        return BY_STORED_KIND[item.kind].fields_in(item.declared, item.fields)
    return _adapter(item).fields(item)


def shown(item: Any) -> Any:
    """What the item's own library would dump: a new dict, or the one value that it wraps.

    A Record has no serializers to run, so it leaves out the fields that its class marked.
    """
    if type(item) is not Record:
        return _adapter(item).shown(item)
    stored, state = item.stored_class, item.fields
    if stored.hidden:
        hidden = set(stored.hidden)
        state = {name: value for name, value in state.items() if name not in hidden}
    if stored.shown_as is not None:
        return state.get(stored.shown_as)
    if stored.from_state and PICKLED in state and not stored.hidden:
        return state[PICKLED]
    return BY_STORED_KIND[stored.kind].shown_in(stored, state)


def stand_in(value: Any) -> Any:
    """The plain value that an enum, a hooked instance or a scalar's subclass stands for."""
    kind = kind_of(value)
    if kind is None or not kind.is_opaque:
        return plain_scalar(value)
    return kind.value_in(value.fields if type(value) is Record else kind.state(value))


def plain_scalar(value: Any) -> Any:
    """The value itself of a `str`, `int` or `float` subclass, whatever that overrides."""
    cls = type(value)
    if issubclass(cls, str):
        return str.__str__(value)
    if issubclass(cls, int) and cls is not bool:
        return int.__index__(value)
    return float.__float__(value) if issubclass(cls, float) else value


def _adapter(item: Any) -> Adapter:
    adapter = adapter_for(type(item))
    if adapter is None:
        raise TypeError(f"{class_name(item)} is not an item class")
    return adapter
