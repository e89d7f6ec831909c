"""Tables: lists of plain values, which the records hold as payloads."""

import datetime as dt
from collections.abc import Iterable, Sequence
from decimal import Decimal
from itertools import accumulate, pairwise
from typing import Any
from uuid import UUID

import cython

from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.encode.values import encode_value
from graphexport.errors import FormatError
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model import Classes

Cells = frozenset[type]
"""The types that a column may hold."""

INTEGERS: Cells = frozenset([int])
NAMES: Cells = frozenset([str])
KEY_SOURCES: Cells = frozenset([type(None), bool, str])
TIMES: Cells = frozenset([type(None), dt.datetime, dt.date, int, float, str])
SOURCES: Cells = frozenset([type(None), bool, str, dict])
KEYS: Cells = TIMES | {bool, bytes, Decimal, UUID, tuple}


class RecordsOnly(Classes):
    """Builds no class, even a registered one, so that items come back exactly as stored."""

    def __init__(self) -> None:
        super().__init__(records_only=True)
        self.met: set[str] = set()

    def resolve(self, name: str) -> None:
        self.met.add(name)


def pack_table(columns: Sequence[list[Any]], level: int) -> bytes | None:
    """A column of nothing but None is stored as None, and those at the end are left out."""
    kept = [column if column.count(None) < len(column) else None for column in columns]
    while kept and kept[-1] is None:
        kept.pop()
    return encode_value(kept, level, DEFAULT_LIMITS, False) if kept else None


def unpack_table(data: bytes | None, types: Sequence[Cells], limits: Limits) -> list[list[Any]]:
    """A list for each of `types`, which is empty where the column was left out."""
    columns: list[list[Any]] = [[] for _ in types]
    if data is None:
        return columns
    roots: list[Any] = decode_block(data, Classes(records_only=True), limits)[0]
    if len(roots) != 1 or type(roots[0]) is not list or len(roots[0]) > len(types):
        raise FormatError(f"a table must have at most {len(types)} columns")
    number: cython.Py_ssize_t
    for number, column in enumerate(roots[0]):
        if column is None:
            continue
        if type(column) is not list or not types[number].issuperset(map(type, column)):
            raise FormatError("a table's column holds a value of the wrong type")
        columns[number] = column
    return columns


def filled(column: list[Any], rows: int) -> list[Any]:
    """A column that must have this many rows, with None in each if it was left out."""
    if column and len(column) != rows:
        raise FormatError(f"a table's column must have {rows:,} rows")
    return column or [None] * rows


def to_gaps(ascending: Iterable[int]) -> list[int]:
    return [later - earlier for earlier, later in pairwise([0, *ascending])]


def from_gaps(gaps: list[int], limit: int) -> list[int]:
    """Ascending numbers, which must be below `limit`."""
    if not gaps:
        return gaps
    if min(gaps) < 0 or max(gaps) >= limit or (numbers := list(accumulate(gaps)))[-1] >= limit:
        raise FormatError("a table names a slot or a node that does not exist")
    return numbers
