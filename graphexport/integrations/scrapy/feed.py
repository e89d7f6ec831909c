"""`.gx` as a feed format."""

import copy
import logging
from collections import deque
from collections.abc import Iterator, Mapping
from typing import IO, Any, Self

from itemadapter import ItemAdapter, is_item
from scrapy import Item
from scrapy.crawler import Crawler
from scrapy.exporters import BaseItemExporter

from graphexport.errors import GraphExportError
from graphexport.integrations.scrapy.logs import brief, is_printable
from graphexport.integrations.scrapy.serializers import Edit, Serializers, call_edited, put
from graphexport.model.registry import adapter_for
from graphexport.store.writer import FLUSH_AFTER, Key, Writer

logger = logging.getLogger(__name__)


class GraphItemExporter(BaseItemExporter):
    """Writes one run of an item file to a handle that need neither read nor seek.

    With `snapshot`, items are held until the end and stored in one walk, as they are then.
    """

    def __init__(
        self,
        file: IO[bytes],
        *,
        key: Key = None,
        level: int = 3,
        snapshot: bool = False,
        flush_after: float | None = FLUSH_AFTER,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.file = file
        self.crawler: Crawler | None = None
        self._options: dict[str, Any] = {"key": key, "level": level, "flush_after": flush_after}
        self._writer: Writer | None = None
        self._held: list[Any] | None = [] if snapshot else None
        self._serializers = Serializers()
        self._foreign: dict[type, bool] = {}
        self._is_customized = type(self).serialize_field is not GraphItemExporter.serialize_field

    @classmethod
    def from_crawler(cls, crawler: Crawler, file: IO[bytes], **options: Any) -> Self:
        options.setdefault("snapshot", crawler.settings.getbool("GRAPHEXPORT_SNAPSHOT"))
        exporter = cls(file, **options)
        exporter.crawler = crawler
        return exporter

    def serialize_field(self, field: Mapping[str, Any], name: str, value: Any) -> Any:
        """Unlike Scrapy's own, this copies nothing."""
        return field["serializer"](value) if "serializer" in field else value

    def start_exporting(self) -> None:
        self._writer = self._open()

    def export_item(self, item: Any) -> None:
        if self._held is not None:
            self._held.append(item)
            return
        try:
            self._write(item)
        except Exception as error:
            # Scrapy would add the item's repr to the error, which for a graph may never end.
            if self.crawler is None or is_printable(item):
                raise
            self._report(error, item)

    def finish_exporting(self) -> None:
        with self._open():
            faults = self._write_held(self._held) if self._held else []
        # In a crawl, an exception here would keep the whole feed from being stored.
        for error, item in faults:
            self._report(error, item)
        if faults and self.crawler is None:
            raise faults[0][0]

    def _open(self) -> Writer:
        if self._writer is None:
            self._writer = Writer(self.file, "w", **self._options)
        return self._writer

    def _write(self, item: Any) -> None:
        (row,), edits = self._prepare([item])
        call_edited(edits, self._open().write, row)

    def _write_held(self, items: list[Any]) -> list[tuple[Exception, Any]]:
        """Store all that can be stored, and return the rest with their errors."""
        faults: list[tuple[Exception, Any]] = []
        self._held = []
        try:
            rows, edits = self._prepare(items)
        except Exception:  # A serializer failed, and only single writes tell whom that affects.
            for item in items:
                try:
                    self._write(item)
                except Exception as error:
                    faults.append((error, item))
            return faults
        rest = _Draining(rows)
        while rest:
            try:
                call_edited(edits, self._open().write_all, rest)
            except GraphExportError as error:
                if isinstance(error, OSError):
                    raise
                faults.append((error, items[-len(rest) - 1]))
        return faults

    def _prepare(self, items: list[Any]) -> tuple[list[Any], list[Edit]]:
        """What to write for each item, and what to change in the graph meanwhile."""
        all_change = (
            self.fields_to_export is not None or self.export_empty_fields or self._is_customized
        )
        rows = {}
        for item in items:
            if (all_change or self._is_foreign(item)) and id(item) not in rows:
                rows[id(item)] = _like(item, dict(self.get_serialized_fields(item)))
        if rows:
            items = [rows.get(id(item), item) for item in items]
        return items, self._serializers.edits(items, rows)

    def _is_foreign(self, item: Any) -> bool:
        """Whether only Scrapy knows its class: a subclass of dict, or one with its own adapter."""
        cls = type(item)
        if cls not in self._foreign:
            is_known = cls.__module__ in ("builtins", "collections") or adapter_for(cls)
            self._foreign[cls] = not is_known and is_item(item)
        return self._foreign[cls]

    def _report(self, error: Exception, item: Any) -> None:
        logger.error("Left an item out of the .gx feed: %s\n%s", error, brief(item))
        if self.crawler is not None:
            self.crawler.stats.inc_value("graphexport/failed_count")


def _like(item: Any, fields: dict[str, Any]) -> Any:
    """These fields in the class of `item`, if that can hold them and no others; else as a dict."""
    if isinstance(item, dict) or adapter_for(type(item)) is None:
        return fields
    if isinstance(item, Item):
        if not fields.keys() <= item.fields.keys():
            return fields
        row = object.__new__(type(item))
        vars(row).update(vars(item), _values=fields)
        return row
    if fields.keys() != set(ItemAdapter(item)):
        return fields
    row = copy.copy(item)
    for name, value in fields.items():
        put(row, name, value)
    return row


class _Draining(deque[Any]):
    """Has a length, to be one snapshot; and after an error, holds the items yet to come."""

    def __iter__(self) -> Iterator[Any]:
        while self:
            yield self.popleft()
