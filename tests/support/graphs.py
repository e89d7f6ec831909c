"""Hypothesis strategies for arbitrary graphs: any value, any container, any kind of class."""

import dataclasses
import datetime as dt
import enum
import functools
import itertools
import pathlib
from collections import Counter, OrderedDict, defaultdict, deque, namedtuple
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo

import attrs
import pydantic
import scrapy
from hypothesis import strategies as st

import graphexport as gx
from tests.support.items import put

FIELDS = ("first", "second", "größe", "fourth")
HOUR = dt.timedelta(hours=1)

any_text = st.text(st.characters(exclude_categories=()), max_size=12)
zones = st.sampled_from(
    [
        None,
        dt.UTC,
        dt.timezone(-3.5 * HOUR),
        dt.timezone(HOUR, "CET"),
        dt.timezone(dt.timedelta(microseconds=1)),
        ZoneInfo("Europe/Berlin"),
    ]
)
json_scalars = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(allow_nan=False),
    st.integers(-(10**6), 10**6).map(lambda cents: cents / 100),
    st.sampled_from(["", "a", "\0", "é", "long text " * 40]),
    any_text,
)
scalars = json_scalars | st.one_of(
    st.floats(),
    st.integers(-(2**200), 2**200),
    st.binary(max_size=12),
    st.complex_numbers(),
    st.decimals().filter(lambda number: not number.is_snan()),
    st.fractions(),
    st.uuids(),
    st.dates(),
    st.times(timezones=zones),
    st.datetimes(dt.datetime(2, 1, 1), dt.datetime(9998, 1, 1), timezones=zones),
    st.timedeltas(),
    st.builds(pathlib.PurePosixPath, any_text),
).map(lambda value: value)  # so that `|` does not flatten these, and they get half of the draws
"""Immutable and hashable."""

trees = st.recursive(
    json_scalars,
    lambda inner: (
        st.lists(inner, max_size=5)
        | st.dictionaries(st.sampled_from(FIELDS) | any_text, inner, max_size=4)
    ),
    max_leaves=20,
)
"""What a JSON parser gives."""


class Graph(NamedTuple):
    root: Any
    types: list[type]


_serials = itertools.count()


@functools.cache
def make_class(kind, size, slots, frozen):
    """A class with `size` fields. A frozen one hashes by its first, any other by identity."""
    name, fields = f"Generated{next(_serials)}", FIELDS[:size]
    by_value = frozen and size > 0
    if kind == "attrs":
        body = {field: attrs.field(default=None, eq=field == fields[0]) for field in fields}
        options = {"eq": by_value, "cache_hash": by_value, "repr": False}
        return attrs.make_class(name, body, slots=slots, frozen=frozen, **options)
    if kind == "dataclass":
        specs = [(f, Any, dataclasses.field(default=None, compare=f == fields[0])) for f in fields]
        options = {"slots": slots, "frozen": frozen, "eq": by_value, "repr": False}
        return dataclasses.make_dataclass(name, specs, **options)
    if kind == "pydantic":
        config = pydantic.ConfigDict(extra="ignore" if slots else "allow")
        return pydantic.create_model(name, __config__=config, **dict.fromkeys(fields, (Any, None)))
    if kind == "scrapy":
        return type(name, (scrapy.Item,), {field: scrapy.Field() for field in fields})
    if kind == "namedtuple":
        return namedtuple(name, fields)
    if kind == "enum":
        return (enum.IntEnum if slots else enum.Enum)(name, ["ZERO", *fields])
    return gx.register(type(name, (), {"__slots__": fields} if slots else {}))


CLASS_KINDS = ("attrs", "dataclass", "pydantic", "scrapy", "plain", "namedtuple", "enum")
MUTABLE = {
    "list": list,
    "dict": dict,
    "map": dict,
    "set": set,
    "deque": deque,
    "OrderedDict": OrderedDict,
    "Counter": Counter,
    "defaultdict": lambda: defaultdict(list),
    "bytearray": lambda: bytearray(b"raw"),
}
KINDS = ("list", "dict", "tuple", *MUTABLE, "frozenset", *CLASS_KINDS)


class _Builder:
    """Makes every node first and fills the mutable ones last, so edges can run any way."""

    def __init__(self, draw):
        self.draw = draw
        self.nodes, self.hashable, self.types, self.unfilled = [], [], {}, []

    def pick(self, among):
        if among and self.draw(st.integers(0, 2)) < 2:
            return among[self.draw(st.integers(0, len(among) - 1))]
        return self.draw(scalars)

    def some(self, among):
        return [self.pick(among) for _ in range(self.draw(st.integers(0, 4)))]

    def add(self, kind):
        if kind in MUTABLE:
            node, hashable = MUTABLE[kind](), False
            self.unfilled.append((kind, node, ()))
        elif kind == "frozenset":
            node, hashable = frozenset(self.some(self.hashable)), True
        elif kind == "tuple":
            hashable = self.draw(st.booleans())
            node = tuple(self.some(self.hashable if hashable else self.nodes))
        else:
            node, hashable = self.instance(kind)
        self.nodes.append(node)
        if hashable:
            self.hashable.append(node)

    def instance(self, kind):
        size, slots = self.draw(st.integers(0, len(FIELDS))), self.draw(st.booleans())
        frozen = kind in ("attrs", "dataclass") and self.draw(st.booleans())
        cls, fields = make_class(kind, size, slots, frozen), FIELDS[:size]
        self.types[cls] = None
        if kind == "enum":
            return self.draw(st.sampled_from(cls)), True
        if kind == "namedtuple":
            return cls(*(self.pick(self.hashable if slots else self.nodes) for _ in fields)), slots
        node = cls(self.pick(self.hashable)) if frozen and size else cls()
        extras = () if slots or kind == "scrapy" else ("extra",)
        self.unfilled.append((kind, node, (*fields[frozen:], *extras)))
        # Scrapy Items hash by identity but compare by value, which never ends on a cycle.
        return node, kind not in ("pydantic", "scrapy")

    def fill(self, kind, node, fields):
        if kind in ("list", "deque"):
            node.extend(self.some(self.nodes))
        elif kind == "set":
            node.update(self.some(self.hashable))
        elif kind == "dict":
            for key in self.draw(st.lists(st.sampled_from(FIELDS) | any_text, max_size=4)):
                node[key] = self.pick(self.nodes)
        elif isinstance(node, dict):
            for key in self.some(self.hashable):
                node[key] = self.pick(self.nodes)
        for field in fields:
            choice = self.draw(st.integers(0, 5))
            if choice < 4:
                put(node, field, self.pick(self.nodes))
            elif choice == 5 and kind in ("attrs", "dataclass") and field != "extra":
                object.__delattr__(node, field)


@st.composite
def graphs(draw, kinds=KINDS, max_nodes=12):
    """A `Graph`, with sharing and with cycles through every kind of node that can be in one."""
    builder = _Builder(draw)
    for kind in draw(st.lists(st.sampled_from(kinds), min_size=1, max_size=max_nodes)):
        builder.add(kind)
    for unfilled in builder.unfilled:
        builder.fill(*unfilled)
    whole = draw(st.booleans())
    root = draw(st.permutations(builder.nodes)) if whole else builder.pick(builder.nodes)
    return Graph(root, list(builder.types))
