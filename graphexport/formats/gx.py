"""`.gx` as one format among the others."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from operator import length_hint
from typing import TYPE_CHECKING, Any

from graphexport.api import dumps
from graphexport.errors import GraphExportError
from graphexport.formats.exporter import Exporter
from graphexport.formats.registry import Location, OptionError, split_name
from graphexport.formats.source import Entry, Source
from graphexport.model import is_item
from graphexport.store.writer import Writer

if TYPE_CHECKING:
    from graphexport.store.reader import Reader


class GxSource(Source):
    shares = True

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
    def reader(self) -> "Reader":
        from graphexport.store.reader import Reader

        is_plain_path = self.path and not split_name(self.path)[2]
        options: dict[str, Any] = self._options
        reader = Reader(self.path if is_plain_path else self.file, limits=self.limits, **options)
        return self.resources.enter_context(reader)

    @property
    def key_field(self) -> str | bool | None:  # type: ignore[override]
        return self.reader.key

    def is_document(self) -> bool:
        return self.reader.holds_value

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
        self._is_whole = False

    def begin(self) -> None:
        is_compressed = bool(split_name(self.path or "")[2])
        if self.append and is_compressed:
            raise OptionError("a .gx file is compressed already; to append, drop the other suffix")
        if self.path and not is_compressed and (self.append or not self.atomic):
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
        if not self._takes_whole(None):
            super().export_document(value)
            return
        self.output.write(dumps(value, self._level, limits=self.limits))
        self.exported, self._is_whole = len(value) if type(value) is list else 1, True

    def export_items(self, items: Iterable[Any]) -> None:
        if type(items) is not list or not self._takes_unchanged(items):
            super().export_items(items)
            return
        rest = _Rest(items)
        while before := len(rest):
            try:
                self.writer.write_all(rest)
            except GraphExportError as error:
                self._count(before - len(rest) - 1)
                self.reject_item(self._renumbered(error))
                self.position += 1
            else:
                self._count(before)

    def export_entries(self, entries: Iterable[Entry]) -> None:
        """As one snapshot where that loses nothing, since dense links make item by item slow."""
        if type(entries) is list and not self.selection.is_active:
            keyed = self.key and self.takes_keys
            if not any(e.source or e.fetched_at or (keyed and e.key is not None) for e in entries):
                self.export_items([entry.item for entry in entries])
                return
        super().export_entries(entries)

    def write_item(self, item: Any) -> None:
        self.write_entry(Entry(item))

    def write_entry(self, entry: Entry) -> None:
        item = entry.item
        if self._changes_fields(type(item)) and is_item(item):
            item = self.fields.of(item)
        key = entry.key if self.key and self.takes_keys else None
        try:
            self.writer.write(item, entry.source, entry.fetched_at, key=key)
        except GraphExportError as error:
            raise self._renumbered(error) from error.__cause__
        if self.mode == "stream":
            self.flush()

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
        writer = Writer(
            target, mode, key=self.key, level=self._level, limits=self.limits, **options
        )
        # Does nothing once `end` has closed it. A crawl that fails keeps its items, as with
        # `gx.open`; a conversion takes them back.
        self.resources.push(
            lambda *error: writer.abort() if self.atomic else writer.__exit__(*error)
        )
        self._writer = writer
        return writer

    def _takes_whole(self, key: object) -> bool:
        is_plain = not (self.selection.is_active or self.fields.include_empty)
        return is_plain and self._writer is None and self.key == key

    def _takes_unchanged(self, items: list[Any]) -> bool:
        is_plain = self.mode != "stream" and not self.selection.is_active
        return is_plain and not any(map(self._changes_fields, set(map(type, items))))

    def _changes_fields(self, cls: type) -> bool:
        return self.fields.include_empty or bool(self.fields.serializers(cls))

    def _count(self, written: int) -> None:
        self.exported += written
        self.position += written

    def _renumbered(self, error: GraphExportError) -> GraphExportError:
        """The writer counts only the items that it took; messages here count all."""
        found = re.match(r"item \d+: (?:at (the top level)?)?", str(error))
        if found is None:
            return error
        rest = str(error)[found.end() :]
        joint = ": " if found[0].endswith(": ") else "" if found[1] or rest[:1] == "[" else "."
        renumbered = type(error)(f"at [{self.position}]{joint}{rest}")
        renumbered.__cause__ = error.__cause__
        return renumbered


class _Rest:
    """What is left of a list. Having a length, it is one snapshot to the writer."""

    def __init__(self, items: list[Any]) -> None:
        self._items = iter(items)

    def __iter__(self) -> Iterator[Any]:
        return self._items

    def __len__(self) -> int:
        return length_hint(self._items)
