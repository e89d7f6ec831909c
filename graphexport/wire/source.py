"""Read a block's tokens in either layout, and turn those that are scalars into objects."""

from typing import Any

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.cpython.memoryview import PyMemoryView_GET_BUFFER
from cython.cimports.cpython.ref import Py_XDECREF, Py_XINCREF, PyObject
from cython.cimports.graphexport.wire.block import Allowance, allowance
from cython.cimports.graphexport.wire.buffer import (
    Cursor,
    empty,
    release,
    take,
    take_varint,
    zeroed,
)
from cython.cimports.graphexport.wire.digits import renumber
from cython.cimports.graphexport.wire.source import Recent
from cython.cimports.graphexport.wire.streams import Column, Streams, next_number
from cython.cimports.graphexport.wire.utf8 import decode_utf8
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memchr, memcpy

from graphexport.errors import FormatError, LimitError
from graphexport.wire.compression import decompress

STRUCTURE = object()
"""What `read` returns for a token that is no scalar; `tag` and `operand` then describe it."""

RECENT_BITS = cython.declare(cython.int, 12)
MIN_TOKENS_TO_SHARE = cython.declare(cython.Py_ssize_t, 1 << 14)


@cython.final
@cython.cclass
class Source:
    def __cinit__(self) -> None:
        self.streams = Streams()
        self.body: Any = None
        self.texts: list[Any] = []
        self.recent = empty()
        self.last_text = self.last_ref = self.values_left = self.tokens_left = 0
        self.tag = self.operand = 0

    def __dealloc__(self) -> None:
        _forget_numbers(self)

    @cython.cfunc
    def open(self, payload: object, limits: tuple[Any, ...], lone: cython.bint) -> cython.int:
        self.body = payload if type(payload) is bytes else memoryview(payload).cast("B")  # type: ignore[arg-type]
        body: Cursor = _cursor(self.body)
        stored: cython.Py_ssize_t = body.end - body.at
        allowed: Allowance = allowance(stored, limits, lone)
        layout: cython.int = t.PADDING
        while layout == t.PADDING:
            layout = take(cython.address(body), 1)[0]
        if layout > t.COLUMNS:
            raise FormatError(f"a block has the unknown layout {layout}")
        if layout == t.SERIAL_ZSTD or layout == t.COLUMNS_ZSTD:
            packed = memoryview(self.body)[stored - (body.end - body.at) :]
            self.body = decompress(packed, allowed.decoded_bytes)
            body = _cursor(self.body)
        if body.end - body.at > allowed.decoded_bytes:
            raise LimitError(f"a block passes Limits.decoded_bytes, {allowed.decoded_bytes}")
        self.streams.open(body.at, body.end - body.at, layout <= t.SERIAL_ZSTD)
        self.tokens_left = self.streams.tokens
        self.values_left = allowed.values
        self.last_ref = -2
        if self.tokens_left >= MIN_TOKENS_TO_SHARE:
            zeroed(cython.address(self.recent), cython.sizeof(Recent) << RECENT_BITS)
        return 0

    @cython.cfunc
    def read(self, column: cython.int) -> object:
        """Take the next token of a column, and return its value or STRUCTURE."""
        streams = cython.cast(cython.pointer[Column], self.streams.columns.data) + column
        tokens: cython.pointer[Cursor] = streams.tokens
        if tokens.at == tokens.end:
            raise FormatError("the block ends where a value should be")
        tag: cython.int = tokens.at[0]
        tokens.at += 1
        operand: uint64_t = 0
        if tag >= t.TAGS:
            tag, operand = t.MEANING[tag].tag, t.MEANING[tag].operand
        elif tag >= t.STR and self.streams.serial:
            operand = _serial_operand(tokens, tag)
        elif tag >= t.STR:
            operand = next_number(streams.numbers[tag])

        if tag == t.RENUMBERED:
            return _add_model(self, streams, renumber(_model(streams), operand))
        if tag >= t.FLOAT or tag == t.UINT:
            return _shared_number(self, tag, operand)
        if tag >= t.REF:
            self.tag, self.operand = tag, operand
            return STRUCTURE
        if tag == t.TEXT_REF or tag == t.NEXT_TEXT:
            return _earlier_text(self, operand if tag == t.TEXT_REF else self.last_ref + 1)
        if tag == t.ENDED_STR:
            return _add_model(self, streams, _ended_text(self, streams))
        if tag >= t.STR:
            return _add_text(self, _sized_text(self, streams.text, tag, operand))
        return None if tag == t.NONE else cython.cast(cython.bint, tag == t.TRUE)

    @cython.cfunc
    @cython.exceptval(check=False)
    def peek(self) -> cython.int:
        """The tag of the first column's next token, or -1 at its end."""
        tokens = cython.cast(cython.pointer[Column], self.streams.columns.data).tokens
        if tokens.at == tokens.end:
            return -1
        return tokens.at[0] if tokens.at[0] < t.TAGS else t.MEANING[tokens.at[0]].tag

    @cython.cfunc
    def claim(self, parts: uint64_t) -> cython.int:
        """Set tokens aside for a container's parts, before anything is allocated for them."""
        if parts > cython.cast(uint64_t, self.tokens_left):
            raise FormatError(f"{parts} values are announced, more than the block can hold")
        self.tokens_left -= parts
        return self.charge(parts)

    @cython.cfunc
    def charge(self, values: cython.Py_ssize_t) -> cython.int:
        self.values_left -= values
        if self.values_left < 0:
            raise LimitError(
                "the block expands to more values than Limits.values and Limits.expansion allow"
            )
        return 0

    @cython.cfunc
    def close(self) -> cython.int:
        self.streams.close()
        self.body = None
        _forget_numbers(self)
        del self.texts[:]
        return 0


