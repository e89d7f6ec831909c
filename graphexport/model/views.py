"""Instances as tables and documents see them: the same view of a class and of its Records."""

from collections.abc import Callable
from typing import Any

from graphexport.model.adapters import Adapter, CustomAdapter, EnumAdapter, OpaqueAdapter
from graphexport.model.record import EXTRA, FIELDS_SET, ITEM_ATTRIBUTES, PRIVATE, Record
from graphexport.model.registry import adapter_for, class_cache, remember

FieldReader = Callable[[Any], dict[str, Any]]

_INTERNAL = frozenset([EXTRA, PRIVATE, FIELDS_SET, ITEM_ATTRIBUTES])
_UNSET = object()
_readers = class_cache()


def class_name(instance: Any) -> str:
    """The name that files have for the class of `instance`."""
    if type(instance) is Record:
        return instance.class_name
    cls = type(instance)
    adapter = adapter_for(cls)
    return adapter.stored.name if adapter else f"{cls.__module__}.{cls.__qualname__}"


def is_item(value: Any) -> bool:
    """Whether `value` is an instance with named fields, or a Record of one."""
    if type(value) is Record:
        return value.kind not in ("enum", "custom")
    return field_reader(type(value)) is not None


def public_fields(item: Any) -> dict[str, Any]:
    """The fields of `item` that are set, in declared order, then its extras; in a new dict."""
    read = field_reader(type(item))
    if read is None:
        raise TypeError(f"{class_name(item)} is not an item class")
    return read(item)


def field_reader(cls: type) -> FieldReader | None:
    """`public_fields` for one class, or None if it is no item class."""
    reader: FieldReader | None
    try:
        reader = _readers[cls]
    except KeyError:
        reader = remember(_readers, cls, _make_reader(cls))
    return reader


def stand_in(value: Any) -> Any:
    """The plain value that an enum, a hooked instance or a scalar's subclass stands for."""
    if type(value) is Record:
        if value.kind == "enum":
            return value.fields.get("value", value.fields.get("name"))
        return value.fields.get("state") if value.kind == "custom" else value
    adapter = adapter_for(type(value))
    if isinstance(adapter, EnumAdapter):
        state = adapter.state(value)
        return state.get("value", state["name"])
    if isinstance(adapter, CustomAdapter):
        return adapter.state(value)["state"]
    return plain_scalar(value)


def plain_scalar(value: Any) -> Any:
    """The value itself of a `str`, `int` or `float` subclass, whatever that overrides."""
    cls = type(value)
    if issubclass(cls, str):
        return str.__str__(value)
    if issubclass(cls, int) and cls is not bool:
        return int.__index__(value)
    return float.__float__(value) if issubclass(cls, float) else value


def _make_reader(cls: type) -> FieldReader | None:
    if cls is Record:
        return _read_record
    adapter = adapter_for(cls)
    if adapter is None or isinstance(adapter, OpaqueAdapter):
        return None
    declared = adapter.stored.declared
    if adapter.kind == "item":
        return lambda item: _in_order(declared, item._values)
    return _attribute_reader(adapter)


def _attribute_reader(adapter: Adapter) -> FieldReader:
    declared = adapter.stored.declared
    hidden = {*declared, *adapter.caches, *_INTERNAL}
    names = [*declared, *(name for name in adapter.slots if name not in hidden)]
    has_dict, is_model = adapter.has_dict, adapter.kind == "model"

    def read(item: Any) -> dict[str, Any]:
        fields = {
            name: value for name in names if (value := getattr(item, name, _UNSET)) is not _UNSET
        }
        if has_dict and not hidden.issuperset(item.__dict__):
            fields |= {name: value for name, value in vars(item).items() if name not in hidden}
        if is_model and item.__pydantic_extra__:
            fields |= item.__pydantic_extra__
        return fields

    return read


def _read_record(record: Record) -> dict[str, Any]:
    fields = _in_order(record.declared, record.fields)
    if record.kind not in ("model", "item"):
        return fields
    extras = fields.get(EXTRA)
    public = {name: value for name, value in fields.items() if name not in _INTERNAL}
    return public | extras if type(extras) is dict else public


def _in_order(declared: tuple[str, ...], values: dict[str, Any]) -> dict[str, Any]:
    if tuple(values) == declared:
        return values.copy()
    return {name: values[name] for name in declared if name in values} | values
