"""Item files, beside uncompressed pickles in a stream or in SQLite."""

import io
import itertools
import os
import pickle
import random
import sqlite3
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import graphexport as gx
from benchmarks.inputs import datasets
from benchmarks.inputs.datasets import Dataset
from benchmarks.inputs.items import KEYS, TYPES, products, read_each, readings, write_each
from benchmarks.inputs.postings import RICH, classes_of, postings
from benchmarks.measure import OURS, Works, race
from benchmarks.peers import PICKLE, pickle_each
from benchmarks.rows import LARGE, SLOW, Row, anew, print_rows, synced
from benchmarks.settings import Settings
from benchmarks.tables import against, print_table

Make = Callable[[int], list[Any]]

POSTINGS = [*classes_of("attrs"), *classes_of(RICH)]
LOOKUPS = 1000
UPSERT = (
    "INSERT INTO items VALUES (?, ?) "
    "ON CONFLICT (key) DO UPDATE SET item = excluded.item WHERE item != excluded.item"
)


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
        "pickle": lambda: synced(anew(folder / "peer"), partial(pickle_each, items=items)),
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
    synced(folder / "peer", partial(pickle_each, items=items))
    return {
        OURS: partial(read_each, folder / "ours", **options),
        "pickle": lambda: deque(unpickle_each(folder / "peer"), 0),
    }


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
        with gx.open(folder / "ours", types=POSTINGS) as reader:
            return list(map(reader.get if by_key else reader.__getitem__, wanted))

    def peer() -> list[Any]:
        with closing(sqlite3.connect(folder / "peer")) as database:
            return [pickle.loads(database.execute(query, [one]).fetchone()[0]) for one in wanted]

    assert ours() == peer()
    return {OURS: ours, "sqlite3": peer}


_dicts, _rich = partial(postings, kind="dict"), partial(postings, kind=RICH)

ROWS = [
    Row("write: attrs", partial(write, postings)),
    Row("write: dict", partial(write, _dicts)),
    Row(f"write: {RICH}", partial(write, _rich), SLOW),
    Row("write to a path", write_to_path, SLOW),
    Row("write_all", write_all),
    Row("iterate: attrs", partial(iterate, postings, types=POSTINGS)),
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


def run(settings: Settings) -> None:
    print_rows([*ROWS, *_rows_of_files(settings)], settings)
    files = [(products, 1), (readings, 1), (products, settings.count(1000))]
    rows = (
        _fetch_row(make, runs, settings) for make, runs in files if settings.wants(make.__name__)
    )
    title = "Opening and fetching one item, as the mean over 20 places, against reading all"
    print_table(title, ["file", "by position", "by key", "target"], rows)


def _rows_of_files(settings: Settings) -> Iterator[Row]:
    # The pattern is for the rows' names, not for their datasets'.
    for dataset, items in datasets.feeds(settings._replace(only=""), files_only=True):
        make, large = partial(_first, dataset), min(len(items), LARGE)
        yield Row(f"write: {dataset.name}", partial(write, make), large)
        yield Row(f"iterate: {dataset.name}", partial(iterate, make), large)


def _first(dataset: Dataset, count: int) -> list[Any]:
    return dataset.source()[:count]


def _fetch_row(make: Callable, runs: int, settings: Settings) -> list[str]:
    count = settings.count(1_000_000)
    path, items, key = anew(settings.folder / "fetch.gx"), make(count), KEYS[make]
    for _ in range(runs):
        write_each(path, itertools.islice(items, count // runs), "a", key)
    positions = random.Random(0).sample(range(count), 20)
    with gx.open(path, types=TYPES) as reader:
        keys = [getattr(reader[position], key) for position in positions]

    def fetch(how: Callable[[gx.Reader, Any], Any], wanted: list[Any]) -> None:
        for one in wanted:
            with gx.open(path, types=TYPES) as reader:
                assert how(reader, one) is not None

    works = {
        "all": partial(read_each, path, types=TYPES),
        "position": partial(fetch, gx.Reader.__getitem__, positions),
        "key": partial(fetch, gx.Reader.get, keys),
    }
    whole, *fetches = race(works, settings.repeats()).values()
    times = [timing.wall / len(positions) for timing in fetches]
    cells = [f"{whole.wall / time:.0f}x ({time * 1e3:.1f} ms)" for time in times]
    target = against("100x", whole.wall >= 100 * max(times)) if runs == 1 else ""
    return [f"{count:,} {make.__name__} in {runs:,} run{'s' * (runs > 1)}", *cells, target]
