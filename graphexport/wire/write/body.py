"""Put the filled columns of a block in order, as the pieces of its body."""

from typing import Any

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.buffer import PyBUF_READ
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.graphexport.wire.arrays import ByteArray, byte_array, release
from cython.cimports.graphexport.wire.varints import put_varint
from cython.cimports.graphexport.wire.write.columns import (
    ColumnLayout,
    OutputStream,
    Words,
)
from cython.cimports.graphexport.wire.write.packing import NumberPacker
from cython.cimports.libc.stdint import uint64_t

# The sizes from which tokens or numbers, and text, compress better with their own entropy tables
OWN_TABLES = cython.declare(cython.Py_ssize_t, 400)
TEXT_TABLES = cython.declare(cython.Py_ssize_t, 2000)


@cython.final
@cython.cclass
class Body:
    def __cinit__(self, layout: ColumnLayout) -> None:
        self.layout = layout
        self.packer: Any = NumberPacker()
        self.head = byte_array()
        self.pieces: list[Any] = []
        self.size = 0
        _put_directory(self)
        _gather(self)
        self.packer = None

    def __dealloc__(self) -> None:
        release(cython.address(self.head))


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _size(output: OutputStream) -> cython.Py_ssize_t:
    return output.at - output.start


@cython.cfunc
def _put_directory(body: Body) -> cython.int:
    head = cython.address(body.head)
    columns = body.layout.columns.items
    put_varint(head, body.layout.columns.count)
    put_varint(head, body.layout.names)
    _put_name_columns(body)
    i: cython.int
    tag: cython.int
    for i in range(body.layout.columns.count):
        put_varint(head, columns[i].inner.number if columns[i].inner else 0)
    for i in range(body.layout.columns.count):
        put_varint(head, _size(columns[i].tokens))
    for i in range(body.layout.columns.count):
        put_varint(head, _size(columns[i].text))
    for i in range(body.layout.columns.count):
        streams: uint64_t = 0
        for tag in range(t.STR, t.TAGS):
            streams |= cython.cast(uint64_t, _size(columns[i].numbers[tag]) > 0) << tag - t.STR
        put_varint(head, streams)
    return 0


@cython.cfunc
def _put_name_columns(body: Body) -> cython.int:
    """Write the column of each text in the definitions, in the order of those texts."""
    texts = body.layout.tape.texts.entries.items
    words = body.layout.tape.definitions.items
    done: cython.int = 0
    i: cython.Py_ssize_t
    for i in range(body.layout.tape.definitions.count):
        if words[i] & 0xFF == t.STR and texts[words[i] >> 8].number == done:
            column = body.layout.name_columns.items[words[i] >> 8]
            put_varint(cython.address(body.head), column)
            done += 1
    return 0


@cython.cfunc
def _gather(body: Body) -> cython.int:
    columns = body.layout.columns.items
    _add_piece(body, body.head.items, body.head.count, OWN_TABLES)
    i: cython.Py_ssize_t
    for i in range(body.layout.columns.count):
        _add_piece(body, columns[i].tokens.start, _size(columns[i].tokens), OWN_TABLES)
    tag: cython.int
    for i in range(body.layout.columns.count):
        for tag in range(t.STR, t.TAGS):
            if _size(columns[i].numbers[tag]):
                _add_numbers(body, cython.address(columns[i].numbers[tag]))
    body.pieces.append(None)
    for i in range(body.layout.columns.count):
        _add_piece(body, columns[i].text.start, _size(columns[i].text), TEXT_TABLES)
    return _add_shared_text(body)


@cython.cfunc
def _add_shared_text(body: Body) -> cython.int:
    gaps = body.layout.gaps.items
    done: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(body.layout.gaps.count):
        _add_view(body, body.layout.shared.start + done, gaps[i].offset - done)
        _add_view(body, cython.cast(cython.p_uchar, gaps[i].data), gaps[i].size)
        done = gaps[i].offset
    return _add_view(body, body.layout.shared.start + done, _size(body.layout.shared) - done)


@cython.cfunc
def _add_numbers(body: Body, numbers: cython.pointer[OutputStream]) -> cython.int:
    """Replace a stream by its packed form, and add that with each large plane apart."""
    packer: NumberPacker = body.packer
    values: OutputStream = numbers[0]
    stream: ByteArray = byte_array()
    try:
        packer.pack(cython.cast(Words, values.start), _size(values) // 8, cython.address(stream))
    finally:
        PyMem_Free(values.start)
        numbers[0] = OutputStream(stream.items, stream.items, stream.items)  # The column frees it.
    planes: cython.Py_ssize_t = packer.width if packer.count >= OWN_TABLES else 0
    start: cython.Py_ssize_t = stream.count - planes * packer.count
    _add_piece(body, stream.items, start, OWN_TABLES)
    i: cython.Py_ssize_t
    for i in range(planes):
        _add_piece(body, stream.items + start + i * packer.count, packer.count, OWN_TABLES)
    return 0


@cython.cfunc
def _add_piece(
    body: Body, data: cython.p_uchar, size: cython.Py_ssize_t, least: cython.Py_ssize_t
) -> cython.int:
    if size >= least:
        body.pieces.append(None)
    _add_view(body, data, size)
    if size >= least:
        body.pieces.append(None)
    return 0


@cython.cfunc
def _add_view(body: Body, data: cython.p_uchar, size: cython.Py_ssize_t) -> cython.int:
    if size:
        view = PyMemoryView_FromMemory(cython.cast(cython.p_char, data), size, PyBUF_READ)
        body.pieces.append(view)
    body.size += size
    return 0
