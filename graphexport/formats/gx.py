"""`.gx` as one format among the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import groupby
from typing import Any

from graphexport.api import dumps
from graphexport.errors import ExportError, GraphExportError, OptionError
from graphexport.files.access import is_private
from graphexport.files.compression import compression_of
from graphexport.files.replace import creating
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.options import ExportOptions, SourceOptions, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.base.source import Source
from graphexport.model import is_item
from graphexport.store.entry import Entry
from graphexport.store.keys import field_of
from graphexport.store.read.reader import Reader
from graphexport.store.write.writer import Key, Writer


class GxSource(Source):
    @options_class
    class Options(SourceOptions):
        types: Any = ()
        unknown: str = "record"
        run: int | None = None
        partial: bool = False

    options: Options
    shares = True
    cost = None
    _done = 0

    @cached_property
    def reader(self) -> Reader:
        target: Any = self.path or self.file
        options, limits = self.options, self.limits
        if compression_of(self.path):  # The reader would go by the size after decompression.
            target, limits = self.file, limits._replace(memory=self.memory_bound())
        reader = Reader(
            target,
            types=options.types,
            unknown=options.unknown,
            run=options.run,
            partial=options.partial,
            limits=limits,
        )
        return self.resources.enter_context(reader)

    @property
    def key_field(self) -> str | bool | None:  # type: ignore[override]
        return self.reader.key

    def is_document(self) -> bool:
        return self.reader.holds_value

    def loses_history(self, copies_runs: bool) -> bool:
        reader = self.reader
        end = max((frame.end for frame in reader.frames()), default=0)
        has_later_runs = self.options.run is not None and end < reader.catalog.source.size
        return has_later_runs or bool(reader.faults) or (len(reader.runs) > 1 and not copies_runs)

    def value(self) -> Any:
        return self.reader.value()

    def batches(self) -> Iterator[list[Any]]:
        for batch in self.reader.batches():
            self._done += len(batch)
            yield batch

    def items(self) -> Iterator[Any]:
        return iter(self.reader)

    def entries(self) -> Iterator[Entry]:
        return self.reader.entries()

    def entry_batches(self) -> Iterator[list[Entry]]:
        for batch in self.reader.entry_batches():
            self._done += len(batch)
            yield batch

    def fraction(self) -> float | None:
        return self._done / len(self.reader) if self._done else None


class GxExporter(Exporter):
    """Items are not lowered, and keep their classes unless an option or a serializer changes their
    fields. A list is one snapshot, since item by item is slow where the items link densely."""

    @options_class
    class Options(ExportOptions):
        key: Key = None

    options: Options
    is_text = False
    keeps_provenance = True
    keeps_hidden = True

    def __init__(self, file: Location, **options: Any) -> None:
        super().__init__(file, **options)
        key = self.key = self.options.key
        if not (key is None or key is True or callable(key) or (isinstance(key, str) and key)):
            raise OptionError("the key of a .gx file is one field")
        self._level = 3 if self.options.level is None else self.options.level
        self._writer: Writer | None = None
        self._is_whole = False
        self._left_out: ExportError | None = None
        """Of a value in the linked items that the writer could not store. It stored all else."""
        self._keys: Iterator[Any] = iter(())
        """The given keys of the items in a snapshot, which the writer asks for in order."""

    def begin(self) -> None:
        append, is_compressed = self.options.append, bool(compression_of(self.path))
        if append and is_compressed:
            raise OptionError("a .gx file is compressed already; to append, drop the other suffix")
        in_place = append or not (self.options.atomic or is_private(self.source_status))
        if self.path and in_place and not is_compressed:
            if is_private(self.source_status):
                self.resources.enter_context(creating(self.path, self.source_status))
            self._open_writer(self.path)
        else:
            self.open_output()

    def write_source(self, source: Source, progress: Callable[[int, float | None], None]) -> bool:
        if not isinstance(source, GxSource) or not self._takes_whole(source.key_field):
            return False
        from graphexport.store.history.rewrite import rewrite

        rewrite(source.reader, self.file, self._level, progress=progress)
        self.exported, self._is_whole = len(source.reader), True
        return True

    def write_document(self, value: Any) -> bool:
        if self._takes_whole(None):
            self.output.write(dumps(value, self._level, limits=self.options.limits))
            self._is_whole = True
        return self._is_whole

    def write_items(self, items: list[Any]) -> None:
        if len(items) == 1:
            self._write_one(items[0])
        elif any(map(self.fields.changes, set(map(type, items)))):
            self.write_entries(list(map(Entry, items)))
        else:
            first = self.position
            self.exported += len(items)
            self._write_snapshot(items, range(first, first + len(items)), [])

    def write_entries(self, entries: Iterable[Entry]) -> None:
        # A duplicate is known only once the item before it has been written.
        is_snapshot = type(entries) is list and not self.selection.unique
        fits = self._fits_snapshot if is_snapshot else lambda entry: False
        for in_snapshot, group in groupby(self.selected(entries), fits):
            if in_snapshot:
                self._write_group(group)
                continue
            for entry in group:
                self._write_one(entry.item, entry.key, entry.source, entry.fetched_at)

    def write_buffer(self, buffer: list[Any]) -> None:
        if self._writer is not None:
            with suppress(
                ExportError
            ):  # If the value is still there at the end, `end` hears of it.
                self._writer.flush()

    def end(self) -> None:
        if not self._is_whole:
            writer = self.writer
            try:
                writer.close()
            except ExportError as error:
                self._left_out = error

    def finish_exporting(self) -> None:
        super().finish_exporting()
        error, self._left_out = self._left_out, None
        if error is not None:
            self.failed += 1
            if self.options.on_error is None:
                raise error
            self.options.on_error(error)

    @property
    def writer(self) -> Writer:
        """Opened late on a stream, which may get a whole document or file instead."""
        return self._open_writer(self.file) if self._writer is None else self._writer

    def _open_writer(self, target: Any) -> Writer:
        atomic, limits = self.options.atomic, self.options.limits
        options: dict[str, Any] = {"flush_after": None} if atomic else {}
        mode = "a" if self.options.append else "w"
        key = (lambda _: next(self._keys, None)) if self.key is True else self.key
        writer = Writer(target, mode, key=key, level=self._level, limits=limits, **options)
        # Does nothing once `end` has closed it. A crawl that fails keeps its items, as with
        # `gx.open`; a conversion takes them back.
        self.resources.push(lambda *error: writer.abort() if atomic else writer.__exit__(*error))
        self._writer = writer
        return writer

    def _takes_whole(self, key: object) -> bool:
        is_plain = not (self.selection.is_active or self.fields.include_empty)
        return is_plain and self._writer is None and self.key == key

    def _stored(self, item: Any) -> Any:
        return self.fields.of(item) if self.fields.changes(type(item)) and is_item(item) else item

    def _write_one(self, item: Any, key: Any = None, source: Any = None, time: Any = None) -> None:
        key = key if self.key and self.takes_keys else None
        try:
            self.writer.write(self._stored(item), source, time, key=key)
            self.exported += 1
        except GraphExportError as error:
            self.reject(error)
        self._flush_if_streaming()

    def _fits_snapshot(self, entry: Entry) -> bool:
        """Whether `write_all`, which is given no provenance or keys, would store all of `entry`."""
        if entry.source is not None or entry.fetched_at is not None:
            return False
        if entry.key is None or self.key is True or not (self.key and self.takes_keys):
            return True
        is_stored_as_it_is = isinstance(self.key, str) and not self.fields.changes(type(entry.item))
        found = field_of(entry.item, str(self.key)) if is_stored_as_it_is else None
        return type(found) in (str, int) and type(found) is type(entry.key) and found == entry.key

    def _write_group(self, entries: Iterator[Entry]) -> None:
        items, positions, keys = [], [], []
        try:
            for entry in entries:
                try:
                    items.append(self._stored(entry.item))
                except GraphExportError as error:
                    self.reject(error)
                    continue
                positions.append(self.position)
                keys.append(entry.key if self.takes_keys else None)
                self.exported += 1
        finally:  # The items before one that raises are kept.
            self._write_snapshot(items, positions, keys)

    def _write_snapshot(self, items: list[Any], positions: Sequence[int], keys: list[Any]) -> None:
        """Write items that are counted as exported already."""

        def reject(error: GraphExportError) -> None:
            assert error.position is not None
            self.exported -= 1 if self.options.on_error else len(items) - error.position
            error.position = positions[error.position]
            self.reject(error)

        self._keys = iter(keys)
        try:
            self.writer.write_all(items, shared=self.items_may_share, on_error=reject)
        finally:
            self._keys = iter(())
        self._flush_if_streaming()

    def _flush_if_streaming(self) -> None:
        """A flush adds a frame and waits for the disk, which an atomic export has no use for."""
        if self.options.mode == "stream" and not self.options.atomic:
            self.flush()
