"""Items that share a brand, and runs that write them."""

import io
import random

import graphexport as gx
from graphexport.store.history.rewrite import rewrite


def products(count=3, brands=1):
    makers = [{"name": f"Brand {number}"} for number in range(brands)]
    return [{"id": n, "price": 1, "brand": makers[n % brands]} for n in range(count)]


def crawl(count=3, brands=1):
    """Yield each product once its brand lists it."""
    for product in products(count, brands):
        product["brand"].setdefault("products", []).append(product)
        yield product


def back_linked(count=3, brands=1):
    return list(crawl(count, brands))


def described(items):
    """Give each item text that does not compress, so that storing one again shows in the size."""
    for item in items:
        item["text"] = random.Random(item["id"]).randbytes(400).hex()
    return items


def run(path, items, **options):
    """Add a run, item by item. Return the bytes that it took."""
    before = path.stat().st_size if path.exists() else 0
    with gx.open(path, "a", **{"key": "id", "flush_after": None, **options}) as out:
        for item in items:
            out.write(item)
    return path.stat().st_size - before


def compact(path):
    file = io.BytesIO()
    with gx.open(path) as reader:
        rewrite(reader, file)
    path.write_bytes(file.getvalue())


def as_of(path, number):
    with gx.open(path, run=number) as reader:
        return reader[:]


def last_counts(path):
    with gx.open(path) as reader:
        return reader.runs[-1].stored, reader.runs[-1].unchanged


def count_brands(items):
    return len({id(item["brand"]) for item in items})
