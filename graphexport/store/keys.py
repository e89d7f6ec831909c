"""Keys: where an item has its key, and the bytes by which keys are compared."""

import struct
from collections.abc import Callable
from typing import Any

import cython

from graphexport.errors import ExportError, FormatError
from graphexport.model import Record, stand_in
from graphexport.model.adapters import OpaqueAdapter
from graphexport.model.record import EXTRA
from graphexport.model.registry import adapter_for, class_cache, remember

MAX_KEY_BYTES = 16_384

# By name, to import none of these modules. Each is written as its `str`.
_TAGS = {
    "builtins.NoneType": b"n",
    "builtins.bool": b"l",
    "datetime.date": b"d",
    "datetime.datetime": b"m",
    "decimal.Decimal": b"c",
    "uuid.UUID": b"u",
}
_getters = cython.declare(dict, class_cache())
_record = cython.declare(object, Record)


@cython.ccall
def field_of(item: Any, name: str) -> Any:
    """The field `name` of a dict, an item or a Record, or None.

    It is what gets stored, never what a property or a class default says, so that the item's
    Record gives the same.
    """
    if isinstance(item, dict):
        return dict.get(item, name)
    cls = type(item)
    if cls is _record:
        fields = item.fields
        return _in_state(fields, name, fields.get(EXTRA))
    getters = _getters.get(cls)
    if getters is None:
        getters = remember(_getters, cls, {})
    getter = getters.get(name)
    if getter is None:
        getter = getters[name] = _make_getter(cls, name)
    try:
        return getter(item)
    except AttributeError:
        return None


def with_fields(keys: list[Any], items: list[Any], field: Any) -> list[Any]:
    """A block's noted keys, with each None replaced by its item's key field."""
    if not isinstance(field, str):
        raise FormatError("an item has no key")
    filled = keys[: len(items)]
    at: cython.Py_ssize_t
    for at in range(len(filled)):
        if filled[at] is None:
            key = filled[at] = field_of(items[at], field)
            if type(key) is not str and type(key) is not int:
                raise FormatError(f"an item's key field {field!r} holds no text or integer")
    return filled


@cython.cfunc
def _in_state(state: Any, name: str, extras: Any) -> Any:
    value = state.get(name)
    return extras.get(name) if value is None and type(extras) is dict else value


def _make_getter(cls: Any, name: str) -> Callable[[Any], Any]:
    adapter = adapter_for(cls)
    if adapter is None or isinstance(adapter, OpaqueAdapter) or name in adapter.caches:
        return lambda item: None
    if adapter.kind == "item":
        return lambda item: item._values.get(name)
    if adapter.kind == "model":
        return lambda item: _in_state(item.__dict__, name, item.__pydantic_extra__)
    if adapter.kind == "tuple" and name in adapter.stored.declared:
        index = adapter.stored.declared.index(name)
        return lambda item: tuple.__getitem__(item, index)
    if name in adapter.slots:
        return adapter.slots[name].__get__
    return lambda item: item.__dict__.get(name) if adapter.has_dict else None


def plain_key(key: Any) -> Any:
    """Enums and subclasses give way to their values, and a list to a tuple."""
    if type(key) is str or type(key) is int:
        return key
    if isinstance(key, (list, tuple)):
        return tuple([stand_in(part) for part in key])
    return stand_in(key)


def key_bytes(key: Any) -> bytes:
    """The bytes that are equal exactly where two plain keys are the same key."""
    data: bytes
    if type(key) is tuple:
        data = b"\xfft"
        for part in key:
            inner = _scalar_bytes(part)
            data += len(inner).to_bytes(4, "little") + inner
            if len(data) > MAX_KEY_BYTES:
                break
    else:
        data = _scalar_bytes(key)
    if len(data) > MAX_KEY_BYTES:
        raise ExportError(f"a key may have {MAX_KEY_BYTES:,} bytes; use a hash of this longer one")
    return data


@cython.cfunc
def _scalar_bytes(key: Any) -> bytes:
    cls = type(key)
    if cls is str:
        return cython.cast(str, key).encode("utf-8", "surrogatepass")
    if cls is int:
        return b"\xffi%x" % key
    if cls is bytes:
        return b"\xffb%b" % key
    if cls is float:
        return b"\xfff" + struct.pack("<d", key)
    tag = _TAGS.get(f"{cls.__module__}.{cls.__qualname__}")
    if tag is None:
        raise ExportError(
            f"a key cannot be a {cls.__name__}: use text, a number, bytes, a UUID, a date, "
            "or a flat tuple of these"
        )
    return b"\xff" + tag + str(key).encode()
