"""The base of everything that items can be read from."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from functools import cached_property, partial
from itertools import chain, islice
from typing import IO, Any, ClassVar, Self

from graphexport.errors import FormatError, GraphExportError
from graphexport.files.compression import compression_of, decompressed
from graphexport.files.streams import as_stream, chunks
from graphexport.files.urls import hide_passwords, local_path
from graphexport.formats.base.memory import JSON_COST, Cost, MemoryMeter
from graphexport.formats.base.options import SourceOptions, codec_name
from graphexport.formats.base.registry import Location, add_format, handle_of, path_of
from graphexport.limits import memory_bound
from graphexport.store.entry import Entry

NAME_THE_ENCODING = "name the encoding with --input-encoding"

_LARGE_VALUE = 1 << 26
"""The estimated memory from which the rest of a file is weighed before it is parsed."""


class Source:
    """Reads one input, once. A subclass overrides one of `items`, `entries` and `batches`.

    `on_error` is given each fault after which reading can go on, such as a bad line. Without
    it, the fault is raised.
    """

    Options: ClassVar[type[SourceOptions]] = SourceOptions

    extensions: ClassVar[tuple[str, ...]] = ()

    key_field: str | bool | None = None
    """The name of what `Entry.key` holds, or True if that has none; None without keys."""

    shares: bool | None = None
    """True if the format keeps nodes that items share, False if no two items can have one."""

    cost: ClassVar[Cost | None] = JSON_COST
    """What the bytes of `file` take as objects; None where they are only copied aside."""

    def __init_subclass__(cls) -> None:
        add_format("sources", cls)

    def __init__(self, location: Location, **options: Any) -> None:
        self.options = self.Options(**options)
        self.location = location
        self.path = path_of(location)
        self.name = hide_passwords(self.path or "") or ("stdin" if location == "-" else "the input")
        self.encoding = self.options.encoding and codec_name(self.options.encoding)
        self.limits = self.options.limits
        self.resources = ExitStack()
        """What to close with this source."""
        self.piped = 0
        """Bytes read so far from an input that has no `stored_size`."""
        self.memory = MemoryMeter(self.cost or JSON_COST, self.memory_bound)
        self._stored: IO[bytes] | None = None
        self._is_metered = self._looks_ahead = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.resources.close()

    def items(self) -> Iterator[Any]:
        if self.has_provenance:
            return (entry.item for entry in self.entries())
        if type(self).batches is Source.batches:
            raise NotImplementedError("a Source overrides items, entries or batches")
        return chain.from_iterable(self.batches())

    def entries(self) -> Iterator[Entry]:
        return map(Entry, self.items())

    def batches(self) -> Iterator[list[Any]]:
        """The items in lists, which spares a conversion some work for each."""
        return self._in_lists(iter(self.items()))

    def entry_batches(self) -> Iterator[list[Entry]]:
        return self._in_lists(iter(self.entries()))

    @property
    def has_provenance(self) -> bool:
        return type(self).entries is not Source.entries

    def is_document(self) -> bool:
        """Whether the input is one value, and not a series of items."""
        return False

    def value(self) -> Any:
        """The document, or else the list of all items."""
        return list(self.items())

    def loses_history(self, copies_runs: bool) -> bool:
        """Whether the input has runs that a copy of its items, or of the runs read, would lack."""
        return False

    def watch_memory(self, holds_all: bool) -> None:
        """Bound the memory of what is read. A caller that streams calls `memory.release`."""
        # Input that is not compressed comes nowhere near the default bound.
        self._is_metered = bool(compression_of(self.path) or self.limits.memory)
        self._looks_ahead = holds_all

    def memory_bound(self) -> int:
        return memory_bound(self.limits, self.stored_size or self.piped)

    @cached_property
    def file(self) -> IO[bytes]:
        """The input's bytes: decompressed, and turned into UTF-8 if it has another `encoding`."""
        return as_stream(self._transcoded(self.encoding)) if self.encoding else self._bytes

    def lines(self, longest: int = -1) -> Iterator[str]:
        """The lines of a text, with their ends as they are. One beyond `longest` comes in parts."""
        text = io.TextIOWrapper(
            as_stream(chunks(self._bytes)), self.encoding or "utf-8", newline=""
        )
        number = 1
        try:
            for line in text if longest < 0 else iter(partial(text.readline, longest), ""):
                yield line
                number += longest < 0 or line[-1] in "\r\n"
        except UnicodeError as error:
            raise self._undecodable(error, number) from None

    def _transcoded(self, encoding: str) -> Iterator[bytes]:
        number = 1
        try:
            for text in codecs.iterdecode(chunks(self._bytes), encoding):
                number += text.count("\n")
                yield text.encode()
        except UnicodeError as error:
            raise self._undecodable(error, number) from None

    def _undecodable(self, error: UnicodeError, line: int) -> FormatError:
        """`line` is where the bytes that the decoder was last given start."""
        if isinstance(error, UnicodeDecodeError):
            line += len((error.object[: error.start] + b".").splitlines()) - 1
        reason = f"this is not {self.encoding or 'UTF-8'}"
        return self.fault(reason, line=line, hint=NAME_THE_ENCODING)

    @cached_property
    def _bytes(self) -> IO[bytes]:
        if self.path is None:
            file = handle_of(self.location, sys.stdin)
        else:
            file = self._stored = open(local_path(self.path), "rb")  # noqa: SIM115
            self.resources.enter_context(file)
        if self.stored_size is None:
            file = as_stream(self._counted(file))
        if compression := compression_of(self.path):
            file = as_stream(decompressed(file, compression, self.name, self.limits))
        return as_stream(self._metered(file)) if self._is_metered and self.cost else file

    def _counted(self, file: IO[bytes]) -> Iterator[bytes]:
        for chunk in chunks(file):
            self.piped += len(chunk)
            yield chunk

    def _metered(self, file: IO[bytes]) -> Iterator[bytes]:
        for chunk in chunks(file):
            yield self.memory.add(chunk)
            if self._looks_ahead and self.stored_size and self.memory.used > _LARGE_VALUE:
                # Weighing a file takes a fraction of the time and none of the memory of parsing it.
                self._looks_ahead = False
                with Source(self.location, limits=self.limits) as again:
                    self.memory.check(chunks(again.file))

    def _in_lists(self, values: Iterator[Any]) -> Iterator[list[Any]]:
        return iter(lambda: self._next_list(values), [])

    def _next_list(self, values: Iterator[Any]) -> list[Any]:
        batch, used = [], self.memory.used
        for value in islice(values, 256):
            batch.append(value)
            if self.memory.used > used:  # The items are large.
                break
        return batch

    def utf8_chunks(self) -> Iterator[bytes]:
        """The chunks of `file`, without a byte order mark."""
        pieces = chunks(self.file)
        first = b""
        while codecs.BOM_UTF8.startswith(first) and (piece := next(pieces, b"")):
            first += piece
        return filter(None, chain([first.removeprefix(codecs.BOM_UTF8)], pieces))

    @cached_property
    def stored_size(self) -> int | None:
        return os.path.getsize(self.path) if self.path and os.path.isfile(self.path) else None

    def fraction(self) -> float | None:
        """How much of the input has been read, if that is known."""
        size = self.stored_size
        return self._stored.tell() / size if size and self._stored else None

    def fault(self, reason: str, **details: Any) -> FormatError:
        return FormatError(reason, file=self.name, **details)

    def reject(self, error: GraphExportError) -> None:
        """Report a fault that spoils one item only."""
        if self.options.on_error is None:
            raise error from None
        self.options.on_error(error)


class ValueSource(Source):
    """A format whose files hold either one document or a series of items."""

    def read_start(self) -> tuple[bool, Iterator[Any]]:
        """Whether this is a document; and an iterator over that one value, or else the items."""
        raise NotImplementedError

    @cached_property
    def _layout(self) -> tuple[bool, Iterator[Any]]:
        return self.read_start()

    def is_document(self) -> bool:
        return self._layout[0]

    def value(self) -> Any:
        return next(self._layout[1]) if self.is_document() else super().value()

    def items(self) -> Iterator[Any]:
        return iter(items_of(self.value())) if self.is_document() else self._layout[1]


def items_of(document: Any) -> list[Any]:
    return document if type(document) is list else [document]
