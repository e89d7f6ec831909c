"""The lifecycle and options that all formats share."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import cached_property
from typing import IO, Any, ClassVar, NoReturn, Self

from graphexport.errors import ExportError, GraphExportError, LimitError, OptionError, StoreError
from graphexport.files.access import Status
from graphexport.files.forks import freeze_in_children
from graphexport.files.replace import has_content
from graphexport.formats.base.fields import Fields
from graphexport.formats.base.graph import Linker
from graphexport.formats.base.notation import Notation, encode_text
from graphexport.formats.base.output import Output
from graphexport.formats.base.registry import Location, add_format, codec_name, path_of
from graphexport.formats.base.selection import MISSING, Columns, Names, Selection
from graphexport.formats.base.source import Entry, Source, items_of
from graphexport.formats.base.tree import Expander
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model.kinds.base import Serializer

BUFFER_BYTES = 1 << 22
"""A buffer is written when it holds this much, however few items that is."""


class TargetError(ExportError, OSError):
    """The target refuses, through no fault of one item, so the export can't go on."""


class Exporter:
    """Writes items to a path or a binary stream, with Scrapy's lifecycle or in a `with` block.

    A format overrides `encode_item`, and `header` and `footer` if it has them. An item that
    can't be written raises a `GraphExportError`, or goes to `on_error`, and leaves no trace.
    docs/formats.md describes the options.
    """

    extensions: ClassVar[tuple[str, ...]] = ()
    """File extensions, and names for `format=`, that select this class once it is imported."""

    is_text: ClassVar[bool] = True
    """Whether the output is text. If so `encode_item` gives `str` or UTF-8."""

    keeps_provenance: ClassVar[bool] = False
    """Whether `write_entry` has a use for more than the item."""

    holds_files: ClassVar[bool] = False
    """Whether the format is for binary files. A source with a `binary` option then gives those."""

    refuses_late: ClassVar[bool] = False
    """Whether the target may refuse an item when its buffer is written."""

    notation = Notation(nan="keep")

    def __init_subclass__(cls) -> None:
        add_format("exporters", cls)

    def __init__(
        self,
        file: Location,
        *,
        fields_to_export: Columns | None = None,
        export_empty_fields: bool = False,
        encoding: str | None = None,
        indent: int | None = None,
        serializers: Mapping[str, Serializer] | None = None,
        mode: str = "buffered",
        buffer_size: int = 500,
        where: Mapping[str, Any] | Callable[[Any], bool] | None = None,
        not_null: Names | None = None,
        unique: Names | None = None,
        provenance: bool = False,
        hidden: bool = False,
        append: bool = False,
        atomic: bool = False,
        level: int | None = None,
        limits: Limits = DEFAULT_LIMITS,
        on_error: Callable[[GraphExportError], None] | None = None,
    ) -> None:
        if mode not in ("buffered", "stream") or buffer_size < 1:
            raise OptionError('mode must be "buffered" or "stream", and buffer_size at least 1')
        self.target, self.path = file, path_of(file)
        self.encoding, self.indent = codec_name(encoding), indent
        self.mode, self.buffer_size = mode, 1 if mode == "stream" else buffer_size
        self.append, self.atomic, self.level = append, atomic, level
        self.limits, self.on_error = limits, on_error
        self.fields = Fields(export_empty_fields, hidden)
        self.selection = Selection(
            self.fields, fields_to_export, serializers, where, not_null, unique, provenance
        )
        self.position = 0
        """The number of the next item, which starts the path in an error."""
        self.exported = self.dropped = self.failed = 0
        self.items_may_share = True
        self.takes_keys = True
        """Whether a key given with an item is the value of this exporter's own key field."""
        self.allowance = float("inf")
        """How many more bytes the items may expand to, as trees."""
        self.resources = ExitStack()
        """What to close at the end. It is given the error if the export is abandoned."""
        self._buffer: list[Any] = []
        self._buffered_bytes = 0
        self._state = "new"
        self.plain_size = 0
        """About the bytes of the last tree that `plain` gave."""
        self._replaces = False
        self.source_status: Status | None = None
        """Of the file that the items come from. A new file is no more readable than that."""
        self.memory_bound = float("inf")
        """The estimated bytes that the items which are held until the end may take."""
        freeze_in_children(self)

    # The lifecycle.

    def mark_inherited(self) -> None:
        self._state = "inherited"

    def start_exporting(self) -> None:
        if self._state == "inherited":
            raise StoreError(
                errno.EPERM,
                "this exporter belongs to the parent process; send the items there, "
                "or give each process a file of its own",
            )
        if self._state != "new":
            raise ValueError(f"this exporter is {self._state} already")
        self._replaces = has_content(self.path) and not self.append
        self._state = "open"
        self._guarded(self.begin)

    def export_item(
        self,
        item: Any,
        *,
        key: Any = None,
        source: str | None = None,
        fetched_at: datetime | None = None,
        run: int | None = None,
    ) -> None:
        if self._state != "open":
            self.ensure_started()
        try:
            if self.selection.is_active or key is not None or source or fetched_at:
                self._export_entry(Entry(item, key, source, fetched_at, run))
            else:
                self.write_item(item)
                self.exported += 1
        except GraphExportError as error:
            self.reject_item(error)
        finally:
            self.position += 1
        if len(self._buffer) >= self.buffer_size or self._buffered_bytes > BUFFER_BYTES:
            self.flush()

    def export_items(self, items: Iterable[Any]) -> None:
        """A list may go a buffer at a time, which is several times as fast for small items."""
        self.ensure_started()
        # A subclass that lacks its own `write_trees` may have changed how an item is written.
        if type(items) is list and "write_trees" in vars(type(self)) and self.takes_trees():
            for start in range(0, len(items), self.buffer_size):
                self._export_part(items[start : start + self.buffer_size])
            return
        for item in items:
            self.export_item(item)

    def export_entries(self, entries: Iterable[Entry]) -> None:
        self.ensure_started()
        for item, key, source, fetched_at, run in entries:
            self.export_item(item, key=key, source=source, fetched_at=fetched_at, run=run)

    def export_document(self, value: Any) -> None:
        """Export one value as all of the output: as itself where the format has documents."""
        self.export_items(items_of(value))

    def export_source(self, source: Source, progress: Callable[[int, float | None], None]) -> bool:
        """Copy all of `source` by a way of the format's own, if it has one; say whether it did."""
        return False

    def flush(self) -> None:
        """Hand what is buffered to the operating system."""
        if self._state not in ("new", "finished"):
            self.ensure_started()
            buffer, self._buffer, self._buffered_bytes = self._buffer, [], 0
            self.write_buffer(buffer)

    def settle(self) -> None:
        """Have the target refuse now whichever items it is going to refuse."""

    def finish_exporting(self) -> None:
        if self._state != "finished":
            self.ensure_started()
            self._guarded(self.end)
            self._state = "finished"
            self.resources.close()
            if self.position:
                self.selection.warn_of_unknown_names()
            self.fields.warn_of_hidden()

    def abandon(self, error: BaseException) -> None:
        """End the export, and take back what it wrote, but for the items flushed in place."""
        if self._state != "inherited":
            self._state = "finished"
            self.resources.__exit__(type(error), error, error.__traceback__)

    def __enter__(self) -> Self:
        self.start_exporting()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """After an error, the items so far are kept, unless that would cost an older file."""
        if error is None:
            self.finish_exporting()
        elif self.atomic or self._replaces or self._state == "inherited":
            self.abandon(error)
        else:
            with suppress(OSError):  # The error in flight is the one to report.
                self.finish_exporting()

    # What a format overrides.

    def header(self) -> str | bytes:
        return b""

    def encode_item(self, item: Any) -> str | bytes:
        """The output for one item, which comes as a tree of dicts, lists and plain scalars."""
        raise NotImplementedError(f"{type(self).__name__} must override encode_item")

    def footer(self) -> str | bytes:
        return b""

    def can_continue(self) -> bool:
        """Whether more items may follow a finished file's end."""
        return not self.header() and not self.footer()

    def begin(self) -> None:
        can_continue = self.can_continue()
        if self.append and not can_continue and has_content(self.path):
            raise self._cannot_continue()
        self.open_output(in_place=self.append and can_continue)
        if self.output.continues and not can_continue:
            raise self._cannot_continue()
        self.output.write(self._as_bytes(self.header()))

    def write_entry(self, entry: Entry) -> None:
        self.write_item(entry.item)

    def write_item(self, item: Any) -> None:
        data = self._as_bytes(self.encode_item(self.plain(item)))
        self.buffer(data, len(data))

    def takes_trees(self) -> bool:
        """Whether the options allow `write_trees`."""
        return not self.selection.is_active and self.encoding == "utf-8"

    def write_trees(self, trees: list[Any]) -> bool:
        """Buffer several plain items at once; or none, and say so, to be given each alone."""
        return False

    def write_buffer(self, buffer: list[Any]) -> None:
        self.output.write(b"".join(buffer))
        if self.exported and not self.atomic:
            self.output.keep()

    def end(self) -> None:
        self._buffer.append(self._as_bytes(self.footer()))
        self.flush()

    # What a format uses.

    @property
    def file(self) -> IO[bytes]:
        """The binary stream that is being written."""
        if self._state != "finished":
            self.ensure_started()
        return self.output.file

    def ensure_started(self) -> None:
        if self._state != "open":
            Exporter.start_exporting(self)

    @cached_property
    def expander(self) -> Expander:
        return Expander(self.notation, self.fields, self.limits)

    @cached_property
    def part_expander(self) -> Expander:
        """Makes the trees for `write_trees`."""
        return self.expander

    def open_output(self, in_place: bool = False) -> None:
        """A new file is written in place, unless `atomic`, so that it outlasts a kill."""
        in_place = in_place or not (self.atomic or has_content(self.path))
        encoding = self.encoding if self.is_text else None
        source = None if self.append and has_content(self.path) else self.source_status
        if self.append and self.path is None:
            with suppress(AttributeError, OSError):
                self.target.seek(0, os.SEEK_END)  # type: ignore[union-attr]
        self.output = Output(self.target, self.resources, encoding, in_place, self.level, source)

    def buffer(self, encoded: Any, size: int) -> None:
        self._buffer.append(encoded)
        self._buffered_bytes += size

    def plain(self, item: Any, is_document: bool = False) -> Any:
        """`item` as a tree in this format's notation. It may reuse parts of `item`."""
        expander = self.expander
        try:
            tree = expander.expand(item, None if is_document else self.position)
        finally:
            self.plain_size = expander.size
            self.allowance -= self.plain_size
        if self.allowance < 0:
            self._refuse_expansion()
        return tree

    def link(self, item: Any, linker: Linker) -> Any:
        """`item` as a graph in this format's notation, which shares nothing with `item`."""
        before = linker.size
        try:
            root = linker.add(item, self.position)
        finally:
            self.allowance -= linker.size - before
        if self.allowance < 0:
            self._refuse_expansion()
        return root

    def get_serialized_fields(self, item: Any) -> Iterator[tuple[str, Any]]:
        """The selected fields of `item`, for a subclass that overrides `export_item`."""
        selected = self.selection.select(Entry(item))
        return iter(() if selected is MISSING else self.fields.row(self.plain(selected)).items())

    def reject(self, error: GraphExportError) -> None:
        """Report an item that was not written."""
        self.failed += 1
        if self.on_error is None or self.allowance < 0:
            raise error from error.__cause__
        self.on_error(error)

    def reject_item(self, error: GraphExportError) -> None:
        if isinstance(error, OSError):  # The target's fault, not the item's.
            raise error
        self.reject(error.at(position=self.position))

    def _export_part(self, items: list[Any]) -> None:
        trees = self.part_expander.expand_all(items, min(self.allowance, BUFFER_BYTES))
        done = len(trees) if trees and self.write_trees(trees) else 0
        if done:
            self.allowance -= self.part_expander.size
            self.exported += done
            self.position += done
            self.flush()
        for item in items[done:]:  # From the first that is bad, large or no tree.
            self.export_item(item)

    def _export_entry(self, entry: Entry) -> None:
        if self.selection.is_active:
            item = self.selection.select(entry)
            if item is MISSING:
                self.dropped += 1
                return
            entry = Entry(item, *entry[1:])
        self.write_entry(entry)
        self.selection.accept()
        self.exported += 1

    def _as_bytes(self, data: str | bytes) -> bytes:
        if isinstance(data, bytes):
            return data
        if self.encoding != "utf-8":
            encode_text(data, self.encoding)  # Now, while the error can cost only this item.
        return encode_text(data)

    def _guarded(self, step: Callable[[], None]) -> None:
        try:
            step()
        except BaseException as error:
            self.abandon(error)
            raise

    def _refuse_expansion(self) -> NoReturn:
        raise LimitError(
            "nodes that items share, written out in each, would dwarf the input "
            "(limits.expansion); .gx, .cbor and .json with --refs write each node once",
            limits=("expansion",),
        )

    def _cannot_continue(self) -> ExportError:
        return ExportError(
            f"{self.path or 'the output'} is not empty, and more items behind its end would "
            "make it invalid; write it anew, or use .jsonl, .csv or .gx, which can be appended to"
        )
