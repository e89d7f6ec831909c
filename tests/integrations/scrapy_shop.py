"""The spider that the Scrapy tests run."""

import asyncio
import os
import signal

import pydantic
import scrapy
from scrapy.exceptions import DropItem


class Brand(scrapy.Item):
    name = scrapy.Field(serializer=str.upper)
    products = scrapy.Field()


class Product(scrapy.Item):
    url = scrapy.Field()
    name = scrapy.Field()
    price = scrapy.Field(serializer="${}".format)
    size = scrapy.Field()
    brand = scrapy.Field()
    variants = scrapy.Field()
    others = scrapy.Field()


class Seller(pydantic.BaseModel):
    name: str = "eve"
    token: str = pydantic.Field("SECRET", exclude=True)


class DropThree:
    def process_item(self, item):
        if item["url"].endswith("/3"):
            raise DropItem("no threes")
        return item


class ShopSpider(scrapy.Spider):
    name = "shop"
    shape = "cyclic"
    markup = 0
    count = 0

    async def start(self):
        self.brand, self.products = Brand(name="acme"), []
        if self.shape == "early":
            yield {"url": "known beforehand"}
        if self.shape == "catalogue":
            yield scrapy.Request(os.environ["SITE"], self.catalogue)
        elif self.shape != "empty":
            yield scrapy.Request(os.environ["SITE"], self.index)

    async def index(self, response):
        for request in response.follow_all(css="a"):
            yield request
        if self.shape == "killed":
            yield response.follow("/7", self.die, priority=-1)

    async def catalogue(self, response):
        """Each product joins its brand's list just before it is yielded."""
        brands = [Brand(name=f"brand {number}", products=[]) for number in range(3)]
        seller = Seller()
        for number in range(int(self.count)):
            product = Product(url=f"/{number}", name=f"Café {number}", brand=brands[number % 3])
            product.update(price=number + int(self.markup) * (number == 7), others=seller)
            product["brand"]["products"].append(product)
            yield product

    async def die(self, response):
        await asyncio.sleep(0.5)
        os.kill(os.getpid(), signal.SIGKILL)

    def parse(self, response):
        number = int(response.url.rpartition("/")[2])
        product = Product(url=response.url, name=response.css("h1::text").get(), size=(1, 2))
        product.update(price=number + int(self.markup) * (number == 0), brand=self.brand)
        product["variants"] = [{"colour": "red", "of": product}]
        if self.shape == "dense":
            self.products.append(product)
            product["others"] = self.products
        if self.shape.startswith("linked"):
            self.brand.setdefault("products", []).append(product)
        if self.shape == "linked and bad" and len(self.brand["products"]) == 6:
            self.brand["products"].append(object())
        if self.shape == "bad" and number == 2:
            product["others"] = [object()]
        yield product
