"""Export and import time against the fastest peer that gives the graph back."""

import argparse
import dataclasses
import pickle
import sys
import timeit
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import attrs
import msgpack

import graphexport as gx
from benchmarks import contestants
from benchmarks.contestants import CONTEXT, OURS, PEERS, Contestant
from benchmarks.datasets import Dataset
from benchmarks.measure import Timing, mean, print_table, race, verdict

DIRECTIONS = ("export", "import")


class Result(NamedTuple):
    dataset: Dataset
    level: int
    direction: str
    timings: dict[str, Timing]

    def speedup(self, clock: str = "wall", over: tuple[str, ...] = PEERS) -> float | None:
        times = [getattr(self.timings[name], clock) for name in over if name in self.timings]
        return min(times) / getattr(self.timings[OURS], clock) if times else None


def run(datasets: list[Dataset], options: argparse.Namespace) -> None:
    results: list[Result] = []
    failures: list[list[str]] = []
    for dataset in datasets:
        if sys.stderr.isatty():
            print(f"\r\x1b[K{dataset.title}", end="\r", file=sys.stderr)
        results += _measure(dataset, options, failures)
    names = (OURS, *PEERS, *(() if options.quick else CONTEXT))
    for level in options.level:
        for direction in DIRECTIONS:
            print_table(
                f"{direction.title()}, {_packing(level)}: ms, and speed-up over the fastest peer",
                ["data", *names, "speed-up", "by CPU time"],
                [_row(r, names) for r in results if (r.level, r.direction) == (level, direction)],
            )
    print_table("Left out: it does not give the graph back", ["data", "who", "why"], failures)
    _print_means(results)


def _measure(dataset: Dataset, options: argparse.Namespace, failures: list) -> Iterator[Result]:
    value, classes = dataset.build()
    others = contestants.peers(classes)
    if dataset.kind == "plain" and not options.quick:
        others += contestants.context()
    by_equality = options.quick and dataset.kind == "plain"
    checked = [(e, e.failure(value, by_equality or e.name in CONTEXT)) for e in others]
    others = [entry for entry, failure in checked if failure is None]
    for name, failure in {entry.name: failure for entry, failure in checked}.items():
        if name not in {entry.name for entry in others}:
            failures.append([dataset.title, name, " ".join(failure.split())[:70]])
    for level in options.level:
        ours = contestants.ours(classes, level)
        if failure := ours.failure(value, by_equality):
            raise SystemExit(f"graphexport does not give {dataset.title} back: {failure}")
        entries = [ours, *(entry.under_zstd(level) for entry in others)]
        exports = {entry: partial(entry.dumps, value) for entry in entries}
        imports = {entry: partial(entry.loads, entry.dumps(value)) for entry in entries}
        for direction, works in zip(DIRECTIONS, (exports, imports), strict=True):
            yield Result(dataset, level, direction, _best_by_name(race(works, options.repeats)))


def _best_by_name(timings: dict[Contestant, Timing]) -> dict[str, Timing]:
    slowest_first = sorted(timings, key=timings.__getitem__, reverse=True)
    return {entry.name: timings[entry] for entry in slowest_first}


def _packing(level: int) -> str:
    return f"zstd -{level} on both sides" if level else "uncompressed"


def _row(result: Result, names: tuple[str, ...]) -> list[str]:
    times = [f"{result.timings[n].wall * 1e3:.2f}" if n in result.timings else "" for n in names]
    speedups = [result.speedup(clock) for clock in Timing._fields]
    return [result.dataset.title, *times, *(f"{s:.2f}x" if s else "no peer" for s in speedups)]


def _print_means(results: list[Result]) -> None:
    groups: dict[tuple[str, bool, int, str], list[Result]] = {}
    for result in results:
        if result.speedup():
            key = result.dataset.group, result.dataset.kind == "plain", result.level
            groups.setdefault((*key, result.direction), []).append(result)
    rows = []
    for (group, plain, level, direction), members in groups.items():
        target = 2 if plain else 3 if level else 5
        wall, cpu = (mean(result.speedup(clock) for result in members) for clock in Timing._fields)
        worst = min(members, key=lambda result: result.speedup(over=("pickle",)) or float("inf"))
        over_pickle = worst.speedup(over=("pickle",))
        rows.append(
            [
                f"{group}: {'plain values' if plain else 'class graphs'}, {_packing(level)}",
                direction,
                f"{wall:.2f}x",
                f"{cpu:.2f}x",
                f"{target}x {verdict(wall >= target)}",
                f"{worst.dataset.title} {over_pickle:.2f}x" if over_pickle else "",
            ]
        )
    header = ["data", "work", "speed-up", "by CPU time", "target", "least gain over pickle"]
    print_table("Speed-up over the fastest peer: geometric means", header, rows)


@attrs.define
class AttrsItem:
    url: str
    name: str
    price: float
    stock: int
    tags: list[str]


DataclassItem = dataclasses.make_dataclass("DataclassItem", AttrsItem.__annotations__.items())
DataclassItem.__module__ = __name__


def run_small(_: list[Dataset], options: argparse.Namespace) -> None:
    """One small item, where the cost of a call shows."""
    fields = {
        "url": "https://shop.example/p/4711",
        "name": "Enamel kettle",
        "price": 24.5,
        "stock": 12,
        "tags": ["kitchen", "sale"],
    }
    items = {"dict": fields, "attrs": AttrsItem(**fields), "dataclass": DataclassItem(**fields)}
    rows = [_small_row(kind, item, fields, options.repeats) for kind, item in items.items()]
    header = ["item", "graphexport", "pickle", "time", "at most 1.5x", "bytes", "over msgpack"]
    print_table("One small item: a round trip in µs", [*header, "at most 24"], rows)


def _small_row(kind: str, item: Any, fields: dict, repeats: int) -> list[str]:
    calls = 5000
    types = [] if kind == "dict" else [type(item)]
    trips = {
        OURS: lambda: gx.loads(gx.dumps(item), types),
        "pickle": lambda: pickle.loads(pickle.dumps(item, 5)),
    }
    assert all(trip() == item for trip in trips.values())
    timers = {
        name: timeit.Timer(trip, setup="import gc; gc.enable()") for name, trip in trips.items()
    }
    timings = race({name: partial(timer.timeit, calls) for name, timer in timers.items()}, repeats)
    ratio = timings[OURS].wall / timings["pickle"].wall
    size = len(gx.dumps(item))
    extra = size - len(msgpack.packb(fields))
    return [
        kind,
        *(f"{timing.wall / calls * 1e6:.2f}" for timing in timings.values()),
        f"{ratio:.2f}x",
        verdict(ratio <= 1.5),
        str(size),
        f"{extra:+}",
        verdict(extra <= 24),
    ]
