"""Time and memory at ten times the size, for awkward shapes: python -m benchmarks.scaling.

Linear cost gives a ratio near 10. Each measurement has a process of its own, where the time is
CPU time and the memory is the rise in the peak resident size, which needs Linux.
"""

import argparse
import gc
import multiprocessing
import os
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import graphexport as gx
from benchmarks.measure import print_table

KEPT: list[Any] = []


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


def _megabytes(field: str) -> float:
    return int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0]) / 1024


def _cost(work: Callable[[], Any]) -> tuple[float, float]:
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    before, start = _megabytes("VmRSS"), time.process_time()
    KEPT.append(work())
    return time.process_time() - start, _megabytes("VmHWM") - before


def _export(name: str, size: int) -> tuple[tuple[float, float], bytes]:
    KEPT.append(SHAPES[name](size))
    return _cost(lambda: gx.dumps(KEPT[0])), KEPT[1]


def _import(data: bytes) -> tuple[float, float]:
    return _cost(lambda: gx.loads(data))


def _alone(function: Callable[..., Any], *arguments: Any) -> Any:
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(function, arguments)


def measure(name: str, size: int, repeats: int) -> list[float]:
    """The least seconds and megabytes to export, and then to import."""
    runs = []
    for _ in range(repeats):
        exported, data = _alone(_export, name, size)
        runs.append([*exported, *_alone(_import, data)])
    return list(map(min, zip(*runs, strict=True)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=1_000_000, help="the larger size, in values")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    rows = []
    for name in SHAPES:
        small, large = (measure(name, options.size // by, options.repeats) for by in (10, 1))
        units = ["{:.2f} s", "{:.0f} MB"] * 2
        cells = [
            f"{unit.format(big)} ({big / little:.1f}x)" if little > 0 else unit.format(big)
            for unit, little, big in zip(units, small, large, strict=True)
        ]
        rows.append([name, *cells])
    title = f"Cost at {options.size:,} values, and its ratio to that at a tenth"
    print_table(title, ["shape", "export", "memory", "import", "memory"], rows)


if __name__ == "__main__":
    main()
