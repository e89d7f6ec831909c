"""Peak memory of a call, and the time that importing the package takes. Linux only."""

import argparse
import ctypes
import gc
import multiprocessing
import re
import subprocess
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import contestants
from benchmarks.datasets import Dataset
from benchmarks.instances import define
from benchmarks.measure import allow_deep_recursion, mean, print_table, verdict

CALLS = ("dumps", "loads")


def run_memory(datasets: list[Dataset], _: argparse.Namespace) -> None:
    """Each call gets a fresh process, where no freed memory can hide what it takes."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload([__name__, "benchmarks.speed", "pydantic.main"])
    rows, ratios = [], {call: [] for call in CALLS}
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for dataset in datasets:
            value, classes = dataset.build()
            if contestants.PICKLE.failure(value):
                continue
            definitions = [cls.__definition__ for cls in classes]
            blobs = {name: entry.dumps(value) for name, entry in _entries(classes).items()}
            rows.append([dataset.title])
            for call in CALLS:
                ours, theirs = (
                    pool.submit(_peak, name, call, definitions, blobs).result() for name in blobs
                )
                ratios[call].append(ours / theirs)
                rows[-1] += [f"{ours / 1e6:.1f}", f"{theirs / 1e6:.1f}", f"{ours / theirs:.2f}x"]
    if rows:
        cells = [("", verdict(mean(each) <= 1), f"{mean(each):.2f}x") for each in ratios.values()]
        rows.append(["geometric mean, at most 1x", *cells[0], *cells[1]])
    header = [cell for call in CALLS for cell in (call, "pickle", "ratio")]
    print_table("Peak growth of resident memory in MB, default settings", ["data", *header], rows)


def _entries(classes: list[type]) -> dict[str, contestants.Contestant]:
    return {entry.name: entry for entry in (contestants.ours(classes, 3), contestants.PICKLE)}


def _peak(name: str, call: str, definitions: list[tuple], blobs: dict[str, bytes]) -> int:
    allow_deep_recursion()
    entries = _entries([define(*definition) for definition in definitions])
    entry = entries[name]
    entry.loads(entry.dumps([{"warm": ["up", 1, 2.5]}]))
    # Both export a value that came from the same loader.
    argument = entries[contestants.OURS].loads(blobs[contestants.OURS]) if call == "dumps" else None
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the high-water mark
    before = _resident("VmRSS")
    result = entry.dumps(argument) if call == "dumps" else entry.loads(blobs[name])
    peak = _resident("VmHWM")
    del result
    return max(peak - before, 4096)


def _resident(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def run_startup(_: list[Dataset], options: argparse.Namespace) -> None:
    script = "import time; t = time.perf_counter(); import {}; print(time.perf_counter() - t)"
    runs: dict[str, list[float]] = {"graphexport": [], "attrs, msgpack": []}
    for _round in range(2 * options.repeats):
        for modules, times in runs.items():
            command = [sys.executable, "-c", script.format(modules)]
            times.append(float(subprocess.check_output(command)))
    ours, theirs = map(min, runs.values())
    row = [f"{ours * 1e3:.1f}", f"{theirs * 1e3:.1f}", f"{ours / theirs:.2f}x"]
    header = [*runs, "ratio", "at most 1.5x"]
    print_table("Importing the package, in ms", header, [[*row, verdict(ours <= 1.5 * theirs)]])
