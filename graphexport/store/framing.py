"""Put a record in its frame, and take it out again.

The signature occurs at the start of each frame and nowhere else. So a search finds the frames
around any damage, and finds none inside an item, whatever that holds.
"""

from typing import Any, get_args

import cython
import msgpack

from graphexport.errors import FormatError
from graphexport.store.records import RECORD_TYPES, AnyRecord, Unknown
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

_ESCAPED_MAGIC = MAGIC + b"\0"
_MAX_FIELDS = 64
_INTEGER_LIMIT = cython.declare(object, 1 << 62)

_KINDS = {cls: kind for kind, cls in RECORD_TYPES.items()}
_FIELD_TYPES = {
    cls: [frozenset(get_args(hint) or (hint,)) for hint in cls.__annotations__.values()]
    for cls in get_args(AnyRecord)
}


def pack_record(record: Any) -> bytes:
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
        raise FormatError("a value stands where a record should", offset=offset)
    if find_triple(MAGIC, frame, 1, 1) >= 0:
        content = bytes(content).replace(_ESCAPED_MAGIC, MAGIC)
    try:
        fields = msgpack.unpackb(
            content, unicode_errors="surrogatepass", max_array_len=_MAX_FIELDS, max_map_len=0
        )
    except (ValueError, OverflowError):
        fields = None
    cls = RECORD_TYPES.get(kind, Unknown)
    expected: list[frozenset[type]] = _FIELD_TYPES[cls]
    if type(fields) is not list or len(fields) < len(expected):
        raise FormatError("this frame holds no valid record", offset=offset)
    index: cython.Py_ssize_t
    for index in range(len(expected)):
        value = fields[index]
        is_out_of_range = type(value) is int and not 0 <= value < _INTEGER_LIMIT
        if is_out_of_range or type(value) not in expected[index]:
            raise FormatError(f"the field {cls._fields[index]!r} is invalid", offset=offset)
    return tuple.__new__(cls, fields[: len(expected)])


def unpack_whole(frame: bytes, offset: int) -> tuple[Any, Any]:
    """Check that these bytes are exactly one frame; return its kind and content."""
    if not frame.startswith(SIGNATURE):
        check_signature(frame, offset)
    kind, content, end = unpack_frame(frame, len(SIGNATURE), offset)
    if end != len(frame):
        raise FormatError("this frame is shorter than the room it has", offset=offset)
    return kind, content
