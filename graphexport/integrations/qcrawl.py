"""A qCrawl pipeline that writes any format. See docs/crawlers/qcrawl.md."""

import asyncio
import datetime as dt
import logging
import signal
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from graphexport.api import dumps
from graphexport.errors import GraphExportError
from graphexport.files.urls import hide_passwords, scheme_of, without_login
from graphexport.formats import Exporter, open_exporter
from graphexport.integrations import importing

with importing("qCrawl", "qcrawl"):
    from qcrawl.core.item import Item
    from qcrawl.core.spider import Spider
    from qcrawl.pipelines.base import ItemPipeline
    from qcrawl.signals import signals_registry

logger = logging.getLogger(__name__)

# One task fetches a page, parses it and runs its items through the pipelines.
_page: ContextVar[tuple[Any, Any]] = ContextVar("page", default=(None, None))
_exporters: set[Exporter] = set()


class GraphPipeline(ItemPipeline):  # type: ignore[misc]
    """Writes each item's data. Its metadata, or else its page's URL, becomes its source."""

    _exporter: Exporter | None = None

    async def open_spider(self, spider: Spider) -> None:
        try:
            exporter = _exporter_for(spider)
            exporter.start_exporting()
        except Exception as error:
            # qCrawl would log an Exception, and crawl on with nowhere to put the items.
            raise SystemExit(f"graphexport can't open its output: {error}") from error
        self._exporter, self._is_only = exporter, bool(_setting(spider, "ONLY"))
        _exporters.add(exporter)
        signals_registry.connect("response_received", self._note_page)
        if signal.getsignal(signal.SIGTERM) == signal.SIG_DFL:
            with suppress(RuntimeError):  # Not on Windows, nor outside the main thread.
                asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, _terminate)

    async def process_item(self, item: Item, spider: Spider) -> Item | None:
        if self._exporter is None:
            raise ValueError("process_item belongs between open_spider and close_spider")
        url, fetched_at = _page.get()
        source: Any = {name: _storable(value) for name, value in item.metadata.items()} or url
        try:
            self._exporter.export_item(item.data, source=source, fetched_at=fetched_at)
        except (GraphExportError, OSError) as error:
            # It goes on, so that qCrawl's own export may still have it.
            logger.error("Left out an item from %s: %s", hide_passwords(str(url)), error)
            if spider.crawler is not None:
                spider.crawler.stats.inc("graphexport/failed_count")
            return item
        return None if self._is_only else item

    async def close_spider(self, spider: Spider) -> None:
        if self._exporter is not None:
            exporter, self._exporter = self._exporter, None
            signals_registry.disconnect("response_received", self._note_page)
            _exporters.discard(exporter)
            exporter.finish_exporting()

    async def _note_page(self, sender: object, response: Any, **_: object) -> None:
        _page.set((without_login(response.url), dt.datetime.now(dt.UTC)))


def _storable(value: Any) -> Any:
    """qCrawl never exports metadata, so it may hold anything. That must not cost the item."""
    if not isinstance(value, str | int | float):
        try:
            dumps(value, 0)
        except GraphExportError:
            return str(value)
    return value


def _setting(spider: Spider, name: str) -> Any:
    """`-s NAME=VALUE` arrives as an attribute, and wins over `custom_settings`."""
    name = f"GRAPHEXPORT_{name}"
    settings = {**(type(spider).custom_settings or {}), **(spider.custom_settings or {})}
    return getattr(spider, name, settings.get(name))


def _exporter_for(spider: Spider) -> Exporter:
    format = _setting(spider, "FORMAT")
    target = str(_setting(spider, "PATH") or f"{spider.name}.{format or 'gx'}")
    options = {"append": True, **(_setting(spider, "OPTIONS") or {})}
    if key := _setting(spider, "KEY"):
        options["key"] = key
    exporter = open_exporter(target, format, **options)
    if exporter.refuses_late and "buffer_size" not in options:
        exporter.buffer_size = 1  # An item that is refused must still be at hand, to be passed on.
    if not scheme_of(target):
        Path(target).parent.mkdir(parents=True, exist_ok=True)
    return exporter


def _terminate() -> None:
    """qCrawl closes no pipeline on SIGTERM, so finish the files, and then let it take effect."""
    while _exporters:
        try:
            _exporters.pop().finish_exporting()
        except Exception:
            logger.exception("Could not finish the export")
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    signal.raise_signal(signal.SIGTERM)
