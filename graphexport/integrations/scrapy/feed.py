"""`.gx` as a feed format."""

import logging
from collections.abc import Mapping
from functools import cached_property
from typing import IO, Any, Self

from scrapy.crawler import Crawler
from scrapy.exporters import BaseItemExporter

from graphexport.errors import ExportError
from graphexport.integrations.scrapy.logs import brief, is_printable
from graphexport.integrations.scrapy.rows import LinkedRows, Rows
from graphexport.store.write.writer import FLUSH_AFTER, Key, Writer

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
        self._held: list[Any] | None = [] if snapshot else None
        self._stand_ins: dict[int, Any] = {}
        self._linked_rows = LinkedRows(self._stand_ins)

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
        self.writer.write_all(())  # Opens the run, so that a wrong option shows at once.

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
        with self.writer:
            faults = self._write_held(self._held) if self._held else []
            try:
                self.writer.close()
            except ExportError as left_out:  # The file is complete, but for one value.
                faults.append((left_out, None))
        # In a crawl, an exception here would keep the whole feed from being stored.
        for error, item in faults:
            self._report(error, item)
        if faults and self.crawler is None:
            raise faults[0][0]

    @cached_property
    def writer(self) -> Writer:
        return Writer(self.file, "w", stand_ins=self._stand_ins, **self._options)

    @cached_property
    def _rows(self) -> Rows:
        """Made late, since a subclass may set `fields_to_export` after this `__init__`."""
        return Rows(self, type(self).serialize_field is not GraphItemExporter.serialize_field)

    def _write(self, item: Any) -> None:
        row = self._rows.of(item)
        if row is item or self._linked_rows.add(item, row):
            self.writer.write(row)
            return
        self._stand_ins[id(item)] = row
        try:
            self.writer.write(row)
        finally:
            del self._stand_ins[id(item)]

    def _row(self, item: Any) -> Any:
        """What to write for `item`. Links to the item lead to the same."""
        row = self._stand_ins.get(id(item)) or self._rows.of(item)
        if row is not item:
            self._stand_ins[id(item)] = row
        return row

    def _write_held(self, items: list[Any]) -> list[tuple[Exception, Any]]:
        """Store all that can be stored, and return the rest with their errors."""
        faults: list[tuple[Exception, Any]] = []
        self._held, rows, originals = [], [], []
        for item in items:
            try:
                rows.append(self._row(item))
                originals.append(item)
            except Exception as error:
                faults.append((error, item))
        self.writer.write_all(
            rows, on_error=lambda e: faults.append((e, originals[e.position or 0]))
        )
        return faults  # The stand-ins stay, since linked items are stored when the writer closes.

    def _report(self, error: Exception, item: Any) -> None:
        if item is None:
            logger.error("The .gx feed is incomplete: %s", error)
        else:
            logger.error("Left an item out of the .gx feed: %s\n%s", error, brief(item))
        if self.crawler is not None:
            self.crawler.stats.inc_value("graphexport/failed_count")
