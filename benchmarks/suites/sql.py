"""Upserts, beside SQLAlchemy row by row in one transaction.

PostgreSQL is included where GRAPHEXPORT_TEST_POSTGRES holds a URL, as `.ci/postgres` prints it.
"""

import os
from collections.abc import Iterable
from typing import Any

import sqlalchemy
from sqlalchemy.dialects import postgresql, sqlite

from benchmarks.inputs import datasets
from benchmarks.measure import OURS, speed_ups
from benchmarks.settings import Settings
from benchmarks.tables import print_table, with_means
from graphexport.formats import open_exporter


def run(settings: Settings) -> None:
    urls = {"SQLite": f"sqlite:///{settings.folder}/bench.db"}
    if "GRAPHEXPORT_TEST_POSTGRES" in os.environ:
        urls["PostgreSQL"] = os.environ["GRAPHEXPORT_TEST_POSTGRES"]
    rows, repeats = {}, settings.repeats()
    for dataset, items in datasets.feeds(settings):
        items = [{"row_key": n, **item} for n, item in enumerate(items[:5000])]
        rows[dataset.name] = [x for url in urls.values() for x in _ratios(url, items, repeats)]
    peers = ("a statement for each row", "one statement reused")
    header = ["items", *(f"{database}, {peer}" for database in urls for peer in peers)]
    title = "Upsert, times as fast as SQLAlchemy row by row in one transaction"
    print_table(title, header, with_means(rows, 5))


def _ratios(url: str, items: list[dict], repeats: int) -> list[float]:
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

    def upsert(statement: Any, fields: Iterable[str]) -> Any:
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
        works = {OURS: ours, "for each row": statement_for_each_row, "reused": statement_reused}
        return speed_ups(works, repeats)
    finally:
        table.drop(engine)
        engine.dispose()
