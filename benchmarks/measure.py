"""Timing, checks in a child process, and Markdown tables: what every benchmark needs."""

import gc
import multiprocessing
import random
import resource
import statistics
import sys
import time
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeVar

Key = TypeVar("Key", bound=Hashable)


class Timing(NamedTuple):
    wall: float
    cpu: float


def allow_deep_recursion() -> None:
    """Give recursive peers the stack that a deep graph needs."""
    most = resource.getrlimit(resource.RLIMIT_STACK)[1]
    resource.setrlimit(resource.RLIMIT_STACK, (most, most))
    sys.setrecursionlimit(1_000_000)


def time_once(work: Callable[[], Any]) -> Timing:
    """Time one call with the collector on. Freeing its result is not timed."""
    gc.collect()
    wall, cpu = time.perf_counter(), time.process_time()
    result = work()
    # Whoever pauses the collector still pays for the collection that it leaves due.
    if gc.get_count()[0] > gc.get_threshold()[0]:
        gc.collect(0)
    timing = Timing(time.perf_counter() - wall, time.process_time() - cpu)
    del result
    return timing


def race(works: Mapping[Key, Callable[[], Any]], repeats: int) -> dict[Key, Timing]:
    """Each contestant's best of `repeats` interleaved runs, after one to warm up.

    Each round has another order, since a run gains or loses by the one before it.
    """
    keys = list(works)
    runs: dict[Key, list[Timing]] = {key: [] for key in keys}
    order = random.Random(0)
    for _ in range(repeats + 1):
        for key in order.sample(keys, len(keys)):
            runs[key].append(time_once(works[key]))
    return {key: Timing(*map(min, zip(*each[1:], strict=True))) for key, each in runs.items()}


def failure_of(check: Callable[[], str | None], seconds: float = 120) -> str | None:
    """Run `check` in a forked child; return its complaint, or how it failed, or None."""
    receiver, sender = multiprocessing.Pipe(duplex=False)

    def run() -> None:
        gc.disable()  # The child is short-lived, and a check makes many objects.
        try:
            sender.send(check())
        except Exception as error:
            sender.send(f"{type(error).__name__}: {error}")

    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(seconds) else f"not done in {seconds} s"
    except EOFError:
        return "crashes the interpreter"
    finally:
        child.kill()
        child.join()


def mean(ratios: Iterable[float]) -> float:
    return statistics.geometric_mean(ratios)


def verdict(met: bool) -> str:
    return "met" if met else "**missed**"


def print_table(title: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    widths = [max(4, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n### {title}\n")
    for first, *rest in [header, rule, *rows]:
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print(f"| {' | '.join(cells)} |", flush=True)
