"""An item pipeline that keeps one keyed file over many crawls, with provenance."""

import datetime as dt
from pathlib import Path
from typing import Any, Self
from weakref import WeakKeyDictionary

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.utils.url import strip_url

from graphexport.errors import ExportError, GraphExportError
from graphexport.files.urls import local_path
from graphexport.store.write.writer import Writer

SOURCE_KEY = "_source"
"""The value of GRAPHEXPORT_KEY that makes the response's URL the key."""


class GraphPipeline:
    """Stores each item that passes all pipelines, with its response's URL and time.

    A pipeline is not shown the response, so the write waits for the `item_scraped` signal.
    """

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler
        self._key = crawler.settings.get("GRAPHEXPORT_KEY") or None
        self._fetched: WeakKeyDictionary[Response, dt.datetime] = WeakKeyDictionary()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def open_spider(self) -> None:
        """A file that can't be opened stops the crawl, before anything is fetched."""
        settings, spider = self.crawler.settings, self.crawler.spider
        assert spider is not None
        template = str(settings.get("GRAPHEXPORT_PATH") or "%(name)s.gx")
        path = Path(local_path(template.replace("%(name)s", spider.name)))
        path.parent.mkdir(parents=True, exist_ok=True)
        self.writer = Writer(
            path,
            settings.get("GRAPHEXPORT_MODE", "a"),
            key=True if self._key == SOURCE_KEY else self._key,
            level=settings.getint("GRAPHEXPORT_LEVEL", 3),
            stand_ins={},
        )
        self.crawler.signals.connect(self._note_time, signals.response_received)
        self.crawler.signals.connect(self._store, signals.item_scraped)
        self.crawler.signals.connect(self._close, signals.spider_closed)

    def _note_time(self, response: Response) -> None:
        is_cached = "cached" in response.flags and response.request is not None
        stored = response.meta.get("cache_timestamp") if is_cached else None
        self._fetched[response] = (
            dt.datetime.fromtimestamp(stored, dt.UTC) if stored else dt.datetime.now(dt.UTC)
        )

    def _store(self, item: Any, response: object) -> None:
        try:
            self._write(item, response)
        except GraphExportError:
            self.crawler.stats.inc_value("graphexport/failed_count")
            raise
        self.crawler.stats.inc_value("graphexport/item_count")

    def _write(self, item: Any, response: object) -> None:
        url = fetched_at = None
        if isinstance(response, Response):  # Not so for items from `start` or an errback.
            url, fetched_at = response.url, self._fetched.get(response)
            if "@" in url:
                url = strip_url(url, strip_default_port=False, strip_fragment=False)
        elif self._key == SOURCE_KEY:
            raise ExportError("the key is the response's URL, but this item has no response")
        self.writer.write(item, url, fetched_at, key=url if self._key == SOURCE_KEY else None)

    def _close(self) -> None:
        try:
            self.writer.close()
        except ExportError:  # The file is complete, but for a value that linked items hold.
            self.crawler.stats.inc_value("graphexport/failed_count")
            raise
