"""Read ahead in a handle, and give the bytes back even if it cannot seek."""

import os
from contextlib import suppress
from typing import Any
from weakref import WeakKeyDictionary

from graphexport.files.streams import CHUNK_SIZE

# These say that they can seek, but do it by decompressing from the start.
_SLOW_SEEKERS = ("gzip", "bz2", "lzma", "zipfile", "zstd")

_unread: "WeakKeyDictionary[Any, tuple[int | None, bytes]]" = WeakKeyDictionary()
"""For each handle, its position when bytes were given back, and those bytes."""


def seeks_well(file: Any) -> bool:
    slow = any(name in _SLOW_SEEKERS for name in type(file).__module__.split("."))
    return not slow and hasattr(file, "seekable") and bool(file.seekable())


def read_up_to(file: Any, size: int) -> bytes:
    """Read `size` bytes, or all that are left. A size beyond the file costs no memory."""
    held = take_unread(file)
    pieces = [held[:size]]
    unread(file, held[size:])
    count = len(pieces[0])
    while count < size and (piece := file.read(min(size - count, max(CHUNK_SIZE, 16 * count)))):
        pieces.append(piece)
        count += len(piece)
    return b"".join(filter(None, pieces))


def unread(file: Any, data: bytes) -> None:
    """Have the next read by this module begin with `data`, which was read last."""
    if data and seeks_well(file):
        file.seek(-len(data), os.SEEK_CUR)
    elif data:
        data += take_unread(file)
        _unread[file] = _position(file), data


def take_unread(file: Any) -> bytes:
    """The bytes that were given back, unless the caller has moved the handle since."""
    if not _unread or file not in _unread:
        return b""
    position, data = _unread.pop(file)
    return data if position == _position(file) else b""


def _position(file: Any) -> int | None:
    with suppress(AttributeError, OSError):
        return int(file.tell())
    return None
