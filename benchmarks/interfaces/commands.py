"""Rows for the command line, start-up included, beside the script that a user would write.

The scripts keep their items as one pickle under zstd, or as a stream of pickles to recover from.
"""

import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import orjson

import graphexport as gx
from benchmarks.contestants import OURS, PICKLE
from benchmarks.interfaces.inputs import postings
from benchmarks.interfaces.item_files import pickle_each, write_each
from benchmarks.interfaces.rows import LARGE, Row, Works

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
SCRIPTS = {
    "convert first.jsonl out.gx": 'save([orjson.loads(x) for x in open("first.jsonl", "rb")])',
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


def run(call: str, count: int, folder: Path) -> Works:
    _write_inputs(call, count, folder)
    # Both start from cached bytecode, as installed packages do.
    environment = os.environ | {
        "PYTHONDONTWRITEBYTECODE": "",
        "PYTHONPYCACHEPREFIX": str(folder.parent / "bytecode"),
        "PYTHONPATH": str(Path(gx.__file__).parents[1]),
    }

    def python(*arguments: str) -> None:
        (folder / "out.gx").unlink(missing_ok=True)
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        subprocess.run(
            [sys.executable, *arguments], cwd=folder, env=environment, check=True, **quiet
        )

    works = {OURS: partial(python, "-m", "graphexport", *call.split())}
    if script := SCRIPTS[call]:
        works["script"] = partial(python, "-c", PRELUDE + script)
    return works


ROWS = [
    Row(
        f"graphexport {call.split()[0]}", partial(run, call), 10_000 if "compare" in call else LARGE
    )
    for call in SCRIPTS
]
