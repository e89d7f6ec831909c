"""Valid inputs to mutate. The real writer makes them, so they follow the format as it changes."""

import collections
import dataclasses
import datetime as dt
import io
import uuid
import zoneinfo
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePosixPath, PureWindowsPath
from typing import Any

import attrs
import zstandard

import graphexport as gx
from graphexport.codec.encode.values import encode_value
from tests.support import assembler as a
from tests.support import items
from tests.support.histories import HISTORIES
from tests.support.item_files import small_pages
from tests.support.items import Access, Colour, Frozen, FrozenData, Loose, Model, Node, Page, Point

NOON = dt.datetime(2026, 5, 1, 12, tzinfo=dt.UTC)


class Hooked:
    def __init__(self, state):
        self.state = state


def _decode_and_meddle(state):
    """A hook may change what it is given, under the decoder's feet."""
    if type(state) is list:
        state.reverse()
        del state[2:]
    elif type(state) is dict:
        state.clear()
        state[1] = []
    return Hooked(state)


class Keyed:
    __slots__ = ("key",)

    def __init__(self, key):
        self.key = key

    def __hash__(self):
        return hash(self.key)


@attrs.define(eq=False)
class Grown:
    """Stored as a Node, and since then renamed, cut and extended."""

    title: Any
    added: list = attrs.Factory(list)


@dataclasses.dataclass(eq=False)
class Older:
    name: Any
    link: Any = None


gx.register(Hooked, encode=lambda hooked: hooked.state, decode=_decode_and_meddle)
gx.register(Keyed)
gx.register(Grown, aliases=[f"{__name__}.Older"], renamed={"name": "title"}, dropped=["link"])
TYPES = items.TYPES


def _cycles():
    for cls in items.LINKABLE:
        one = cls(name="one")
        items.put(one, "link", [one, cls(name=2.5, link=(one,))])
        yield one
    for cls in (Frozen, FrozenData):
        member = cls("member")
        items.put(member, "link", frozenset([member, cls((1, "a"))]))
        yield {member: member.link}
    owner = Node(None)
    owner.name = Hooked([{owner}])
    yield [Node(1, 2), owner]


def _decorated():
    model, page = Model(name=1, extra=[2]), Page(name="page")
    model._secret = {"a": 1}
    page._note = "attribute"
    return [model, Model(name=1, link=2), page, Page()]


def small_values():
    row, shared = {"a": [1, 2, 3, 4], "b": {"c": "text", "d": [[], ()]}}, ["shared"]
    zone = dt.timezone(dt.timedelta(hours=2), "east")
    return [
        [None, True, False, 0, 79, 300, -1, 1 << 63, -(1 << 70), 1.5, 1e300, -0.0, float("nan")],
        [
            "a",
            "a",
            "\u00e9\U0001f600",
            "\ud800",
            "\u0107\u4e16" + "a" * 20,
            b"a",
            b"",
            "b",
            "a",
            "x" * 300,
            bytearray(b"ab"),
        ],
        [{**row}, *gx.loads(gx.dumps([[dict(row)], [dict(row)]])), gx.loads(gx.dumps(row))],
        [gx.loads(gx.dumps(row)) for _ in range(3)],
        [shared, (shared, [shared]), *[[] for _ in range(9)], shared],
        [{1: "a", (2, 3): [4]}, {1, "a", (2.5, None)}, frozenset([frozenset([1, 2]), 3])],
        [collections.OrderedDict(a=1), collections.Counter("aab"), collections.deque([1, []], 5)],
        [collections.defaultdict(list, {1: [2]}), 1 + 2j, uuid.UUID(int=5)],
        [Decimal("1.50"), Fraction(1, 3), {Decimal(2), Fraction(1, 2), NOON, PurePosixPath("a")}],
        [NOON, NOON.date(), dt.time(1, 2, tzinfo=zone, fold=1), dt.timedelta(1, 2, 3)],
        [NOON.astimezone(zoneinfo.ZoneInfo("UTC")), PurePosixPath("/a"), PureWindowsPath("c:/b")],
        [Colour.RED, Colour.BLUE, Access.READ | Access.WRITE, Access(8), {Colour.GREEN: Access(0)}],
        [Point(1, [2]), {Point("a", (1,))}, Older("old", [1]), {Keyed((1, Keyed("a")))}],
        [shared, Hooked([shared, {Frozen(1)}, [1, 2, 3, 4]]), Hooked(row), [1, 2, 3, 4]],
        [Loose(a=1), Loose(b=Node(2), a=3), *_decorated()],
        *_cycles(),
    ]


def large_values():
    """Just large enough for the column layout, with each way to pack numbers."""
    yield [[number * 1000, number**3, -number % 7 << 40, number / 4] for number in range(105)]
    yield [{"id": n, "name": f"n{n % 9}", "tags": ["a", "b"][: n % 3]} for n in range(130)]
    yield [
        [f"https://a.test/{n * 7:04}", f"\u0107\u4e16 {n} " + "x" * (n % 40)] for n in range(171)
    ]
    words = ["alpha", "\u00e9t\u00e9 \u4e16\u754c", "\ud800 lone", "g" * 200]
    yield (
        [  # spliced strings
            [word * (n % 2) + stem, stem + "/path", "at " + stem, b"bytes"]
            for n in range(8)
            for word in words
            for stem in [chr(97 + n) * 5 + word[:40]]
        ]
        + [None] * 200
    )
    # Enough dicts to share their keys; then copies of one, and a hook that changes an open one.
    last = {"a": None, "b": [1]}
    last["a"] = Hooked(last)
    copies = [{"a": [1, {"a": 2, "b": 3}], "b": "text"} for _ in range(3)]
    yield [*({"a": None, "b": None} for _ in range(256)), *copies, last]
    for value in small_values():
        # The filler costs little to read or to mutate; the rows give some fields a column.
        yield [value, [Node(n % 2, {"a": n}) for n in range(8)], [None] * 500]


def uncompressed(payload):
    """The same block without its padding and its compression, in the same layout."""
    payload = payload.lstrip(b"\0")
    plain = {a.SERIAL_ZSTD: a.SERIAL, a.COLUMNS_ZSTD: a.COLUMNS}.get(payload[0])
    return payload if plain is None else bytes([plain]) + zstandard.decompress(payload[1:])


def blocks():
    """Payloads with one root. Level 0 keeps floats as bits, and any other finds decimals."""
    values = [(value, level) for value in small_values() for level in (0, 1)]
    values += [(value, 1) for value in large_values()]
    payloads = [encode_value(value, level, gx.Limits(), False) for value, level in values]
    return list(dict.fromkeys(map(uncompressed, payloads)))


def item_files(folder):
    """Files of both versions with every kind of frame, and then files with every kind of value."""
    for name, make in HISTORIES.items():
        for level in (
            0,
            3,
        ):  # Only the first can be mutated in depth; only the second has prefixes.
            yield make(folder / f"{name}-{level}.gx", level)
    values = small_values()
    for start in range(0, len(values), 3):
        file = io.BytesIO()
        with small_pages(), gx.open(file, "w", level=0, clock=lambda: 1e9) as out:
            for _ in range(2):
                out.write_all(values[start : start + 3])
                out.flush()
        yield file.getvalue()
