"""The command line, start-up included, beside the script that a user would write.

The scripts keep their items as one pickle under zstd, or as a stream of pickles to recover from.
"""

import os
from collections import defaultdict
from functools import partial
from pathlib import Path

import orjson

from benchmarks.inputs import datasets
from benchmarks.inputs.items import write_each, write_lines
from benchmarks.inputs.postings import postings
from benchmarks.measure import OURS, Works, python, speed_ups
from benchmarks.peers import PICKLE, pickle_each
from benchmarks.rows import LARGE, Row, anew, print_rows
from benchmarks.settings import Settings
from benchmarks.tables import print_table, with_means

PRELUDE = """
import pickle, sys, orjson, zstandard
def load(name):
    return pickle.loads(zstandard.decompress(open(name, "rb").read()))
def save(items):
    open("out", "wb").write(zstandard.compress(pickle.dumps(items, 5), 3))
"""
COMPARE = """
import cbor2, gzip, msgpack, time
items = [orjson.loads(line) for line in open("first.jsonl", "rb")]
for library in (orjson, msgpack, cbor2, pickle):
    start = time.perf_counter()
    data = library.dumps(items)
    print(len(data), len(zstandard.compress(data, 3)), time.perf_counter() - start)
    print(library.loads(data) == items, time.perf_counter() - start)
print(len(gzip.compress(orjson.dumps(items), 6)))
"""
RECOVER = """
items, file = [], open("cut.pickles", "rb")
try:
    while True:
        items.append(pickle.load(file))
except (EOFError, pickle.UnpicklingError):
    save(items)
"""
DIFF = """
old, new = ({item["url"]: item for item in load(name)} for name in ("first", "second"))
for key, item in new.items():
    if old.get(key) != item:
        print("~" if key in old else "+", key)
for key in old.keys() - new.keys():
    print("-", key)
"""
CONVERT = "convert first.jsonl out.gx"
SCRIPTS = {
    CONVERT: 'save([orjson.loads(x) for x in open("first.jsonl", "rb")])',
    "compare first.jsonl": COMPARE,
    "inspect first.gx": None,
    "cat first.gx": 'for x in load("first"): sys.stdout.buffer.write(orjson.dumps(x) + b"\\n")',
    "verify first.gx": 'print(len(load("first")))',
    "recover cut.gx out.gx": RECOVER,
    "diff both.gx": DIFF,
    "compact both.gx out.gx": (
        'save(list({x["url"]: x for name in ("first", "second") for x in load(name)}.values()))'
    ),
    "graph first.gx": None,
}


def _write_inputs(call: str, count: int, folder: Path) -> None:
    """Two crawls, in the second of which one item in twenty has changed."""
    first, dumps = postings(count, "dict"), PICKLE.under_zstd(3).dumps
    (folder / "first").write_bytes(dumps(first))
    if "first.jsonl" in call:
        (folder / "first.jsonl").write_bytes(b"".join(orjson.dumps(x) + b"\n" for x in first))
    elif "first.gx" in call:
        write_each(folder / "first.gx", first)
    elif "cut.gx" in call:
        write_each(folder / "cut.gx", first)
        with (folder / "cut.pickles").open("wb") as file:
            pickle_each(file, first)
        for path in folder.glob("cut.*"):
            os.truncate(path, path.stat().st_size - 9)
    else:
        write_each(folder / "both.gx", first, "a", "url")
        for item in first[::20]:
            item["salary"] += 500
        write_each(folder / "both.gx", first, "a", "url")
        (folder / "second").write_bytes(dumps(first))


def _works(call: str, folder: Path) -> Works:
    def ours() -> None:
        anew(folder / "out.gx")
        python(folder, "-m", "graphexport", *call.split())

    script = SCRIPTS[call]
    return {OURS: ours} | (
        {"script": partial(python, folder, "-c", PRELUDE + script)} if script else {}
    )


def prepare(call: str, count: int, folder: Path) -> Works:
    _write_inputs(call, count, folder)
    return _works(call, folder)


ROWS = [
    Row(
        f"graphexport {call.split()[0]}",
        partial(prepare, call),
        10_000 if "compare" in call else LARGE,
    )
    for call in SCRIPTS
]


def run(settings: Settings) -> None:
    print_rows(ROWS, settings)
    sizes, ratios = [settings.count(size) for size in (10**7, 10**8)], defaultdict(list)
    for dataset, items in datasets.feeds(settings):
        for size in sizes:
            write_lines(settings.folder / "first.jsonl", items, size)
            ratios[dataset.name] += speed_ups(_works(CONVERT, settings.folder), settings.repeats())
    title = "`convert` of JSON Lines to .gx, times as fast as a script of orjson, pickle and zstd"
    header = ["items, repeated to", *(f"{size / 1e6:g} MB" for size in sizes)]
    print_table(title, header, with_means(ratios, 1))
