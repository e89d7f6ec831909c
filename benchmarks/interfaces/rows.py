"""What a row of the table is, and how one of its cells is timed."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.contestants import OURS
from benchmarks.measure import race, time_once

Works = dict[str, Callable[[], Any]]
"""The same job as done by graphexport, under `OURS`, and by each peer."""

TINY, MEDIUM, LARGE = 5, 1_000, 100_000
SLOW = 20_000
"""The large size for rows that would take too long at the usual one."""

_LEAST_SECONDS = 0.005


class Row(NamedTuple):
    name: str
    prepare: Callable[[int, Path], Works]
    """Sets the job up for so many items, in an empty folder."""
    large: int = LARGE


class Cell(NamedTuple):
    seconds: float
    peer: str | None
    speed_up: float | None


def measure(works: Works, repeats: int) -> Cell:
    times = {name: time_once(work).wall for name, work in works.items()}
    if times[OURS] < 10 * _LEAST_SECONDS:
        # In a loop, so that the clock and a cold cache do not count.
        loops = _loops_for(works[OURS])
        looped = {name: partial(_loop, work, loops) for name, work in works.items()}
        times = {name: timing.wall / loops for name, timing in race(looped, 2 * repeats).items()}
    else:
        best = min((time for name, time in times.items() if name != OURS), default=0)
        close = [name for name in works if name == OURS or times[name] < 2 * best]
        for name in close * repeats:
            times[name] = min(times[name], time_once(works[name]).wall)
    ours = times.pop(OURS)
    if not times:
        return Cell(ours, None, None)
    peer = min(times, key=times.__getitem__)
    return Cell(ours, peer, times[peer] / ours)


def _loops_for(work: Callable[[], Any]) -> int:
    loops, start = 0, time.perf_counter()
    while time.perf_counter() - start < _LEAST_SECONDS:
        work()
        loops += 1
    return loops


def _loop(work: Callable[[], Any], loops: int) -> Any:
    for _ in range(loops - 1):
        work()
    return work()
