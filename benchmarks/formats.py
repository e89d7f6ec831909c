"""The formats beside their peers: `python -m benchmarks.formats [DATA]`.

PostgreSQL is included where GRAPHEXPORT_TEST_POSTGRES holds a URL, as `.ci/postgres` prints it.
"""

import argparse
import io
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import orjson
import scrapy
import sqlalchemy
from scrapy import exporters
from sqlalchemy.dialects import postgresql, sqlite

from benchmarks import datasets
from benchmarks.measure import mean, print_table, race, verdict
from graphexport.formats import open_exporter

Feeds = dict[str, list[dict]]

SCRAPY = {
    "jsonl": exporters.JsonLinesItemExporter,
    "csv": exporters.CsvItemExporter,
    "xml": exporters.XmlItemExporter,
}
MOST_ITEMS = 20_000
CONVERT = [sys.executable, "-m", "graphexport", "convert"]
PEER_SCRIPT = """
import pickle, sys, orjson, zstandard
with open(sys.argv[1], "rb") as lines:
    items = [orjson.loads(line) for line in lines]
with open(sys.argv[2], "wb") as out:
    out.write(zstandard.ZstdCompressor(3).compress(pickle.dumps(items, 5)))
"""
# A child's ru_maxrss starts at its parent's, so the child reads its own high-water mark.
PEAK_SCRIPT = """
import atexit, re
from graphexport.cli import main
atexit.register(lambda: print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]))
main()
"""


def find_feeds(folder: Path | None, only: str) -> Feeds:
    values = {
        dataset.name: dataset.build()[0] for dataset in datasets.find(folder, ["plain"], only)
    }
    return {
        name: value
        for name, value in values.items()
        if type(value) is list and value and all(type(item) is dict for item in value)
    }


def with_mean(rows: dict[str, list[float]], target: float) -> list[list[str]]:
    means = [mean(column) for column in zip(*rows.values(), strict=True)]
    return [
        *([name, *(f"{ratio:.2f}x" for ratio in ratios)] for name, ratios in rows.items()),
        ["geometric mean", *(f"{ratio:.2f}x" for ratio in means)],
        [f"at least {target}x", *(verdict(ratio >= target) for ratio in means)],
    ]


def run_export(feeds: Feeds, repeats: int, _: Path) -> None:
    def export(make: Callable, items: list) -> None:
        exporter = make(io.BytesIO(), encoding="utf-8")
        exporter.start_exporting()
        for item in items:
            exporter.export_item(item)
        exporter.finish_exporting()

    logging.getLogger("scrapy.exporters").disabled = True  # It warns of the fields it drops.
    rows = {}
    for name, dicts in feeds.items():
        dicts = dicts[:MOST_ITEMS]
        fields = {field: scrapy.Field() for item in dicts for field in item}
        item_class = type(scrapy.Item)("Item", (scrapy.Item,), {"fields": fields})
        for kind, items in (("dicts", dicts), ("Items", [item_class(item) for item in dicts])):
            ratios = rows[f"{name} ({kind})"] = []
            for format, peer in SCRAPY.items():
                makers = {"ours": partial(open_exporter, format=format), "peer": peer}
                times = race(
                    {who: partial(export, make, items) for who, make in makers.items()}, repeats
                )
                ratios.append(times["peer"].wall / times["ours"].wall)
    print_table("Export, times as fast as Scrapy's", ["items", *SCRAPY], with_mean(rows, 2))


