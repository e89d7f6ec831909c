"""Growing memory to write to, cursors to read from, and varints for both.

A `Buffer` also serves as an array of any C type. Its owner calls `release`.
"""

import cython
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Realloc
from cython.cimports.graphexport.wire.buffer import Buffer, Cursor
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memset

from graphexport.errors import FormatError

KEPT_CAPACITY = cython.declare(cython.Py_ssize_t, 1 << 16)


@cython.cfunc
@cython.exceptval(check=False)
def empty() -> Buffer:
    return Buffer(cython.NULL, 0, 0)


@cython.cfunc
def reserve(buffer: cython.pointer[Buffer], extra: cython.Py_ssize_t) -> cython.p_uchar:
    """Make room for `extra` more bytes, and return where they go."""
    if buffer.size + extra >= buffer.capacity:
        capacity: cython.Py_ssize_t = max(buffer.size + extra + 64, buffer.capacity * 3 // 2)
        data: cython.p_void = PyMem_Realloc(buffer.data, capacity)
        if data == cython.NULL:
            raise MemoryError
        buffer.data = cython.cast(cython.p_uchar, data)
        buffer.capacity = capacity
    return buffer.data + buffer.size


@cython.cfunc
def extend(buffer: cython.pointer[Buffer], extra: cython.Py_ssize_t) -> cython.p_uchar:
    """Add `extra` bytes for the caller to fill."""
    added: cython.p_uchar = reserve(buffer, extra)
    buffer.size += extra
    return added


@cython.cfunc
def zeroed(buffer: cython.pointer[Buffer], size: cython.Py_ssize_t) -> cython.p_uchar:
    """Replace the contents with `size` zeros."""
    buffer.size = 0
    return cython.cast(cython.p_uchar, memset(extend(buffer, size), 0, size))


@cython.cfunc
@cython.exceptval(check=False)
def release(buffer: cython.pointer[Buffer]) -> cython.void:
    PyMem_Free(buffer.data)
    buffer[0] = empty()


@cython.cfunc
@cython.exceptval(check=False)
def recycle(buffer: cython.pointer[Buffer]) -> cython.void:
    """Empty the buffer, keeping its memory only if that is little."""
    if buffer.capacity > KEPT_CAPACITY:
        release(buffer)
    buffer.size = 0


@cython.cfunc
@cython.exceptval(-1)
def put_varint(buffer: cython.pointer[Buffer], value: uint64_t) -> cython.int:
    out: cython.p_uchar = reserve(buffer, 10)
    while value >= 0x80:
        out[0] = value | 0x80
        value >>= 7
        out += 1
    out[0] = value
    buffer.size = out + 1 - buffer.data
    return 0


@cython.cfunc
@cython.exceptval(-1)
def take_varint(cursor: cython.pointer[Cursor]) -> uint64_t:
    value: uint64_t = 0
    shift: cython.int = 0
    while cursor.at < cursor.end:
        byte: uint64_t = cursor.at[0]
        cursor.at += 1
        if shift == 63 and byte > 1:
            raise FormatError("a varint has more than 64 bits")
        value |= (byte & 0x7F) << shift
        if byte < 0x80:
            return value
        shift += 7
    raise FormatError("the data ends inside a varint")


@cython.cfunc
def take_count(
    cursor: cython.pointer[Cursor], most: cython.Py_ssize_t, what: str
) -> cython.Py_ssize_t:
    count: uint64_t = take_varint(cursor)
    if most < 0 or count > cython.cast(uint64_t, most):
        raise FormatError(f"{what} is {count}, where at most {most} is possible")
    return count


@cython.cfunc
def take(cursor: cython.pointer[Cursor], size: uint64_t) -> cython.p_const_uchar:
    """Step over `size` bytes, and return where they start."""
    if size > cython.cast(uint64_t, cursor.end - cursor.at):
        raise FormatError(f"{size} bytes are needed, and {cursor.end - cursor.at} are left")
    cursor.at += size
    return cursor.at - size
