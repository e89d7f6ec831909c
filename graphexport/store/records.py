"""The records of an item file, each in a frame of its own. See spec/container.md."""

import struct
from collections.abc import Iterable
from typing import Any, NamedTuple

from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.encode.values import encode_value
from graphexport.errors import FormatError
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model import Classes

START, BLOCK, SEEN, KEYS, END = b"SBNKE"

KeySource = str | bool | None
"""A field's name; True where keys come from elsewhere; None in a run without keys."""

FRAME_ENTRY = struct.Struct("<BQI")
"""One frame in a run's index: its kind, its size and its count."""


class Start(NamedTuple):
    run: int
    requires: int
    started: int
    key: KeySource
    base: int


class Items(NamedTuple):
    run: int
    size: int
    first: int
    key: KeySource
    classes: bytes | None
    aliases: bytes | None
    notes: bytes | None
    payload: bytes


class Seen(NamedTuple):
    run: int
    size: int
    columns: bytes


class Keys(NamedTuple):
    run: int
    size: int
    fingerprints: bytes


class End(NamedTuple):
    run: int
    requires: int
    started: int
    key: KeySource
    base: int
    ended: int | None
    frames: bytes
    classes: bytes | None
    linked: bool
    replaced: bytes | None


class Unknown(NamedTuple):
    """A kind from a later release, which a reader may skip."""

    run: int


AnyRecord = Start | Items | Seen | Keys | End | Unknown
RECORD_TYPES: dict[int, type[AnyRecord]] = {
    START: Start,
    BLOCK: Items,
    SEEN: Seen,
    KEYS: Keys,
    END: End,
}


class RecordsOnly(Classes):
    """Builds no class, even a registered one, so that items come back exactly as stored."""

    def __init__(self) -> None:
        super().__init__(records_only=True)
        self.met: set[str] = set()

    def resolve(self, name: str) -> None:
        self.met.add(name)


def pack_table(columns: list[Any], level: int) -> bytes:
    """Encode lists of equal length as one value. A column of nothing but None is left out."""
    kept = [column if column.count(None) < len(column) else None for column in columns]
    return encode_value(kept, level, DEFAULT_LIMITS, False)


def unpack_table(
    data: bytes | None, types: Iterable[frozenset[type]], limits: Limits, rows: int | None = None
) -> list[list[Any]]:
    """Decode a table whose cells may have `types`, column by column."""
    types = list(types)
    table: Any = [None] * len(types)
    if data is not None:
        roots = decode_block(data, RecordsOnly(), limits)[0]
        table = roots[0] if len(roots) == 1 else None
    if type(table) is not list or len(table) != len(types):
        raise FormatError(f"a table must have {len(types)} columns")
    if rows is None:
        rows = len(table[0]) if type(table[0]) is list else 0
    columns = [[None] * rows if column is None else column for column in table]
    for column, allowed in zip(columns, types, strict=True):
        if type(column) is not list or len(column) != rows:
            raise FormatError(f"a table's columns must have {rows} rows")
        if not allowed.issuperset(map(type, column)):
            raise FormatError("a table's column holds a value of the wrong type")
    return columns
