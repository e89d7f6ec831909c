"""Upsert items into a table of SQLite or PostgreSQL."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from typing import Any

from graphexport.errors import ExportError, OptionError
from graphexport.formats.base.exporter import Exporter, TargetError
from graphexport.formats.base.notation import Notation
from graphexport.formats.base.registry import Location, is_url
from graphexport.formats.base.selection import Names, names_of
from graphexport.formats.base.source import Entry
from graphexport.formats.base.tree import Expander
from graphexport.formats.json.write import encode_tree
from graphexport.formats.sql.tables import TABLES, Row

try:
    import sqlalchemy
except ImportError:
    raise OptionError("SQL needs SQLAlchemy: pip install SQLAlchemy") from None


class SqlExporter(Exporter):
    """A column for each field; an item sets the columns that it has, in the row of its `key`.

    Each buffer is committed, unless `atomic` makes the whole export one transaction.
    """

    is_text = False
    keeps_provenance = True

    def __init__(
        self,
        file: Location,
        *,
        table: str | None = None,
        key: Names | bool | None = None,
        nan: str = "error",
        **options: Any,
    ) -> None:
        super().__init__(file, **options)
        self.key = ["_key"] if key is True else names_of(key or None)
        if not table or not self.key:
            raise OptionError(
                "SQL needs --table, and --key so that a second run adds no duplicates"
            )
        self.table = table
        self._url = _parsed(self.path)
        self._table_class = TABLES[self._url.get_backend_name()]
        self.notation = self._table_class.notation
        self._json = Expander(Notation(nan=nan), self.fields, self.limits)

    def begin(self) -> None:
        self._replaces = False
        try:
            engine = sqlalchemy.create_engine(self._url, isolation_level="AUTOCOMMIT")
        except (ImportError, sqlalchemy.exc.ArgumentError) as error:
            hint = 'for PostgreSQL, pip install "psycopg[binary]"'
            raise OptionError(f"no driver for {self._url.drivername} ({error}); {hint}") from None
        self._driver = engine.dialect.loaded_dbapi
        if self._url.get_backend_name() == "sqlite" and self._url.database:
            self.resources.enter_context(_removed_on_error(self._url.database))
        self.resources.callback(engine.dispose)
        with self._reporting():
            # Python's sqlite3 leaves DDL out of its transactions, so these are begun by hand.
            # Closing the connection rolls back what is not committed.
            self._connection = self.resources.enter_context(engine.connect())
            self._table = self._table_class(self._connection, self.table, self.key)
            self._table.execute(self._table.begin)
            self._table.prepare()
            if not self.atomic:
                self._table.execute("COMMIT")

    def write_entry(self, entry: Entry) -> None:
        item = entry.item
        if entry.key is not None and self.takes_keys and len(self.key) == 1:
            item = {self.key[0]: entry.key, **self.fields.row(item)}
        self.write_item(item)

    def write_item(self, item: Any) -> None:
        tree = self.plain(item)
        row = tree.copy() if type(tree) is dict else {"value": tree}
        for name in self.key:
            if row.get(name) is None or type(row[name]) in (dict, list):
                raise ExportError(f"the key {name!r} is missing, null or not a single value")
        self._table.make_storable(row, self._as_json)
        self.buffer((self.position, row), self.plain_size)

    def write_buffer(self, buffer: list[tuple[int, Row]]) -> None:
        if not buffer:
            return
        with self._reporting():
            if not self.atomic:
                self._table.execute(self._table.begin)
            refusals = []
            if self._attempt([row for _, row in buffer], self._driver.Error):
                faults = (self._driver.IntegrityError, self._driver.DataError)
                refusals = [(position, self._attempt([row], faults)) for position, row in buffer]
            if not self.atomic:
                self._table.execute("COMMIT")
        errors = [error.at(position=position) for position, error in refusals if error]
        self._report_refusals(errors)

    def end(self) -> None:
        self.flush()
        if self.atomic:
            with self._reporting():
                self._table.execute("COMMIT")

    def _as_json(self, name: str, value: Any) -> bytes:
        return encode_tree(self._json.expand({name: value}, self.position)[name])

    def _attempt(self, rows: list[Row], faults: Any) -> ExportError | None:
        """Store all of `rows` or, where that meets one of `faults`, none."""
        self._table.execute("SAVEPOINT batch")
        refusal = None
        try:
            self._table.upsert(rows)
        except (sqlalchemy.exc.DBAPIError, self._driver.Error) as error:
            if not isinstance(getattr(error, "orig", error), faults):
                raise
            refusal = ExportError(f"the database refuses it: {_cause(error)}")
            try:
                self._table.execute("ROLLBACK TO SAVEPOINT batch")
            except sqlalchemy.exc.SQLAlchemyError:
                raise error from None
            self._table.read_columns()
        self._table.execute("RELEASE SAVEPOINT batch")
        return refusal

    def _report_refusals(self, errors: list[ExportError]) -> None:
        self.exported -= len(errors)
        if self.on_error is None and len(errors) > 1:
            self.failed += len(errors) - 1
            errors = [ExportError(f"{errors[0]} (and {len(errors) - 1:,} more items)")]
        for error in errors:
            self.reject(error)

    @contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except (sqlalchemy.exc.SQLAlchemyError, self._driver.Error) as error:
            place = f"{self._url.database}, table {self.table}"
            raise TargetError(f"{place}: {_cause(error)}") from None


def _parsed(target: str | None) -> sqlalchemy.URL:
    """Messages never show the URL, which may hold a password."""
    if target is None:
        raise OptionError("SQL needs a database URL, such as sqlite:///shop.db")
    if not is_url(target):
        return sqlalchemy.URL.create("sqlite", database=target)
    try:
        url = sqlalchemy.make_url(target)
    except (sqlalchemy.exc.ArgumentError, ValueError):
        raise OptionError("the database URL is malformed") from None
    if url.get_backend_name() == "postgres":
        url = url.set(drivername=url.drivername.replace("postgres", "postgresql", 1))
    if url.drivername == "postgresql" and not find_spec("psycopg2"):
        url = url.set(drivername="postgresql+psycopg")  # SQLAlchemy 2.0 would look for psycopg2.
    if url.get_backend_name() not in TABLES:
        raise OptionError(f"a URL must start with sqlite or postgresql, not {url.drivername}")
    if url.get_backend_name() == "sqlite" and (url.host or url.database in (None, "", ":memory:")):
        raise OptionError("an SQLite URL names a file after three slashes: sqlite:///shop.db")
    return url


def _cause(error: Exception) -> str:
    """The driver's own first line, without the statement and rows that SQLAlchemy adds."""
    return str(getattr(error, "orig", error)).partition("\n")[0][:300]


@contextmanager
def _removed_on_error(path: str) -> Iterator[None]:
    existed = os.path.lexists(path)
    try:
        yield
    except BaseException:
        with suppress(OSError):
            if not existed and os.path.getsize(path) == 0:
                os.unlink(path)
        raise
