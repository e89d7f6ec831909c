"""The spider that the qCrawl tests run."""

import asyncio
import os
from typing import ClassVar

from qcrawl.core.item import Item
from qcrawl.core.spider import Spider
from yarl import URL


class ShopSpider(Spider):
    name = "shop"
    start_urls: ClassVar = [os.environ["SITE"]]
    custom_settings: ClassVar = {
        "PIPELINES": {"graphexport.integrations.qcrawl.GraphPipeline": 900},
        "GRAPHEXPORT_OPTIONS": {"level": 5},
        "DELAY_PER_DOMAIN": 0,
        "CONCURRENCY_PER_DOMAIN": 6,
    }
    brand: ClassVar = {"name": "Acme"}
    shape = "plain"
    signal = None
    done = 0
    count = 0
    markup = 0

    def catalogue(self):
        """Each product joins its brand's list just before it is yielded."""
        brands = [{"name": f"brand {number}", "products": []} for number in range(3)]
        for number in range(int(self.count)):
            price = number + int(self.markup) * (number == 7)
            product = {"url": f"/{number}", "price": price, "brand": brands[number % 3]}
            product["brand"]["products"].append(product)
            yield product

    async def parse(self, response):
        if self.shape == "catalogue":
            for product in self.catalogue():
                yield product
            return
        page = self.response_view(response).doc
        for link in page.cssselect("a"):
            yield response.url + link.get("href").lstrip("/")
        if not page.cssselect("h1"):
            return
        number = int(response.url[-1])
        await asyncio.sleep(0.01 * (6 - number))  # So that the pages overtake each other.
        data = {"url": response.url, "number": number, "brand": self.brand}
        if self.shape == "cyclic":
            data["variants"] = ({"of": data},)
        if self.shape == "cyclic" and number == 5:
            data["bad"] = object()
        yield Item(data, {"page": URL(response.url), "number": number}) if number % 2 else data
        self.done += 1
        if self.signal and self.done == 6:
            os.kill(os.getpid(), self.signal)
            await asyncio.sleep(30)
