"""Turn a tape into a block: lay it out, compress it, and keep it within a reader's limits."""

from typing import Any

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.graphexport.wire.arrays import recycle
from cython.cimports.graphexport.wire.frames import open_frame, seal_frame
from cython.cimports.graphexport.wire.write.block import Allowance
from cython.cimports.graphexport.wire.write.body import Body
from cython.cimports.graphexport.wire.write.columns import ColumnLayout
from cython.cimports.graphexport.wire.write.serial import SerialLayout
from cython.cimports.graphexport.wire.write.tape import Tape
from cython.cimports.libc.string import memcpy, memset

from graphexport.errors import LimitError
from graphexport.limits import LEAST_MEMORY, MEMORY_PER_BYTE
from graphexport.wire.compression import compress, compress_pieces
from graphexport.wire.frames import SIGNATURE, SIGNATURE_1, VALUE_FRAME

_LEAST_MEMORY = cython.declare(cython.longlong, LEAST_MEMORY)
_MEMORY_PER_BYTE = cython.declare(cython.longlong, MEMORY_PER_BYTE)

MIN_COMPRESSED_BYTES = cython.declare(cython.Py_ssize_t, 256)
MIN_COLUMN_WEIGHT = cython.declare(cython.Py_ssize_t, 256)
"""Columns save nothing in a smaller block. The unit is a word, or 32 bytes of text."""

LONE_CREDIT = cython.declare(cython.Py_ssize_t, 1024)
"""Bytes added to a lone value's size when limits are applied. A file has only one such value."""


@cython.cfunc
def allowance(stored: cython.Py_ssize_t, limits: tuple[Any, ...], lone: cython.bint) -> Allowance:
    """Return how far a block of `stored` bytes may expand when it is read."""
    most = Allowance(limits[0], limits[1])
    expansion: cython.longlong = limits[2]
    values: cython.double = cython.cast(cython.double, expansion) * (stored + LONE_CREDIT * lone)
    return Allowance(_least(8 * values, most.decoded_bytes), _least(values, most.values))


@cython.cfunc
@cython.exceptval(check=False)
def _least(a: cython.double, b: cython.double) -> cython.longlong:
    return cython.cast(cython.longlong, min(a, b, 1e18))


@cython.cfunc
def pack_block(
    tape: Tape,
    serial: SerialLayout,
    level: cython.int,
    limits: tuple[Any, ...],
    node_memory: cython.longlong,
    lone: cython.bint,
) -> bytes:
    """Return a block's payload or, for a `lone` value, the whole file around it."""
    values: cython.Py_ssize_t = tape.definitions.count + tape.words.count + tape.implied_values
    memory: cython.longlong = node_memory + (t.FIELD_MEMORY + t.NUMBER_MEMORY) * values
    memory += t.TEXT_MEMORY * tape.texts.count + 4 * tape.texts.total_size
    layout: cython.int = t.SERIAL
    size: cython.Py_ssize_t
    packed: Any = None
    if level and tape.words.count + tape.texts.total_size // 32 >= MIN_COLUMN_WEIGHT:
        columns: ColumnLayout = ColumnLayout(tape)
        columns.lay_out()
        if lone:
            recycle(cython.address(tape.words))  # Packing and zstd can reuse that memory.
        gathered: Body = Body(columns)
        if lone and not columns.gaps.count:
            tape.texts.clear()
        layout, size = t.COLUMNS_ZSTD, gathered.size
        packed = compress_pieces(gathered.pieces, size, level)
    else:
        serial.lay_out(tape)
        size = serial.size
        if level and size >= MIN_COMPRESSED_BYTES:
            body: bytes = PyBytes_FromStringAndSize(cython.NULL, size)
            serial.copy_to(cython.cast(cython.p_uchar, PyBytes_AS_STRING(body)))
            layout, packed = t.SERIAL_ZSTD, compress(body, level)
            if len(packed) >= size:
                layout, packed = t.SERIAL, body

    stored: cython.Py_ssize_t = 1 + (size if packed is None else len(packed))
    padding: cython.Py_ssize_t = _padding(stored, size, values, limits, lone)
    if memory > _LEAST_MEMORY:  # A block cannot be read in pieces, so it must fit the bound.
        padding = max(padding, memory // _MEMORY_PER_BYTE + 1 - stored)
    length: cython.Py_ssize_t = padding + stored
    block: bytes = (
        open_frame(VALUE_FRAME, length, SIGNATURE if tape.has_marks else SIGNATURE_1)
        if lone
        else PyBytes_FromStringAndSize(cython.NULL, length)
    )
    out = cython.cast(cython.p_uchar, PyBytes_AS_STRING(block)) + len(block) - length - 4 * lone
    memset(out, t.PADDING, padding)
    out[padding] = layout
    if packed is None:
        serial.copy_to(out + padding + 1)
    else:
        memcpy(out + padding + 1, PyBytes_AS_STRING(packed), stored - 1)
    if lone:
        seal_frame(block, length)
    return block


@cython.cfunc
def _padding(
    stored: cython.Py_ssize_t,
    size: cython.Py_ssize_t,
    values: cython.Py_ssize_t,
    limits: tuple[Any, ...],
    lone: cython.bint,
) -> cython.Py_ssize_t:
    """Return how many zeros keep a very regular block from looking like a compression bomb."""
    allowed: Allowance = allowance(stored, limits, lone)
    if size <= allowed.decoded_bytes and values <= allowed.values:
        return 0
    if size > limits[0]:
        raise LimitError(
            f"{size} bytes in one block pass Limits.decoded_bytes, {limits[0]}",
            limits=("decoded_bytes",),
        )
    if values > limits[1]:
        raise LimitError(
            f"{values} values in one block pass Limits.values, {limits[1]}", limits=("values",)
        )
    return max(size // 8, values) // limits[2] + 1 - LONE_CREDIT * lone - stored
