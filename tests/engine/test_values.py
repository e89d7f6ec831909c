"""Values come back exact, and what cannot is refused with its path."""

import datetime as dt
import io
import math
import pathlib
import re
import struct
import sys
import uuid
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal, localcontext
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest

import graphexport as gx
from tests.support.isomorphism import assert_isomorphic
from tests.support.items import Model, Node, Page, Point, Slotted, round_trip

BERLIN = ZoneInfo("Europe/Berlin")
HOUR = dt.timedelta(hours=1)
POWERS = [2**bits for bits in (7, 8, 31, 32, 53, 62, 63, 64, 128)]
EDGES = [edge + step for power in POWERS for edge in (power, -power) for step in (-1, 0, 1)]


def reordered():
    mapping = OrderedDict(a=1, b=2, c=3)
    mapping.move_to_end("a")
    return mapping


def with_a_hole():
    mapping = dict.fromkeys("abcd", 1)
    del mapping["b"]
    return mapping


VALUES = {
    "ones": [1, 1.0, True, Decimal(1), Fraction(1), 1 + 0j, "1", b"1"],
    "zeros": [0, 0.0, -0.0, False, None, "", b"", (), [], {}, set(), frozenset()],
    "equal containers": [
        [1],
        [1.0],
        [True],
        (1,),
        (1.0,),
        (True,),
        [0.0],
        [-0.0],
        {1: 1},
        {1.0: 1},
    ],
    "floats": [
        math.inf,
        -math.inf,
        5e-324,
        sys.float_info.max,
        0.1 + 0.2,
        1e22,
        1e23,
        2.0**53,
        0.3,
    ],
    "short decimals": [0.1, 19.99, -0.001, 123456.789, 1e-7, 1e15, 900719925474099.3, -0.0],
    "NaNs": [
        struct.unpack("<d", struct.pack("<Q", 0x7FF8 << 48 | bits))[0] for bits in (0, 5, 1 << 63)
    ],
    "integers": EDGES,
    "64-bit extremes": [2**63 - 1, -(2**63), 0],
    "huge integers": [10**5000, -(10**5000)],
    "text": [
        "\0",
        "a\0b",
        "\x01\x7f",
        "\xff",
        "é",
        "€",
        "😀",
        "\ufeff",
        "\n",
        "é" * 300,
        "\0" * 300,
    ],
    "surrogates": ["\ud800", "\udc00", "\ud83d\ude00", "😀", {"\udfff": "\ud800" * 300}],
    "text of each length": ["x" * size for size in (1, 127, 128, 255, 256, 257, 70_000)],
    "bytes": [bytes(range(256)), b"\0", bytearray(), bytearray(b"\xff\0")],
    "complex": [1j, complex(-0.0, -0.0), complex(math.inf, math.nan)],
    "Decimal": [Decimal(text) for text in ("1.10", "-0", "1E+3", "-Inf", "NaN7", "sNaN", "9" * 99)],
    "Fraction": [Fraction(-1, 3), Fraction(10**40, 7)],
    "UUID": [uuid.UUID(int=0), uuid.UUID(int=2**128 - 1)],
    "paths": [pathlib.Path("/a/b.txt"), pathlib.PurePosixPath(), pathlib.PureWindowsPath("C:/a")],
    "dates": [dt.date.min, dt.date.max, dt.date(2024, 2, 29), dt.datetime.min, dt.datetime.max],
    "times": [dt.time.min, dt.time.max, dt.time(2, fold=1), dt.time(2, tzinfo=BERLIN)],
    "timedeltas": [dt.timedelta.min, dt.timedelta.max, -dt.timedelta.resolution],
    "fold": [dt.datetime(2024, 10, 27, 2, 30, tzinfo=BERLIN, fold=fold) for fold in (0, 1)],
    "zones": [
        dt.datetime(2024, 1, 1, tzinfo=zone)
        for zone in (
            None,
            dt.UTC,
            dt.timezone(0 * HOUR, "GMT"),
            dt.timezone(HOUR),
            dt.timezone(HOUR, "CET"),
            dt.timezone(-dt.timedelta(seconds=1, microseconds=1)),
            ZoneInfo("UTC"),
        )
    ],
    "dict order": [{"a": 1, "b": 2}, {"b": 2, "a": 1}, with_a_hole(), vars(Node("split table"))],
    "keys": [{1: 0, "1": 0, None: 0, (1, (2,)): 0, frozenset([1]): 0, b"": 0, 1.5: 0}, {"": 0}],
    "a map of ids": [{f"id{n}": {f"k{n}": n} for n in range(1500)}],
    "sets": [{1, "a", None, (2,), 2.5}, frozenset([frozenset(), frozenset([1])])],
    "deques": [deque(), deque([1, 2], 2), deque(maxlen=0)],
    "mappings": [reordered(), Counter(a=2, b=-1, c=0), defaultdict(None, a=1)],
    "factories": [defaultdict(make) for make in (list, dict, set, int, float, str, tuple)],
}


