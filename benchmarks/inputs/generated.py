"""Seeded data in shapes that the real files lack. It has been used in profiling too."""

import dataclasses
import itertools
import json
import random
import uuid
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

START = datetime(2025, 3, 1, tzinfo=UTC)


@dataclasses.dataclass(eq=False)
class Draft:
    """An instance to be. Its class has every field that any draft of that name has."""

    class_name: str
    fields: dict[str, Any]


class Faker(random.Random):
    """Draws from a vocabulary by Zipf's law, so that text compresses about as prose does."""

    def __init__(self, seed: str) -> None:
        super().__init__(seed)
        syllables = [c + v for c in "bcdfghklmnprstvw" for v in ("a", "e", "i", "o", "ou", "er")]
        self.words = ["".join(self.choices(syllables, k=self.randint(1, 4))) for _ in range(5000)]
        self.weights = list(itertools.accumulate(1 / rank for rank in range(1, 5001)))

    def text(self, least: int, most: int, gap: str = " ") -> str:
        count = self.randint(least, most)
        return gap.join(self.choices(self.words, cum_weights=self.weights, k=count))

    def skewed(self, population: list[Any]) -> Any:
        return population[int(len(population) * self.random() ** 3)]

    def uuid(self) -> str:
        return str(uuid.UUID(int=self.getrandbits(128), version=4))


def parsed(value: Any) -> Any:
    """The value as a parser hands it over: equal strings are separate objects."""
    return json.loads(json.dumps(value))


def logs(count: int) -> list[dict]:
    fake = Faker("logs")
    routes = [f"/api/v2/{fake.text(1, 2, '/')}" for _ in range(60)]
    clients = [".".join(str(fake.randrange(256)) for _ in range(4)) for _ in range(900)]
    records, now = [], START
    for _ in range(count):
        now += timedelta(milliseconds=fake.expovariate(1 / 40))
        status = fake.choices([200, 201, 304, 404, 500], [80, 5, 8, 5, 2])[0]
        record = {
            "time": now.isoformat(timespec="milliseconds"),
            "level": "error" if status == 500 else "info",
            "request_id": fake.uuid(),
            "client": fake.skewed(clients),
            "http": {"method": fake.skewed(["GET", "POST", "PUT"]), "path": fake.skewed(routes)},
            "status": status,
            "seconds": round(fake.lognormvariate(-3, 1), 4),
        }
        if status == 500:
            record["error"] = {"message": fake.text(4, 12), "retry": fake.random() < 0.5}
        records.append(record)
    return parsed(records)


def rows(count: int) -> list[list]:
    fake = Faker("rows")
    cities = [fake.text(1, 2).title() for _ in range(300)]
    return parsed(
        [
            [
                100_000 + number,
                fake.skewed(cities),
                (START + timedelta(days=number // 150)).date().isoformat(),
                fake.randint(1, 12),
                round(fake.uniform(1, 500), 2),
                fake.gauss(0, 1),
                None if fake.random() < 0.8 else fake.text(1, 3),
            ]
            for number in range(count)
        ]
    )


def lockfile(count: int) -> dict:
    """Dicts used as maps: few of their keys recur in the same order."""
    fake = Faker("lockfile")
    names = sorted({fake.text(2, 3, "-") for _ in range(count)})

    def version() -> str:
        return f"{fake.randrange(6)}.{fake.randrange(20)}.{fake.randrange(10)}"

    return parsed(
        {
            name: {
                "version": (pinned := version()),
                "resolved": f"https://packages.example/{name}/-/{name}-{pinned}.tgz",
                "sha1": fake.randbytes(20).hex(),
                "requires": {fake.skewed(names): f"^{version()}" for _ in range(fake.randrange(7))},
            }
            for name in names
        }
    )


def articles(count: int) -> list[dict]:
    fake = Faker("articles")
    return [
        {
            "url": f"https://news.example/2025/{fake.text(3, 7, '-')}",
            "title": fake.text(4, 10).capitalize(),
            "paragraphs": [
                fake.text(20, 120).capitalize() + "." for _ in range(fake.randint(2, 9))
            ],
            "summary": f"“{fake.text(15, 40)}” — {fake.text(2, 2).title()}",
            "tags": [fake.text(1, 1) for _ in range(fake.randrange(6))],
        }
        for _ in range(count)
    ]


def shop(count: int) -> list[Draft]:
    """Products with shared brands, and a category tree whose links run both ways."""
    fake = Faker("shop")
    brands = [
        Draft("Brand", {"name": fake.text(1, 2).title(), "site": f"https://{word}.example"})
        for word in fake.sample(fake.words, 150)
    ]
    aisles: list[Draft] = []
    for _ in range(200):
        parent = fake.choice(aisles) if aisles else None
        aisles.append(Draft("Aisle", {"name": fake.text(1, 3), "parent": parent, "children": []}))
        if parent:
            parent.fields["children"].append(aisles[-1])
    products = []
    for number in range(count):
        name = fake.text(2, 6)
        fields = {
            "url": f"https://shop.example/p/{name.replace(' ', '-')}-{41_000 + number}",
            "name": name.title(),
            "price": Decimal(int(fake.lognormvariate(3, 1)) * 100 + 99).scaleb(-2),
            "rating": round(fake.triangular(1, 5, 4.5), 1),
            "in_stock": fake.random() < 0.85,
            "fetched_at": START + timedelta(seconds=number * 0.4 + fake.random()),
            "brand": fake.skewed(brands),
            "aisle": fake.skewed(aisles),
            "tags": [fake.text(1, 1) for _ in range(fake.randrange(5))],
        }
        products.append(Draft("Product", fields))
    return products


def forum(count: int) -> list[Draft]:
    """Threads of comments that point at their parents, by users who follow one another."""
    fake = Faker("forum")
    users = [Draft("User", {"id": fake.uuid(), "login": fake.text(2, 2, "_")}) for _ in range(600)]
    for user in users:
        user.fields["follows"] = [fake.skewed(users) for _ in range(fake.randrange(8))]
    threads = []
    for _ in range(count):
        posts: list[Draft] = []
        for _ in range(fake.randint(1, 40)):
            parent = fake.choice(posts) if posts else None
            fields = {
                "author": fake.skewed(users),
                "text": fake.text(3, 30),
                "score": int(fake.paretovariate(1.2)),
                "parent": parent,
                "replies": [],
            }
            posts.append(Draft("Post", fields))
            if parent:
                parent.fields["replies"].append(posts[-1])
        threads.append(posts[0])
    return threads


# Each generator with its full count.
PLAIN = {logs: 20_000, rows: 40_000, lockfile: 5000, articles: 1500}
GRAPHS = {shop: 8000, forum: 500}
