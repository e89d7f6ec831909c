"""CPU time and peak memory at ten times the size, for awkward shapes. Linear cost gives 10."""

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import graphexport as gx
from benchmarks.measure import alone, cost
from benchmarks.settings import Settings
from benchmarks.tables import print_table


def chain(size: int) -> Any:
    end: Any = None
    for number in range(size):
        end = (number, end)
    return end


def dense_graph(size: int) -> Any:
    nodes: list[dict[str, Any]] = [{"id": number} for number in range(int(size**0.5))]
    for node in nodes:
        node["links"] = nodes[:]
    return nodes


def different_shapes(size: int) -> Any:
    return [{"id": number, f"field {number}": None} for number in range(size)]


# Each takes the number of values to make.
SHAPES: dict[str, Callable[[int], Any]] = {
    "distinct string keys": lambda size: {f"key {number}": number for number in range(size)},
    "distinct integer keys": lambda size: {number * 7919: None for number in range(size)},
    "every dict a different shape": different_shapes,
    "one string, 100 bytes a value": lambda size: os.urandom(50 * size).hex(),
    "a set of integers": lambda size: {number * 7919 for number in range(size)},
    "a set of tuples": lambda size: {(number % 1000, number) for number in range(size)},
    "a chain of tuples": chain,
    "a dense graph, by its links": dense_graph,
    "references to one long string": lambda size: ["\ud800".ljust(size)] * size,
}


def run(settings: Settings) -> None:
    size, rows = settings.count(1_000_000), []
    for name in filter(settings.wants, SHAPES):
        small, large = (_least_costs(name, size // by, settings.repeats()) for by in (10, 1))
        costs = zip(["{:.2f} s", "{:.0f} MB"] * 2, small, large, strict=True)
        rows.append([name, *(f"{unit.format(b)} ({b / a:.1f}x)" for unit, a, b in costs)])
    title = f"Cost at {size:,} values, and its ratio to that at a tenth"
    print_table(title, ["shape", "export", "memory", "import", "memory"], rows)


def _least_costs(name: str, size: int, repeats: int) -> list[float]:
    """Seconds and megabytes to export, and then to import."""
    runs = []
    # A forked child faults in a megabyte or two of its code, which would flatter the ratios.
    for _ in range(repeats):
        *exported, data = alone("spawn", _export, name, size)
        runs.append([*exported, *alone("spawn", _import, data)])
    return list(map(min, zip(*runs, strict=True)))


def _export(name: str, size: int) -> tuple[float, float, bytes]:
    return cost(partial(gx.dumps, SHAPES[name](size)))


def _import(data: bytes) -> tuple[float, float]:
    return cost(partial(gx.loads, data))[:2]
