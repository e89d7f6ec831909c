"""The values that the golden value files hold. The files never change, so neither may these.

The classes have names that no other test registers, since a bare name is enough for a match.
"""

import enum
import struct
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from fractions import Fraction
from hashlib import sha256
from pathlib import PosixPath, PurePosixPath, PureWindowsPath
from typing import NamedTuple
from uuid import UUID, SafeUUID
from zoneinfo import ZoneInfo

import attrs
import pydantic
import scrapy

import graphexport as gx


@attrs.define(eq=False)
class GoldenBrand:
    name: str
    products: object = None


@dataclass(eq=False)
class GoldenProduct:
    url: str
    price: int
    brand: object


class GoldenPair(NamedTuple):
    left: object
    right: object


class GoldenColour(enum.Enum):
    RED = "red"
    GREY = (128, 128, 128)


class GoldenAccess(enum.Flag):
    READ = 1
    WRITE = 2


class GoldenOffer(pydantic.BaseModel, extra="allow"):
    price: int
    currency: str = "EUR"
    _note: str = pydantic.PrivateAttr("none")


class GoldenPage(scrapy.Item):
    url = scrapy.Field()
    title = scrapy.Field()


class GoldenPlain:
    pass


class GoldenMoney:
    def __init__(self, cents):
        self.cents = cents


def register(prefix=f"{__name__}.Golden"):
    """A registered class is always built, so only another prefix lets these be read as Records."""
    gx.register(GoldenPlain, name=f"{prefix}Plain")
    hooks = {"encode": lambda money: [money.cents], "decode": lambda state: GoldenMoney(*state)}
    gx.register(GoldenMoney, name=f"{prefix}Money", **hooks)


TYPES = [
    GoldenBrand,
    GoldenProduct,
    GoldenPair,
    GoldenColour,
    GoldenAccess,
    GoldenOffer,
    GoldenPage,
    GoldenPlain,
    GoldenMoney,
]


def noise(seed, size):
    """A number of `size` bytes that no release of Python changes."""
    return int.from_bytes(sha256(str(seed).encode()).digest()[:size], "little")


def scalars():
    integers = [0, 79, 80, -1, 2**63 - 1, -(2**63), 2**64 - 1, 2**64, -(2**63) - 1, 7**900]
    decimals = [3.0, 0.1, -0.12, 0.123, 0.1234, 0.12345, 0.123456, 0.1234567, 0.12345678]
    floats = [-0.0, 1 / 3, 5e-324, 1.7976931348623157e308, float("inf"), float("-inf")]
    strings = ["", "\0", "é€😀", "\ud800", "\ud83d" + "\ude00", "x" * 47, "y" * 48, "z" * 256]
    blobs = [b"", b"\xff\0", b"\x89GX\x01", bytes(range(256))]
    return [None, False, True, integers, decimals, floats, strings, blobs]


def standard_types():
    factories = [None, list, dict, set, int, float, str, bool, bytes, tuple, frozenset, complex]
    factories += [bytearray, deque, Counter, OrderedDict, defaultdict]
    paris, named = ZoneInfo("Europe/Paris"), timezone(timedelta(hours=-3, microseconds=1), "Own")
    return [
        [{1: "a", (2, "b"): None, None: 2.5}, {}, {1, "a", (2, 3)}, frozenset({b"x", 1.5}), ()],
        [OrderedDict(b=1, a=2), Counter("hello"), deque([1, 2]), deque([1], 3), tuple(range(9))],
        [defaultdict(factory, a=1) for factory in factories],
        [bytearray(b"ab"), struct.unpack(">d", bytes.fromhex("7ff8000000000001"))[0], 1.5 - 2j],
        [Decimal("-1.50"), Decimal("1E+30"), Decimal("sNaN12"), Fraction(-2, 3)],
        [UUID(int=noise(0, 16), is_safe=safety) for safety in SafeUUID],
        [date.min, date(2024, 2, 29), date.max, time.max, time(2, 30, tzinfo=named, fold=1)],
        [datetime.min, datetime.max, datetime(2026, 5, 1, tzinfo=UTC)],
        [datetime(2026, 10, 25, 2, 30, tzinfo=paris, fold=1), timedelta.min, timedelta.max],
        [PurePosixPath("/a/b"), PureWindowsPath("C:/a/b"), PosixPath("a/b")],
    ]


