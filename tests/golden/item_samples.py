"""What the golden item files hold. The files never change, so neither may this."""

from datetime import UTC, date, datetime, timedelta, timezone
from decimal import Decimal
from typing import NamedTuple
from uuid import UUID

from tests.golden.samples import GoldenBrand, GoldenOffer, GoldenProduct, small

WHEN = datetime(2026, 5, 1, 12, tzinfo=UTC)


class Entry(NamedTuple):
    item: object
    key: object = None
    source: object = None
    fetched_at: object = None
    run: int = 1


def crawl():
    """Three runs keyed by `url`. The last writer had only a handle, and could not read the file."""
    acme = GoldenBrand("Acme")
    return [
        Entry(GoldenProduct("kept", 1, acme), "kept", "kept", WHEN),
        Entry(GoldenProduct("seen", 1, acme), "seen", "sitemap.xml", date(2026, 5, 2), 2),
        Entry(GoldenProduct("seen alike", 1, acme), "seen alike", {"depth": 1}, 1.5, 2),
        Entry({"url": 7, "raw": b"\x89GX\x01"}, 7, None, "yesterday"),
        Entry(GoldenOffer(price=1, url="extra"), "extra", "list", 1_777_000_000),
        Entry(GoldenProduct("changed", 2, None), "changed", None, None, 2),
        Entry(GoldenProduct("changed twice", 3, None), "changed twice", "feed", WHEN, 3),
    ]


def keys():
    """One run with computed keys, of every type."""
    zone = timezone(timedelta(hours=-3, seconds=1, microseconds=2))
    scalars = ["1", "é\ud800", 1, -(2**70), 1.0, -0.0, b"1", True, False, UUID(int=2**127 + 10)]
    scalars += [date(999, 1, 2), datetime(2026, 5, 1), WHEN, datetime(2026, 5, 1, 1, 2, 3, 4, zone)]
    scalars += [Decimal("1.0"), Decimal("1E+30")]
    return [Entry(n, key) for n, key in enumerate([*scalars, (*scalars, None), ("1",)])]


def aliases():
    """One run of three blocks, whose items share a cycle, a tuple and the source of a copy."""
    acme, tags = GoldenBrand("Acme"), ["new", "red", "large"]
    acme.products = (acme, {1, 2})
    return [
        Entry(GoldenProduct(str(n), n, [acme, tags, list(tags), acme.products])) for n in range(6)
    ]


def graphs():
    return [Entry(item) for item in small()]


def numbered(*runs):
    return lambda: [Entry({"n": n}, run=run) for n, run in enumerate(runs)]


# By file: its current entries, and whether each run is finished.
ITEMS = {
    "items-crawl.gx": (crawl, [True, True, True]),
    "items-keys.gx": (keys, [True]),
    "items-aliases.gx": (aliases, [True]),
    "items-graphs.gx": (graphs, [True]),
    "items-empty.gx": (list, [True]),
    "items-value-then-run.gx": (numbered(1, 1, 2), [True, True]),
    "items-killed-then-handle.gx": (numbered(1, 1, 2), [False, True]),
    "items-killed-then-path.gx": (numbered(1, 1, 2), [False, True]),
}
