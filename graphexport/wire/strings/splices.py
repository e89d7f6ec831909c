"""Strings that begin or end like another value of their record, as a URL does like its base.

Columns keep such strings far apart, where a zstd match from one to the other is costly.
"""

import cython
import cython.cimports.graphexport.cpython.layout as py
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.cpython.unicode import PyUnicode_AsEncodedString
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.graphexport.wire.strings.splices import Neighbours, Splice, SpliceHistory
from cython.cimports.graphexport.wire.strings.texts import Held, Texts
from cython.cimports.graphexport.wire.strings.utf8 import decode_utf8
from cython.cimports.graphexport.wire.varints import Cursor
from cython.cimports.libc.stdint import uint8_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy

from graphexport.errors import FormatError

MIN_SHARED = cython.declare(cython.Py_ssize_t, 5)
MAX_FAILURES = cython.declare(cython.int, 32)
FIRST_SEARCHES = cython.declare(cython.uint, 4)
SEARCH_PERIOD = cython.declare(cython.uint, 8)


@cython.cfunc
@cython.exceptval(check=False)
def find_splice(
    texts: Texts,
    neighbours: cython.pointer[Neighbours],
    history: cython.pointer[SpliceHistory],
    text: Held,
) -> Splice:
    """Try the last useful neighbour, and sometimes all. Give up in a column that seldom matches."""
    if history.failures >= MAX_FAILURES or text.size < MIN_SHARED:
        return Splice(0, 0, 0)
    best: Splice = _try(texts, neighbours, history.back, text)
    history.misses += not best.shared
    back: cython.int
    if not best.shared and (
        history.misses <= FIRST_SEARCHES or history.misses % SEARCH_PERIOD == 0
    ):
        for back in range(t.NEIGHBOURS):
            other: Splice = _try(texts, neighbours, back, text)
            if other.shared > best.shared:
                best, history.back = other, back
    history.failures = max(history.failures + (-2 if best.shared else 1), -8 * MAX_FAILURES)
    return best


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _try(
    texts: Texts, neighbours: cython.pointer[Neighbours], back: cython.size_t, text: Held
) -> Splice:
    if back >= neighbours.count:
        return Splice(0, 0, 0)
    entry = neighbours.entries[(neighbours.count - 1 - back) % t.NEIGHBOURS]
    other: Held = texts.find(entry)
    if not MIN_SHARED <= other.size < t.LONG_TEXT:
        return Splice(0, 0, 0)
    most: cython.Py_ssize_t = min(text.size, other.size)
    start: cython.Py_ssize_t = _common_start(text.data, other.data, most)
    end: cython.Py_ssize_t = _common_end(text.data + text.size, other.data + other.size, most)
    shared: cython.Py_ssize_t = max(start, end)
    is_str: cython.bint = texts.entries.items[entry].tag == t.STR
    if shared < MIN_SHARED or 2 * shared < most or not is_str:
        return Splice(0, 0, 0)
    return Splice(shared, other.size - shared, 2 * back + (end > start))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _common_start(
    one: cython.p_const_char, other: cython.p_const_char, most: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    if memcmp(one, other, 4):
        return 0
    size: cython.Py_ssize_t = 4
    while size + 8 <= most and memcmp(one + size, other + size, 8) == 0:
        size += 8
    while size < most and one[size] == other[size]:
        size += 1
    return size


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _common_end(
    one: cython.p_const_char, other: cython.p_const_char, most: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    if memcmp(one - 4, other - 4, 4):
        return 0
    size: cython.Py_ssize_t = 4
    while size + 8 <= most and memcmp(one - size - 8, other - size - 8, 8) == 0:
        size += 8
    while size < most and one[-1 - size] == other[-1 - size]:
        size += 1
    return size


@cython.cfunc
def splice(neighbour: object, own: Cursor) -> object:
    """Make a string from its neighbour and its own bytes, of which the first two say how."""
    if own.end - own.at < 2:
        raise FormatError("a spliced string does not say what to drop")
    keeps_end: cython.bint = own.at[0] & 1
    dropped: uint64_t = own.at[1]
    own.at += 2
    text = cython.cast(Object, neighbour)
    if type(neighbour) is not str or py.PyUnicode_GET_LENGTH(text) >= t.LONG_TEXT:
        raise FormatError("the neighbour of a spliced string is no short string")
    data: cython.p_const_char = py.ascii_data(text)
    size: uint64_t = py.PyUnicode_GET_LENGTH(text)
    if not py.PyUnicode_IS_COMPACT_ASCII(text):
        encoded = PyUnicode_AsEncodedString(neighbour, cython.NULL, "surrogatepass")
        data, size = PyBytes_AS_STRING(encoded), len(encoded)
    added: uint64_t = own.end - own.at
    if dropped > size or size - dropped + added >= t.LONG_TEXT:
        raise FormatError("a spliced string drops more than its neighbour has, or is too long")
    size -= dropped
    joined = cython.declare(uint8_t[256])
    memcpy(joined + (added if keeps_end else 0), data + (dropped if keeps_end else 0), size)
    memcpy(joined + (0 if keeps_end else size), own.at, added)
    return decode_utf8(joined, size + added)
