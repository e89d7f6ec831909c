"""One whole value of each kind of item: `dumps`, `loads`, `dump` and `load`."""

import functools
import os
from functools import partial
from pathlib import Path
from typing import Any

import graphexport as gx
from benchmarks import peers
from benchmarks.inputs.postings import KINDS, classes_of, postings
from benchmarks.measure import OURS, Works
from benchmarks.peers import PICKLE, Contestant
from benchmarks.rows import SLOW, Row, print_rows, synced
from benchmarks.settings import Settings

JOBS = {"dumps": peers.exports, "loads": peers.imports}


@functools.cache
def _peers(kind: str) -> list[Contestant]:
    """Those that give this kind of item back, sharing included."""
    sample = postings(200, kind)
    return [peer for peer in peers.peers(classes_of(kind)) if not peer.failure(sample)]


def in_memory(job: str, kind: str, level: int, count: int, _: Path) -> Works:
    others = [peer.under_zstd(level) for peer in _peers(kind)]
    return JOBS[job]([peers.ours(classes_of(kind), level), *others], postings(count, kind))


def loads_records(count: int, _: Path) -> Works:
    items = postings(count)
    return {
        OURS: partial(gx.loads, gx.dumps(items, 0), unknown="record"),
        "pickle": partial(PICKLE.loads, PICKLE.dumps(items)),
    }


def dump(count: int, folder: Path) -> Works:
    items, peer = postings(count), PICKLE.under_zstd(3)
    return {
        OURS: partial(gx.dump, items, folder / "ours"),
        "pickle": partial(_replace, folder / "peer", peer, items),
    }


def load(count: int, folder: Path) -> Works:
    for work in dump(count, folder).values():
        work()
    peer, path = PICKLE.under_zstd(3), folder / "peer"
    return {
        OURS: partial(gx.load, folder / "ours", classes_of("attrs")),
        "pickle": lambda: peer.loads(path.read_bytes()),
    }


def _replace(path: Path, peer: Contestant, value: Any) -> None:
    """The usual way to keep the old file whole until the new one is on the disk."""
    synced(draft := path.with_suffix(".tmp"), lambda file: file.write(peer.dumps(value)))
    os.replace(draft, path)


ROWS = [
    *(
        Row(f"{job}, zstd: {kind}", partial(in_memory, job, kind, 3))
        for kind in ("dict", "attrs")
        for job in JOBS
    ),
    *(
        Row(f"{job}, raw: {kind}", partial(in_memory, job, kind, 0), SLOW)
        for kind in KINDS
        for job in JOBS
    ),
    Row("loads, raw: as records", loads_records, SLOW),
    Row("dump to a path", dump, SLOW),
    Row("load from a path", load, SLOW),
]


def run(settings: Settings) -> None:
    print_rows(ROWS, settings)
