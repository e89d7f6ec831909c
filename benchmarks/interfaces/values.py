"""Rows for one whole value: `dumps`, `loads`, `dump` and `load`."""

import functools
import os
from functools import partial
from pathlib import Path
from typing import Any

import graphexport as gx
from benchmarks import contestants
from benchmarks.contestants import OURS, PICKLE, Contestant
from benchmarks.interfaces.inputs import KINDS, classes_of, postings
from benchmarks.interfaces.rows import SLOW, Row, Works


@functools.cache
def _peers(kind: str) -> list[Contestant]:
    """Those that give this kind of item back, sharing included."""
    sample = postings(200, kind)
    return [peer for peer in contestants.peers(classes_of(kind)) if not peer.failure(sample)]


def _entrants(kind: str, level: int) -> dict[str, Contestant]:
    peers = {f"{peer.name}#{n}": peer.under_zstd(level) for n, peer in enumerate(_peers(kind))}
    return {OURS: contestants.ours(classes_of(kind), level), **peers}


def dumps(kind: str, level: int, count: int, _: Path) -> Works:
    items = postings(count, kind)
    return {name: partial(one.dumps, items) for name, one in _entrants(kind, level).items()}


def loads(kind: str, level: int, count: int, _: Path) -> Works:
    items, entrants = postings(count, kind), _entrants(kind, level)
    return {name: partial(one.loads, one.dumps(items)) for name, one in entrants.items()}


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
    with open(draft := f"{path}.tmp", "wb") as file:
        file.write(peer.dumps(value))
        file.flush()
        os.fsync(file.fileno())
    os.replace(draft, path)


ROWS = [
    *(
        Row(f"{job.__name__}, zstd: {kind}", partial(job, kind, 3))
        for kind in ("dict", "attrs")
        for job in (dumps, loads)
    ),
    *(
        Row(f"{job.__name__}, raw: {kind}", partial(job, kind, 0), SLOW)
        for kind in KINDS
        for job in (dumps, loads)
    ),
    Row("loads, raw: as records", loads_records, SLOW),
    Row("dump to a path", dump, SLOW),
    Row("load from a path", load, SLOW),
]
