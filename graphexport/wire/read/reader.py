"""Read a block's tokens in either layout, and turn those that are scalars into objects."""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.cpython.memoryview import PyMemoryView_GET_BUFFER
from cython.cimports.cpython.unicode import PyUnicode_GET_LENGTH, PyUnicode_KIND
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.graphexport.wire.arrays import object_array, recycle, release, reserve, zeroed
from cython.cimports.graphexport.wire.read.reader import (
    MAX_RUN,
    RECENT_BITS,
    Recent,
    RecentArray,
)
from cython.cimports.graphexport.wire.read.streams import InputColumn, Stream, Streams, unpack_batch
from cython.cimports.graphexport.wire.strings.digits import renumber
from cython.cimports.graphexport.wire.strings.splices import splice
from cython.cimports.graphexport.wire.strings.utf8 import decode_utf8
from cython.cimports.graphexport.wire.varints import Cursor, take, take_varint
from cython.cimports.graphexport.wire.write.block import Allowance, allowance
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memchr, memcpy

from graphexport.errors import FormatError, LimitError
from graphexport.limits import too_much_memory
from graphexport.wire.compression import decompress

STRUCTURE = object()
"""What `read` returns for a token that is not a scalar; `tag` and `operand` then describe it."""

MIN_TOKENS_TO_SHARE = cython.declare(cython.Py_ssize_t, 1 << 14)


@cython.final
@cython.cclass
class TokenReader:
    def __cinit__(self) -> None:
        self.streams = Streams()
        self.body: Any = None
        self.texts = object_array()
        self.recent = RecentArray(cython.NULL, 0, 0, cython.sizeof(Recent))
        self.last_text = self.last_ref = self.values_left = self.tokens_left = 0
        self.memory_left = self.memory_bound = 1 << 62
        self.nodes = cython.NULL
        self.count = self.tag = self.operand = self.text_tokens = 0
        self.referred = False

    def __dealloc__(self) -> None:
        _drop_run(self)
        _forget_numbers(self)
        _forget_texts(self)
        release(cython.address(self.texts))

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
            raise LimitError(
                f"a block passes Limits.decoded_bytes, {allowed.decoded_bytes}",
                limits=("decoded_bytes",),
            )
        self.streams.open(body.at, body.end - body.at, layout <= t.SERIAL_ZSTD)
        self.tokens_left = self.streams.tokens
        self.values_left = allowed.values
        self.last_ref, self.text_tokens = -2, 0
        if self.tokens_left >= MIN_TOKENS_TO_SHARE:
            zeroed(cython.address(self.recent), 1 << RECENT_BITS)
        return 0

    @cython.cfunc
    @cython.exceptval(-1)
    def read_run(
        self, most: cython.Py_ssize_t, column: cython.int, columns: cython.p_ushort
    ) -> cython.int:
        """Read up to `most` tokens, each from its column in `columns` or else from `column`.

        The caller takes over the references in `run`, and sets `count` back to 0.
        """
        self.tag, self.referred = -1, False
        if self.memory_left < 0:
            return _raise_over_limit(self)
        first = self.streams.columns.items
        if self.streams.serial:
            return _read_run(self, min(most, MAX_RUN), first, cython.NULL, True)
        return _read_run(
            self, min(most, MAX_RUN), first + (0 if columns else column), columns, False
        )

    @cython.cfunc
    def read(self, column: cython.int) -> object:
        """Read one token, and return its value or STRUCTURE."""
        self.read_run(1, column, cython.NULL)
        value = cython.cast(object, _run(self)[0]) if self.count else STRUCTURE
        _drop_run(self)
        return value

    @cython.cfunc
    @cython.exceptval(check=False)
    def peek(self) -> cython.int:
        """The tag of the first column's next token, or -1 at its end."""
        tokens = self.streams.columns.items.tokens
        if tokens.at == tokens.end:
            return -1
        return tokens.at[0] if tokens.at[0] < t.TAGS else t.MEANING[tokens.at[0]].tag

    @cython.cfunc
    @cython.exceptval(-1)
    def claim(self, parts: uint64_t) -> cython.int:
        """Set tokens aside for a container's parts, before anything is allocated for them."""
        if parts > cython.cast(uint64_t, self.tokens_left):
            raise FormatError(f"{parts} values are announced, more than the block can hold")
        self.tokens_left -= parts
        return self.charge(parts)

    @cython.cfunc
    @cython.exceptval(-1)
    def charge(self, values: cython.Py_ssize_t) -> cython.int:
        self.values_left -= values
        return _raise_over_limit(self) if self.values_left < 0 or self.memory_left < 0 else 0

    @cython.cfunc
    def close(self) -> cython.int:
        _drop_run(self)
        self.streams.close()
        self.body = None
        _forget_numbers(self)
        _forget_texts(self)
        return 0