def run_sql(feeds: Feeds, repeats: int, folder: Path) -> None:
    urls = {"SQLite": f"sqlite:///{folder}/bench.db"}
    if "GRAPHEXPORT_TEST_POSTGRES" in os.environ:
        urls["PostgreSQL"] = os.environ["GRAPHEXPORT_TEST_POSTGRES"]
    rows = {}
    for name, items in feeds.items():
        items = [{"row_key": n, **item} for n, item in enumerate(items[: MOST_ITEMS // 4])]
        rows[name] = [ratio for url in urls.values() for ratio in sql_ratios(url, items, repeats)]
    peers = ("a statement for each row", "one statement reused")
    header = ["items", *(f"{database}, {peer}" for database in urls for peer in peers)]
    title = "Upsert, times as fast as SQLAlchemy row by row in one transaction"
    print_table(title, header, with_mean(rows, 5))


def sql_ratios(url: str, items: list[dict], repeats: int) -> list[float]:
    """All upsert into one table that holds the rows already. The peer needs its schema given."""
    name = "graphexport_benchmark"

    def ours() -> None:
        with open_exporter(url, table=name, key="row_key", atomic=True) as exporter:
            for item in items:
                exporter.export_item(item)

    ours()
    engine = sqlalchemy.create_engine(url)
    table = sqlalchemy.Table(name, sqlalchemy.MetaData(), autoload_with=engine)
    nested = {field for item in items for field in item if isinstance(item[field], dict | list)}
    for field in nested:
        table.c[field].type = sqlalchemy.JSON()
    insert = (sqlite if url.startswith("sqlite") else postgresql).insert

    def upsert(statement, fields):
        changes = {field: statement.excluded[field] for field in fields}
        return statement.on_conflict_do_update(index_elements=["row_key"], set_=changes)

    def statement_for_each_row() -> None:
        with engine.begin() as connection:
            for item in items:
                connection.execute(upsert(insert(table).values(item), item))

    def statement_reused() -> None:
        blank = dict.fromkeys(table.c.keys())
        statement = upsert(insert(table), blank)
        with engine.begin() as connection:
            for item in items:
                connection.execute(statement, blank | item)

    try:
        times = race(
            {work: work for work in (ours, statement_for_each_row, statement_reused)}, repeats
        )
    finally:
        table.drop(engine)
        engine.dispose()
    return [
        times[peer].wall / times[ours].wall for peer in (statement_for_each_row, statement_reused)
    ]


def write_lines(path: Path, items: list[dict], size: int) -> None:
    """Repeat the items up to `size` bytes, each with a number of its own."""
    with path.open("wb") as file:
        for number, item in enumerate(endless(items)):
            file.write(orjson.dumps({"row_key": number, **item}) + b"\n")
            if file.tell() >= size:
                return


def endless(items: list[dict]) -> Iterator[dict]:
    while True:
        yield from items


def run_convert(feeds: Feeds, repeats: int, folder: Path) -> None:
    source, rows = folder / "large.jsonl", {}
    # Both start from cached bytecode, as installed packages do.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder)}
    commands = {
        "ours": [*CONVERT, source, folder / "large.gx"],
        "peer": [sys.executable, "-c", PEER_SCRIPT, source, folder / "large.pickle.zst"],
    }
    for name, items in feeds.items():
        rows[name] = []
        for size in (10, 100):
            write_lines(source, items, size * 10**6)
            works = {
                who: partial(subprocess.run, call, check=True, env=environment)
                for who, call in commands.items()
            }
            times = race(works, repeats)
            rows[name].append(times["peer"].wall / times["ours"].wall)
    title = "`convert` of JSON Lines to .gx, times as fast as a script of orjson, pickle and zstd"
    print_table(title, ["items, repeated to", "10 MB", "100 MB"], with_mean(rows, 1))


def run_memory(feeds: Feeds, _: int, folder: Path) -> None:
    def peak(*arguments: object) -> float:
        command = [sys.executable, "-c", PEAK_SCRIPT, "convert", *map(str, arguments)]
        return int(subprocess.run(command, check=True, capture_output=True).stdout) / 1024

    name, items = next(iter(feeds.items()))
    peaks: dict[str, list[float]] = {}
    for size in (10, 100):
        write_lines(source := folder / "in.jsonl", items, size * 10**6)
        for format in (
            "gx",
            "jsonl",
            "jsonl.gz",
            "json",
            "csv",
            "xml",
            "msgpack",
            "cbor",
            "zip",
            "db",
        ):
            path = folder / f"{size}.{format}"
            flags = ["--key", "row_key"] if format == "db" else []
            peaks.setdefault(f"to .{format}", []).append(peak(source, path, *flags))
            if format not in ("zip", "db"):
                peaks.setdefault(f"from .{format}", []).append(peak(path, folder / "out.jsonl"))
            path.unlink()
    rows = [
        [
            step,
            f"{small:.0f}",
            f"{large:.0f}",
            f"{large / small:.2f}x",
            verdict(large < 1.5 * small),
        ]
        for step, (small, large) in peaks.items()
    ]
    header = [f"{name}, as JSON Lines of", "10 MB", "100 MB", "growth", "under 1.5x"]
    print_table("Peak resident memory of `convert`, in MB", header, rows)


SUITES = {"export": run_export, "sql": run_sql, "convert": run_convert, "memory": run_memory}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="?", type=Path, help="a folder of JSON and JSON Lines files")
    parser.add_argument("-s", "--suite", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("-o", "--only", default="", help="a pattern for names of datasets")
    parser.add_argument("-r", "--repeats", type=int, default=3)
    arguments = parser.parse_args()
    feeds = find_feeds(arguments.data, arguments.only)
    if not feeds:
        parser.error("no dataset of that name is a list of objects")
    for suite in arguments.suite:
        with tempfile.TemporaryDirectory() as folder:
            SUITES[suite](feeds, arguments.repeats, Path(folder))


if __name__ == "__main__":
    main()
