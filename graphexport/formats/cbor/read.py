"""Read CBOR: an array of items, a document, or a sequence of values."""

from collections.abc import Iterator
from itertools import chain, count
from typing import Any

from graphexport.errors import FormatError
from graphexport.files.streams import chunks
from graphexport.formats.base.memory import Cost
from graphexport.formats.base.source import ValueSource
from graphexport.formats.cbor.parse import BREAK, Parser


class CborSource(ValueSource):
    shares = True
    cost = Cost(8, 64, bytes(range(0x80, 0xC0)))

    def read_start(self) -> tuple[bool, Iterator[Any]]:
        parser = Parser(chunks(self.file))
        try:
            length = parser.enter_array()
        except FormatError as error:
            raise error.at(file=self.name, offset=0) from None
        if length is not None:
            return False, self._elements(parser, length)
        first = self._next(parser)
        return parser.at_end(), chain([first], self._sequence(parser))

    def _elements(self, parser: Parser, length: int) -> Iterator[Any]:
        for _ in count() if length < 0 else range(length):
            value = self._next(parser, may_break=length < 0)
            if value is BREAK:
                break
            yield value
        if not parser.at_end():
            raise self.fault("more follows the array of items", offset=parser.offset())

    def _sequence(self, parser: Parser) -> Iterator[Any]:
        while not parser.at_end():
            yield self._next(parser)

    def _next(self, parser: Parser, may_break: bool = False) -> Any:
        shareables = len(parser.shareables)
        try:
            value = parser.value()
            if value is BREAK and not may_break:
                raise FormatError("not valid CBOR: a break ends nothing")
        except FormatError as error:
            raise error.at(file=self.name, offset=parser.offset()) from None
        if len(parser.shareables) > shareables:
            self.memory.keep()
        return value
