"""Sort plain scalars, or flat tuples of them, by 64-bit words.

`sorted` follows several pointers to compare two tuples, and so misses the cache in a large set.
Here each member gives a word that orders it, and only members that tie are asked for the next.
"""

from typing import Any

import cython
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Malloc
from cython.cimports.libc.stdlib import qsort
from cython.cimports.libc.string import memcpy

_MOST_COLUMNS = cython.declare(cython.Py_ssize_t, 64)
_SIGN = cython.declare(cython.ulonglong, 1 << 63)

# Bits for each character in a word, which holds its code plus one, or zero beyond the end.
_NARROW = cython.declare(cython.int, 9)
_WIDE = cython.declare(cython.int, 21)


def sorted_rows(members: list[Any]) -> list[Any] | None:
    """Sort rows that all have the same type in each column, or return None for other members.

    The types are str, bytes, int and float, and a scalar is a row of one. Floats are ordered by
    their bits, which gives NaN and -0.0 a place too.
    """
    if len(members) < 2:
        return members
    kinds = [type(cell) for cell in members[0]] if type(members[0]) is tuple else [type(members[0])]
    if not 0 < len(kinds) < _MOST_COLUMNS:
        return None
    for kind in kinds:
        if kind is not str and kind is not int and kind is not float and kind is not bytes:
            return None
    has_big_integer: cython.int = 0
    if not _are_rows(members, kinds, cython.address(has_big_integer)):
        return None
    if has_big_integer and float in kinds:
        return None
    if has_big_integer or (type(members[0]) is not tuple and kinds[0] is not float):
        return sorted(members)  # For lone text and integers, it is as fast.
    pairs = cython.cast(cython.pointer[cython.ulonglong], PyMem_Malloc(16 * len(members)))
    if not pairs:
        raise MemoryError
    try:
        _sort(members, kinds, pairs)
        return [members[pairs[2 * at + 1]] for at in range(len(members))]
    finally:
        PyMem_Free(pairs)


@cython.cfunc
def _are_rows(members: list[Any], kinds: list[Any], has_big_integer: cython.p_int) -> cython.bint:
    cls = type(members[0])
    overflow: cython.int = 0
    column: cython.Py_ssize_t
    for member in members:
        if type(member) is not cls or (cls is tuple and len(member) != len(kinds)):
            return False
        for column in range(len(kinds)):
            cell = _cell(member, column)
            if type(cell) is not kinds[column]:
                return False
            if type(cell) is int:
                PyLong_AsLongLongAndOverflow(cell, cython.address(overflow))
                has_big_integer[0] |= overflow != 0
    return True


@cython.cfunc
@cython.inline
def _cell(member: Any, column: cython.Py_ssize_t) -> Any:
    return cython.cast(tuple, member)[column] if type(member) is tuple else member


@cython.cfunc
def _sort(
    members: list[Any], kinds: list[Any], pairs: cython.pointer[cython.ulonglong]
) -> cython.int:
    """Each pair is a word and the position of its member."""
    start: cython.Py_ssize_t
    stop: cython.Py_ssize_t
    column: cython.Py_ssize_t
    offset: cython.Py_ssize_t
    for start in range(len(members)):
        pairs[2 * start + 1] = start
    ties: list[Any] = [(0, len(members), 0, 0)]
    while ties:
        start, stop, column, offset = ties.pop()
        bits: cython.int = _NARROW
        if not _fill(members, pairs + 2 * start, stop - start, column, offset, bits):
            bits = _WIDE
            _fill(members, pairs + 2 * start, stop - start, column, offset, bits)
        if _end_of_tie(pairs, start, stop) < stop:
            qsort(pairs + 2 * start, stop - start, 16, _compare)
        is_text: cython.bint = kinds[column] is str or kinds[column] is bytes
        while start < stop:
            end: cython.Py_ssize_t = _end_of_tie(pairs, start, stop)
            if end - start > 1:
                if is_text and pairs[2 * start] & ((1 << bits) - 1):
                    ties.append((start, end, column, offset + 63 // bits))
                elif column + 1 < len(kinds):
                    ties.append((start, end, column + 1, 0))
            start = end
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _end_of_tie(
    pairs: cython.pointer[cython.ulonglong], start: cython.Py_ssize_t, stop: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    """Return the end of the run of equal words that begins at `start`."""
    end: cython.Py_ssize_t = start + 1
    while end < stop and pairs[2 * end] == pairs[2 * start]:
        end += 1
    return end


@cython.cfunc
def _fill(
    members: list[Any],
    pairs: cython.pointer[cython.ulonglong],
    count: cython.Py_ssize_t,
    column: cython.Py_ssize_t,
    offset: cython.Py_ssize_t,
    bits: cython.int,
) -> cython.bint:
    """Set each pair's word; fail if a character needs more bits."""
    at: cython.Py_ssize_t
    for at in range(count):
        cell = _cell(members[pairs[2 * at + 1]], column)
        if type(cell) is int or type(cell) is float:
            pairs[2 * at] = _number_word(cell)
        else:
            pairs[2 * at] = _text_word(cell, offset, bits)
            if pairs[2 * at] == _SIGN:
                return False
    return True


@cython.cfunc
def _number_word(number: Any) -> cython.ulonglong:
    word: cython.ulonglong = 0
    if type(number) is int:
        whole: cython.longlong = number
        return cython.cast(cython.ulonglong, whole) ^ _SIGN
    real: cython.double = number
    memcpy(cython.address(word), cython.address(real), 8)
    return ~word if word & _SIGN else word | _SIGN


@cython.cfunc
def _text_word(text: Any, offset: cython.Py_ssize_t, bits: cython.int) -> cython.ulonglong:
    """Pack the characters from `offset` into a word, or return `_SIGN` if one does not fit."""
    word: cython.ulonglong = 0
    size: cython.Py_ssize_t = len(text)
    at: cython.Py_ssize_t
    for at in range(offset, offset + 63 // bits):
        code: cython.uint = 0
        if at < size and type(text) is str:
            code = 1 + ord(cython.cast(str, text)[at])
        elif at < size:
            code = 1 + cython.cast(cython.uchar, cython.cast(bytes, text)[at])
        if code >> bits:
            return _SIGN
        word = word << bits | code
    return word


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _compare(left: cython.p_const_void, right: cython.p_const_void) -> cython.int:
    first: cython.ulonglong = cython.cast(cython.pointer[cython.ulonglong], left)[0]
    second: cython.ulonglong = cython.cast(cython.pointer[cython.ulonglong], right)[0]
    return (first > second) - (first < second)
