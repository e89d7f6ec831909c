"""The lifecycle that all formats share."""

import errno
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, suppress
from datetime import datetime
from functools import cached_property
from typing import IO, Any, ClassVar, Self

from graphexport.errors import ExportError, GraphExportError, StoreError
from graphexport.files.access import Status
from graphexport.files.forks import freeze_in_children
from graphexport.files.replace import has_content
from graphexport.formats.base.buffer import Buffer
from graphexport.formats.base.fields import Fields
from graphexport.formats.base.lowering import Lowering
from graphexport.formats.base.notation import Notation, encode_text
from graphexport.formats.base.options import ExportOptions, codec_name
from graphexport.formats.base.output import Output
from graphexport.formats.base.registry import Location, add_format, path_of
from graphexport.formats.base.selection import MISSING, Selection
from graphexport.formats.base.source import Source, items_of
from graphexport.model.children import is_hidden
from graphexport.store.entry import Entry


class Exporter:
    """Writes items to a path or a binary stream, with Scrapy's lifecycle or in a `with` block.

    A format overrides `encode_item`, and `header` and `footer` if it has them. An item that
    can't be written raises a `GraphExportError`, or goes to `on_error`, and leaves no trace.
    """

    Options: ClassVar[type[ExportOptions]] = ExportOptions

    extensions: ClassVar[tuple[str, ...]] = ()
    """File extensions, and names for `format=`, that select this class once it is imported."""

    is_text: ClassVar[bool] = True
    """Whether the output is text. If so `encode_item` gives `str` or UTF-8."""

    keeps_provenance: ClassVar[bool] = False
    """Whether `write_entries` has a use for more than the items."""

    keeps_hidden: ClassVar[bool] = False
    """Whether the format stores hidden fields, marked as such."""

    holds_files: ClassVar[bool] = False
    """Whether the format is for binary files. A source with a `binary` option then gives those."""

    refuses_late: ClassVar[bool] = False
    """Whether the target may refuse an item when its buffer is written."""

    notation = Notation(nan="keep")

    def __init_subclass__(cls) -> None:
        add_format("exporters", cls)
        # A class that changes how an item is encoded must not inherit a way around that.
        nearest = next(vars(c) for c in cls.__mro__ if {"encode_item", "buffer_trees"} & {*vars(c)})
        if "buffer_trees" not in nearest:
            cls.buffer_trees = Exporter.buffer_trees  # type: ignore[method-assign]

    def __init__(self, file: Location, **options: Any) -> None:
        self.options = given = self.Options(**options)
        self.target, self.path = file, path_of(file)
        self.encoding, self.indent = codec_name(given.encoding), given.indent
        self.buffer_size = 1 if given.mode == "stream" else given.buffer_size
        self.fields = Fields(given.export_empty_fields, given.hidden)
        self.selection = Selection(self.fields, given)
        self.first_position = self.exported = self.dropped = self.failed = 0
        self.resources = ExitStack()
        """What to close at the end. It is given the error if the export is abandoned."""

        # What a conversion knows about its input.
        self.items_may_share = True
        self.takes_keys = True
        """Whether a key given with an item is the value of this exporter's own key field."""
        self.source_key: str | bool | None = None
        """The field that the keys of the given entries come from."""
        self.source_status: Status | None = None
        """Of the file that the items come from. A new file is no more readable than that."""

        self._state = "new"
        self.extends = self._replaces = False
        """Whether the path had content at the start, which is appended to or replaced."""
        freeze_in_children(self)

    @property
    def position(self) -> int:
        """The number of the next item, which starts the path in an error."""
        return self.first_position + self.exported + self.dropped + self.failed

    # The lifecycle.

    def start_exporting(self) -> None:
        if self._state == "inherited":
            raise StoreError(
                errno.EPERM,
                "this exporter belongs to the parent process; send the items there, "
                "or give each process a file of its own",
            )
        if self._state != "new":
            raise ValueError(f"this exporter is {self._state} already")
        if has_content(self.path):
            self.extends, self._replaces = self.options.append, not self.options.append
        self._state = "open"
        self._buffer = Buffer(self.lowering, self.buffer_size)
        self._abandon_on_error(self.begin)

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
        if self.selection.is_active or key is not None or source or fetched_at:
            self.write_entries((Entry(item, key, source, fetched_at, run),))
        else:
            self.write_items([item])

    def export_items(self, items: Iterable[Any]) -> None:
        self.ensure_started()
        if self._overrides_export_item():
            for item in items:
                self.export_item(item)
        elif self.selection.is_active:
            entries = map(Entry, items)
            self.write_entries(list(entries) if type(items) is list else entries)
        elif type(items) is list:
            self.write_items(items)
        else:
            for item in items:  # An iterator may change this item to make the next.
                self.write_items([item])

    def export_entries(self, entries: Iterable[Entry]) -> None:
        self.ensure_started()
        if self._withholds_hidden_keys():
            masked = map(self._without_hidden_key, entries)
            entries = list(masked) if type(entries) is list else masked
        if self._overrides_export_item():
            for item, key, source, fetched_at, run, _ in entries:
                self.export_item(item, key=key, source=source, fetched_at=fetched_at, run=run)
        else:
            self.write_entries(entries)

    def export_document(self, value: Any) -> None:
        """Export one value as all of the output: as itself where the format has documents."""
        self.ensure_started()
        if not self.selection.is_active and not self.position and self.write_document(value):
            self.exported += len(items_of(value))
        else:
            self.export_items(items_of(value))

    def flush(self) -> None:
        """Hand what is buffered to the operating system."""
        if self._state not in ("new", "finished"):
            self.ensure_started()
            self.write_buffer(self._buffer.take())

    def finish_exporting(self) -> None:
        if self._state != "finished":
            self.ensure_started()
            self._abandon_on_error(self.end)
            self._state = "finished"
            self.resources.close()
            if self.position > self.first_position:
                self.selection.warn_of_unknown_names()
            self.fields.warn_of_hidden()

    def abandon(self, error: BaseException) -> None:
        """End the export, and take back what it wrote, but for the items flushed in place."""
        if self._state != "inherited":
            self._state = "finished"
            self.resources.__exit__(type(error), error, error.__traceback__)

    def mark_inherited(self) -> None:
        self._state = "inherited"

    def __enter__(self) -> Self:
        self.start_exporting()
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        """After an error, the items so far are kept, unless that would cost an older file."""
        if error is None:
            self.finish_exporting()
        elif self.options.atomic or self._replaces or self._state == "inherited":
            self.abandon(error)
        else:
            with suppress(OSError):  # The error in flight is the one to report.
                self.finish_exporting()

    # What a format overrides.

    def header(self) -> str | bytes:
        return b""

    def encode_item(self, item: Any) -> Any:
        """The output for one item, which comes as a tree of dicts, lists and plain scalars."""
        raise NotImplementedError(f"{type(self).__name__} must override encode_item")

    def footer(self) -> str | bytes:
        return b""

    def can_continue(self) -> bool:
        """Whether more items may follow a finished file's end."""
        return not self.header() and not self.footer()

    def begin(self) -> None:
        self.open_output(in_place=self.options.append and self.can_continue())
        if (self.extends or self.output.continues) and not self.can_continue():
            raise ExportError(
                "it is not empty, and more items behind its end would make it invalid",
                file=self.path or "the output",
                hint="write it anew, or use .jsonl, .csv or .gx, which can be appended to",
            )
        self.output.write(self._as_bytes(self.header()))

    def write_entries(self, entries: Iterable[Entry]) -> None:
        for entry in self.selected(entries):
            self.write_items([entry.item])

    def write_items(self, items: list[Any]) -> None:
        """The one way to the buffer, whether items come alone or many at a time."""
        self._buffer.fill(items, self)

    def buffer_trees(self, trees: list[Any]) -> None:
        """Encode items. A format whose library is faster with many at once overrides this too."""
        for tree in trees:
            try:
                data = self.encode_item(tree)
                self._buffer.parts.append(self._as_bytes(data) if isinstance(data, str) else data)
                self.exported += 1
            except GraphExportError as error:
                self.reject(error)

    def write_buffer(self, buffer: list[Any]) -> None:
        """Write what `encode_item` gave."""
        self.output.write(b"".join(buffer))
        if self.exported and not self.options.atomic:
            self.output.keep()

    def write_document(self, value: Any) -> bool:
        """Write `value` as one document if the format has those, and say whether it did."""
        return False

    def write_source(self, source: Source, progress: Callable[[int, float | None], None]) -> bool:
        """Copy `source` with all its runs if the format can, and say whether it did."""
        return False

    def settle(self) -> None:
        """Have the target refuse now whichever items it is going to refuse."""

    def end(self) -> None:
        self.flush()
        self.output.write(self._as_bytes(self.footer()))

    # What a format uses.

    @property
    def file(self) -> IO[bytes]:
        """The binary stream that is being written."""
        if self._state != "finished":
            self.ensure_started()
        return self.output.file

    @cached_property
    def lowering(self) -> Lowering:
        return Lowering(self.notation, self.fields, self.options.limits)

    def ensure_started(self) -> None:
        if self._state != "open":
            Exporter.start_exporting(self)

    def open_output(self, in_place: bool = False) -> None:
        """A new file is written in place, unless `atomic`, so that it outlasts a kill."""
        options, encoding = self.options, self.encoding if self.is_text else None
        in_place = in_place or not (options.atomic or has_content(self.path))
        source = None if self.extends else self.source_status
        if options.append and self.path is None:
            with suppress(AttributeError, OSError):
                self.target.seek(0, os.SEEK_END)  # type: ignore[union-attr]
        self.output = Output(self.target, self.resources, encoding, in_place, options.level, source)

    def selected(self, entries: Iterable[Entry]) -> Iterator[Entry]:
        """The entries that the options choose, as they shape them. Write each before the next."""
        if not self.selection.is_active:
            yield from entries
            return
        for entry in entries:
            try:
                item = self.selection.select(entry)
            except GraphExportError as error:
                self.reject(error)
                continue
            if item is MISSING:
                self.dropped += 1
                continue
            failed = self.failed
            yield entry if item is entry.item else Entry(item, *entry[1:])
            if self.failed == failed:
                self.selection.accept()

    def get_serialized_fields(self, item: Any) -> Iterator[tuple[str, Any]]:
        """The selected fields of `item`, for a subclass that overrides `export_item`."""
        selected = self.selection.select(Entry(item))
        row = {} if selected is MISSING else self.fields.row(self.lowering.lower(selected))
        return iter(row.items())

    def reject(self, error: GraphExportError) -> None:
        """Report an item that was not written: the next one, unless the error has a position."""
        if isinstance(error, OSError):  # The target's fault, not the item's.
            raise error
        error.at(position=self.position)
        self.failed += 1
        if self.options.on_error is None or self.lowering.total > self.lowering.allowance:
            raise error from error.__cause__
        self.options.on_error(error)

    def _withholds_hidden_keys(self) -> bool:
        keeps_marks = self.keeps_hidden and not self.selection.reshapes
        return isinstance(self.source_key, str) and not (self.options.hidden or keeps_marks)

    def _without_hidden_key(self, entry: Entry) -> Entry:
        return entry._replace(key=None) if is_hidden(entry.item, self.source_key) else entry

    def _overrides_export_item(self) -> bool:
        """A subclass in Scrapy's style does its work there, so it has to be given each item."""
        return type(self).export_item is not Exporter.export_item

    def _as_bytes(self, data: str | bytes) -> bytes:
        if isinstance(data, bytes):
            return data
        if self.encoding != "utf-8":
            encode_text(data, self.encoding)  # Now, while the error can cost only this item.
        return encode_text(data)

    def _abandon_on_error(self, step: Callable[[], None]) -> None:
        try:
            step()
        except BaseException as error:
            self.abandon(error)
            raise
