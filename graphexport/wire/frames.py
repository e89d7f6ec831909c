"""Frames: the checksummed unit of a file.

    file  = (SIGNATURE frame)...
    frame = kind:u8 length:varint header_check:u32 payload check:u32

The header has a check of its own, so a damaged length is never taken for a file cut short.
"""

from typing import Any

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.stdint import uint8_t
from cython.cimports.libc.string import memcpy
from xxhash import xxh3_64_intdigest

from graphexport.errors import FormatError

MAGIC = b"\x89GX"
VERSION = 1
SIGNATURE = MAGIC + bytes([VERSION])
VALUE_FRAME = ord("V")
"""One whole value: what `dumps` writes."""

_LONE_START = cython.declare(bytes, SIGNATURE + bytes([VALUE_FRAME]))

CHECK_SIZE = 4
MAX_HEADER_SIZE = 1 + 9 + CHECK_SIZE


class CutShortError(FormatError):
    """The input ends inside a signature or frame that is sound as far as it goes."""


def check_signature(data: Any, origin: int = 0) -> None:
    """Refuse `data` unless it starts with the signature; `origin` is its offset in the file."""
    start = bytes(data[:4])
    if start == SIGNATURE:
        return
    if SIGNATURE.startswith(start):
        cause = "the file ends inside its signature" if start else "the file is empty"
        raise CutShortError(f"at byte {origin + len(start)}: {cause}")
    if not start.startswith(MAGIC):
        raise FormatError(f"at byte {origin}: not a graphexport file (it starts with {start!r})")
    raise FormatError(
        f"at byte {origin + 3}: format version {start[3]}, but this release reads version "
        f"{VERSION}; upgrade graphexport, unless the file is damaged"
    )


def pack_frame(kind: cython.uchar, payload: bytes, prefix: bytes = b"") -> bytes:
    """Return `prefix` and then one frame."""
    frame: bytes = open_frame(kind, len(payload), prefix)
    start: cython.Py_ssize_t = len(frame) - len(payload) - 4
    memcpy(PyBytes_AS_STRING(frame) + start, PyBytes_AS_STRING(payload), len(payload))
    seal_frame(frame, len(payload))
    return frame


@cython.cfunc
def open_frame(kind: cython.uchar, length: cython.Py_ssize_t, prefix: bytes) -> bytes:
    """Return `prefix` and a frame, whose payload the caller fills in before `seal_frame`."""
    header = cython.declare(uint8_t[16])
    header[0] = kind
    size: cython.Py_ssize_t = 1
    rest: cython.Py_ssize_t = length
    while rest >= 0x80:
        header[size] = (rest & 0x7F) | 0x80
        rest >>= 7
        size += 1
    header[size] = rest
    size += 1
    _put_check(header + size, cython.cast(cython.p_char, header)[:size])
    size += 4
    frame: bytes = PyBytes_FromStringAndSize(cython.NULL, len(prefix) + size + length + 4)
    memcpy(PyBytes_AS_STRING(frame), PyBytes_AS_STRING(prefix), len(prefix))
    memcpy(PyBytes_AS_STRING(frame) + len(prefix), header, size)
    return frame


@cython.cfunc
def seal_frame(frame: bytes, length: cython.Py_ssize_t) -> cython.int:
    end: cython.Py_ssize_t = len(frame) - 4
    check = cython.cast(cython.p_uchar, PyBytes_AS_STRING(frame)) + end
    return _put_check(check, _slice(frame, end - length, end))


@cython.ccall
def unpack_header(data: bytes, start: cython.Py_ssize_t, origin: Any = 0) -> tuple[int, int, int]:
    """Check the header at `data[start]`; return its kind, and where its payload starts and ends.

    `origin` is the offset of `data` in the file, for messages.
    """
    raw: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(data))
    end: cython.Py_ssize_t = start + 1
    length: cython.ulonglong = 0
    shift: cython.int = 0
    while True:
        if start < 0 or end + 5 > len(data):
            raise CutShortError(f"at byte {origin + start}: the file ends inside a frame header")
        length |= cython.cast(cython.ulonglong, raw[end] & 0x7F) << shift
        shift += 7
        end += 1
        if raw[end - 1] < 0x80 or shift == 63:
            break
    if not _has_check(raw + end, data[start:end]):
        raise FormatError(f"at byte {origin + start}: a frame header fails its checksum")
    return raw[start], end + 4, end + 4 + length


@cython.ccall
def unpack_frame(data: bytes, start: cython.Py_ssize_t, origin: Any = 0) -> tuple[int, Any, int]:
    """Check the frame at `data[start]`; return its kind, its payload and where it ends.

    The payload is bytes, or a view of `data` where a copy would cost more.
    """
    kind, first, last = unpack_header(data, start, origin)
    if last > len(data) - 4:
        raise CutShortError(
            f"at byte {origin + start}: the file ends {last + 4 - len(data)} bytes before "
            "the end of this frame"
        )
    end: cython.Py_ssize_t = last
    payload = _slice(data, first, end)
    if not _has_check(cython.cast(cython.p_uchar, PyBytes_AS_STRING(data)) + end, payload):
        raise FormatError(f"at byte {origin + start}: a frame fails its checksum")
    return kind, payload, end + 4


@cython.cfunc
def lone_payload(data: bytes) -> object:
    """The payload of a file that is one value frame; None if it starts or goes on otherwise."""
    if not data.startswith(_LONE_START):
        return None
    _, payload, end = unpack_frame(data, 4)
    return payload if end == len(data) else None


@cython.cfunc
def _slice(data: bytes, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> Any:
    return data[start:end] if end - start < 4096 else memoryview(data)[start:end]


@cython.cfunc
def _put_check(out: cython.p_uchar, data: Any) -> cython.int:
    check: cython.ulonglong = xxh3_64_intdigest(data)
    i: cython.int
    for i in range(4):
        out[i] = (check >> (8 * i)) & 0xFF
    return 0


@cython.cfunc
def _has_check(stored: cython.p_uchar, data: Any) -> cython.bint:
    check: cython.ulonglong = xxh3_64_intdigest(data)
    i: cython.int
    for i in range(4):
        check ^= cython.cast(cython.ulonglong, stored[i]) << (8 * i)
    return check & 0xFFFFFFFF == 0
