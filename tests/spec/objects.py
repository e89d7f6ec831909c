"""Python objects from parsed nodes, with the standard types of spec/values.md. See reader.py."""

import re
import struct
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone, tzinfo
from decimal import Decimal
from fractions import Fraction
from pathlib import PosixPath, PurePosixPath, PureWindowsPath
from uuid import UUID, SafeUUID
from zoneinfo import ZoneInfo

from tests.spec.layouts import Invalid, must
from tests.spec.tokens import LIST, SHAPED, STANDARD, TUPLE, Class, Node

DICT, SET, FROZENSET, ORDERED_DICT, COUNTER, DEFAULTDICT, DEQUE = range(7)
MAPPINGS = (DICT, ORDERED_DICT, COUNTER, DEFAULTDICT)
FACTORIES = (None, list, dict, set, int, float, str, bool, bytes, tuple, frozenset, complex)
FACTORIES += (bytearray, deque, Counter, OrderedDict, defaultdict)
DAY = 86_400_000_000
DECIMAL_SYNTAX = re.compile(
    r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?|s?nan\d*)", re.ASCII | re.IGNORECASE
)


@dataclass(eq=False)
class Instance:
    stored_class: Class
    fields: dict


def fields_of(part):
    """The parts of an instance or of any kind of dict, by name; None for anything else."""
    if type(part) is Node and part.tag == SHAPED:
        return dict(zip(part.detail.names, part.parts, strict=True))
    if type(part) is Node and part.tag == STANDARD and part.detail in MAPPINGS:
        pairs = part.parts[part.detail == DEFAULTDICT :]
        return dict(zip(pairs[::2], pairs[1::2], strict=True))
    return None


def typed(part, cls):
    must(type(part) is cls, f"a part must be {cls.__name__}")
    return part


def make_decimal(text):
    must(DECIMAL_SYNTAX.fullmatch(typed(text, str)), "not a Decimal")
    return Decimal(text)


def make_fraction(numerator, denominator):
    must(typed(denominator, int) > 0, "a denominator is above 0")
    fraction = Fraction()
    fraction._numerator, fraction._denominator = typed(numerator, int), denominator
    return fraction


def make_uuid(data, *safety):
    is_safe = SafeUUID(typed(*safety, int)) if safety else SafeUUID.unknown
    return UUID(bytes=typed(data, bytes), is_safe=is_safe)


def make_date(day):
    months, day = divmod(typed(day, int), 31)
    return date(2000 + months // 12, months % 12 + 1, day + 1)


class UnbuiltZone(tzinfo):
    def __init__(self, instance):
        self.instance = instance


def make_time(microseconds, zone=None, fold=0):
    zone = UnbuiltZone(zone) if hasattr(zone, "stored_class") else zone
    must(0 <= typed(microseconds, int) < DAY, "a time lies within a day")
    must(zone is None or isinstance(zone, tzinfo), "not a zone")
    clock = (datetime.min + timedelta(microseconds=microseconds)).time()
    return clock.replace(tzinfo=zone, fold=typed(fold, int))


def make_datetime(moment, *rest):
    day, microseconds = divmod(typed(moment, int), DAY)
    return datetime.combine(make_date(day), make_time(microseconds, *rest))


def make_timedelta(microseconds):
    return timedelta(microseconds=typed(microseconds, int))


MAKERS = {
    7: lambda data: bytearray(typed(data, bytes)),
    8: lambda data: struct.unpack("<d", typed(data, bytes))[0],
    9: lambda data: complex(*struct.unpack("<dd", typed(data, bytes))),
    10: make_decimal,
    11: make_fraction,
    12: make_uuid,
    13: make_date,
    14: make_time,
    15: make_datetime,
    16: make_timedelta,
    17: lambda offset, *name: timezone(make_timedelta(offset), *name),
    18: lambda key: ZoneInfo(typed(key, str)),
    19: lambda text: PurePosixPath(typed(text, str)),
    20: lambda text: PureWindowsPath(typed(text, str)),
    21: lambda text: PosixPath(typed(text, str)),
    22: lambda text: PureWindowsPath(typed(text, str)),  # the tests run on POSIX
}
# What Python raises for a wrong number of parts, a part out of range or a key without a hash.
REFUSALS = (TypeError, ValueError, ArithmeticError, LookupError, OSError, struct.error)


class Builder:
    """Makes mutable nodes empty at first, so that tuples and frozensets on a cycle can be made."""

    def __init__(self, nodes):
        self.made, self.begun = {}, set()
        try:
            for node in nodes:
                self.get(node)
            for node in nodes:
                self.fill(node, self.made[node], [self.get(part) for part in node.parts])
        except REFUSALS as error:
            raise Invalid(repr(error)) from error

    def get(self, part):
        if not isinstance(part, Node):
            return part
        if part not in self.made:
            must(part not in self.begun, "a cycle must pass through a mutable node")
            self.begun.add(part)
            self.made[part] = self.make(part)
        return self.made[part]

    def make(self, node):
        if node.tag == LIST:
            return []
        if node.tag == SHAPED:
            cls = node.detail.cls
            return Instance(cls, {}) if cls else {}
        if node.tag == TUPLE:
            return tuple(map(self.get, node.parts))
        if node.detail == FROZENSET:
            members = frozenset(map(self.get, node.parts))
            must(len(members) == len(node.parts), "members must be distinct")
            return members
        if node.detail == DEFAULTDICT:
            must(typed(node.parts[0], int) >= 0, "no such factory")
            return defaultdict(FACTORIES[node.parts[0]])
        if node.detail == DEQUE:
            most = node.parts[0]
            must(most is None or typed(most, int) >= len(node.parts) - 1, "a deque is too long")
            return deque(maxlen=most)
        if node.detail in MAKERS:
            return MAKERS[node.detail](*map(self.get, node.parts))
        return {DICT: dict, SET: set, ORDERED_DICT: OrderedDict, COUNTER: Counter}[node.detail]()

    def fill(self, node, value, parts):
        if node.tag == LIST:
            value.extend(parts)
        elif node.tag == SHAPED:
            fields = value.fields if node.detail.cls else value
            fields.update(zip(node.detail.names, parts, strict=True))
        elif node.tag == STANDARD and node.detail == DEQUE:
            value.extend(parts[1:])
        elif node.tag == STANDARD and node.detail == SET:
            value.update(parts)
            must(len(value) == len(parts), "members must be distinct")
        elif isinstance(value, dict):
            parts = parts[node.detail == DEFAULTDICT :]
            for key, entry in zip(parts[::2], parts[1::2], strict=True):
                must(key not in value, "keys must be distinct")
                value[key] = entry


def build(roots, resolve=lambda part: part):
    """The objects of `roots`. Each part that they reach first gives way to `resolve` of it."""
    roots, nodes = list(map(resolve, roots)), {}
    waiting = roots[::-1]
    while waiting:
        if type(node := waiting.pop()) is Node and node not in nodes:
            nodes[node] = node.parts = list(map(resolve, node.parts))
            waiting += node.parts
    return list(map(Builder(nodes).get, roots))
