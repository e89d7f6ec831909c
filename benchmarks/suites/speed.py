"""Export and import time against the fastest peer that gives the graph back."""

import dataclasses
import pickle
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import attrs
import msgpack

import graphexport as gx
from benchmarks import peers
from benchmarks.inputs import datasets
from benchmarks.inputs.datasets import Dataset
from benchmarks.measure import OURS, Timing, Works, output_of, race
from benchmarks.peers import CONTEXT
from benchmarks.settings import Settings
from benchmarks.tables import against, print_table

PEERS = ("pickle", "pyfory")
COLUMNS = (OURS, *PEERS, *(entry.name for entry in CONTEXT))
LEVELS = {0: "uncompressed", 3: "zstd -3 on both sides"}
DIRECTIONS = {"export": peers.exports, "import": peers.imports}
REPEATS = 15


class Result(NamedTuple):
    dataset: Dataset
    level: int
    direction: str
    timings: dict[str, Timing]

    def speed_up(self, clock: str = "wall", over: tuple[str, ...] = PEERS) -> float | None:
        times = [getattr(self.timings[name], clock) for name in over if name in self.timings]
        return min(times) / getattr(self.timings[OURS], clock) if times else None


def run(settings: Settings) -> None:
    peers.allow_deep_recursion()
    failures: list[list[str]] = []
    repeats = settings.repeats(REPEATS)
    results = [r for each in datasets.find(settings) for r in _measure(each, repeats, failures)]
    for level, packing in LEVELS.items():
        for direction in DIRECTIONS:
            print_table(
                f"{direction.title()}, {packing}: ms, and speed-up over the fastest peer",
                ["data", *COLUMNS, "speed-up", "by CPU time"],
                [_row(r) for r in results if (r.level, r.direction) == (level, direction)],
            )
    print_table("Left out: it does not give the graph back", ["data", "who", "why"], failures)
    header = ["data", "work", "speed-up", "by CPU time", "target", "least gain over pickle"]
    print_table("Speed-up over the fastest peer: geometric means", header, _means(results))
    header = ["item", OURS, "pickle", "time", "at most", "bytes", "over msgpack", "at most"]
    print_table("One small item: a round trip in µs", header, _small_items(repeats))
    header = [OURS, "attrs, msgpack", "ratio", "at most"]
    print_table("Importing the package, in ms", header, [_startup(settings.folder, repeats)])


def _measure(dataset: Dataset, repeats: int, failures: list[list[str]]) -> Iterator[Result]:
    value, classes = dataset.build()
    checked = {entry: entry.failure(value) for entry in peers.peers(classes)}
    if dataset.kind == "plain":
        checked |= {entry: entry.failure(value, _inequality) for entry in CONTEXT}
    others = [entry for entry, failure in checked.items() if failure is None]
    for name, failure in {e.name.partition("#")[0]: why for e, why in checked.items()}.items():
        if not any(entry.name.startswith(name) for entry in others):
            failures.append([dataset.title, name, " ".join(failure.split())[:70]])
    for level in LEVELS:
        ours = peers.ours(classes, level)
        if failure := ours.failure(value):
            raise SystemExit(f"graphexport does not give {dataset.title} back: {failure}")
        entries = [ours, *(entry.under_zstd(level) for entry in others)]
        for direction, works in DIRECTIONS.items():
            yield Result(dataset, level, direction, race(works(entries, value), repeats))


def _inequality(expected: Any, actual: Any) -> str | None:
    return None if expected == actual else "the values differ"


def _row(result: Result) -> list[str]:
    times = [f"{result.timings[n].wall * 1e3:.2f}" if n in result.timings else "" for n in COLUMNS]
    ratios = map(result.speed_up, Timing._fields)
    return [result.dataset.title, *times, *(f"{r:.2f}x" if r else "no peer" for r in ratios)]


def _means(results: list[Result]) -> Iterator[list[str]]:
    groups = defaultdict(list)
    for result in filter(Result.speed_up, results):
        dataset = result.dataset
        groups[dataset.group, dataset.kind == "plain", result.level, result.direction] += [result]
    for (group, plain, level, direction), members in groups.items():
        target = 2 if plain else 3 if level else 5
        wall, cpu = (geometric_mean(r.speed_up(clock) for r in members) for clock in Timing._fields)
        gains = [(r.speed_up(over=("pickle",)), r.dataset.title) for r in members]
        least = min((gain for gain in gains if gain[0]), default=None)
        yield [
            f"{group}: {'plain values' if plain else 'class graphs'}, {LEVELS[level]}",
            direction,
            f"{wall:.2f}x",
            f"{cpu:.2f}x",
            against(f"{target}x", wall >= target),
            f"{least[1]} {least[0]:.2f}x" if least else "",
        ]


@attrs.define
class AttrsItem:
    url: str
    name: str
    price: float
    stock: int
    tags: list[str]


DataclassItem = dataclasses.make_dataclass("DataclassItem", AttrsItem.__annotations__.items())
DataclassItem.__module__ = __name__


def _small_items(repeats: int) -> Iterator[list[str]]:
    fields = {
        "url": "https://shop.example/p/4711",
        "name": "Enamel kettle",
        "price": 24.5,
        "stock": 12,
        "tags": ["kitchen", "sale"],
    }
    items = {"dict": fields, "attrs": AttrsItem(**fields), "dataclass": DataclassItem(**fields)}
    for kind, item in items.items():
        ours, theirs = race(_round_trips(item), repeats, looped=True).values()
        ratio, size = ours.wall / theirs.wall, len(gx.dumps(item))
        extra = size - len(msgpack.packb(fields))
        times = [f"{ours.wall * 1e6:.2f}", f"{theirs.wall * 1e6:.2f}", f"{ratio:.2f}x"]
        sizes = [str(size), f"{extra:+}", against("+24", extra <= 24)]
        yield [kind, *times, against("1.5x", ratio <= 1.5), *sizes]


def _round_trips(item: Any) -> Works:
    types = [] if type(item) is dict else [type(item)]
    trips = {
        OURS: lambda: gx.loads(gx.dumps(item), types),
        "pickle": lambda: pickle.loads(pickle.dumps(item, 5)),
    }
    assert all(trip() == item for trip in trips.values())
    return trips


def _startup(folder: Path, repeats: int) -> list[str]:
    """The child times itself, which leaves the interpreter's own start out."""
    script = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
    scripts = [script.format(modules) for modules in (OURS, "attrs, msgpack")]
    rounds = [[float(output_of(folder, "-c", s)) for s in scripts] for _ in range(2 * repeats)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    times = [f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{ours / theirs:.2f}x"]
    return [*times, against("1.5x", ours <= 1.5 * theirs)]
