"""`.gx` as one format among the others."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import Any

from graphexport.api import dumps
from graphexport.errors import GraphExportError, OptionError
from graphexport.files.access import is_private
from graphexport.files.compression import compression_of
from graphexport.files.replace import creating
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.registry import Location
from graphexport.formats.base.source import Entry, Source
from graphexport.model import is_item
from graphexport.store.keys import field_of
from graphexport.store.reader import Reader
from graphexport.store.writer import Writer


class GxSource(Source):
    shares = True
    cost = None

    def __init__(
        self,
        location: Location,
        *,
        types: Any = (),
        unknown: str = "record",
        run: int | None = None,
        partial: bool = False,
        **options: Any,
    ) -> None:
        super().__init__(location, **options)
        self._options = {"types": types, "unknown": unknown, "run": run, "partial": partial}
        self._done = 0

    @cached_property
    def reader(self) -> Reader:
        target: Any = self.path or self.file
        limits = self.limits
        if compression_of(self.path):  # The reader would go by the size after decompression.
            target, limits = self.file, limits._replace(memory=self.memory_bound())
        options: dict[str, Any] = self._options
        reader = Reader(target, limits=limits, **options)
        return self.resources.enter_context(reader)

    @property
    def key_field(self) -> str | bool | None:  # type: ignore[override]
        return self.reader.key

    def is_document(self) -> bool:
        return self.reader.holds_value

    def loses_history(self, copies_runs: bool) -> bool:
        reader = self.reader
        end = max((frame.end for frame in reader.frames()), default=0)
        has_later_runs = self._options["run"] is not None and end < reader.catalog.source.size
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
        for entry in self.reader.entries():
            self._done += 1
            yield Entry(*entry[:5])

    def entry_batches(self) -> Iterator[list[Entry]]:
        entries = self.entries()
        for block in self.reader.catalog.current:
            yield list(islice(entries, block.live_count))
        yield list(entries)  # Lets the reader finish its checks.

    def fraction(self) -> float | None:
        return self._done / len(self.reader) if self._done else None


class GxExporter(Exporter):
    """Items keep their classes, unless an option or a serializer changes their fields."""

    is_text = False
    keeps_provenance = True

    def __init__(
        self,
        file: Location,
        *,
        key: str | bool | Callable[[Any], Any] | None = None,
        **options: Any,
    ) -> None:
        super().__init__(file, **options)
        if not (key is None or key is True or callable(key) or (isinstance(key, str) and key)):
            raise OptionError("the key of a .gx file is one field")
        self.key = key
        self._level = 3 if self.level is None else self.level
        self._writer: Writer | None = None
        self._is_whole = self._may_wait = False
        self._waiting: list[tuple[Any, int, Any]] = []
        self._keys: Iterator[Any] = iter(())

    def begin(self) -> None:
        is_compressed = bool(compression_of(self.path))
        if self.append and is_compressed:
            raise OptionError("a .gx file is compressed already; to append, drop the other suffix")
        in_place = self.append or not (self.atomic or is_private(self.source_status))
        if self.path and in_place and not is_compressed:
            if is_private(self.source_status):
                self.resources.enter_context(creating(self.path, self.source_status))
            self._open_writer(self.path)
        else:
            self.open_output()

    def export_source(self, source: Source, progress: Callable[[int, float | None], None]) -> bool:
        if not isinstance(source, GxSource) or not self._takes_whole(source.key_field):
            return False
        from graphexport.store.rewrite import rewrite

        rewrite(source.reader, self.file, self._level, history=True, progress=progress)
        self.exported, self._is_whole = len(source.reader), True
        return True

    def export_document(self, value: Any) -> None:
        self.ensure_started()
        if not self._takes_whole(None):
            super().export_document(value)
            return
        self.output.write(dumps(value, self._level, limits=self.limits))
        self.exported, self._is_whole = len(value) if type(value) is list else 1, True

    def export_items(self, items: Iterable[Any]) -> None:
        """A list is one snapshot, since item by item is slow where they link densely."""
        if type(items) is not list:
            super().export_items(items)
        elif self._takes_unchanged(items):
            self.ensure_started()
            positions = range(self.position, self.position + len(items))
            self.position += len(items)
            self.exported += len(items)
            self._write_all(items, positions, [])
        else:
            self.export_entries([*map(Entry, items)])

    def export_entries(self, entries: Iterable[Entry]) -> None:
        # A duplicate is known only once the item before it has been written.
        self._may_wait = type(entries) is list and not self.selection.unique
        try:
            super().export_entries(entries)
        finally:
            self._may_wait = False
            self._write_waiting()

    def write_item(self, item: Any) -> None:
        self.write_entry(Entry(item))

    def write_entry(self, entry: Entry) -> None:
        item, key, source, fetched_at, _ = entry
        if self._changes_fields(type(item)) and is_item(item):
            item = self.fields.of(item)
        key = key if self.key and self.takes_keys else None
        if self._may_wait and source is None and fetched_at is None and self._finds(item, key):
            self._waiting.append((item, self.position, key))
            return
        self._write_waiting()
        self.writer.write(item, source, fetched_at, key=key)
        self._flush_if_streaming()

    def write_buffer(self, buffer: list[Any]) -> None:
        if self._writer is not None:
            self._writer.flush()

    def end(self) -> None:
        if not self._is_whole:
            self.writer.close()

    @property
    def writer(self) -> Writer:
        """Opened late on a stream, which may get a whole document or file instead."""
        return self._open_writer(self.file) if self._writer is None else self._writer

    def _open_writer(self, target: Any) -> Writer:
        options: dict[str, Any] = {"flush_after": None} if self.atomic else {}
        mode = "a" if self.append else "w"
        key = (lambda _: next(self._keys, None)) if self.key is True else self.key
        writer = Writer(target, mode, key=key, level=self._level, limits=self.limits, **options)
        # Does nothing once `end` has closed it. A crawl that fails keeps its items, as with
        # `gx.open`; a conversion takes them back.
        self.resources.push(
            lambda *error: writer.abort() if self.atomic else writer.__exit__(*error)
        )
        self._writer = writer
        return writer

    def _flush_if_streaming(self) -> None:
        """A flush ends a block and waits for the disk, which an atomic export has no use for."""
        if self.mode == "stream" and not self.atomic:
            self.flush()

    def _takes_whole(self, key: object) -> bool:
        is_plain = not (self.selection.is_active or self.fields.include_empty)
        return is_plain and self._writer is None and self.key == key

    def _takes_unchanged(self, items: list[Any]) -> bool:
        classes = set(map(type, items))
        return not self.selection.is_active and not any(map(self._changes_fields, classes))

    def _changes_fields(self, cls: type) -> bool:
        return self.fields.changes(cls)

    def _finds(self, item: Any, key: Any) -> bool:
        """Whether `write_all`, which is given no keys, would come to this one."""
        if key is None or self.key is True:
            return True
        found = field_of(item, self.key) if isinstance(self.key, str) else None
        return type(key) in (str, int) and type(found) is type(key) and found == key

    def _write_waiting(self) -> None:
        if self._waiting:
            items, positions, keys = map(list, zip(*self._waiting, strict=True))
            self._waiting = []
            self._write_all(items, positions, keys)

    def _write_all(self, items: list[Any], positions: Sequence[int], keys: list[Any]) -> None:
        """Write items that are counted as exported already."""

        def reject(error: GraphExportError) -> None:
            assert error.position is not None
            self.exported -= 1
            error.position = positions[error.position]
            self.reject(error)

        self._keys = iter(keys)
        try:
            self.writer.write_all(items, shared=self.items_may_share, on_error=reject)
        finally:
            self._keys = iter(())
        self._flush_if_streaming()
