"""Time and memory, and the child processes that keep one measurement from affecting the next."""

import ctypes
import gc
import multiprocessing
import os
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

OURS = "graphexport"
LOOP_SECONDS = 0.005

Work = Callable[[], Any]
Works = dict[str, Work]
"""One job as each contestant does it, `OURS` first. "a#1" and "a#2" are modes of contestant "a"."""


class Timing(NamedTuple):
    wall: float
    cpu: float


def race(works: Works, repeats: int, looped: bool = False) -> dict[str, Timing]:
    """Each contestant's best of `repeats` interleaved runs, after one to warm up.

    Each round has another order, since a run gains or loses by the one before it. With `looped`, a
    quick job is timed in a loop, so that the clock and a cold cache do not count.
    """
    first, *_ = [_time(work, 1) for work in works.values()]
    calls = _calls_in_a_loop(works[OURS]) if looped and first.wall < 10 * LOOP_SECONDS else 1
    runs: dict[str, list[Timing]] = {name.partition("#")[0]: [] for name in works}
    order = random.Random(0)
    for _ in range(repeats):
        for name in order.sample(list(works), len(works)):
            runs[name.partition("#")[0]].append(_time(works[name], calls))
    return {name: Timing(*map(min, zip(*each, strict=True))) for name, each in runs.items()}


def speed_ups(works: Works, repeats: int) -> list[float]:
    """How many times as fast graphexport is as each of the others."""
    ours, *others = race(works, repeats).values()
    return [other.wall / ours.wall for other in others]


def _time(work: Work, calls: int) -> Timing:
    """The time of one call, with the collector on. Freeing the last result is not timed."""
    gc.collect()
    wall, cpu = time.perf_counter(), time.process_time()
    for _ in range(calls - 1):
        work()
    result = work()
    # Whoever pauses the collector still pays for the collection that it leaves due.
    if gc.get_count()[0] > gc.get_threshold()[0]:
        gc.collect(0)
    timing = Timing((time.perf_counter() - wall) / calls, (time.process_time() - cpu) / calls)
    del result
    return timing


def _calls_in_a_loop(work: Work) -> int:
    calls, start = 0, time.perf_counter()
    while time.perf_counter() - start < LOOP_SECONDS:
        work()
        calls += 1
    return calls


def megabytes(field: str = "VmHWM", status: str | None = None) -> float:
    """By default this process's peak. `ru_maxrss` would include that of its parent."""
    status = status or Path("/proc/self/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) * 1024 / 1e6


def cost(work: Work) -> tuple[float, float, Any]:
    """The CPU seconds, the growth of peak memory in MB, and the result. Call it `alone`."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # This resets the peak.
    before, start = megabytes("VmRSS"), time.process_time()
    result = work()
    seconds, one_page = time.process_time() - start, 4096 / 1e6
    return seconds, max(megabytes() - before, one_page), result


def alone(start_method: str, function: Callable[..., Any], *arguments: Any) -> Any:
    """Call `function` in a fresh process, where no freed memory can hide what it takes."""
    context = multiprocessing.get_context(start_method)
    context.set_forkserver_preload([function.__module__])
    with ProcessPoolExecutor(1, context) as pool:
        return pool.submit(function, *arguments).result()


def python(folder: Path, *arguments: str, stdout: int = subprocess.DEVNULL) -> str:
    """Run Python in `folder`. It caches its bytecode, as installed packages have theirs."""
    root = str(Path(__file__).parents[1])
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPATH": root}
    streams = {"stdout": stdout, "stderr": subprocess.PIPE, "text": True}
    done = subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, **streams)
    if done.returncode:
        raise RuntimeError(f"python {arguments} failed: {done.stderr}")
    return done.stdout


output_of = partial(python, stdout=subprocess.PIPE)
