"""The base of everything that items can be read from."""

import codecs
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from datetime import datetime
from functools import cached_property
from itertools import chain, islice
from typing import IO, Any, ClassVar, NamedTuple, Self, cast

from graphexport.errors import FormatError, GraphExportError
from graphexport.formats.base import files
from graphexport.formats.base.registry import Location, add_format, path_of, split_name
from graphexport.limits import DEFAULT_LIMITS, Limits

NOT_UTF8 = "this is not UTF-8; name the encoding with --input-encoding"


class Entry(NamedTuple):
    """An item, with what its source knows about it."""

    item: Any
    key: Any = None
    source: Any = None
    fetched_at: datetime | None = None
    run: int | None = None


class Source:
    """Reads one input, once. A subclass overrides one of `items`, `entries` and `batches`.

    `on_error` is given each fault after which reading can go on, such as a bad line. Without
    it, the fault is raised.
    """

    extensions: ClassVar[tuple[str, ...]] = ()

    key_field: str | bool | None = None
    """The name of what `Entry.key` holds, or True if that has none; None without keys."""

    shares: bool | None = None
    """True if the format keeps nodes that items share, False if no two items can have one."""

    def __init_subclass__(cls) -> None:
        add_format("sources", cls)

    def __init__(
        self,
        location: Location,
        *,
        encoding: str | None = None,
        limits: Limits = DEFAULT_LIMITS,
        on_error: Callable[[GraphExportError], None] | None = None,
    ) -> None:
        self.location = location
        self.path = path_of(location)
        self.name = self.path or ("stdin" if location == "-" else "the input")
        self.encoding = encoding and files.codec_name(encoding)
        self.limits = limits
        self.on_error = on_error
        self.resources = ExitStack()
        """What to close with this source."""
        self.piped = 0
        """Bytes read so far from an input that has no `stored_size`."""
        self._stored: IO[bytes] | None = None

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
        return _in_lists(iter(self.items()))

    def entry_batches(self) -> Iterator[list[Entry]]:
        return _in_lists(iter(self.entries()))

    @property
    def has_provenance(self) -> bool:
        return type(self).entries is not Source.entries

    def is_document(self) -> bool:
        """Whether the input is one value, and not a series of items."""
        return False

    def value(self) -> Any:
        """The document, or else the list of all items."""
        return list(self.items())

    @cached_property
    def file(self) -> IO[bytes]:
        """The input's bytes: decompressed, and turned into UTF-8 if it has another `encoding`."""
        if self.path is None:
            file = sys.stdin.buffer if self.location == "-" else cast(IO[bytes], self.location)
        else:
            file = self._stored = self.resources.enter_context(open(self.path, "rb"))  # noqa: SIM115
        if self.stored_size() is None:
            file = _stream(self._counted(file))
        if compression := split_name(self.path or "")[2]:
            file = _stream(files.decompressed(file, compression, self.name, self.limits))
        if self.encoding:
            file = _stream(files.as_utf8(file, self.encoding, self.name))
        return file

    def _counted(self, file: IO[bytes]) -> Iterator[bytes]:
        for chunk in files.chunks(file):
            self.piped += len(chunk)
            yield chunk

    def text_chunks(self) -> Iterator[bytes]:
        """The pieces of a file of text, without its byte order mark."""
        pieces = files.chunks(self.file)
        first = b""
        while codecs.BOM_UTF8.startswith(first) and (piece := next(pieces, b"")):
            first += piece
        return filter(None, chain([first.removeprefix(codecs.BOM_UTF8)], pieces))

    def stored_size(self) -> int | None:
        return os.path.getsize(self.path) if self.path and os.path.isfile(self.path) else None

    def fraction(self) -> float | None:
        """How much of the input has been read, if that is known."""
        size = self.stored_size()
        return self._stored.tell() / size if size and self._stored else None

    def fault(self, place: str, cause: str) -> FormatError:
        return FormatError(f"{self.name}: {place}: {cause}")

    def reject(self, error: GraphExportError) -> None:
        """Report a fault that spoils one item only."""
        if self.on_error is None:
            raise error from None
        self.on_error(error)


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


def _in_lists(values: Iterator[Any]) -> Iterator[list[Any]]:
    return iter(lambda: list(islice(values, 256)), [])


def _stream(pieces: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(files.Pieces(pieces), files.CHUNK_SIZE)
