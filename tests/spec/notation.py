"""Describes a graph in the notation of spec/conformance/values/README.md."""

import json
import re
import struct
from collections import Counter, OrderedDict, defaultdict, deque
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath
from uuid import UUID
from zoneinfo import ZoneInfo

from graphexport import Record
from tests.spec.objects import Instance

MICROSECOND = timedelta(microseconds=1)


def real(number):
    return repr(number) if number == number else "nan:" + struct.pack(">d", number).hex()


def clock(value):
    return [value.replace(tzinfo=None).isoformat(), describe(value.tzinfo), value.fold]


LEAVES = {
    int: str,
    str: lambda value: list(map(ord, value)),
    float: real,
    bytes: bytes.hex,
    complex: lambda value: [real(value.real), real(value.imag)],
    Decimal: str,
    Fraction: lambda value: [describe(value.numerator), describe(value.denominator)],
    UUID: lambda value: [str(value), value.is_safe.name],
    date: str,
    time: clock,
    datetime: clock,
    timedelta: lambda value: describe(value // MICROSECOND),
    timezone: lambda value: [value.utcoffset(None) // MICROSECOND, *value.__getinitargs__()[1:]],
    ZoneInfo: lambda value: value.key,
}


def is_json(value):
    if type(value) is str:
        return not re.search("[\ud800-\udfff]", value)
    return value is None or type(value) is bool or (type(value) is int and abs(value) < 2**53)


def class_head(name, kind, declared, hidden, shown_as, from_state):
    marks = {"hidden": list(hidden), "shown_as": shown_as, "from_state": from_state}
    marks = {mark: value for mark, value in marks.items() if value or value == ""}
    return [kind, name, list(declared), *([marks] if marks else [])]


def head_and_parts(value, depth):
    cls = type(value)
    if cls in (Record, Instance):
        head, pairs = class_head(*value.stored_class), value.fields.items()
    elif cls in (dict, OrderedDict, Counter):
        head, pairs = [cls.__name__], value.items()
    elif cls is defaultdict:
        head, pairs = (
            [cls.__name__, getattr(value.default_factory, "__name__", None)],
            value.items(),
        )
    elif cls in (set, frozenset):
        return [cls.__name__], sorted(value, key=lambda member: order(member, depth))
    elif cls is deque:
        return ["deque", describe(value.maxlen)], value
    elif cls is bytearray:
        return ["bytearray", value.hex()], ()
    else:
        return [{list: "list", tuple: "tuple"}[cls]], value
    return head, [part for pair in pairs for part in pair]


def order(member, depth):
    """Sorts set members by their top levels, since one may lead back to its set."""
    if is_json(member) or type(member) in LEAVES or isinstance(member, PurePath):
        return json.dumps(describe(member))
    head, parts = head_and_parts(member, depth - 1) if depth else ([], ())
    return repr([head, *(order(part, depth - 1) for part in parts)])


def describe(value, met=None):
    met = {} if met is None else met
    if is_json(value):
        return value
    if isinstance(value, PurePath):
        return {type(value).__name__.removeprefix("Pure"): str(value)}
    if type(value) in LEAVES:
        return {type(value).__name__: LEAVES[type(value)](value)}
    if value == ():
        return ["tuple"]
    if id(value) in met:
        return {"ref": met[id(value)]}
    met[id(value)] = len(met)
    head, parts = head_and_parts(value, 3)
    return [*head, *(describe(part, met) for part in parts)]


def text(value):
    """The description as text, in which `1` and `true` differ as they don't in Python."""
    return json.dumps(describe(value))
