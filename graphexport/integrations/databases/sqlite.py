"""Read a crawler's SQLite database: read-only, and in pages, so that the crawler can go on."""

import datetime as dt
import shutil
import sqlite3
import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

from graphexport.errors import FormatError, OptionError
from graphexport.files.compression import compression_of
from graphexport.files.urls import scheme_of
from graphexport.formats.base.options import SourceOptions, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.base.source import Source
from graphexport.formats.json.parse import json_value

EVERY_PROJECT = "*"
PAGE_ROWS = 1000
PAGE_BYTES = 1 << 22


class SqliteSource(Source):
    @options_class
    class Options(SourceOptions):
        project: str | None = None

    options: Options
    cost = None

    def __init__(self, location: Location, **options: Any) -> None:
        super().__init__(location, **options)
        self.project = None if self.options.project is None else str(self.options.project)
        self._fraction: float | None = None

    def fraction(self) -> float | None:
        return self._fraction

    @cached_property
    def tables(self) -> list[str]:
        query = "SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY name"
        return [name for (name,) in self.query(query)]

    def columns(self, table: str) -> list[str]:
        if table not in self.tables:
            return []
        return [name for (name,) in self.query("SELECT name FROM pragma_table_info(?)", table)]

    def query(self, sql: str, *parameters: Any) -> list[Any]:
        with self._reporting():
            return self._connection.execute(sql, parameters).fetchall()

    def rows(self, table: str, columns: list[str], having: str | None = None) -> Iterator[Any]:
        """The rowid and `columns` of each row, or of those in which `having` is not null.

        The last column is the one that may be large. No lock is held between pages, since SQLite
        would keep the crawler from writing for as long.
        """
        if missing := [name for name in columns if name not in self.columns(table)]:
            raise self.fault(f"table {table}: it lacks the columns {', '.join(missing)}")
        quoted = '"' + table.replace('"', '""') + '"'
        sql = (
            f"SELECT rowid, {', '.join(columns)} FROM {quoted} "
            f"WHERE rowid >= ? AND {having or 'rowid'} IS NOT NULL ORDER BY rowid LIMIT {PAGE_ROWS}"
        )
        ((start, last),) = self.query(
            f"SELECT (SELECT min(rowid) FROM {quoted}), (SELECT max(rowid) FROM {quoted})"
        )
        while page := self._page(sql, start):
            self._fraction = min(max(page[-1][0] / max(last, 1), 0), 1)
            for row in page:
                if self._is_metered and type(row[-1]) in (str, bytes):
                    self.memory.add(row[-1].encode() if type(row[-1]) is str else row[-1])
                yield row
            start = page[-1][0] + 1

    def chosen(self, projects: Collection[str]) -> list[str]:
        """The projects to read. Where there are several, they must be asked for."""
        if self.project in projects:
            return [str(self.project)]
        if self.project == EVERY_PROJECT or (self.project is None and len(projects) <= 1):
            return list(projects)
        problem = "several projects" if self.project is None else f"no project {self.project!r}"
        raise OptionError(
            f"{self.name} has {problem}; name one of these with --project, "
            f"or all with --project '{EVERY_PROJECT}': {_listed(projects)}"
        )

    def not_a(self, expected: str) -> FormatError:
        return self.fault(f"this is not {expected}; its tables: {_listed(self.tables)}")

    def fault_in(self, row: str, error: FormatError) -> FormatError:
        """A database has rows where other files have lines, so the row goes into the reason."""
        return self.fault(f"{row}: {error.reason}", hint=error.hint)

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        if self.path and scheme_of(self.path):
            raise OptionError("a crawler's database is read from its file, not from a URL")
        if self.path and Path(self.path).is_file() and not compression_of(self.path):
            path = Path(self.path)
        else:  # SQLite can't read a pipe, or a compressed file.
            path = Path(self.resources.enter_context(tempfile.TemporaryDirectory()), "copy")
            with path.open("wb") as copy:
                shutil.copyfileobj(self.file, copy)
        connection = sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", timeout=30, uri=True)
        return self.resources.enter_context(closing(connection))

    def _page(self, sql: str, start: int) -> list[Any]:
        page, size = [], 0
        with self._reporting(), closing(self._connection.execute(sql, [start])) as cursor:
            for row in cursor:
                page.append(row)
                size += len(row[-1]) if type(row[-1]) in (str, bytes) else 0
                if size >= PAGE_BYTES:
                    break
        return page

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OverflowError) as error:
            raise self.fault(f"SQLite can't read it: {error!s:.200}") from None


def from_json(cell: Any, column: str) -> Any:
    if type(cell) not in (str, bytes):
        raise FormatError(f"{column} should be JSON text, but is {cell!r}")
    try:
        return json_value(cell.encode() if type(cell) is str else cell)
    except FormatError as error:
        # Its line is one of the cell's, and not of the file's.
        raise FormatError(f"{column}: {error}") from None


def from_epoch(cell: Any, column: str, per_second: int = 1) -> dt.datetime | None:
    try:
        return None if cell is None else dt.datetime.fromtimestamp(cell / per_second, dt.UTC)
    except (TypeError, ValueError, OverflowError, OSError):
        raise FormatError(f"{column} should be a time since 1970, but is {cell!r:.80}") from None


def _listed(names: Collection[str]) -> str:
    return ", ".join(list(names)[:30]) + (", ..." if len(names) > 30 else "") or "(none)"
