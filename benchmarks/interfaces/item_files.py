"""Rows for item files. Peers store uncompressed pickles, in a stream or in SQLite."""

import io
import os
import pickle
import random
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, Any

import graphexport as gx
from benchmarks import datasets
from benchmarks.contestants import OURS, PICKLE
from benchmarks.interfaces.inputs import RICH, classes_of, postings
from benchmarks.interfaces.rows import LARGE, SLOW, Row, Works

Make = Callable[[int], list[Any]]

TYPES = [*classes_of("attrs"), *classes_of(RICH)]
LOOKUPS = 1000
UPSERT = (
    "INSERT INTO items VALUES (?, ?) "
    "ON CONFLICT (key) DO UPDATE SET item = excluded.item WHERE item != excluded.item"
)


def write_each(target: Any, items: list[Any], mode: str = "w", key: str | None = None) -> None:
    with gx.open(target, mode, key=key) as out:
        for item in items:
            out.write(item)


def pickle_each(file: IO[bytes], items: list[Any]) -> None:
    for item in items:
        pickle.dump(item, file, 5)


def unpickle_each(path: Path) -> Iterator[Any]:
    with path.open("rb") as file:
        try:
            while True:
                yield pickle.load(file)
        except EOFError:
            return


def upsert(path: Path, items: list[Any]) -> None:
    """In one transaction. A row that has not changed is not written again."""
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("BEGIN")
        database.execute("CREATE TABLE IF NOT EXISTS items (key PRIMARY KEY, item)")
        database.executemany(UPSERT, ((item.url, pickle.dumps(item, 5)) for item in items))


def anew(path: Path) -> Path:
    path.unlink(missing_ok=True)
    return path


def _synced(path: Path, fill: Callable[[IO[bytes]], Any]) -> None:
    with anew(path).open("wb") as file:
        fill(file)
        file.flush()
        os.fsync(file.fileno())


def write(make: Make, count: int, _: Path) -> Works:
    items = make(count)
    return {
        OURS: lambda: write_each(io.BytesIO(), items),
        "pickle": lambda: pickle_each(io.BytesIO(), items),
    }


def write_to_path(count: int, folder: Path) -> Works:
    items = postings(count)
    return {
        OURS: lambda: write_each(anew(folder / "ours"), items),
        "pickle": partial(_synced, folder / "peer", partial(pickle_each, items=items)),
    }


def write_all(count: int, _: Path) -> Works:
    items = postings(count)

    def ours() -> None:
        with gx.open(io.BytesIO(), "w") as out:
            out.write_all(items)

    return {OURS: ours, "one pickle, zstd": partial(PICKLE.under_zstd(3).dumps, items)}


def iterate(make: Make, count: int, folder: Path, **options: Any) -> Works:
    items = make(count)
    write_each(folder / "ours", items)
    _synced(folder / "peer", partial(pickle_each, items=items))

    def ours() -> None:
        with gx.open(folder / "ours", **options) as reader:
            deque(reader, 0)

    return {OURS: ours, "pickle": lambda: deque(unpickle_each(folder / "peer"), 0)}


def keyed_write(count: int, folder: Path) -> Works:
    items = postings(count)
    return {
        OURS: lambda: write_each(anew(folder / "ours"), items, key="url"),
        "sqlite3": lambda: upsert(anew(folder / "peer"), items),
    }


def keyed_append(count: int, folder: Path) -> Works:
    """The items come again in another order, as a second crawl gives them."""
    for work in keyed_write(count, folder).values():
        work()
    items, size = postings(count), (folder / "ours").stat().st_size
    random.Random(0).shuffle(items)

    def ours() -> None:
        os.truncate(folder / "ours", size)
        write_each(folder / "ours", items, "a", "url")

    return {OURS: ours, "sqlite3": partial(upsert, folder / "peer", items)}


def look_up(by_key: bool, lookups: int, count: int, folder: Path, runs: int = 1) -> Works:
    """Each time opens the file anew. A single lookup is for the item in the middle."""
    items, step = postings(count), -(-count // runs)
    for start in range(0, count, step):
        write_each(folder / "ours", items[start : start + step], "a", "url")
    upsert(folder / "peer", items)
    positions = random.Random(0).choices(range(count), k=lookups) if lookups > 1 else [count // 2]
    wanted = [items[position].url for position in positions] if by_key else positions
    query = f"SELECT item FROM items WHERE {'key = ?' if by_key else 'rowid = ? + 1'}"

    def ours() -> list[Any]:
        with gx.open(folder / "ours", types=TYPES) as reader:
            return list(map(reader.get if by_key else reader.__getitem__, wanted))

    def peer() -> list[Any]:
        with closing(sqlite3.connect(folder / "peer")) as database:
            return [pickle.loads(database.execute(query, [one]).fetchone()[0]) for one in wanted]

    assert ours() == peer()
    return {OURS: ours, "sqlite3": peer}


def rows_of(folder: Path) -> Iterator[Row]:
    """Item by item, for each file that holds a list."""
    for dataset in datasets.find(folder, ["plain"], "files"):
        if type(value := dataset.build()[0]) is list and value:
            make, large = partial(_first, dataset), min(len(value), LARGE)
            yield Row(f"write: {dataset.name}", partial(write, make), large)
            yield Row(f"iterate: {dataset.name}", partial(iterate, make), large)


def _first(dataset: datasets.Dataset, count: int) -> list[Any]:
    return dataset.build()[0][:count]


_dicts, _rich = partial(postings, kind="dict"), partial(postings, kind=RICH)

ROWS = [
    Row("write: attrs", partial(write, postings)),
    Row("write: dict", partial(write, _dicts)),
    Row(f"write: {RICH}", partial(write, _rich), SLOW),
    Row("write to a path", write_to_path, SLOW),
    Row("write_all", write_all),
    Row("iterate: attrs", partial(iterate, postings, types=TYPES)),
    Row("iterate: dict", partial(iterate, _dicts)),
    Row("iterate: as records", partial(iterate, postings, unknown="record"), SLOW),
    Row("keyed write", keyed_write),
    Row("keyed append, all unchanged", keyed_append),
    Row("open, 1 lookup by position", partial(look_up, False, 1)),
    Row("open, 1 lookup by key", partial(look_up, True, 1)),
    Row("open, 1 lookup by key, up to 1,000 runs", partial(look_up, True, 1, runs=1000)),
    Row(f"open, {LOOKUPS:,} lookups by position", partial(look_up, False, LOOKUPS)),
    Row(f"open, {LOOKUPS:,} lookups by key", partial(look_up, True, LOOKUPS)),
]
