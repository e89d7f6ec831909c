"""Streams of items, and files of them. This imports no peer, since memory is measured with it."""

import itertools
import random
from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import attrs
import orjson

import graphexport as gx
from benchmarks.inputs.generated import Faker

WORDS = [f"{stem}{end}" for stem in ("kettle", "café", "blue", "steel") for end in range(300)]


@attrs.define
class Brand:
    name: str
    country: str


@attrs.define
class Product:
    url: str
    title: str
    price: float
    stock: int
    tags: list[str]
    brand: Brand


@attrs.define
class Reading:
    id: int
    sensor: str
    value: float


def products(count: int) -> Iterator[Product]:
    fake = Faker("products")
    brands = [Brand(fake.text(1, 2), fake.text(1, 1)) for _ in range(200)]
    for number in range(count):
        title = fake.text(2, 6)
        url = f"https://shop.example/p/{title.replace(' ', '-')}-{number}"
        price, tags = fake.randrange(20_000) / 100, fake.text(0, 3).split()
        yield Product(url, title, price, fake.randrange(50), tags, fake.skewed(brands))


def readings(count: int) -> Iterator[Reading]:
    rng = random.Random(0)
    return (Reading(n, f"s{rng.randrange(40)}", round(rng.gauss(20, 5), 2)) for n in range(count))


KEYS = {products: "url", readings: "id"}
TYPES = [Product, Reading]


def scraped(count: int, words: int = 12) -> Iterator[dict[str, Any]]:
    """Fresh dicts that share nothing, as a parser gives them."""
    pick = random.Random(count)
    for number in range(count):
        yield {
            "url": f"https://shop.example/p/{number}-{pick.choice(WORDS)}",
            "name": " ".join(pick.choices(WORDS, k=3)),
            "price": pick.randrange(100_000) / 100,
            "text": " ".join(pick.choices(WORDS, k=words)),
            "tags": pick.choices(WORDS[:40], k=3),
            "brand": {"name": pick.choice(WORDS[:50]), "rating": pick.randrange(5)},
        }


def score(product: dict[str, Any]) -> int:
    """Stands for a user's own work on an item."""
    return sum(len(word) * ord(word[0]) for word in sorted(set(product["text"].split())))


def cyclic_items(count: int) -> Iterator[dict]:
    brands = [{"name": f"brand {number}"} for number in range(500)]
    for number in range(count):
        if number % 100 == 0:
            listing = {"page": number // 100}
        item = {"id": number, "brand": brands[number * 7 % 500], "listing": listing}
        item["offers"] = [{"price": number % 997, "item": item}]
        yield item


def records() -> list[dict[str, Any]]:
    chance = random.Random(0)
    words = ["red", "oak", "desk", "lamp", "small", "steel", "garden", "chair", "set", "wool"]
    return [
        {
            "url": f"https://shop.test/products/{chance.randrange(10**6)}",
            "name": " ".join(chance.sample(words, 3)),
            "price": chance.randrange(10**5) / 100,
            "stock": chance.randrange(500),
            "sold": chance.random() < 0.5,
            "tags": chance.sample(words, chance.randrange(4)),
        }
        for _ in range(200)
    ]


def write_each(target: Any, items: Iterable[Any], mode: str = "w", key: str | None = None) -> None:
    with gx.open(target, mode, key=key) as out:
        for item in items:
            out.write(item)


def read_each(path: Path | str, **options: Any) -> None:
    with gx.open(path, **options) as reader:
        deque(reader, 0)


def write_lines(path: Path, items: list[dict], size: int) -> None:
    """Repeat the items as JSON Lines up to `size` bytes, each with a number of its own."""
    with path.open("wb") as file:
        for number, item in enumerate(itertools.cycle(items)):
            file.write(orjson.dumps({"row_key": number, **item}) + b"\n")
            if file.tell() >= size:
                return