def classes():
    unset, extended, plain = GoldenBrand("Unset"), GoldenProduct("a", 1, None), GoldenPlain()
    del unset.products
    extended.extra = plain.anything = [1]
    offer, page = GoldenOffer(price=1, shop="Acme"), GoldenPage(url="a")
    offer._note, page._depth = "private", 2
    members = [
        GoldenColour.RED,
        GoldenColour.GREY,
        GoldenAccess.READ | GoldenAccess.WRITE,
        GoldenAccess(0),
    ]
    models = [offer, GoldenOffer(price=2), GoldenOffer(price=3, currency="USD")]
    return [
        unset,
        extended,
        plain,
        GoldenPair(1, [2]),
        members,
        GoldenMoney(250),
        models,
        page,
        GoldenPage(title="b"),
    ]


def cycles():
    containers = [[], deque(), {}, {1: 2}, OrderedDict(), Counter(), defaultdict(list)]
    for sequence in containers[:2]:
        sequence.append(sequence)
    for mapping in containers[2:]:
        mapping["self"] = mapping
    for wrap in (lambda b: (b,), lambda b: {b}, lambda b: frozenset({b}), lambda b: {b: 1}):
        brand = GoldenBrand("Acme")
        brand.products = wrap(brand)
        containers.append(brand.products)
    pair, offer, page, product = (
        GoldenPair([], 1),
        GoldenOffer(price=1),
        GoldenPage(),
        GoldenProduct("a", 1, None),
    )
    pair.left.append(pair)
    offer.again, page["title"], product.brand = offer, page, product
    offer.model_fields_set.add("again")  # Older pydantic does not count an assigned extra as set.
    return [*containers, pair, offer, page, product]


def sharing():
    early, late = {"name": "early"}, ["late"]
    copies = [{"tags": ["new", "red", ()], "size": {"w": 1, "h": [2, 3]}} for _ in range(3)]
    between = [[number] for number in range(300)]
    near = [[number, "near"] for number in range(10)]
    return [early, copies, copies[1]["size"]["h"], between, early, late, near, late, near[-1]]


def shapes():
    return [{f"key {n}": n for n in range(size)} for size in range(40)]


def small():
    return [scalars(), standard_types(), classes(), cycles(), sharing(), shapes()]


def table():
    """Rows whose fields draw out each way in which a column's numbers and strings are stored."""
    names = [f"{noise(n, 5):x} street" for n in range(40)]
    return [
        {
            "same": 1000,
            "rising": 10**6 + 7 * n + noise(n, 1) % 5,
            "scaled": 1000 * noise(n, 1),
            "stepped": 3600 * (1000 + 3 * n + noise(n, 1) % 3),
            "few": noise(noise(n, 1) % 9, 7),
            "many": noise(noise(n, 2) % 300, 8),
            "url": f"https://shop.example/item/{5000 + 3 * n}",
            "street": names[noise(n, 1) % 40],
            "town": names[noise(n, 1) % 40] + " town",
            "word": "".join(chr(97 + byte % 26) for byte in sha256(b"%d" % n).digest()[:4]),
        }
        for n in range(1200)
    ]


def places():
    """Fields that begin or end like one another."""
    towns = [f"{noise(n, 5):x}ville" + "é" * (n % 3) for n in range(100)]
    return [{"town": town, "near": f"north of {town}", "park": f"{town} Park"} for town in towns]


def widths():
    return [{f"w{size}": noise((n, size), size) for size in range(1, 9)} for n in range(100)]


# By file: the value, and the level at which it was written.
VALUES = {
    "small-0.gx": (small, 0),
    "small-3.gx": (small, 3),
    "columns-3.gx": (lambda: [small(), table(), widths()], 3),
    "columns-19.gx": (table, 19),
    "spliced-3.gx": (places, 3),
    "unsplit-3.gx": (lambda: [noise((n // 160, n % 40), 8) for n in range(3000)], 3),
    "windows-path-0.gx": (lambda: PureWindowsPath("C:/a/b"), 0),  # written as a WindowsPath
    "serial-3.gx": (lambda: "a short phrase, " * 40, 3),
    "padded-3.gx": (lambda: bytes(12_000_000), 3),
}
