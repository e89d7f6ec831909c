"""Put a record in its frame, and take it out again.

The signature occurs at the start of each frame and nowhere else. So a search finds the frames
around any damage, and finds none inside an item, whatever that holds.
"""

from typing import Any, get_args, get_type_hints

import cython
import msgpack

from graphexport.errors import FormatError
from graphexport.store.container.records import COMMIT, RECORD_TYPES_1, AnyRecord, Commit, Unknown
from graphexport.store.key_tables import find_triple
from graphexport.wire.frames import (
    MAGIC,
    MAX_HEADER_SIZE,
    SIGNATURE,
    SIGNATURES,
    VALUE_FRAME,
    check_signature,
    pack_frame,
    unpack_frame,
)

_ESCAPED_MAGIC = MAGIC + b"\0"
_MAX_FIELDS = 64
_INTEGER_LIMIT = cython.declare(object, 1 << 62)

_FIELD_TYPES = {
    cls: [frozenset(get_args(hint) or (hint,)) for hint in get_type_hints(cls).values()]
    for cls in get_args(AnyRecord)
}


def pack_commit(commit: Commit) -> bytes:
    """Return the frame for `commit`, with its signature."""
    fields: list[object] = list(commit)
    while fields[-1] is None:
        fields.pop()
    while True:
        payload = msgpack.packb(fields, unicode_errors="surrogatepass")
        if find_triple(MAGIC, payload, 0, 1) >= 0:
            payload = payload.replace(MAGIC, _ESCAPED_MAGIC)
        frame = pack_frame(COMMIT, payload, prefix=SIGNATURE)
        edges = frame[1 : MAX_HEADER_SIZE + 8] + frame[-8:]
        if not any(signature in edges for signature in SIGNATURES):
            return frame
        fields.append(None)  # A checksum spells a signature; a spare field changes it.


def unpack_record(frame: bytes, offset: int) -> AnyRecord:
    """Check the frame that is at `offset` in its file, and the type of each of its fields."""
    kind, content = unpack_whole(frame, offset)
    if kind == VALUE_FRAME or (frame.startswith(SIGNATURE) and kind != COMMIT):
        raise FormatError("this kind of frame cannot stand here", offset=offset)
    if find_triple(MAGIC, frame, 1, 1) >= 0:
        content = bytes(content).replace(_ESCAPED_MAGIC, MAGIC)
    try:
        fields = msgpack.unpackb(
            content, unicode_errors="surrogatepass", max_array_len=_MAX_FIELDS, max_map_len=0
        )
    except (ValueError, OverflowError):
        fields = None
    cls: Any = Commit if frame.startswith(SIGNATURE) else RECORD_TYPES_1.get(kind, Unknown)
    expected: list[frozenset[type]] = _FIELD_TYPES[cls]
    if type(fields) is list and cls is Commit:
        fields += [None] * (len(expected) - len(fields))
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
    if not frame.startswith(SIGNATURES):
        check_signature(frame, offset)
    kind, content, end = unpack_frame(frame, len(SIGNATURE), offset)
    if end != len(frame):
        raise FormatError("this frame is shorter than the room it has", offset=offset)
    return kind, content
