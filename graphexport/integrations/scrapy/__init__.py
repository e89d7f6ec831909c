"""Scrapy's feed exporter, item pipeline and log formatter. See docs/crawlers/scrapy.md."""

from graphexport.integrations import importing

with importing("Scrapy", "Scrapy"):
    from graphexport.integrations.scrapy.feed import GraphItemExporter
    from graphexport.integrations.scrapy.logs import GraphLogFormatter
    from graphexport.integrations.scrapy.pipeline import GraphPipeline

__all__ = ["GraphItemExporter", "GraphLogFormatter", "GraphPipeline"]
