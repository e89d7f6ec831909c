"""One table in each kind of database: its columns, how they grow, and its fastest upsert."""

import math
import string
from collections.abc import Callable, Iterable
from datetime import date, datetime
from decimal import Decimal
from itertools import chain, groupby
from typing import Any, ClassVar

import orjson

from graphexport.errors import ExportError
from graphexport.formats.base.notation import Notation, integer_text, text_of

Row = dict[str, Any]
AsJson = Callable[[str, Any], bytes]

_ASCII_LOWER = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_MOST_CACHED_SHAPES = 10_000
# SQLITE_ERROR, as an expression in a trigger gives; _TOOBIG, _CONSTRAINT and _MISMATCH.
_SQLITE_REFUSALS = (1, 18, 19, 20)


class Table:
    begin: ClassVar[str]
    notation: ClassVar[Notation]

    def __init__(self, connection: Any, name: str, key: list[str]) -> None:
        self.connection, self.key = connection, key
        self.driver = connection.connection.driver_connection
        self.defers = False
        """Whether a constraint may refuse a row only when the transaction ends."""
        self.rolls_back = False
        """Whether a refusal may undo the whole transaction."""
        self.quote: Callable[[str], str] = connection.dialect.identifier_preparer.quote_identifier
        self.name, self.quoted = name, self.quote(name)
        self._sound_shapes: set[tuple[str, ...]] = set()

    def execute(self, statement: str, *parameters: Any) -> Any:
        return self.connection.exec_driver_sql(statement, parameters)

    def prepare(self) -> None:
        """Make sure of the table, and of the unique index that an upsert needs."""
        from sqlalchemy import inspect

        self.check_names((*self.key,))
        key = self.listed(self.key)
        inspector = inspect(self.connection)
        if not inspector.has_table(self.name):
            self.create()
            self.read_columns()
            return
        self.read_columns()
        self.add_columns([dict.fromkeys(self.key)])
        uniques = [
            inspector.get_pk_constraint(self.name)["constrained_columns"],
            *(found["column_names"] for found in inspector.get_unique_constraints(self.name)),
            *(
                found["column_names"]
                for found in inspector.get_indexes(self.name)
                if found["unique"]
            ),
        ]
        if not any({*names} == {*self.key} for names in uniques):
            index = self.quote("_".join([self.name[:30], *self.key, "key"]))
            self.execute(f"CREATE UNIQUE INDEX IF NOT EXISTS {index} ON {self.quoted} ({key})")

    def make_storable(self, row: Row, as_json: AsJson) -> None:
        shape = tuple(row)
        if shape not in self._sound_shapes:
            self.check_names(shape)
            if len(self._sound_shapes) < _MOST_CACHED_SHAPES:
                self._sound_shapes.add(shape)
        for name, value in row.items():
            kind = type(value)
            if kind is str or value is None or (kind is float and value == value):
                continue
            if kind is dict or kind is list:
                row[name] = self.json_cell(as_json(name, value))
            elif kind is not int or value.bit_length() > 63:
                row[name] = self.cell(value)

    def check_names(self, names: tuple[str, ...]) -> None:
        for name in names:
            if not name or "\0" in name:
                raise ExportError(f"{name!r:.80} can't be a column's name", hint="rename it")

    def key_of(self, row: Row) -> tuple[Any, ...]:
        return tuple(map(row.get, self.key))

    def listed(self, names: Iterable[str]) -> str:
        return ", ".join(map(self.quote, names))

    def on_conflict(self, names: Iterable[str]) -> str:
        changed = [self.quote(name) for name in names if name not in self.key]
        changes = ", ".join(f"{name} = excluded.{name}" for name in changed)
        action = f"UPDATE SET {changes}" if changes else "NOTHING"
        return f"ON CONFLICT ({self.listed(self.key)}) DO {action}"

    def is_refusal(self, error: Any) -> bool:
        """Whether the driver's `error` is the fault of the rows, and not of the database."""
        raise NotImplementedError

    def check_deferred(self) -> None:
        """Have the constraints that would wait for the commit check the rows so far."""
        self.execute("SET CONSTRAINTS ALL IMMEDIATE")
        self.execute("SET CONSTRAINTS ALL DEFERRED")

    def read_rules(self) -> None:
        """Set `defers` and `rolls_back`."""
        raise NotImplementedError

    def create(self) -> None:
        raise NotImplementedError

    def read_columns(self) -> None:
        raise NotImplementedError

    def add_columns(self, rows: list[Row]) -> None:
        raise NotImplementedError

    def upsert(self, rows: list[Row]) -> None:
        raise NotImplementedError

    def json_cell(self, data: bytes) -> Any:
        raise NotImplementedError

    def cell(self, value: Any) -> Any:
        raise NotImplementedError


