"""A file that takes run after run: its size, and the time to write, read and open it."""

import random
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import orjson
import zstandard

import graphexport as gx
from benchmarks.inputs import histories
from benchmarks.inputs.items import read_each, scraped, write_each
from benchmarks.measure import OURS, alone, cost, race
from benchmarks.rows import anew
from benchmarks.settings import Settings
from benchmarks.tables import against, print_table

SIZE_TARGETS = {"fetch times": 3.5, "counters": 2}

SCHEMA = """
create table if not exists items (key primary key, body) without rowid;
create table if not exists versions (key, body);
create trigger if not exists keep after update on items
begin insert into versions values (old.key, old.body); end;
"""
UPSERT = """
insert into items values (?, ?) on conflict (key) do update set body = excluded.body
where body != excluded.body
"""


def run(settings: Settings) -> None:
    print_table(
        "Whole histories, beside one zstd stream and an SQLite upsert",
        ["", "bytes", "times smaller", "target", "times as fast", "target"],
        _history_rows(settings),
    )
    others = {"dense": _dense, "many runs": _many_runs, "back-linked": _linked, "keys": _keys}
    rows = [row for name, rows in others.items() if settings.wants(name) for row in rows(settings)]
    print_table("Graphs, many runs and many keys", ["", "measured", "at most"], rows)


def _history_rows(settings: Settings) -> Iterator[list[str]]:
    real, speeds = [], []
    for history in histories.find(settings):
        size, smaller, faster = _store(history, settings.folder)
        target = SIZE_TARGETS.get(history.name, 1 / 1.4)
        real += [smaller] * history.is_real
        speeds.append(faster)
        verdict = against(f"{target:.2g}x", smaller >= target)
        yield [history.name, f"{size:,}", f"{smaller:.2f}x", verdict, f"{faster:.2f}x", ""]
    if real:
        mean = geometric_mean(real)
        yield ["mean of the real ones", "", f"{mean:.2f}x", against("1x", mean > 1), "", ""]
    if speeds:
        mean = geometric_mean(speeds)
        yield ["mean", "", "", "", f"{mean:.2f}x", against("2x", mean >= 2)]


def _store(history: histories.History, folder: Path) -> tuple[int, float, float]:
    """Our bytes, how many times smaller that is than the stream, and how many times as fast."""
    ours, theirs = anew(folder / "history.gx"), anew(folder / "history.db")
    long_window = zstandard.ZstdCompressionParameters.from_level(3, window_log=27, enable_ldm=True)
    stream = zstandard.ZstdCompressor(compression_params=long_window).compressobj()
    key, streamed, our_time, their_time = "", 0, 0.0, 0.0
    for items in history.runs():
        key = key or histories.key_of(items)
        streamed += len(stream.compress(b"".join(orjson.dumps(item) + b"\n" for item in items)))
        start = time.perf_counter()
        write_each(ours, items, "a", key)
        middle = time.perf_counter()
        _upsert(theirs, items, key)
        our_time, their_time = our_time + middle - start, their_time + time.perf_counter() - middle
    size = ours.stat().st_size
    return size, (streamed + len(stream.flush())) / size, their_time / our_time


def _upsert(path: Path, items: list[dict[str, Any]], key: str) -> None:
    with closing(sqlite3.connect(path)) as database, database:
        database.executescript(SCHEMA)
        for item in items:
            database.execute(UPSERT, (item[key], orjson.dumps(item)))


def _dense(settings: Settings) -> Iterator[list[str]]:
    path, count = settings.folder / "dense.gx", settings.count(20_000)
    for share, target in ((0.0025, 0.02), (0.01, None)):
        _write_all(anew(path), histories.dense_graph(count))
        first, items = path.stat().st_size, histories.dense_graph(count)
        for item in random.Random(1).sample(items, round(count * share)):
            item["price"] += 1
        _write_all(path, items)
        growth = path.stat().st_size / first - 1
        verdict = against("2%", growth < target) if target else ""
        yield [f"a dense graph with {share:.2%} changed adds", f"{growth:.2%}", verdict]


def _many_runs(settings: Settings) -> Iterator[list[str]]:
    """A thousand items, of which each run writes all and changes ten. The cost of a read rises and
    falls between checkpoints, so each row is the mean over the last tenth of its runs."""
    path, one = anew(settings.folder / "runs.gx"), settings.folder / "one.gx"
    items, rng, done = list(scraped(settings.count(1000))), random.Random(0), 0
    jobs = {300: ("reading", 2), 1000: ("opening and a lookup", 3), 10_000: ("the same", 3)}
    for runs, (name, target) in jobs.items():
        work = read_each if runs == 300 else partial(_look_up, key=items[len(items) // 2]["url"])
        runs, ratios = settings.count(runs), []
        samples = set(rng.sample(range(runs - runs // 10, runs + 1), min(12, runs // 10 + 1)))
        for number in range(done + 1, runs + 1):
            for item in rng.sample(items, 10):
                item["price"] = round(rng.uniform(1, 500), 2)
            write_each(path, items, "a", "url")
            if number in samples:
                write_each(anew(one), items, "a", "url")
                times = race({OURS: partial(work, path), "one": partial(work, one)}, 5)
                ratios.append(times[OURS].wall / times["one"].wall)
        mean, done = geometric_mean(ratios), runs
        yield [
            f"{name} after {runs:,} runs, to one run",
            f"{mean:.1f}x",
            against(f"{target}x", mean <= target),
        ]


def _linked(settings: Settings) -> Iterator[list[str]]:
    each, whole, seconds = settings.folder / "each.gx", settings.folder / "whole.gx", []
    for count in (settings.count(10_000), settings.count(100_000)):
        works = {
            OURS: lambda n=count: write_each(anew(each), histories.back_linked(n), "a", "url"),
            "all": lambda n=count: _write_all(anew(whole), list(histories.back_linked(n))),
        }
        times = race(works, settings.repeats())
        seconds.append(times[OURS].wall)
    ratios = {
        "time": seconds[1] / times["all"].wall,
        "bytes": each.stat().st_size / whole.stat().st_size,
    }
    for name, ratio in ratios.items():
        yield [
            f"{count:,} back-linked items one by one, to write_all: {name}",
            f"{ratio:.2f}x",
            against("3x", ratio <= 3),
        ]
    growth = seconds[1] / seconds[0]
    yield ["the same, to a tenth as many", f"{growth:.1f}x", against("15x", growth <= 15)]


def _keys(settings: Settings) -> Iterator[list[str]]:
    path, costs = settings.folder / "keys.gx", []
    for count in (settings.count(1_000_000), settings.count(10_000_000)):
        alone("forkserver", _write_keys, anew(path), count, 1)
        costs.append(alone("forkserver", _write_keys, path, count, 7_368_787))
    growth = costs[1][0] / costs[0][0]
    yield [
        f"{count:,} keys in another order, to a tenth as many",
        f"{growth:.1f}x",
        against("15x", growth <= 15),
    ]
    yield ["bytes of memory for each key", f"{costs[1][1] * 1e6 / count:.0f}", ""]


def _write_keys(path: Path, count: int, stride: int) -> tuple[float, float, Any]:
    """A stride that is prime gives every number once."""
    numbers = (step * stride % count for step in range(count))
    items = ({"id": n, "value": n % 1000 + (stride > 1 and not n % 100)} for n in numbers)
    return cost(partial(write_each, path, items, "a", "id"))


def _write_all(path: Path, items: list[Any]) -> None:
    with gx.open(path, "a", key="url") as out:
        out.write_all(items)


def _look_up(path: Path, key: str) -> Any:
    with gx.open(path) as items:
        return items.get(key)
