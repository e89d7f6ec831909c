"""Read JSON and JSON Lines, a piece at a time wherever they hold a series of items."""

import codecs
from collections.abc import Iterator
from functools import cached_property
from itertools import chain
from typing import Any

import orjson

from graphexport.errors import FormatError
from graphexport.formats.base.options import SourceOptions, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.base.source import Source, items_of
from graphexport.formats.json.parse import json_value, parse
from graphexport.formats.json.scan import ArrayScanner, may_hold_big_integer

_SPACE = b" \t\r\n"

_LONGEST_ARRAY_LINE = 1 << 20
"""A `.json` file is taken for lines of arrays only if the first ends within so many bytes."""


class JsonLinesSource(Source):
    @options_class
    class Options(SourceOptions):
        refs: bool = False

    options: Options
    shares = False

    def batches(self) -> Iterator[list[Any]]:
        return self._line_batches(self.utf8_chunks())

    def _line_batches(self, chunks: Iterator[bytes]) -> Iterator[list[Any]]:
        number = 1
        for text in _whole_lines(chunks):
            lines = text.split(b"\n") if b"\n" in text else text.split(b"\r")
            try:
                if self.options.refs or may_hold_big_integer(text):
                    raise ValueError
                items = list(map(orjson.loads, filter(None, lines)))
            except ValueError:
                items = list(self._exact_items(lines, number))
            number += len(lines) - 1
            yield items

    def _exact_items(self, lines: list[bytes], first: int) -> Iterator[Any]:
        for number, line in enumerate(lines, first):
            line = line.removeprefix(codecs.BOM_UTF8)  # Left by joining files.
            if not line.strip(_SPACE):
                continue
            try:
                item = json_value(line, self.options.refs)
            except FormatError as error:
                if number == 1 and line.strip() in (b"[", b"{"):
                    error.at(hint="if this is one document, read it with --from json")
                error.line = number
                self.reject(error.at(file=self.name))
            else:
                yield item


class JsonSource(JsonLinesSource):
    """A document. The elements of an array are items, as are the lines of misnamed JSON Lines."""

    def __init__(self, location: Location, **options: Any) -> None:
        super().__init__(location, **options)
        self.shares = self.options.refs

    def is_document(self) -> bool:
        return self._layout[0] == "document"

    def value(self) -> Any:
        if not self.is_document():
            return super().value()
        try:
            return json_value(b"".join(self._layout[1]), self.options.refs)
        except FormatError as error:
            raise error.at(file=self.name) from None

    def batches(self) -> Iterator[list[Any]]:
        layout, chunks = self._layout
        if layout == "lines":
            return self._line_batches(chunks)
        if layout == "array":
            return _ArrayReader(self, chunks).batches()
        return iter([items_of(self.value())])

    @cached_property
    def _layout(self) -> tuple[str, Iterator[bytes]]:
        """Which of "lines", "array" and "document" the input is; and all of its bytes."""
        chunks = self.utf8_chunks()
        head: list[bytes] = []
        start = b""
        size = 0
        line_ended = has_second_line = False
        for chunk in chunks:
            head.append(chunk)
            size += len(chunk)
            chunk = chunk if start else chunk.lstrip(_SPACE)
            start = start or chunk[:1]
            if not line_ended:
                _, newline, chunk = chunk.partition(b"\n")
                line_ended = bool(newline)
            has_second_line = bool(chunk.strip(_SPACE))
            if has_second_line or (start == b"[" and size > _LONGEST_ARRAY_LINE):
                break
        if has_second_line and _is_json(b"".join(head).lstrip(_SPACE).partition(b"\n")[0]):
            return "lines", chain(head, chunks)
        return "array" if start == b"[" and not self.options.refs else "document", chain(
            head, chunks
        )


class _ArrayReader:
    """Parses a top-level array between commas. Crawlers that append write one after another."""

    def __init__(self, source: Source, chunks: Iterator[bytes]) -> None:
        self._source, self._chunks = source, chunks
        self._rest = b""
        self._line = self._column = 1

    def batches(self) -> Iterator[list[Any]]:
        spreads = True
        while self._skip_space():
            if not self._rest.startswith(b"[") or not spreads:
                hint = "if this is JSON Lines, use --from jsonl"
                raise self._fault("more follows the document").at(hint=hint)
            line, is_empty = self._line, True
            for batch in self._array():
                is_empty = is_empty and not batch
                yield batch
            spreads = is_empty or self._line > line

    def _array(self) -> Iterator[list[Any]]:
        scanner = ArrayScanner()
        # Each piece starts at the bracket or comma before it, and ends at the one after it.
        pending, chunk = [b"["], self._rest[1:]
        is_first = True
        while True:
            cut = scanner.scan(chunk)
            if cut >= 0:
                is_last = chunk[cut] != ord(",")
                piece = b"".join([*pending, chunk[:cut], chunk[cut : cut + 1] if is_last else b"]"])
                batch = self._parse(piece)
                self._advance(piece[:-1])
                if not batch and not (is_first and is_last):
                    raise self._fault("not valid JSON: Expecting value")
                yield batch
                pending, chunk, is_first = [b"["], chunk[cut + 1 :], False
                if is_last:
                    self._column += 1
                    self._rest = chunk
                    return
            pending.append(chunk)
            chunk = next(self._chunks, b"")
            if not chunk:
                self._parse(b"".join(pending))  # Fails, since the array is never closed.

    def _parse(self, piece: bytes) -> list[Any]:
        try:
            batch: list[Any] = parse(piece)
        except FormatError as error:  # Its place is counted from the start of the piece.
            if error.line and error.column:
                error.column += self._column - 1 if error.line == 1 else 0
                error.line += self._line - 1
            raise error.at(file=self._source.name) from None
        return batch

    def _fault(self, reason: str) -> FormatError:
        return self._source.fault(reason, line=self._line, column=self._column)

    def _skip_space(self) -> bool:
        """Move to the next byte that is no space, and say whether there is one."""
        while True:
            rest = self._rest.lstrip(_SPACE)
            self._advance(self._rest[: len(self._rest) - len(rest)])
            self._rest = rest or next(self._chunks, b"")
            if rest or not self._rest:
                return bool(rest)

    def _advance(self, text: bytes) -> None:
        _, newline, last = text.rpartition(b"\n")
        if newline:
            self._line += text.count(b"\n")
            self._column = 1
        self._column += len(last if last.isascii() else last.decode())


def _whole_lines(chunks: Iterator[bytes]) -> Iterator[bytes]:
    pending: list[bytes] = []
    for chunk in chunks:
        end = chunk.rfind(b"\n") + 1
        if end:
            yield b"".join([*pending, memoryview(chunk)[:end]])
            pending = []
        pending.append(chunk[end:])
    yield b"".join(pending)


def _is_json(line: bytes) -> bool:
    try:
        parse(line, any_depth=True)
    except FormatError:
        return False
    return True