@cython.cfunc
def _cursor(data: Any) -> Cursor:
    start = cython.cast(
        cython.p_const_uchar,
        PyBytes_AS_STRING(data)
        if type(data) is bytes
        else cython.cast(cython.p_char, PyMemoryView_GET_BUFFER(data).buf),
    )
    size: cython.Py_ssize_t = len(data)
    return Cursor(start, start + size)


@cython.cfunc
@cython.inline
def _serial_operand(tokens: cython.pointer[Cursor], tag: cython.int) -> uint64_t:
    operand: uint64_t = 0
    i: cython.int
    if tag == t.FLOAT:
        bits: cython.p_const_uchar = take(tokens, 8)
        for i in range(8):
            operand |= cython.cast(uint64_t, bits[i]) << 8 * i
        return operand
    operand = take_varint(tokens)
    return operand >> 1 ^ -(operand & 1) if tag >= t.INT else operand


@cython.cfunc
@cython.inline
def _shared_number(source: Source, tag: cython.int, operand: uint64_t) -> object:
    """In a large block, a number that occurred lately is the same object again."""
    if not source.recent.size or (tag == t.UINT and operand <= 256):
        return _number(tag, operand)
    code: uint64_t = (operand + tag) * cython.cast(uint64_t, 0x9E3779B97F4A7C15)
    recent = cython.cast(cython.pointer[Recent], source.recent.data) + (code >> 64 - RECENT_BITS)
    if recent.operand == operand and recent.tag == tag:
        return cython.cast(object, recent.number)
    number = _number(tag, operand)
    Py_XDECREF(recent.number)
    recent[0] = Recent(operand, tag, cython.cast(cython.pointer[PyObject], number))
    Py_XINCREF(recent.number)
    return number


@cython.cfunc
@cython.inline
def _number(tag: cython.int, operand: uint64_t) -> object:
    if tag == t.UINT:
        return operand
    if tag == t.INT:
        return cython.cast(int64_t, operand)
    if tag >= t.DECIMAL:
        return cython.cast(int64_t, operand) / t.POWERS_OF_TEN[tag - t.DECIMAL]
    value: cython.double = 0
    memcpy(cython.address(value), cython.address(operand), 8)
    if value != value:
        raise FormatError("a NaN is stored as a plain float")
    return value


@cython.cfunc
@cython.exceptval(check=False)
def _forget_numbers(source: Source) -> cython.void:
    recent = cython.cast(cython.pointer[Recent], source.recent.data)
    i: cython.size_t
    for i in range(source.recent.size // cython.sizeof(Recent)):
        Py_XDECREF(recent[i].number)
    release(cython.address(source.recent))


@cython.cfunc
@cython.inline
@cython.boundscheck(False)
@cython.wraparound(False)
def _earlier_text(source: Source, number: uint64_t) -> object:
    if number >= cython.cast(uint64_t, len(source.texts)):
        raise FormatError("a token refers to text that has not been read")
    source.last_ref = source.last_text = number
    return source.texts[source.last_ref]


@cython.cfunc
@cython.inline
def _add_text(source: Source, text: object) -> object:
    source.last_text = len(source.texts)
    source.texts.append(text)
    return text


@cython.cfunc
@cython.inline
def _add_model(source: Source, column: cython.pointer[Column], text: object) -> object:
    _add_text(source, text)
    column.models[column.strings % t.MODELS] = cython.cast(cython.pointer[PyObject], text)
    column.strings += 1
    return text


@cython.cfunc
@cython.inline
def _model(column: cython.pointer[Column]) -> object:
    back: cython.size_t = take(column.tokens, 1)[0] - t.INLINE[t.UINT].first
    if back >= t.MODELS or back >= column.strings:
        raise FormatError("a renumbered string has no model")
    return cython.cast(object, column.models[(column.strings - 1 - back) % t.MODELS])


@cython.cfunc
@cython.inline
def _ended_text(source: Source, column: cython.pointer[Column]) -> object:
    cursor = column.text if column.strings >= t.MODELS else cython.address(source.streams.rest)
    start: cython.p_const_uchar = cursor.at
    most: cython.Py_ssize_t = min(cursor.end - start, t.LONG_TEXT)
    end = cython.cast(cython.p_const_uchar, memchr(start, t.END, most))
    if end == cython.NULL:
        raise FormatError("a short string has no end")
    cursor.at = end + 1
    return decode_utf8(start, end - start)


@cython.cfunc
@cython.inline
def _sized_text(
    source: Source, cursor: cython.pointer[Cursor], tag: cython.int, size: uint64_t
) -> object:
    holder = cython.address(source.streams.rest) if size >= t.LONG_TEXT else cursor
    start: cython.p_const_uchar = take(holder, size)
    if tag == t.STR:
        return decode_utf8(start, size)
    data: bytes = start[:size]
    return data if tag == t.BYTES else int.from_bytes(data, "little", signed=True)
