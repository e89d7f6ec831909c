"""MessagePack, both ways: one value for each item, or one for a whole document.

A file of one value would be ambiguous. So a series starts with a 32-bit length where a shorter
one would do, which any reader accepts, and any other lone value is a document.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any, NoReturn

import msgpack

from graphexport.errors import LimitError
from graphexport.files.streams import chunks
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.memory import Cost
from graphexport.formats.base.notation import Notation
from graphexport.formats.base.source import ValueSource

_ARRAY32, _MAP32 = b"\xdd", b"\xdf"
_SHORT = 1 << 16
_LONGEST_ROW = 1000
"""A file that starts with a longer array is taken for an array of items, and read in pieces."""


class MsgpackExporter(Exporter):
    is_text = False
    notation = Notation(
        keeps=[bytes],
        keys=[bytes, int, float, bool, type(None)],
        nan="keep",
        big_integers=False,
        unicode_only=True,
    )

    def encode_item(self, item: Any) -> bytes:
        data = self._pack(item)
        if self.exported or not isinstance(item, dict | list) or len(item) >= _SHORT:
            return data
        wide = (_MAP32 if type(item) is dict else _ARRAY32) + len(item).to_bytes(4)
        return wide + data[1 if len(item) < 16 else 3 :]

    def buffer_trees(self, trees: list[Any]) -> None:
        if not self.exported:  # The first item has a header of its own.
            super().buffer_trees(trees)
            return
        try:
            self._buffer.parts.append(b"".join(map(self._packer.pack, trees)))
            self.exported += len(trees)
        except ValueError:
            super().buffer_trees(trees)

    def write_document(self, value: Any) -> bool:
        if type(value) is list or self.output.continues:
            return False
        self.output.write(self._pack(self.lowering.lower(value)))
        return True

    @cached_property
    def _packer(self) -> Any:
        return msgpack.Packer()

    def _pack(self, tree: Any) -> bytes:
        try:
            data: bytes = self._packer.pack(tree)
        except ValueError as error:
            raise LimitError(f"msgpack can't hold this: {error}") from None
        return data


class MsgpackSource(ValueSource):
    shares = False
    cost = Cost(8, 64, bytes(range(0x80, 0xA0)))

    def read_start(self) -> tuple[bool, Iterator[Any]]:
        start = self.file.read(5)
        header_size = {b"\xdc": 3, _ARRAY32: 5}.get(start[:1], 0)
        length = int.from_bytes(start[1 : header_size or 5])
        is_series = start[:1] in (_ARRAY32, _MAP32) and length < _SHORT
        if header_size and length > _LONGEST_ROW and not is_series:
            return False, self._elements(start[header_size:], header_size, length)
        values = self._values(start, 0)
        first = [value for _, value in zip(range(2), values, strict=False)]
        return len(first) == 1 and not is_series, chain(first, values)

    def _elements(self, start: bytes, offset: int, length: int) -> Iterator[Any]:
        count = 0
        for count, value in enumerate(self._values(start, offset), 1):
            if count > length:
                break
            yield value
        if count != length:
            cause = "more follows it" if count > length else f"it ends after {count:,}"
            raise self.fault(f"an array declares {length:,} values, but {cause}", offset=0)

    def _values(self, start: bytes, offset: int) -> Iterator[Any]:
        # Unpacking allocates for whatever length is declared, so each value is first skipped,
        # which allocates nothing and proves that it is all there.
        size = min(self.limits.decoded_bytes, (1 << 31) - 1)
        skipper = msgpack.Unpacker(max_buffer_size=size)
        builder = msgpack.Unpacker(
            max_buffer_size=size, strict_map_key=False, timestamp=3, ext_hook=_refuse_extension
        )
        fed = done = 0
        try:
            for chunk in chain([start], chunks(self.file)):
                fed += len(chunk)
                skipper.feed(chunk)
                builder.feed(chunk)
                while _skips(skipper):
                    yield builder.unpack()
                    done = builder.tell()
        except (msgpack.UnpackException, ValueError, TypeError, OverflowError) as error:
            raise self.fault(_cause(error), offset=offset + done) from None
        if done < fed:
            raise self.fault("the file ends inside this value", offset=offset + done)


def _skips(skipper: Any) -> bool:
    try:
        skipper.skip()
    except msgpack.OutOfData:
        return False
    return True


def _refuse_extension(code: int, data: bytes) -> NoReturn:
    raise ValueError(f"extension type {code} has a meaning only for its writer")


def _cause(error: Exception) -> str:
    if isinstance(error, msgpack.StackError):
        return "this value is nested too deep"
    if isinstance(error, msgpack.BufferFull):
        return "this value is too large (limits.decoded_bytes, and 2 GiB at most)"
    if isinstance(error, TypeError):
        return "a map has an array or a map as a key"
    return f"not valid msgpack: {error}".removesuffix(": ")
