"""Strings that differ only in their digits, as timestamps, ids and their URLs do.

All the digits of such a string spell one number, and the string is stored as a difference.
"""

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.cpython.unicode import PyUnicode_New
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.libc.stdint import int64_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy

from graphexport.errors import FormatError

MAX_PLACE = cython.declare(int64_t, 1_000_000_000_000_000_000)


@cython.cfunc
@cython.exceptval(check=False)
def outline(text: cython.p_const_char, size: cython.Py_ssize_t) -> uint32_t:
    """Hash 8 to 255 bytes, with all digits alike. The low byte is `size`. Non-ASCII gives 0."""
    ones: uint64_t = 0x0101010101010101
    code: uint64_t = 0
    word: uint64_t = 0
    bits: uint64_t = 0
    i: cython.Py_ssize_t
    for i in range(0, size, 8):
        memcpy(cython.address(word), text + min(i, size - 8), 8)
        bits |= word
        digits: uint64_t = (word + 0x50 * ones) & ~(word + 0x46 * ones) & 0x80 * ones
        word &= ~((digits >> 7) * 0x0F)
        code = (code << 5 | code >> 59) + word
    if bits & 0x80 * ones:
        return 0
    return (code * cython.cast(uint64_t, 0x9E3779B97F4A7C15) >> 40) << 8 | size


@cython.cfunc
@cython.exceptval(check=False)
def digit_difference(
    model: cython.p_const_char,
    text: cython.p_const_char,
    size: cython.Py_ssize_t,
    difference: cython.pointer[int64_t],
) -> cython.bint:
    """Whether two ASCII strings of one size differ only among their last 18 digits."""
    same: cython.Py_ssize_t = 0
    while same + 8 <= size and memcmp(model + same, text + same, 8) == 0:
        same += 8
    total: int64_t = 0
    place: int64_t = 1
    i: cython.Py_ssize_t
    for i in range(size - 1, same - 1, -1):
        old: cython.uchar = model[i] - 48
        new: cython.uchar = text[i] - 48
        if old < 10 and new < 10 and place < MAX_PLACE:
            total += place * (new - old)
            place *= 10
        elif old != new:
            return False
    difference[0] = total
    return True


@cython.cfunc
def renumber(model: object, difference: int64_t) -> object:
    original = cython.cast(Object, model)
    if not py.PyUnicode_IS_COMPACT_ASCII(original) or not -MAX_PLACE < difference < MAX_PLACE:
        raise FormatError("a renumbered string has an unfit model or difference")
    i: cython.Py_ssize_t = py.PyUnicode_GET_LENGTH(original)
    text = PyUnicode_New(i, 127)
    out = py.ascii_data(cython.cast(Object, text))
    memcpy(out, py.ascii_data(original), i)
    while difference and i:
        i -= 1
        digit: cython.uchar = out[i] - 48
        if digit < 10:
            difference += digit
            rest: cython.int = difference % 10
            difference = difference // 10 - (rest < 0)
            out[i] = 48 + rest + 10 * (rest < 0)
    if difference:
        raise FormatError("a renumbered string has too few digits for its difference")
    return text
