"""Upsert items into a table of SQLite or PostgreSQL."""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

from graphexport.errors import ExportError, GraphExportError, OptionError, StoreError
from graphexport.files.forks import withhold_from_children
from graphexport.files.replace import creating
from graphexport.files.urls import hide_passwords, scheme_of
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.lowering import Lowering
from graphexport.formats.base.notation import Notation
from graphexport.formats.base.options import ExportOptions, Names, names_of, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.json.write import encode_tree
from graphexport.formats.sql.batches import Batches, Numbered, cause_of
from graphexport.formats.sql.tables import TABLES
from graphexport.store.entry import Entry

try:
    import sqlalchemy
except ImportError:
    raise OptionError("SQL needs SQLAlchemy: pip install SQLAlchemy") from None


class SqlExporter(Exporter):
    """A column for each field; an item sets the columns that it has, in the row of its `key`.

    Each buffer is committed, unless `atomic` makes the whole export one transaction.
    """

    @options_class
    class Options(ExportOptions):
        table: str | None = None
        key: Names | bool | None = None
        nan: str = "error"

    options: Options
    is_text = False
    keeps_provenance = True
    refuses_late = True

    def __init__(self, file: Location, **options: Any) -> None:
        super().__init__(file, **options)
        table, key = self.options.table, self.options.key
        self.key = ["_key"] if key is True else names_of(key or None)
        if not table or not self.key:
            raise OptionError(
                "SQL needs --table, and --key so that a second run adds no duplicates"
            )
        self.table = table
        self._url = _parsed(self.path)
        self._table_class = TABLES[self._url.get_backend_name()]
        self.notation = self._table_class.notation
        self._json = Lowering(Notation(nan=self.options.nan), self.fields, self.options.limits)

    def begin(self) -> None:
        self._replaces = False
        try:
            engine = sqlalchemy.create_engine(self._url, isolation_level="AUTOCOMMIT")
        except (ImportError, sqlalchemy.exc.ArgumentError) as error:
            hint = 'for PostgreSQL, pip install "psycopg[binary]"'
            cause = hide_passwords(str(error))
            raise OptionError(f"no driver for {self._url.drivername} ({cause}); {hint}") from None
        self._errors = (sqlalchemy.exc.SQLAlchemyError, engine.dialect.loaded_dbapi.Error)
        if self._url.get_backend_name() == "sqlite" and "uri" not in self._url.query:
            self.resources.enter_context(creating(str(self._url.database), self.source_status))
        self.resources.callback(engine.dispose)
        with self._reporting():
            # Closing the connection rolls back what is not committed.
            connection = self.resources.enter_context(engine.connect())
            self._table = self._table_class(connection, self.table, self.key)
            if hasattr(self._table.driver, "fileno"):
                withhold_from_children(self._table.driver)
            self._batches = Batches(self._table, self._errors)
            if not self.options.atomic:
                self._batches.commit()

    def write_entries(self, entries: Iterable[Entry]) -> None:
        for entry in self.selected(entries):
            item = entry.item
            try:
                if entry.key is not None and self.takes_keys and len(self.key) == 1:
                    item = {self.key[0]: entry.key, **self.fields.row(item)}
            except GraphExportError as error:
                self.reject(error)
            else:
                self.write_items([item])

    def encode_item(self, item: Any) -> Numbered:
        row = item.copy() if type(item) is dict else {"value": item}
        for name in self.key:
            if row.get(name) is None or type(row[name]) in (dict, list):
                raise ExportError(f"the key {name!r} is missing, null or not a single value")
        self._table.make_storable(row, self._as_json)
        return self.position, row

    def write_buffer(self, buffer: list[Numbered]) -> None:
        if buffer:
            with self._reporting():
                refusals = self._batches.store(buffer)
                if not self.options.atomic:
                    refusals += self._batches.settle()
                    self._batches.commit()
            self._report_refusals(refusals)

    def settle(self) -> None:
        self.flush()
        with self._reporting():
            refusals = self._batches.settle()
        self._report_refusals(refusals)

    def end(self) -> None:
        self.settle()
        with self._reporting():
            self._batches.commit()

    def _as_json(self, name: str, value: Any) -> bytes:
        return encode_tree(self._json.lower({name: value})[name])

    def _report_refusals(self, errors: list[ExportError]) -> None:
        self.exported -= len(errors)
        if self.options.on_error is None and len(errors) > 1:
            self.failed += len(errors) - 1
            reason = f"{errors[0].reason} (and {len(errors) - 1:,} more items)"
            errors = [errors[0].recast(ExportError, reason)]
        for error in errors:
            self.reject(error)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except self._errors as error:
            place = f"{self._url.database}, table {self.table}"
            raise StoreError(cause_of(error), file=place) from None


def _parsed(target: str | None) -> sqlalchemy.URL:
    """Messages never show the URL, which may hold a password."""
    if target is None:
        raise OptionError("SQL needs a database URL, such as sqlite:///shop.db")
    if not scheme_of(target):
        return sqlalchemy.URL.create("sqlite", database=os.path.abspath(target))
    url = None
    with suppress(sqlalchemy.exc.ArgumentError, ValueError):  # Their messages quote the URL.
        url = sqlalchemy.make_url(target)
    # After a bare @ in a password, the rest would pass for the host, which messages do show.
    if url is None or (url.password and target.split(":", 2)[2].count("@") > 1):
        raise OptionError("the database URL is malformed; in a password, write @ as %40")
    if url.get_backend_name() == "postgres":
        url = url.set(drivername=url.drivername.replace("postgres", "postgresql", 1))
    if url.drivername == "postgresql" and not find_spec("psycopg2"):
        url = url.set(drivername="postgresql+psycopg")  # SQLAlchemy 2.0 would look for psycopg2.
    if url.get_backend_name() not in TABLES:
        raise OptionError(f"a URL must start with sqlite or postgresql, not {url.drivername}")
    if url.get_backend_name() == "sqlite" and (url.host or url.database in (None, "", ":memory:")):
        raise OptionError("an SQLite URL names a file after three slashes: sqlite:///shop.db")
    return url