@cython.cfunc
@cython.exceptval(-1)
def _raise_over_limit(reader: TokenReader) -> cython.int:
    """Raising is kept out of the hot methods, where it would slow down every call."""
    if reader.values_left >= 0:
        raise too_much_memory(reader.memory_bound)
    raise LimitError(
        "the block expands to more values than Limits.values and Limits.expansion allow",
        limits=("values", "expansion"),
    )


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
@cython.exceptval(check=False)
def _run(reader: TokenReader) -> cython.pointer[Object]:
    return reader.run  # type: ignore[attr-defined]


@cython.cfunc
@cython.exceptval(check=False)
def _drop_run(reader: TokenReader) -> cython.void:
    while reader.count:
        reader.count -= 1
        py.Py_XDECREF(_run(reader)[reader.count])


@cython.cfunc
@cython.inline
def _read_run(
    reader: TokenReader,
    most: cython.Py_ssize_t,
    first: cython.pointer[InputColumn],
    columns: cython.p_ushort,
    serial: cython.bint,
) -> cython.int:
    tokens: cython.pointer[Cursor] = first.tokens
    column: cython.pointer[InputColumn] = first
    i: cython.Py_ssize_t
    for i in range(most):
        if columns:
            column = first + columns[i]
            tokens = column.tokens
        if tokens.at == tokens.end:
            raise FormatError("the block ends where a value should be")
        tag: cython.int = tokens.at[0]
        tokens.at += 1
        operand: uint64_t = 0
        if tag >= t.TAGS:
            tag, operand = t.MEANING[tag].tag, t.MEANING[tag].operand
        elif tag >= t.STR:
            operand = _serial_operand(tokens, tag) if serial else _next_number(column.numbers[tag])
        if t.COPY <= tag < t.FLOAT or (t.REF <= tag <= t.BACK and not reader.nodes):
            reader.tag, reader.operand = tag, operand
            break
        _run(reader)[i] = _value(reader, column, tag, operand)
        reader.count = i + 1
    return 0


@cython.cfunc
@cython.inline
def _next_number(stream: cython.pointer[Stream]) -> uint64_t:
    if not stream or stream.at == stream.end:
        unpack_batch(stream)
    stream.at += 1
    return stream.at[-1]


@cython.cfunc
@cython.inline
def _serial_operand(tokens: cython.pointer[Cursor], tag: cython.int) -> uint64_t:
    operand: uint64_t = 0
    at: cython.p_const_uchar = tokens.at
    i: cython.int
    if tag == t.FLOAT:
        take(tokens, 8)
        for i in range(8):
            operand |= cython.cast(uint64_t, at[i]) << 8 * i
        return operand
    if tokens.end - at >= 2 and not at[0] & at[1] & 0x80:
        # One byte or two, with no branch on which.
        more: uint64_t = at[0] >> 7
        operand = at[0] & 0x7F | (at[1] & -more) << 7
        tokens.at = at + 1 + more
    else:
        operand = take_varint(tokens)
    return operand >> 1 ^ -(operand & 1) if tag >= t.INT else operand


@cython.cfunc
@cython.inline
def _value(
    reader: TokenReader, column: cython.pointer[InputColumn], tag: cython.int, operand: uint64_t
) -> Object:
    """Return a new reference to the value of a scalar or reference token."""
    value: Object
    if tag == t.TEXT_REF or tag == t.NEXT_TEXT:
        value = _earlier_text(reader, operand if tag == t.TEXT_REF else reader.last_ref + 1)
        _remember_neighbour(reader, value)
    elif tag == t.UINT or t.FLOAT <= tag < t.RENUMBERED:
        return _shared_number(reader, tag, operand)
    elif tag <= t.TRUE:
        value = py.Py_None if tag == t.NONE else py.Py_True if tag == t.TRUE else py.Py_False
    elif tag == t.REF or tag == t.BACK:
        value = _earlier_node(reader, tag, operand)
    else:
        value = _new_text(reader, column, tag, operand)
        _remember_neighbour(reader, value)
    py.Py_INCREF(value)
    return value


@cython.cfunc
@cython.inline
def _earlier_node(reader: TokenReader, tag: cython.int, operand: uint64_t) -> Object:
    count: uint64_t = reader.nodes.count
    if operand >= count:
        raise FormatError("a reference points at no earlier node")
    nodes = reader.nodes.items
    node: Object = nodes[operand if tag == t.REF else count - 1 - operand]
    if not node:
        raise FormatError("a reference points at a value that is made from its own parts")
    reader.referred = True
    return node


@cython.cfunc
@cython.inline
def _shared_number(reader: TokenReader, tag: cython.int, operand: uint64_t) -> Object:
    """In a large block, reuse the object of a number that has recently occurred twice.

    Caching it the first time would mean touching every unique number again to release it.
    """
    if not reader.recent.count:
        return _number(reader, tag, operand)
    code: uint64_t = (operand + tag) * cython.cast(uint64_t, 0x9E3779B97F4A7C15)
    recent = reader.recent.items + (code >> 64 - RECENT_BITS)
    if recent.operand != operand or recent.tag != tag:
        py.Py_XDECREF(recent.number)
        recent[0] = Recent(operand, tag, cython.NULL)
        return _number(reader, tag, operand)
    if not recent.number:
        recent.number = _number(reader, tag, operand)
    py.Py_INCREF(recent.number)
    return recent.number


