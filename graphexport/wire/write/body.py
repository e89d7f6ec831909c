"""Put the filled columns of a block in order, as the pieces of its body."""

from typing import Any

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.buffer import PyBUF_READ
from cython.cimports.cpython.mem import PyMem_Free
from cython.cimports.cpython.memoryview import PyMemoryView_FromMemory
from cython.cimports.graphexport.wire.buffer import Buffer, empty, put_varint, release
from cython.cimports.graphexport.wire.strings.texts import Text
from cython.cimports.graphexport.wire.write.columns import (
    ColumnLayout,
    Columns,
    Output,
    View,
    Words,
)
from cython.cimports.graphexport.wire.write.packing import NumberPacker
from cython.cimports.libc.stdint import uint64_t

# The sizes from which tokens or numbers, and text, repay entropy tables of their own
OWN_TABLES = cython.declare(cython.Py_ssize_t, 400)
TEXT_TABLES = cython.declare(cython.Py_ssize_t, 2000)


@cython.final
@cython.cclass
class Body:
    def __cinit__(self, layout: ColumnLayout) -> None:
        self.layout = layout
        self.packer: Any = NumberPacker()
        self.head = empty()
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
def _size(output: Output) -> cython.Py_ssize_t:
    return output.at - output.start


@cython.cfunc
def _put_directory(body: Body) -> cython.int:
    head = cython.address(body.head)
    columns = cython.cast(Columns, body.layout.columns.data)
    put_varint(head, body.layout.count)
    put_varint(head, body.layout.names)
    _put_name_columns(body)
    i: cython.int
    tag: cython.int
    for i in range(body.layout.count):
        put_varint(head, columns[i].inner.number if columns[i].inner else 0)
    for i in range(body.layout.count):
        put_varint(head, _size(columns[i].tokens))
    for i in range(body.layout.count):
        put_varint(head, _size(columns[i].text))
    for i in range(body.layout.count):
        streams: uint64_t = 0
        for tag in range(t.STR, t.TAGS):
            streams |= cython.cast(uint64_t, _size(columns[i].numbers[tag]) > 0) << tag - t.STR
        put_varint(head, streams)
    return 0


@cython.cfunc
def _put_name_columns(body: Body) -> cython.int:
    """The column of each text in the definitions, in the order in which they were written."""
    texts = cython.cast(cython.pointer[Text], body.layout.tape.texts.entries.data)
    words = cython.cast(Words, body.layout.tape.definitions.data)
    done: cython.int = 0
    i: cython.Py_ssize_t
    for i in range(body.layout.tape.definitions.size // 8):
        if words[i] & 0xFF == t.STR and texts[words[i] >> 8].number == done:
            column = cython.cast(cython.p_int, body.layout.name_columns.data)[words[i] >> 8]
            put_varint(cython.address(body.head), column)
            done += 1
    return 0


@cython.cfunc
def _gather(body: Body) -> cython.int:
    columns = cython.cast(Columns, body.layout.columns.data)
    _add_piece(body, body.head.data, body.head.size, OWN_TABLES)
    i: cython.Py_ssize_t
    for i in range(body.layout.count):
        _add_piece(body, columns[i].tokens.start, _size(columns[i].tokens), OWN_TABLES)
    tag: cython.int
    for i in range(body.layout.count):
        for tag in range(t.STR, t.TAGS):
            if _size(columns[i].numbers[tag]):
                _add_numbers(body, cython.address(columns[i].numbers[tag]))
    body.pieces.append(None)
    for i in range(body.layout.count):
        _add_piece(body, columns[i].text.start, _size(columns[i].text), TEXT_TABLES)
    return _add_shared_text(body)


@cython.cfunc
def _add_shared_text(body: Body) -> cython.int:
    views = cython.cast(cython.pointer[View], body.layout.views.data)
    done: cython.Py_ssize_t = 0
    i: cython.size_t
    for i in range(body.layout.views.size // cython.sizeof(View)):
        _add_view(body, body.layout.shared.start + done, views[i].offset - done)
        _add_view(body, cython.cast(cython.p_uchar, views[i].data), views[i].size)
        done = views[i].offset
    return _add_view(body, body.layout.shared.start + done, _size(body.layout.shared) - done)


@cython.cfunc
def _add_numbers(body: Body, numbers: cython.pointer[Output]) -> cython.int:
    """Replace a stream by its packed form, and add that with each large plane apart."""
    packer: NumberPacker = body.packer
    values: Output = numbers[0]
    stream: Buffer = empty()
    try:
        packer.pack(cython.cast(Words, values.start), _size(values) // 8, cython.address(stream))
    finally:
        PyMem_Free(values.start)
        numbers[0] = Output(stream.data, stream.data, stream.data)  # The column frees it.
    planes: cython.Py_ssize_t = packer.width if packer.count >= OWN_TABLES else 0
    start: cython.Py_ssize_t = stream.size - planes * packer.count
    _add_piece(body, stream.data, start, OWN_TABLES)
    i: cython.Py_ssize_t
    for i in range(planes):
        _add_piece(body, stream.data + start + i * packer.count, packer.count, OWN_TABLES)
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
