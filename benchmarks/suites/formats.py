"""The other formats, beside a bare loop over each format's usual library."""

import csv
import io
import json
import sqlite3
import zipfile
from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple
from xml.etree import ElementTree

import cbor2
import msgpack
import orjson

import graphexport as gx
from benchmarks.inputs.postings import flat_postings, postings
from benchmarks.measure import OURS, Works
from benchmarks.rows import SLOW, Row, anew, print_rows
from benchmarks.settings import Settings
from graphexport.formats import open_exporter, read_value

Items = list[dict[str, Any]]


class Library(NamedTuple):
    name: str
    write: Callable[[Items, IO[bytes]], Any]
    read: Callable[[IO[bytes]], Any]
    is_flat: bool = False
    """Whether the loop takes only items of scalars."""


def _write_lines(items: Items, file: IO[bytes]) -> None:
    for item in items:
        file.write(orjson.dumps(item, option=orjson.OPT_APPEND_NEWLINE))


def _write_csv(items: Items, file: IO[bytes]) -> None:
    with io.TextIOWrapper(file, "utf-8", newline="") as text:
        writer = csv.DictWriter(text, items[0])
        writer.writeheader()
        writer.writerows(items)


def _read_csv(file: IO[bytes]) -> Items:
    return list(csv.DictReader(io.TextIOWrapper(file, "utf-8", newline="")))


def _write_xml(items: Items, file: IO[bytes]) -> None:
    root = ElementTree.Element("items")
    for item in items:
        element = ElementTree.SubElement(root, "item")
        for name, value in item.items():
            ElementTree.SubElement(element, name).text = str(value)
    ElementTree.ElementTree(root).write(file, "utf-8")


def _read_xml(file: IO[bytes]) -> Items:
    return [{field.tag: field.text for field in item} for item in ElementTree.parse(file).getroot()]


LIBRARIES = {
    "jsonl": Library("orjson", _write_lines, lambda file: list(map(orjson.loads, file))),
    "json": Library(
        "orjson",
        lambda items, file: file.write(orjson.dumps(items)),
        lambda file: orjson.loads(file.read()),
    ),
    "csv": Library("csv", _write_csv, _read_csv, is_flat=True),
    "xml": Library("ElementTree", _write_xml, _read_xml, is_flat=True),
    "msgpack": Library(
        "msgpack",
        lambda items, file: file.writelines(map(msgpack.Packer().pack, items)),
        lambda file: list(msgpack.Unpacker(file)),
    ),
    "cbor": Library("cbor2", cbor2.dump, cbor2.load),
}


def _export(target: Any, items: Items, format: str, **options: Any) -> None:
    with open_exporter(target, format, **options) as exporter:
        exporter.export_items(items)


def _items_for(format: str, count: int) -> Items:
    return flat_postings(count) if LIBRARIES[format].is_flat else postings(count, "dict")


def write(format: str, count: int, _: Path) -> Works:
    items, library = _items_for(format, count), LIBRARIES[format]
    return {
        OURS: lambda: _export(io.BytesIO(), items, format),
        library.name: lambda: library.write(items, io.BytesIO()),
    }


def read(format: str, count: int, _: Path) -> Works:
    _export(file := io.BytesIO(), _items_for(format, count), format)
    data, library = file.getvalue(), LIBRARIES[format]
    return {
        OURS: lambda: read_value(io.BytesIO(data), format),
        library.name: lambda: library.read(io.BytesIO(data)),
    }


def write_zip(count: int, folder: Path) -> Works:
    items = [row | {"logo": row["title"].encode() * 40} for row in flat_postings(count)]

    def peer() -> None:
        with zipfile.ZipFile(anew(folder / "peer.zip"), "w") as archive:
            lines = []
            for number, item in enumerate(items):
                archive.writestr(name := f"{number:06}-{item['title']}", item["logo"])
                lines.append(orjson.dumps(item | {"logo": name}))
            archive.writestr("manifest.jsonl", b"\n".join(lines))

    return {OURS: lambda: _export(anew(folder / "ours.zip"), items, "zip"), "zipfile": peer}


def write_sql(count: int, folder: Path) -> Works:
    items = flat_postings(count)
    columns, marks = ", ".join(items[0]), ", ".join(f":{name}" for name in items[0])

    def ours() -> None:
        _export(anew(folder / "ours.db"), items, "sql", table="items", key="url", atomic=True)

    def peer() -> None:
        with closing(sqlite3.connect(anew(folder / "peer.db"))) as database, database:
            database.execute("BEGIN")
            database.execute(f"CREATE TABLE items ({columns}, UNIQUE (url))")
            database.executemany(f"INSERT OR REPLACE INTO items VALUES ({marks})", items)

    return {OURS: ours, "sqlite3": peer}


def convert_results(suffix: str, count: int, folder: Path) -> Works:
    """pyspider's result.db. The peer gives JSON Lines, whatever the suffix."""
    with closing(sqlite3.connect(source := folder / "result.db")) as database, database:
        database.execute("CREATE TABLE resultdb_jobs (taskid PRIMARY KEY, url, result, updatetime)")
        rows = (
            (f"{number:032x}", item["url"], json.dumps(item), 1.7e9 + number / 7)
            for number, item in enumerate(postings(count, "dict"))
        )
        database.executemany("INSERT INTO resultdb_jobs VALUES (?, ?, ?, ?)", rows)

    def peer() -> None:
        with closing(sqlite3.connect(source)) as database, open(folder / "peer", "w") as file:
            for *row, result, when in database.execute("SELECT * FROM resultdb_jobs"):
                file.write(json.dumps([*row, json.loads(result), when]) + "\n")

    options = {"provenance": True} if suffix == "jsonl" else {}
    ours = partial(gx.convert, source, folder / f"ours.{suffix}", **options)
    return {OURS: ours, "sqlite3, json": peer}


ROWS = [
    *(
        Row(f"{job.__name__} .{format}", partial(job, format), SLOW)
        for format in LIBRARIES
        for job in (write, read)
    ),
    Row("write .zip", write_zip, 10_000),
    Row("write SQLite", write_sql, SLOW),
    *(
        Row(f"pyspider's result.db to .{suffix}", partial(convert_results, suffix), SLOW)
        for suffix in ("gx", "jsonl")
    ),
]


def run(settings: Settings) -> None:
    print_rows(ROWS, settings)
