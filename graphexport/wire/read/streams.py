"""Find a block's streams, and read packed numbers: the mirror of `columns` and `packing`.

The serial layout is the case of one column whose streams are all the same cursor.
"""

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.mem import PyMem_Calloc, PyMem_Free
from cython.cimports.graphexport.wire.arrays import recycle, release, u16_array, zeroed
from cython.cimports.graphexport.wire.read.streams import BATCH, ColumnArray, InputColumn, Stream
from cython.cimports.graphexport.wire.varints import Cursor, take, take_count, take_varint
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcpy, memset

from graphexport.errors import FormatError


@cython.final
@cython.cclass
class Streams:
    def __cinit__(self) -> None:
        self.columns = ColumnArray(cython.NULL, 0, 0, cython.sizeof(InputColumn))
        self.name_columns = u16_array()
        self.tokens = 0
        self.rest = Cursor(cython.NULL, cython.NULL)
        self.serial: cython.bint = True

    def __dealloc__(self) -> None:
        self.close()
        release(cython.address(self.columns))
        release(cython.address(self.name_columns))

    @cython.cfunc
    def open(
        self, body: cython.p_const_uchar, size: cython.Py_ssize_t, serial: cython.bint
    ) -> cython.int:
        """Afterwards `tokens` is at least the number of tokens in the block."""
        self.rest = Cursor(body, body + size)
        self.serial = serial
        rest = cython.address(self.rest)
        count: cython.Py_ssize_t = 1
        if not serial:
            count = take_count(rest, min(size // 4, t.MAX_COLUMNS), "the number of columns")
        if count == 0:
            raise FormatError("a block has no columns")
        zeroed(cython.address(self.columns), count)
        columns = self.columns.items
        if serial:
            columns.tokens = columns.text = rest
            self.tokens = size
        else:
            _read_name_columns(self)
            _find_streams(self, columns)
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def exhausted(self) -> cython.bint:
        columns = self.columns.items
        i: cython.Py_ssize_t
        tag: cython.int
        for i in range(0 if self.serial else self.columns.count):
            column = columns + i
            if column.tokens.at != column.tokens.end or column.text.at != column.text.end:
                return False
            for tag in range(t.TAGS):
                stream = column.numbers[tag]
                if stream and (stream.unpacked < stream.count or stream.at < stream.end):
                    return False
        return self.rest.at == self.rest.end

    @cython.cfunc
    @cython.exceptval(check=False)
    def close(self) -> cython.void:
        columns = self.columns.items
        i: cython.Py_ssize_t
        tag: cython.int
        for i in range(0 if self.serial else self.columns.count):
            for tag in range(t.TAGS):
                if columns[i].numbers[tag]:
                    PyMem_Free(columns[i].numbers[tag].table)
                    PyMem_Free(columns[i].numbers[tag])
        recycle(cython.address(self.columns))
        recycle(cython.address(self.name_columns))


@cython.cfunc
def _read_name_columns(streams: Streams) -> cython.int:
    rest = cython.address(streams.rest)
    count: cython.Py_ssize_t = take_count(rest, rest.end - rest.at, "the number of names")
    zeroed(cython.address(streams.name_columns), count)
    columns = streams.name_columns.items
    i: cython.Py_ssize_t
    for i in range(count):
        columns[i] = take_count(rest, streams.columns.count - 1, "a name's column")
    return 0


@cython.cfunc
def _find_streams(streams: Streams, columns: cython.pointer[InputColumn]) -> cython.int:
    rest = cython.address(streams.rest)
    i: cython.Py_ssize_t
    for i in range(streams.columns.count):
        columns[i].inner = take_count(rest, streams.columns.count - 1, "an inner column")
    token_sizes: Cursor = _skip_varints(rest, streams.columns.count)
    text_sizes: Cursor = _skip_varints(rest, streams.columns.count)
    stream_masks: Cursor = _skip_varints(rest, streams.columns.count)
    streams.tokens = 0
    for i in range(streams.columns.count):
        columns[i].own_tokens = _cut(rest, take_varint(cython.address(token_sizes)))
        columns[i].tokens = cython.address(columns[i].own_tokens)
        streams.tokens += columns[i].tokens.end - columns[i].tokens.at
    for i in range(streams.columns.count):
        _find_numbers(rest, columns + i, take_varint(cython.address(stream_masks)))
    for i in range(streams.columns.count):
        columns[i].own_text = _cut(rest, take_varint(cython.address(text_sizes)))
        columns[i].text = cython.address(columns[i].own_text)
    return 0


@cython.cfunc
def _skip_varints(cursor: cython.pointer[Cursor], count: cython.Py_ssize_t) -> Cursor:
    start: Cursor = cursor[0]
    for _ in range(count):
        take_varint(cursor)
    return start


@cython.cfunc
def _cut(cursor: cython.pointer[Cursor], size: uint64_t) -> Cursor:
    start: cython.p_const_uchar = take(cursor, size)
    return Cursor(start, start + size)


@cython.cfunc
def _find_numbers(
    rest: cython.pointer[Cursor], column: cython.pointer[InputColumn], mask: uint64_t
) -> cython.int:
    if mask >> t.TAGS - t.STR:
        raise FormatError("a column has numbers for an unknown tag")
    # Each number belongs to a token, which bounds the tables by the size of the input.
    unclaimed: cython.Py_ssize_t = column.tokens.end - column.tokens.at
    tag: cython.int
    for tag in range(t.STR, t.TAGS):
        if mask >> tag - t.STR & 1:
            stream = cython.cast(cython.pointer[Stream], _allocate(1, cython.sizeof(Stream)))
            column.numbers[tag] = stream
            _open_stream(rest, stream, unclaimed)
            unclaimed -= stream.count
    return 0


@cython.cfunc
def _open_stream(
    rest: cython.pointer[Cursor], stream: cython.pointer[Stream], most: cython.Py_ssize_t
) -> cython.int:
    stream.flags = take(rest, 1)[0]
    width: cython.int = stream.flags & t.WIDTH_MASK
    if width > 8 or stream.flags & ~t.UNSPLIT ^ width > t.TABLE:
        raise FormatError(f"a number stream has the unknown form {stream.flags:#x}")
    stream.count = take_count(rest, most, "the length of a number stream")
    stream.factor = 1
    stream.step = width if stream.flags & t.UNSPLIT else min(width, 1)
    stream.stride = 1 if stream.flags & t.UNSPLIT else stream.count
    if stream.flags & t.TABLE:
        _read_table(rest, stream)
    else:
        base: uint64_t = take_varint(rest)
        stream.base = base >> 1 ^ -(base & 1)
        if stream.flags & t.SCALED:
            stream.factor = take_varint(rest)
    stream.planes = take(rest, width * stream.count)
    return 0


@cython.cfunc
def _read_table(rest: cython.pointer[Cursor], stream: cython.pointer[Stream]) -> cython.int:
    if rest.at < rest.end and rest.at[0] & t.TABLE:
        raise FormatError("a table of numbers has a table itself")
    listed = cython.declare(Stream)
    memset(cython.address(listed), 0, cython.sizeof(Stream))
    _open_stream(rest, cython.address(listed), min(stream.count, 0xFFFF))
    stream.table = cython.cast(cython.pointer[uint64_t], _allocate(listed.count + 1, 8))
    stream.table_size = listed.count
    while listed.unpacked < listed.count:
        entries = stream.table + listed.unpacked
        unpack_batch(cython.address(listed))
        memcpy(entries, listed.at, 8 * (listed.end - listed.at))
    return 0


@cython.cfunc
@cython.exceptval(-1)
def unpack_batch(stream: cython.pointer[Stream]) -> cython.int:
    if stream == cython.NULL or stream.unpacked == stream.count:
        raise FormatError("a column has run out of numbers")
    count: cython.Py_ssize_t = min(stream.count - stream.unpacked, BATCH)
    batch: cython.pointer[uint64_t] = stream.batch
    _join_planes(stream, batch, count)
    stream.unpacked += count
    stream.at, stream.end = batch, batch + count
    base: uint64_t = stream.base
    factor: uint64_t = stream.factor
    i: cython.Py_ssize_t
    if stream.flags & t.TABLE:
        return _look_up(stream, batch, count)
    if stream.flags & t.DELTA:
        for i in range(count):
            base += factor * (batch[i] >> 1 ^ -(batch[i] & 1))
            batch[i] = base
        stream.base = base
    else:
        for i in range(count):
            batch[i] = base + factor * batch[i]
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _join_planes(
    stream: cython.pointer[Stream], batch: cython.pointer[uint64_t], count: cython.Py_ssize_t
) -> cython.void:
    step: cython.Py_ssize_t = stream.step
    memset(batch, 0, 8 * BATCH)
    byte: cython.int
    i: cython.Py_ssize_t
    for byte in range(stream.flags & t.WIDTH_MASK):
        plane: cython.p_const_uchar = stream.planes + byte * stream.stride + stream.unpacked * step
        for i in range(count):
            batch[i] |= cython.cast(uint64_t, plane[i * step]) << 8 * byte


@cython.cfunc
@cython.inline
def _look_up(
    stream: cython.pointer[Stream], batch: cython.pointer[uint64_t], count: cython.Py_ssize_t
) -> cython.int:
    done: uint64_t = stream.table_done
    i: cython.Py_ssize_t
    for i in range(count):
        new: uint64_t = batch[i] == 0
        done += new
        entry: uint64_t = batch[i] | done & -new
        if entry > cython.cast(uint64_t, stream.table_size):
            raise FormatError("a number is not in its stream's table")
        batch[i] = stream.table[entry - 1]
    stream.table_done = done
    return 0


@cython.cfunc
def _allocate(count: cython.size_t, size: cython.size_t) -> cython.p_void:
    memory: cython.p_void = PyMem_Calloc(count, size)
    if memory == cython.NULL:
        raise MemoryError
    return memory
