"""Keys: where an item has its key, and the bytes by which keys are compared."""

import struct
from typing import Any

import cython

from graphexport.errors import ExportError
from graphexport.model import Record, stand_in
from graphexport.model.views import kind_of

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
_record = cython.declare(object, Record)


@cython.ccall
def field_of(item: Any, name: str, serializes: cython.bint = False) -> Any:
    """What is stored in the field `name` of a dict, an item or a Record; or None."""
    if isinstance(item, dict):
        return dict.get(item, name)
    kind = kind_of(item)
    if kind is None or kind.is_opaque:
        return None
    if type(item) is _record:
        return kind.field_in(item.fields, name)
    if serializes and name in kind.serializers:
        return kind.field_in(kind.serialized_state(item), name)
    return kind.field(item, name)


def optional_keys(items: list[Any], field: Any, noted: dict[int, Any]) -> list[Any]:
    """Each item's noted key, or else its `optional_key`."""
    keys = []
    slot: cython.Py_ssize_t
    for slot in range(len(items)):
        key = noted.get(slot) if noted else None
        keys.append(optional_key(items[slot], field) if key is None else key)
    return keys


def slots_by_key(keys: list[Any], gone: Any) -> dict[bytes, int]:
    """The slot of each key, by its bytes, but for the slots that are `gone`."""
    found = {}
    for slot, key in enumerate(keys):
        if key is not None and not (gone and slot in gone):
            found[key_bytes(key)] = slot
    return found


@cython.ccall
def optional_key(item: Any, field: Any) -> Any:
    """The key in an item's field; None if there is no such field, or no valid key in it."""
    key = field_of(item, field) if type(field) is str else None
    if key is None or (type(key) is str and len(key) <= MAX_KEY_BYTES // 4):
        return key
    try:
        key = plain_key(key)
        key_bytes(key)
    except ExportError:
        return None
    return key


def plain_key(key: Any) -> Any:
    """Enums and subclasses give way to their values, and a list to a tuple."""
    if type(key) is str or type(key) is int:
        return key
    if isinstance(key, (list, tuple)):
        return tuple([stand_in(part) for part in key])
    return stand_in(key)


@cython.ccall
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