@cython.cfunc
def _number(reader: TokenReader, tag: cython.int, operand: uint64_t) -> Object:
    reader.memory_left -= t.NUMBER_MEMORY
    if tag == t.UINT:
        return py.PyLong_FromUnsignedLongLong(operand)
    if tag == t.INT:
        return py.PyLong_FromLongLong(operand)
    value: cython.double = 0
    if tag == t.FLOAT:
        memcpy(cython.address(value), cython.address(operand), 8)
    else:
        value = cython.cast(int64_t, operand) / t.POWERS_OF_TEN[tag - t.DECIMAL]
    if value != value:
        raise FormatError("a NaN is stored as a plain float")
    return py.PyFloat_FromDouble(value)


@cython.cfunc
@cython.exceptval(check=False)
def _forget_numbers(reader: TokenReader) -> cython.void:
    recent = reader.recent.items
    i: cython.Py_ssize_t
    for i in range(reader.recent.count):
        py.Py_XDECREF(recent[i].number)
    release(cython.address(reader.recent))


@cython.cfunc
@cython.exceptval(check=False)
def _forget_texts(reader: TokenReader) -> cython.void:
    i: cython.Py_ssize_t
    for i in range(reader.texts.count):
        py.Py_XDECREF(reader.texts.items[i])
    recycle(cython.address(reader.texts))


@cython.cfunc
@cython.inline
def _earlier_text(reader: TokenReader, number: uint64_t) -> Object:
    if number >= cython.cast(uint64_t, reader.texts.count):
        raise FormatError("a token refers to text that has not been read")
    reader.last_ref = reader.last_text = number
    return reader.texts.items[number]


@cython.cfunc
def _new_text(
    reader: TokenReader, column: cython.pointer[InputColumn], tag: cython.int, operand: uint64_t
) -> Object:
    """Read and number a text, which the table then keeps alive."""
    text: object
    if tag == t.ENDED_STR:
        text = _ended_text(reader, column)
    elif tag == t.RENUMBERED:
        text = renumber(_model(column), operand)
    else:
        text = _sized_text(reader, column.text, tag, operand)
    if reader.texts.count == reader.texts.capacity:
        reserve(cython.address(reader.texts), 1)
    reader.last_text = reader.texts.count
    reader.texts.items[reader.last_text] = cython.cast(Object, text)
    reader.texts.count += 1
    reader.memory_left -= t.TEXT_MEMORY + _text_size(text, operand)
    py.Py_INCREF(cython.cast(Object, text))
    if tag == t.ENDED_STR or tag == t.RENUMBERED:
        column.models[column.strings % t.MODELS] = cython.cast(Object, text)
        column.strings += 1
    return cython.cast(Object, text)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _text_size(text: object, stored: uint64_t) -> cython.longlong:
    return PyUnicode_GET_LENGTH(text) * PyUnicode_KIND(text) if type(text) is str else stored


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _remember_neighbour(reader: TokenReader, text: Object) -> cython.void:
    reader.latest[reader.text_tokens % t.NEIGHBOURS] = text  # type: ignore[attr-defined]
    reader.text_tokens += 1


@cython.cfunc
@cython.inline
def _model(column: cython.pointer[InputColumn]) -> object:
    back: cython.size_t = take(column.tokens, 1)[0] - t.INLINE[t.UINT].first
    if back >= t.MODELS or back >= column.strings:
        raise FormatError("a renumbered string has no model")
    return cython.cast(object, column.models[(column.strings - 1 - back) % t.MODELS])


@cython.cfunc
@cython.inline
def _ended_text(reader: TokenReader, column: cython.pointer[InputColumn]) -> object:
    cursor = column.text if column.strings >= t.MODELS else cython.address(reader.streams.rest)
    start: cython.p_const_uchar = cursor.at
    most: cython.Py_ssize_t = min(cursor.end - start, t.LONG_TEXT)
    end = cython.cast(cython.p_const_uchar, memchr(start, t.END, most))
    if end == cython.NULL:
        raise FormatError("a short string has no end")
    cursor.at = end + 1
    back: cython.size_t = start[0] - t.SPLICED >> 1
    if back >= t.NEIGHBOURS:
        return decode_utf8(start, end - start)
    if back >= reader.text_tokens:
        raise FormatError("a spliced string has no neighbour")
    neighbour: Object = reader.latest[(reader.text_tokens - 1 - back) % t.NEIGHBOURS]  # type: ignore[attr-defined]
    return splice(cython.cast(object, neighbour), Cursor(start, end))


@cython.cfunc
@cython.inline
def _sized_text(
    reader: TokenReader, cursor: cython.pointer[Cursor], tag: cython.int, size: uint64_t
) -> object:
    holder = cython.address(reader.streams.rest) if size >= t.LONG_TEXT else cursor
    start: cython.p_const_uchar = take(holder, size)
    if tag == t.STR:
        return decode_utf8(start, size)
    data: bytes = start[:size]
    return data if tag == t.BYTES else int.from_bytes(data, "little", signed=True)