class SqliteTable(Table):
    """New columns declare no type, since one would make SQLite turn "007" into 7, or 7 into "7"."""

    begin = "BEGIN IMMEDIATE"
    notation = Notation(keeps=[bytes], nan="keep", unicode_only=True)

    def is_refusal(self, error: Any) -> bool:
        return getattr(error, "sqlite_errorcode", 0) & 0xFF in _SQLITE_REFUSALS

    def read_rules(self) -> None:
        found = self.execute("SELECT 1 FROM sqlite_master WHERE sql LIKE '%ROLLBACK%'")
        self.rolls_back = bool(found.all())

    def create(self) -> None:
        key = self.listed(self.key)
        self.execute(f"CREATE TABLE {self.quoted} ({key}, PRIMARY KEY ({key}))")

    def read_columns(self) -> None:
        rows = self.execute(f"PRAGMA table_xinfo({self.quoted})")
        self._columns = {row[1].translate(_ASCII_LOWER) for row in rows}
        self._statements: dict[tuple[str, ...], str] = {}

    def check_names(self, names: tuple[str, ...]) -> None:
        super().check_names(names)
        seen: dict[str, str] = {}
        for name in names:
            if (other := seen.setdefault(name.translate(_ASCII_LOWER), name)) != name:
                reason = f"SQLite takes {other!r} and {name!r} for one column"
                raise ExportError(reason, hint="rename one")

    def add_columns(self, rows: list[Row]) -> None:
        for name in chain.from_iterable(rows):
            if name.translate(_ASCII_LOWER) not in self._columns:
                self.execute(f"ALTER TABLE {self.quoted} ADD COLUMN {self.quote(name)}")
                self._columns.add(name.translate(_ASCII_LOWER))

    def upsert(self, rows: list[Row]) -> None:
        for shape, run in groupby(rows, tuple):
            statement = self._statements.get(shape) or self._statement(shape)
            self.driver.executemany(statement, map(tuple, map(dict.values, run)))

    def _statement(self, shape: tuple[str, ...]) -> str:
        self.add_columns([dict.fromkeys(shape)])
        statement = (
            f"INSERT INTO {self.quoted} ({self.listed(shape)}) "
            f"VALUES ({', '.join('?' * len(shape))}) {self.on_conflict(shape)}"
        )
        if len(self._statements) < _MOST_CACHED_SHAPES:
            self._statements[shape] = statement
        return statement

    def json_cell(self, data: bytes) -> str:
        return data.decode()

    def cell(self, value: Any) -> Any:
        """SQLite would store NaN as NULL, and has no integer beyond 64 bits."""
        return text_of(value) if type(value) is float or type(value) is int else value


_OURS = "Typed by graphexport, which widens it as needed."
_UNTYPED = "Added by graphexport; its first value will give it a type."
_DOUBLE = "double precision"
_TYPES: dict[type, str] = {
    bool: "boolean",
    int: "bigint",
    float: _DOUBLE,
    Decimal: "numeric",
    str: "text",
    bytes: "bytea",
    date: "date",
    datetime: "timestamp with time zone",
    orjson.Fragment: "jsonb",
}
_EXACT_IN_DOUBLE = 1 << 53
# The SQLSTATE classes for the connection, the transaction, privileges, the schema and the server.
_FATAL_CLASSES = ("08", "25", "28", "3D", "3F", "40", "42", "53", "55", "57", "58", "F0", "XX")
# A field that is named like a system column or a generated one, or has the wrong type.
_BAD_FIELD_STATES = ("42701", "428C9", "42804")
# RAISE in a trigger may give any state, and row security gives that of a missing privilege.
_REFUSING_FUNCTIONS = ("exec_stmt_raise", "ExecWithCheckOptions")


