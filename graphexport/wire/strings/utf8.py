"""Make a `str` from UTF-8, in one allocation of the right size and width.

CPython's decoder starts narrow, and widens and trims as it goes, which is most of the cost of
importing text. It is still used for rare or invalid input, and gives the error messages.
"""

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8, PyUnicode_New
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.libc.stdint import uint8_t, uint16_t, uint64_t
from cython.cimports.libc.string import memcpy

from graphexport.errors import FormatError

HIGH_BITS = cython.declare(uint64_t, 0x8080808080808080)


@cython.cfunc
def decode_utf8(data: cython.p_const_uchar, size: cython.Py_ssize_t) -> object:
    text: object
    if size > 1 and _is_ascii(data, size):
        text = PyUnicode_New(size, 127)
        memcpy(py.ascii_data(cython.cast(Object, text)), data, size)
        return text
    length: cython.Py_ssize_t = _wide_length(data, size)
    if length > 1:
        text = PyUnicode_New(length, 0xFFFF)
        out = py.PyUnicode_DATA(cython.cast(Object, text))
        if _widen(data, data + size, cython.cast(cython.pointer[uint16_t], out)):
            return text
    return _decode_any(cython.cast(cython.p_const_char, data), size)


@cython.cfunc
def _decode_any(data: cython.p_const_char, size: cython.Py_ssize_t) -> object:
    try:
        return PyUnicode_DecodeUTF8(data, size, "surrogatepass")
    except UnicodeDecodeError as error:
        raise FormatError(f"a string is not UTF-8: {error.reason}") from None


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _word(data: cython.p_const_uchar) -> uint64_t:
    word: uint64_t = 0
    memcpy(cython.address(word), data, 8)
    return word


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_ascii(data: cython.p_const_uchar, size: cython.Py_ssize_t) -> cython.bint:
    bits: uint64_t = 0
    i: cython.Py_ssize_t = 0
    if size < 8:
        for i in range(size):
            bits |= data[i]
        return not bits & 0x80
    while i + 32 < size and not bits & HIGH_BITS:
        bits |= _word(data + i) | _word(data + i + 8) | _word(data + i + 16) | _word(data + i + 24)
        i += 32
    while i + 8 < size and not bits & HIGH_BITS:
        bits |= _word(data + i)
        i += 8
    return not (bits | _word(data + size - 8)) & HIGH_BITS


@cython.cfunc
@cython.exceptval(check=False)
def _wide_length(data: cython.p_const_uchar, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Count the characters if a `str` needs exactly two bytes for each, and else return 0."""
    highest: cython.uchar = 0
    length: cython.Py_ssize_t = size
    start: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    while start < size:
        # A count that fits a byte lets the compiler take sixteen at a time.
        continuations: cython.uchar = 0
        for i in range(start, min(start + 240, size)):
            continuations += data[i] & 0xC0 == 0x80
            highest = max(highest, data[i])
        length -= continuations
        start += 240
    return length if 0xC4 <= highest < 0xF0 else 0


@cython.cfunc
@cython.exceptval(check=False)
def _widen(
    at: cython.p_const_uchar, end: cython.p_const_uchar, out: cython.pointer[uint16_t]
) -> cython.bint:
    """Write one character for each byte that starts one; return False at invalid input."""
    block = cython.declare(uint8_t[16])
    i: cython.int
    while at < end:
        code: cython.uint = at[0]
        if code < 0x80 and end - at >= 16 and not (_word(at) | _word(at + 8)) & HIGH_BITS:
            memcpy(block, at, 16)
            for i in range(16):
                out[i] = block[i]
            at += 16
            out += 16
            continue
        if code < 0x80:
            at += 1
        elif 0xC2 <= code < 0xE0 and end - at >= 2 and at[1] & 0xC0 == 0x80:
            code = (code & 0x1F) << 6 | at[1] & 0x3F
            at += 2
        elif code >= 0xE0 and end - at >= 3 and at[1] & 0xC0 == 0x80 and at[2] & 0xC0 == 0x80:
            code = (code & 0x0F) << 12 | (at[1] & 0x3F) << 6 | at[2] & 0x3F
            at += 3
            if code < 0x800:
                return False
        else:
            return False
        out[0] = code
        out += 1
    return True
