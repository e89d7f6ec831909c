"""Read the values that `dump` has written into one handle, one after another."""

from typing import Any

from graphexport.errors import FormatError
from graphexport.files.lookahead import read_up_to, unread
from graphexport.wire.frames import CHECK_SIZE, SIGNATURE, SIGNATURES, VALUE_FRAME, unpack_header

_VALUE_STARTS = tuple(signature + bytes([VALUE_FRAME]) for signature in SIGNATURES)
_START_SIZE = len(SIGNATURE) + 1
_SHORTEST_FRAME = _START_SIZE + 1 + 2 * CHECK_SIZE
_LONGEST_HEADER = _START_SIZE + 9 + CHECK_SIZE


class EndOfValuesError(FormatError, EOFError):
    """The handle has no more values. As with pickle, a loop can end on `EOFError`."""


def next_value(file: Any) -> tuple[bytes, bool]:
    """Read on through one value frame. Return the bytes read, and whether they are just that.

    A value that anything but another value follows is the first run of an item file.
    """
    data = read_up_to(file, _SHORTEST_FRAME)
    if not data:
        raise EndOfValuesError("the file is empty, or has no more values")
    if not data.startswith(_VALUE_STARTS):
        return data, False
    if data[_START_SIZE:][:1] >= b"\x80":
        data += read_up_to(file, _LONGEST_HEADER - len(data))
    try:
        size = unpack_header(data, len(SIGNATURE))[2] + CHECK_SIZE
    except FormatError:
        return data, False
    data += read_up_to(file, size - len(data))
    following = read_up_to(file, _START_SIZE)
    if len(data) == size and following in (b"", *_VALUE_STARTS):
        unread(file, following)
        return data, True
    return data + following, False
