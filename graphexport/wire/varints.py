"""Write varints to a byte array, and read varints and runs of bytes from a cursor."""

import cython
from cython.cimports.graphexport.wire.arrays import ByteArray, reserve
from cython.cimports.graphexport.wire.varints import Cursor
from cython.cimports.libc.stdint import uint64_t

from graphexport.errors import FormatError


@cython.cfunc
@cython.exceptval(-1)
def put_varint(target: cython.pointer[ByteArray], value: uint64_t) -> cython.int:
    reserve(target, 10)
    out: cython.p_uchar = target.items + target.count
    while value >= 0x80:
        out[0] = value | 0x80
        value >>= 7
        out += 1
    out[0] = value
    target.count = out + 1 - target.items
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
