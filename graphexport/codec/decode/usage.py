"""Estimate how many of a block's bytes each field takes."""

from collections import defaultdict
from typing import Any

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.graphexport.codec.decode.definitions import Definitions, Shape
from cython.cimports.graphexport.wire.read.reader import STRUCTURE, TokenReader
from cython.cimports.graphexport.wire.varints import Cursor

from graphexport.errors import FormatError
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model.children import hides
from graphexport.model.classes import Classes
from graphexport.wire.compression import compress

_ZSTD_FRAME_BYTES = 9


def field_bytes(
    payload: Any, limits: Limits = DEFAULT_LIMITS, hidden: bool = False
) -> dict[str, int]:
    """Share a block's stored size out among field names; "" stands for all outside any field.

    Fields are compressed together, so each one's share is an estimate: its size on its own.
    Unless `hidden`, all that is in a hidden field counts as that field, since its keys are data.
    """
    reader: TokenReader = TokenReader()
    reader.open(payload, cython.cast(tuple, limits), True)
    definitions: Definitions = Definitions()
    streams: defaultdict[tuple[str, int], bytearray] = defaultdict(bytearray)
    shared: Cursor = reader.streams.rest
    definitions.read(reader, Classes(records_only=True))
    streams["", 0] += shared.at[: reader.streams.rest.at - shared.at]
    todo: list[tuple[str, int, bool]] = []
    masks: dict[Any, list[bool]] | None = None if hidden else {}
    while todo or reader.peek() >= 0:
        name, column, is_masked = todo.pop() if todo else ("", 0, False)
        if _read(reader, column, name, streams) is STRUCTURE:
            parts = _parts(reader, definitions, name, column, masks)[::-1]
            todo += [(name, part[1], True) for part in parts] if is_masked else parts

    compressed: cython.bint = len(reader.body) > len(payload)
    sizes: defaultdict[str, int] = defaultdict(int)
    for (name, _), data in streams.items():
        small = len(compress(data, 3)) - _ZSTD_FRAME_BYTES if compressed and data else len(data)
        sizes[name] += min(small, len(data))
    total = sum(sizes.values()) or 1
    return {name: size * len(payload) // total for name, size in sizes.items()}


@cython.cfunc
def _read(reader: TokenReader, number: cython.int, name: str, streams: Any) -> object:
    """Read one token, and add the bytes that it took from each stream to those of its field."""
    column = reader.streams.columns.items + number
    tokens, text, shared = column.tokens.at, column.text.at, reader.streams.rest.at
    value = reader.read(number)
    streams[name, 0] += tokens[: column.tokens.at - tokens]
    if reader.streams.serial:
        return value
    streams[name, 1] += text[: column.text.at - text] + shared[: reader.streams.rest.at - shared]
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
    reader: TokenReader, definitions: Definitions, name: str, column: cython.int, masks: Any
) -> list[Any]:
    """Return the field and column of each part of the token just read, and whether it is hidden."""
    if reader.tag == t.SHAPED:
        if reader.operand >= cython.cast(cython.size_t, len(definitions.shapes)):
            raise FormatError("a value has a shape that is not defined")
        shape: Shape = definitions.shapes[reader.operand]
        reader.claim(len(shape.names))
        columns = definitions.columns.items + shape.first
        if masks is None or shape.stored is None:
            return [(field, columns[i], False) for i, field in enumerate(shape.names)]
        if shape not in masks:
            masks[shape] = [hides(shape.stored, field) for field in shape.names]
        return [(field, columns[i], masks[shape][i]) for i, field in enumerate(shape.names)]
    if not t.LIST <= reader.tag <= t.STANDARD:
        return []
    size: cython.size_t = reader.operand >> (t.CODE_BITS if reader.tag == t.STANDARD else 0)
    reader.claim(size)
    inner = reader.streams.columns.items[column].inner
    return [(name, inner, False)] * cython.cast(cython.Py_ssize_t, size)
