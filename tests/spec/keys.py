"""Keys, as spec/container.md defines them. See reader.py."""

import struct
from datetime import date, datetime
from decimal import Decimal
from uuid import UUID

from tests.spec.frames import check
from tests.spec.layouts import Invalid, must
from tests.spec.objects import build, fields_of


def key_bytes(key):
    if type(key) is not tuple:
        return scalar_bytes(key)
    parts = [b"\xffnNone" if part is None else scalar_bytes(part) for part in key]
    return b"\xfft" + b"".join(struct.pack("<I", len(part)) + part for part in parts)


def scalar_bytes(key):
    if type(key) is str:
        return key.encode("utf-8", "surrogatepass")
    if type(key) is float:
        return b"\xfff" + struct.pack("<d", key)
    if type(key) is bytes:
        return b"\xffb" + key
    letters = {int: "i", bool: "l", UUID: "u", date: "d", datetime: "m", Decimal: "c"}
    must(type(key) in letters, "not a key")
    text = f"{key:x}" if type(key) is int else str(key)
    return b"\xff" + (letters[type(key)] + text).encode()


def fingerprint(key):
    return check(key_bytes(key))[:3]


def key_in(item, name):
    """The valid key in a field of an item that has not been built yet, or None."""
    fields = fields_of(item) or {}
    if name not in fields:
        fields = fields_of(fields.get("__pydantic_extra__")) or {}
    (key,) = build([fields.get(name)])
    key = tuple(key) if type(key) is list else key
    try:
        return key if len(key_bytes(key)) <= 16_384 else None
    except Invalid:
        return None
