"""Peak resident memory: of a call beside pickle's, and of a process at ten times the input."""

import itertools
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import graphexport as gx
from benchmarks import peers
from benchmarks.inputs import datasets
from benchmarks.inputs.classes import define
from benchmarks.inputs.items import write_lines
from benchmarks.measure import OURS, alone, cost, megabytes, output_of
from benchmarks.peers import PICKLE
from benchmarks.settings import Settings
from benchmarks.tables import against, print_table

CALLS = ("dumps", "loads")
FORMATS = ("gx", "jsonl", "jsonl.gz", "json", "csv", "xml", "msgpack", "cbor", "zip", "db")
REPORT = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"
ITEMS = "from benchmarks.inputs.items import *"
COMMAND = "import runpy; runpy.run_module('graphexport', run_name='__main__')"


def run(settings: Settings) -> None:
    peers.allow_deep_recursion()
    header = ["data", *(cell for call in CALLS for cell in (call, "pickle", "ratio"))]
    print_table("Peak growth of memory in MB, default settings", header, _calls(settings))
    counts = [settings.count(count) for count in (200_000, 2_000_000)]
    peaks = [_item_file_peaks(settings.folder, count) for count in counts]
    _print_growth("items with shared nodes and a cycle", counts, *peaks)
    for dataset, items in itertools.islice(datasets.feeds(settings), 1):
        sizes = [settings.count(size) for size in (10**7, 10**8)]
        peaks = [_convert_peaks(settings.folder, items, size) for size in sizes]
        _print_growth(f"`convert` of {dataset.name}, by its bytes as JSON Lines", sizes, *peaks)


def _calls(settings: Settings) -> Iterator[list[str]]:
    ratios, growth = defaultdict(list), partial(alone, "forkserver", _growth)
    for dataset in datasets.find(settings):
        value, classes = dataset.build()
        if PICKLE.failure(value):
            continue
        definitions = [cls.__definition__ for cls in classes]
        blobs = {OURS: gx.dumps(value), PICKLE.name: PICKLE.dumps(value)}
        row = [dataset.title]
        for call in CALLS:
            ours, theirs = (growth(name, call, definitions, blobs) for name in blobs)
            ratios[call].append(ours / theirs)
            row += [f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}x"]
        yield row
    if means := list(map(geometric_mean, ratios.values())):
        dumps, loads = (["", against("1x", mean <= 1), f"{mean:.2f}x"] for mean in means)
        yield ["geometric mean", *dumps, *loads]


def _growth(name: str, call: str, definitions: list[tuple], blobs: dict[str, bytes]) -> float:
    peers.allow_deep_recursion()
    ours = peers.ours([define(*definition) for definition in definitions], 3)
    entry = ours if name == OURS else PICKLE
    entry.loads(entry.dumps([{"warm": ["up", 1, 2.5]}]))
    # Both export a value that came from the same loader.
    argument = ours.loads(blobs[OURS]) if call == "dumps" else blobs[name]
    return cost(partial(getattr(entry, call), argument))[1]


def _peak(folder: Path, code: str, *arguments: str) -> float:
    return megabytes(status=output_of(folder, "-c", f"{REPORT}; {code}", *arguments))


def _item_file_peaks(folder: Path, count: int) -> dict[str, float]:
    return {
        "write": _peak(folder, f"{ITEMS}; write_each('{count}.gx', cyclic_items({count}))"),
        "read": _peak(folder, f"{ITEMS}; read_each('{count}.gx')"),
    }


def _convert_peaks(folder: Path, items: list[dict], size: int) -> dict[str, float]:
    write_lines(folder / "in.jsonl", items, size)
    convert, peaks = partial(_peak, folder, COMMAND, "convert"), {}
    for format in FORMATS:
        name, flags = f"copy.{format}", ["--key", "row_key"] if format == "db" else []
        peaks[f"to .{format}"] = convert("in.jsonl", name, *flags)
        if format not in ("zip", "db"):
            peaks[f"from .{format}"] = convert(name, "out.jsonl")
        (folder / name).unlink()
    return peaks


def _print_growth(title: str, sizes: list[int], small: dict, large: dict) -> None:
    rows = []
    for work in small:
        cells = [f"{small[work]:.0f}", f"{large[work]:.0f}", f"{large[work] / small[work]:.2f}x"]
        rows.append([work, *cells, against("1.5x", large[work] < 1.5 * small[work])])
    header = ["work", *(f"{size:,}" for size in sizes), "growth", "under"]
    print_table(f"Peak memory of a process in MB: {title}", header, rows)