class PostgresTable(Table):
    """A batch goes as one JSON parameter, so each value is parsed by its column's own type and
    is never rounded to fit. Only columns whose comment says that they are ours are widened."""

    begin = "BEGIN"
    notation = Notation(keeps=[bytes, date, datetime, Decimal], nan="keep", unicode_only=True)

    def is_refusal(self, error: Any) -> bool:
        details = getattr(error, "diag", None)
        if details is None or not details.sqlstate:
            return type(error).__name__ == "DataError"
        if details.source_function in _REFUSING_FUNCTIONS or details.sqlstate in _BAD_FIELD_STATES:
            return True
        return details.sqlstate[:2] not in _FATAL_CLASSES

    def read_rules(self) -> None:
        self.defers = bool(self.execute("SELECT 1 FROM pg_trigger WHERE tginitdeferred").first())

    def create(self) -> None:
        columns = "".join(f"{self.quote(name)} text, " for name in self.key)
        self.execute(f"CREATE TABLE {self.quoted} ({columns}PRIMARY KEY ({self.listed(self.key)}))")
        for name in self.key:
            self._comment(name, _UNTYPED)

    def read_columns(self) -> None:
        rows = self.execute(
            "SELECT attname, format_type(atttypid, NULL), col_description(attrelid, attnum) "
            "FROM pg_attribute WHERE attrelid = CAST(quote_ident(%s) AS regclass) "
            "AND attnum > 0 AND NOT attisdropped",
            self.name,
        )
        self._columns = {name: (kind, comment) for name, kind, comment in rows}

    def check_names(self, names: tuple[str, ...]) -> None:
        super().check_names(names)
        for name in names:
            if len(name.encode()) > 63:
                raise ExportError(f"PostgreSQL would cut the column name {name!r:.80} to 63 bytes")

    def add_columns(self, rows: list[Row]) -> None:
        for name in dict.fromkeys(chain.from_iterable(rows)):
            if name not in self._columns:
                self.execute(f"ALTER TABLE {self.quoted} ADD COLUMN {self.quote(name)} text")
                self._comment(name, _UNTYPED)
                self._columns[name] = "text", _UNTYPED
            kind, comment = self._columns[name]
            if comment == _UNTYPED or (comment == _OURS and kind != "text"):
                self._fit(name, [row.get(name) for row in rows])

    def upsert(self, rows: list[Row]) -> None:
        self.add_columns(rows)
        merged: dict[tuple[Any, ...], Row] = {}  # A statement may touch a row only once.
        for row in rows:
            key = self.key_of(row)
            merged[key] = merged[key] | row if key in merged else row
        by_shape: dict[frozenset[str], list[Row]] = {}
        for row in merged.values():
            by_shape.setdefault(frozenset(row), []).append(row)
        for group in by_shape.values():
            names = self.listed(group[0])
            self.execute(
                f"INSERT INTO {self.quoted} ({names}) SELECT {names} FROM json_populate_recordset"
                f"(CAST(NULL AS {self.quoted}), CAST(%s AS json)) {self.on_conflict(group[0])}",
                _as_parameter(group),
            )

    def json_cell(self, data: bytes) -> orjson.Fragment:
        return orjson.Fragment(data)

    def cell(self, value: Any) -> Any:
        return Decimal(integer_text(value)) if type(value) is int else value

    def _fit(self, name: str, values: list[Any]) -> None:
        """Give a column the narrowest type that holds its old values and these."""
        old, comment = self._columns[name]
        kinds = {_TYPES[kind] for kind in set(map(type, values)) - {type(None)}}
        if not kinds:
            return
        if comment == _OURS or self._exists(f"{self.quote(name)} IS NOT NULL"):
            kinds.add(old)
        if kinds == {"bigint", _DOUBLE} and self._fits_double(name, values):
            kinds = {_DOUBLE}
        elif len(kinds) > 1:
            kinds = {"numeric" if kinds <= {"bigint", _DOUBLE, "numeric"} else "text"}
        [new], column = kinds, self.quote(name)
        if new != old:
            change = f"{column} TYPE {new} USING CAST(CAST({column} AS text) AS {new})"
            self.execute(f"ALTER TABLE {self.quoted} ALTER COLUMN {change}")
        if comment != _OURS:
            self._comment(name, _OURS)
        self._columns[name] = new, _OURS

    def _fits_double(self, name: str, values: list[Any]) -> bool:
        if any(type(value) is int and abs(value) > _EXACT_IN_DOUBLE for value in values):
            return False
        too_large = f"{self.quote(name)} NOT BETWEEN -{_EXACT_IN_DOUBLE} AND {_EXACT_IN_DOUBLE}"
        return self._columns[name][0] != "bigint" or not self._exists(too_large)

    def _exists(self, condition: str) -> bool:
        return bool(self.execute(f"SELECT 1 FROM {self.quoted} WHERE {condition} LIMIT 1").first())

    def _comment(self, name: str, comment: str) -> None:
        self.execute(f"COMMENT ON COLUMN {self.quoted}.{self.quote(name)} IS '{comment}'")


def _as_parameter(rows: list[Row]) -> str:
    data = orjson.dumps(rows, _literal)
    if b":null" in data:  # Which is also how orjson writes NaN and the infinities.
        rows = [{name: _finite(value) for name, value in row.items()} for row in rows]
        data = orjson.dumps(rows, _literal)
    return data.decode()


def _finite(value: Any) -> Any:
    return text_of(value) if type(value) is float and not math.isfinite(value) else value


def _literal(value: Any) -> str:
    return f"\\x{value.hex()}" if type(value) is bytes else str(value)


TABLES: dict[str, type[Table]] = {"sqlite": SqliteTable, "postgresql": PostgresTable}
