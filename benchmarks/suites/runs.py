"""Thirty runs, each in another order and with 1% of its items changed, beside JSON Lines."""

import json
import random
from datetime import datetime, timedelta
from pathlib import Path

import attrs
import zstandard

import graphexport as gx
from benchmarks.inputs.generated import START
from benchmarks.inputs.items import Product, products, write_each
from benchmarks.settings import Settings
from benchmarks.tables import against, print_table


def run(settings: Settings) -> None:
    count = settings.count(50_000)
    print_table(
        f"Thirty runs of {count:,} products, with 1% changed in each",
        ["", "the second run adds", "under", "smaller than JSONL+zstd", "at least"],
        [_row(settings.folder / f"{noted}.gx", count, noted) for noted in (False, True)],
    )


def _row(path: Path, count: int, with_provenance: bool) -> list[str]:
    items, rng = list(products(count)), random.Random(0)
    sizes, peer = [], 0
    for day in range(30):
        rows = [attrs.asdict(item) for item in items]
        if with_provenance:
            for row, time in zip(rows, _crawl(path, items, day), strict=True):
                row["fetched_at"] = time.isoformat()
        else:
            write_each(path, items, "a", "url")
        sizes.append(path.stat().st_size)
        text = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
        peer += len(zstandard.compress(text.encode(), 3))
        for item in rng.sample(items, len(items) // 100):
            item.price = round(item.price + 1, 2)
        rng.shuffle(items)
    growth, ratio = sizes[1] / sizes[0] - 1, peer / sizes[-1]
    cells = [f"{growth:+.1%}", against("+10%", growth < 0.1), f"{ratio:.1f}x"]
    return ["with provenance" if with_provenance else "plain", *cells, against("10x", ratio >= 10)]


def _crawl(path: Path, items: list[Product], day: int) -> list[datetime]:
    """Write each item with its URL and a time to the microsecond, and return the times."""
    rng, now, times = random.Random(day), START + timedelta(days=day), []
    with gx.open(path, "a", key="url") as out:
        for item in items:
            times.append(now := now + timedelta(seconds=rng.expovariate(20)))
            out.write(item, item.url, now)
    return times
