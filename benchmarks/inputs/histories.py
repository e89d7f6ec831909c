"""What a scheduled scraper gives, run after run."""

import io
import random
from collections.abc import Callable, Iterator
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import orjson
import zstandard

from benchmarks.inputs.generated import START
from benchmarks.inputs.items import scraped
from benchmarks.settings import Settings

Runs = Iterator[list[dict[str, Any]]]


class History(NamedTuple):
    name: str
    runs: Callable[[], Runs]
    """Each run is new objects, as it would be in a new process."""
    is_real: bool = False


def find(settings: Settings) -> list[History]:
    """Those in the data's folder `histories`, with a run on each line of a file; and two more."""
    paths = sorted(settings.data.glob("histories/*.jsonl.zst")) if settings.data else []
    found = [History(path.name.partition(".")[0], partial(_read, path), True) for path in paths]
    found.append(History("fetch times", partial(fetch_times, settings.count(20_000), 30)))
    found.append(History("counters", partial(counters, settings.count(12_000), 24)))
    return [history for history in found if settings.wants(history.name)]


def key_of(items: list[dict[str, Any]]) -> str:
    """The first field in which no two items are alike."""
    return next(name for name in items[0] if len({str(one[name]) for one in items}) == len(items))


def fetch_times(count: int, runs: int) -> Runs:
    """Every item has the time of its fetch in a field, and 2% have a new price."""
    items, rng = list(scraped(count)), random.Random(0)
    for day in range(runs):
        now = START + timedelta(days=day)
        for item in items:
            now += timedelta(seconds=rng.expovariate(20))
            item["scraped_at"] = now.isoformat(timespec="seconds")
        for item in rng.sample(items, count // 50):
            item["price"] = round(rng.uniform(1, 500), 2)
        yield orjson.loads(orjson.dumps(items))


def counters(count: int, runs: int) -> Runs:
    """Every item has two counters, which grow in each run."""
    items, rng = list(scraped(count)), random.Random(0)
    for _ in range(runs):
        for item in items:
            item["views"] = item.get("views", 0) + 1 + int(rng.expovariate(1 / 400))
            item["likes"] = item.get("likes", 0) + 1 + int(rng.expovariate(1 / 10))
        yield orjson.loads(orjson.dumps(items))


def dense_graph(count: int) -> list[dict[str, Any]]:
    """Products that each name five others, so that all reach each other."""
    items, rng = list(scraped(count)), random.Random(0)
    for item in items:
        item["related"] = rng.choices(items, k=5)
    return items


def back_linked(count: int) -> Iterator[dict[str, Any]]:
    """Each product is added to its brand's list just before it is given."""
    brands: list[dict[str, Any]] = [{"name": f"Brand {n}", "products": []} for n in range(20)]
    for number in range(count):
        brand = brands[number % len(brands)]
        item = {"url": f"https://shop.example/p/{number}", "price": number % 977, "brand": brand}
        brand["products"].append(item)
        yield item


def _read(path: Path) -> Runs:
    with zstandard.open(path, dctx=zstandard.ZstdDecompressor(max_window_size=1 << 31)) as file:
        yield from map(orjson.loads, io.BufferedReader(file))
