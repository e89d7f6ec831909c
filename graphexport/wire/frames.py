"""Frames: the checksummed unit of a file.

    file  = (SIGNATURE frame)...
    frame = kind:u8 length:varint header_check:u32 payload check:u32

The header has a check of its own, so a damaged length is never taken for a file cut short.
"""

from typing import Any

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.long import PyLong_AsUnsignedLongLongMask
from cython.cimports.libc.stdint import uint8_t, uint32_t
from cython.cimports.libc.string import memcpy
from xxhash import xxh3_64_intdigest

from graphexport.errors import FormatError

MAGIC = b"\x89GX"
VERSION = 2
SIGNATURE = MAGIC + bytes([VERSION])
SIGNATURE_1 = MAGIC + b"\1"
"""A value that needs nothing of version 2 is still written as version 1."""
SIGNATURES = (SIGNATURE_1, SIGNATURE)
VALUE_FRAME = ord("V")
"""One whole value: what `dumps` writes."""

_LONE_START = cython.declare(bytes, SIGNATURE_1 + bytes([VALUE_FRAME]))
_MARKED_START = cython.declare(bytes, SIGNATURE + bytes([VALUE_FRAME]))
_xxh3 = cython.declare(object, xxh3_64_intdigest)

CHECK_SIZE = 4
MAX_HEADER_SIZE = 1 + 9 + CHECK_SIZE


class CutShortError(FormatError):
    """The input ends inside a signature or a frame, with no sign of damage before that."""


def check_signature(data: Any, origin: int = 0) -> None:
    """Refuse `data` unless it starts with the signature; `origin` is its offset in the file."""
    start = bytes(data[:4])
    if start in SIGNATURES:
        return
    if SIGNATURE.startswith(start):
        cause = "the file ends inside its signature" if start else "the file is empty"
        raise CutShortError(cause, offset=origin + len(start))
    if not start.startswith(MAGIC):
        raise FormatError(f"not a graphexport file (it starts with {start!r})", offset=origin)
    raise FormatError(
        f"format version {start[3]}, but this release reads up to version {VERSION}",
        hint="upgrade graphexport, unless the file is damaged",
        offset=origin + 3,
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
    _put_check(header + size, _header_check(header, size))
    size += 4
    frame: bytes = PyBytes_FromStringAndSize(cython.NULL, len(prefix) + size + length + 4)
    memcpy(PyBytes_AS_STRING(frame), PyBytes_AS_STRING(prefix), len(prefix))
    memcpy(PyBytes_AS_STRING(frame) + len(prefix), header, size)
    return frame


@cython.cfunc
def seal_frame(frame: bytes, length: cython.Py_ssize_t) -> cython.int:
    end: cython.Py_ssize_t = len(frame) - 4
    check = cython.cast(cython.p_uchar, PyBytes_AS_STRING(frame)) + end
    return _put_check(check, _check(_slice(frame, end - length, end)))


def unpack_header(data: bytes, start: cython.Py_ssize_t, origin: Any = 0) -> tuple[int, int, int]:
    """Check the header at `data[start]`; return its kind, and where its payload starts and ends.

    `origin` is the offset of `data` in the file, for messages.
    """
    length: cython.ulonglong = 0
    first: cython.Py_ssize_t = _read_header(data, start, origin, cython.address(length))
    return data[start], first, first + length


def unpack_frame(data: bytes, start: cython.Py_ssize_t, origin: Any = 0) -> tuple[int, Any, int]:
    """Check the frame at `data[start]`; return its kind, its payload and where it ends.

    The payload is bytes, or a view of `data` where a copy would cost more.
    """
    end: cython.Py_ssize_t = 0
    payload = _read_frame(data, start, origin, cython.address(end))
    return data[start], payload, end


@cython.cfunc
def lone_payload(data: bytes) -> object:
    """Return the payload of a file that is exactly one value frame, or None for any other file."""
    if not data.startswith(_LONE_START) and not data.startswith(_MARKED_START):
        return None
    end: cython.Py_ssize_t = 0
    payload = _read_frame(data, 4, 0, cython.address(end))
    return payload if end == len(data) else None


@cython.cfunc
def _read_header(
    data: bytes, start: cython.Py_ssize_t, origin: Any, length: cython.pointer[cython.ulonglong]
) -> cython.Py_ssize_t:
    raw: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(data))
    end: cython.Py_ssize_t = start + 1
    shift: cython.int = 0
    while True:
        if start < 0 or end + 5 > len(data):
            raise CutShortError("the file ends inside a frame header", offset=origin + start)
        length[0] |= cython.cast(cython.ulonglong, raw[end] & 0x7F) << shift
        shift += 7
        end += 1
        if raw[end - 1] < 0x80 or shift == 63:
            break
    if _stored_check(raw + end) != _header_check(raw + start, end - start):
        raise FormatError("a frame header fails its checksum", offset=origin + start)
    return end + 4


@cython.cfunc
def _read_frame(
    data: bytes, start: cython.Py_ssize_t, origin: Any, end: cython.p_Py_ssize_t
) -> object:
    length: cython.ulonglong = 0
    first: cython.Py_ssize_t = _read_header(data, start, origin, cython.address(length))
    left: cython.ulonglong = len(data) - first
    if length + 4 > left:
        raise CutShortError(
            f"the file ends {length + 4 - left} bytes before the end of this frame",
            offset=origin + start,
        )
    end[0] = first + length + 4
    payload = _slice(data, first, first + length)
    stored = cython.cast(cython.p_uchar, PyBytes_AS_STRING(data)) + first + length
    if _stored_check(stored) != _check(payload):
        raise FormatError("a frame fails its checksum", offset=origin + start)
    return payload


@cython.cfunc
def _slice(data: bytes, start: cython.Py_ssize_t, end: cython.Py_ssize_t) -> Any:
    if end - start < 4096:
        return PyBytes_FromStringAndSize(PyBytes_AS_STRING(data) + start, end - start)
    return memoryview(data)[start:end]


@cython.cfunc
def _check(data: object) -> cython.longlong:
    return cython.cast(uint32_t, PyLong_AsUnsignedLongLongMask(_xxh3(data)))


@cython.cfunc
def _header_check(header: cython.p_uchar, size: cython.Py_ssize_t) -> cython.longlong:
    return _check(cython.cast(cython.p_char, header)[:size])


@cython.cfunc
@cython.exceptval(check=False)
def _put_check(out: cython.p_uchar, check: cython.longlong) -> cython.int:
    i: cython.int
    for i in range(4):
        out[i] = check >> 8 * i & 0xFF
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _stored_check(at: cython.p_uchar) -> cython.longlong:
    return at[0] | at[1] << 8 | at[2] << 16 | cython.cast(cython.longlong, at[3]) << 24
