"""The records of an item file, each in a frame of its own. See spec/container.md.

The signature occurs at the start of each frame and nowhere else. So a search finds the frames
around any damage, and finds none inside an item, whatever that holds.
"""

import struct
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeVar, get_args

import msgpack

from graphexport.codec.decoder import decode_block
from graphexport.codec.values import encode_value
from graphexport.errors import FormatError
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model import Classes
from graphexport.store.tables import find_triple
from graphexport.wire.frames import (
    MAGIC,
    MAX_HEADER_SIZE,
    SIGNATURE,
    VALUE_FRAME,
    check_signature,
    pack_frame,
    unpack_frame,
)

START, BLOCK, SEEN, KEYS, END = b"SBNKE"

KeySource = str | bool | None
"""A field's name; True where keys come from elsewhere; None in a run without keys."""

FRAME_ENTRY = struct.Struct("<BQI")
"""One frame in a run's index: its kind, its size and its count."""

_ESCAPED_MAGIC = MAGIC + b"\0"
_MAX_FIELDS = 64
_INTEGER_LIMIT = 1 << 62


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
R = TypeVar("R", bound=AnyRecord)

_TYPES: dict[int, type[AnyRecord]] = {START: Start, BLOCK: Items, SEEN: Seen, KEYS: Keys, END: End}
_KINDS = {cls: kind for kind, cls in _TYPES.items()}
_FIELD_TYPES = {
    cls: [get_args(hint) or (hint,) for hint in cls.__annotations__.values()]
    for cls in get_args(AnyRecord)
}


class RecordsOnly(Classes):
    """Builds no class, even a registered one, so that items come back exactly as stored."""

    def __init__(self) -> None:
        super().__init__(records_only=True)
        self.met: set[str] = set()

    def resolve(self, name: str) -> None:
        self.met.add(name)


def pack_record(record: AnyRecord) -> bytes:
    """Return the frame for `record`, with its signature."""
    fields: list[object] = list(record)
    while True:
        payload = msgpack.packb(fields, unicode_errors="surrogatepass")
        if find_triple(MAGIC, payload, 0, 1) >= 0:
            payload = payload.replace(MAGIC, _ESCAPED_MAGIC)
        frame = pack_frame(_KINDS[type(record)], payload, prefix=SIGNATURE)
        if SIGNATURE not in frame[1 : MAX_HEADER_SIZE + 8] and SIGNATURE not in frame[-8:]:
            return frame
        fields.append(None)  # A checksum spells the signature; a spare field changes it.


def unpack_record(frame: bytes, offset: int) -> AnyRecord:
    """Check the frame that is at `offset` in its file, and the type of each of its fields."""
    kind, content = unpack_whole(frame, offset)
    if kind == VALUE_FRAME:
        raise FormatError(f"at byte {offset}: a lone value may only start a file")
    if find_triple(MAGIC, frame, 1, 1) >= 0:
        content = bytes(content).replace(_ESCAPED_MAGIC, MAGIC)
    try:
        fields = msgpack.unpackb(
            content, unicode_errors="surrogatepass", max_array_len=_MAX_FIELDS, max_map_len=0
        )
    except (ValueError, OverflowError):
        fields = None
    cls = _TYPES.get(kind, Unknown)
    expected = _FIELD_TYPES[cls]
    if type(fields) is not list or len(fields) < len(expected):
        raise FormatError(f"at byte {offset}: this frame holds no valid record")
    for index, types in enumerate(expected):
        value = fields[index]
        if type(value) not in types or (type(value) is int and not 0 <= value < _INTEGER_LIMIT):
            raise FormatError(f"at byte {offset}: the field {cls._fields[index]!r} is invalid")
    return tuple.__new__(cls, fields[: len(expected)])


def unpack_whole(frame: bytes, offset: int) -> tuple[int, Any]:
    """Check that these bytes are exactly one frame; return its kind and content."""
    check_signature(frame, offset)
    kind, content, end = unpack_frame(frame, len(SIGNATURE), offset)
    if end != len(frame):
        raise FormatError(f"at byte {offset}: this frame is shorter than the room it has")
    return kind, content


def pack_table(columns: list[Any], level: int) -> bytes:
    """Encode lists of equal length as one value. A column of nothing but None is left out."""
    kept = [column if any(cell is not None for cell in column) else None for column in columns]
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
