"""Which fields the bytes of a block go to."""

from collections import defaultdict
from typing import Any

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.graphexport.codec.decode.definitions import Definitions, Shape
from cython.cimports.graphexport.wire.buffer import Cursor
from cython.cimports.graphexport.wire.read.reader import STRUCTURE, TokenReader
from cython.cimports.graphexport.wire.read.streams import Column

from graphexport.errors import FormatError
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model.classes import Classes
from graphexport.wire.compression import compress

_ZSTD_FRAME_BYTES = 9


def field_bytes(payload: Any, limits: Limits = DEFAULT_LIMITS) -> dict[str, int]:
    """Share a block's stored size out among field names; "" stands for all outside any field.

    Fields are compressed together, so each one's share is an estimate: its size on its own.
    """
    source: TokenReader = TokenReader()
    source.open(payload, cython.cast(tuple, limits), True)
    definitions: Definitions = Definitions()
    streams: defaultdict[tuple[str, int], bytearray] = defaultdict(bytearray)
    shared: Cursor = source.streams.rest
    definitions.read(source, Classes(records_only=True))
    streams["", 0] += shared.at[: source.streams.rest.at - shared.at]
    todo: list[tuple[str, int]] = []
    while todo or source.peek() >= 0:
        name, column = todo.pop() if todo else ("", 0)
        if _read(source, column, name, streams) is STRUCTURE:
            todo += _parts(source, definitions, name, column)[::-1]

    compressed: cython.bint = len(source.body) > len(payload)
    sizes: defaultdict[str, int] = defaultdict(int)
    for (name, _), data in streams.items():
        small = len(compress(data, 3)) - _ZSTD_FRAME_BYTES if compressed and data else len(data)
        sizes[name] += min(small, len(data))
    total = sum(sizes.values()) or 1
    return {name: size * len(payload) // total for name, size in sizes.items()}


@cython.cfunc
def _read(source: TokenReader, number: cython.int, name: str, streams: Any) -> object:
    """Read one token, and add the bytes that it took from each stream to those of its field."""
    column = cython.cast(cython.pointer[Column], source.streams.columns.data) + number
    tokens, text, shared = column.tokens.at, column.text.at, source.streams.rest.at
    value = source.read(number)
    streams[name, 0] += tokens[: column.tokens.at - tokens]
    if source.streams.serial:
        return value
    streams[name, 1] += text[: column.text.at - text] + shared[: source.streams.rest.at - shared]
    numbers = column.numbers[tokens[0]] if tokens[0] < t.TAGS else cython.NULL
    done: cython.Py_ssize_t = numbers.unpacked - (numbers.end - numbers.at) if numbers else 0
    byte: cython.int
    for byte in range(numbers.flags & t.WIDTH_MASK if numbers else 0):
        plane = streams[name, tokens[0] << 3 | byte]
        plane.append(numbers.planes[byte * numbers.stride + (done - 1) * numbers.step])
    if numbers and numbers.table and done == 1:
        streams[name, 2] += cython.cast(cython.p_char, numbers.table)[: 8 * numbers.table_size]
    return value


@cython.cfunc
def _parts(
    source: TokenReader, definitions: Definitions, name: str, column: cython.int
) -> list[Any]:
    """The field and the column of each part of the token just read."""
    if source.tag == t.SHAPED:
        if source.operand >= cython.cast(cython.size_t, len(definitions.shapes)):
            raise FormatError("a value has a shape that is not defined")
        shape: Shape = definitions.shapes[source.operand]
        source.claim(len(shape.names))
        columns = cython.cast(cython.p_ushort, definitions.columns.data) + shape.first
        return [(field, columns[i]) for i, field in enumerate(shape.names)]
    if not t.LIST <= source.tag <= t.STANDARD:
        return []
    size: cython.size_t = source.operand >> (t.CODE_BITS if source.tag == t.STANDARD else 0)
    source.claim(size)
    inner = cython.cast(cython.pointer[Column], source.streams.columns.data)[column].inner
    return [(name, inner)] * cython.cast(cython.Py_ssize_t, size)