@pytest.mark.parametrize("level", [0, 3, 19])
@pytest.mark.parametrize("case", VALUES)
def test_exact_alone_and_together(case, level):
    for value in [*VALUES[case], VALUES[case]]:
        assert_isomorphic(value, round_trip(value, level=level))


@pytest.mark.parametrize("case", VALUES)
def test_exact_in_a_long_column(case):
    values = VALUES[case]
    rows = [{"value": values[n % len(values)], "pair": [n, values[0]]} for n in range(700)]
    assert_isomorphic(rows, round_trip(rows))


def test_decimals_ignore_the_context():
    number = Decimal("1.23456789012345678901234567890123456789E+50")
    with localcontext(prec=3, capitals=0):
        loaded = round_trip(number)
    assert loaded.as_tuple() == number.as_tuple()


class Text(str):
    def __str__(self):
        return "something else"


class Whole(int):
    pass


class Real(float):
    pass


def test_subclasses_of_scalars_are_stored_as_plain_values():
    value = [Text("a"), Whole(2**70), Real(1.5), {Text("key"): Whole(1)}, {Text("member")}]
    assert_isomorphic(["a", 2**70, 1.5, {"key": 1}, {"member"}], round_trip(value))


class Unregistered:
    pass


REFUSED = [
    object(),
    Unregistered(),
    Unregistered,
    len,
    lambda: None,
    sys,
    range(3),
    iter([]),
    io.BytesIO(),
    re.compile("a"),
    memoryview(b"a"),
    {}.keys(),
    ValueError("a"),
    defaultdict(lambda: 1),
    *(type("Sub", (base,), {})() for base in (list, dict, set, tuple, bytes, deque, Decimal)),
    type("Sub", (dt.datetime,), {})(2024, 1, 1),
]


@pytest.mark.parametrize("value", REFUSED, ids=lambda value: type(value).__name__)
def test_anything_else_is_refused_with_its_path(value):
    with pytest.raises(gx.ExportError) as raised:
        gx.dumps([0, 1, 2, {"brand": Slotted("acme", value)}])
    assert "[3].brand.link" in str(raised.value)
    assert type(value).__name__ in str(raised.value)


@pytest.mark.parametrize(
    ("wrap", "path"),
    [
        (lambda bad: (0, [bad]), "[1][0]"),
        (lambda bad: {"two words": bad}, "['two words']"),
        (lambda bad: {"map": {7: bad}}, "map[7]"),
        (lambda bad: {"map": OrderedDict(key=bad)}, "map.key"),
        (lambda bad: {"queue": deque([0, bad])}, "queue[1]"),
        (lambda bad: [Node(0, Point(0, bad))], "[0].link.link"),
        (lambda bad: [Model(name=Page(link=bad))], "[0].name.link"),
        (lambda bad: {"members": {bad}}, "members"),
        (lambda bad: {"keys": {bad: 1}}, "keys"),
    ],
)
def test_paths_lead_through_every_container(wrap, path):
    with pytest.raises(gx.ExportError, match=re.escape(path)):
        gx.dumps(wrap(object()))


def test_a_refusal_leaves_nothing_behind():
    shared = ["shared"]
    good = [shared, {"a": shared}]
    before = gx.dumps(good)
    with pytest.raises(gx.ExportError):
        gx.dumps([good, object()])
    assert gx.dumps(good) == before


@pytest.mark.parametrize("level", [-1, 20])
def test_a_level_out_of_range_is_a_wrong_call(level):
    with pytest.raises(ValueError, match="level"):
        gx.dumps(1, level=level)


@pytest.mark.parametrize("buffer", [bytearray, memoryview])
def test_loads_takes_any_buffer(buffer):
    assert gx.loads(buffer(gx.dumps({"a": [1]}))) == {"a": [1]}
