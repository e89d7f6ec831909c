"""Small item files that have, between them, every kind of frame and of mention."""

import itertools
from contextlib import contextmanager
from unittest import mock

import graphexport as gx
from graphexport.store.write import restating
from tests.support import version1
from tests.support.item_files import NOON, page, small_pages
from tests.support.items import Node

OPTIONS = {"key": "url", "flush_after": None, "clock": lambda: 1e9}


@contextmanager
def checkpoints_after(changes):
    """Writers give a page a checkpoint whenever its chain has this many changes."""

    def is_longer(state, *bounds):
        return len(state.slots.changes) >= changes

    with mock.patch.object(restating, "_is_longer", is_longer):
        yield


def changing(path, level=0):
    """Two pages with a shared node, whose fields and lists change, and which get checkpoints."""
    brand = Node("brand", ["old"])
    for version in range(4):
        with (
            small_pages(2),
            checkpoints_after(3),
            gx.open(path, "a", level=level, **OPTIONS) as out,
        ):
            for number in range(version == 2, 4):
                item = page(number, version * (number % 2)) | {"brand": brand}
                item["sizes"] = [*range(20 + version * (number == 1))]
                item["about"] = {"text": "a description of some length", "count": version, "a": 1}
                item["title"] = f"a title that changes only a little from one run to run {version}"
                out.write(item | ({} if version else {"new": True}), "source", NOON)
                if number == 1:
                    out.flush()
    return path.read_bytes()


def linked(path, level=0):
    """A graph that grows, changes and loses an item, and a snapshot that points into it."""
    for version, count in enumerate([3, 4, 2]):
        brand = {"name": "brand", "rank": version, "country": "Norway", "products": []}
        with checkpoints_after(4), gx.open(path, "a", level=level, **OPTIONS) as out:
            for number in range(count):
                brand["products"].append(page(number, version) | {"brand": brand})
                out.write(brand["products"][-1])
                if number == 1:
                    out.flush()
            out.write(page(9) | {"about": [brand]})
    return path.read_bytes()


def of_version_1(path=None, level=0):
    """Two runs with keys, a node that blocks share, a replaced item and one that was seen again."""
    old, new = ["brand"], ["renamed brand"]
    items = [page(number) | {"brand": old} for number in (1, 2, 3)]
    first = version1.run(items[:2], items[2:], key="url", shared=old)
    blocks = [[page(number, 1) | {"brand": new}] for number in (2, 3)]
    return first + version1.run(*blocks, key="url", base=3, replaced=[1, 2], seen=[0], shared=new)


def adopted(path, level=0):
    """That file, after a run of version 2 has changed one of its items and added one."""
    path.write_bytes(of_version_1())
    with gx.open(path, "a", level=level, **OPTIONS) as out:
        out.write_all([page(2, 2) | {"brand": ["renamed brand"]}, page(4)])
    return path.read_bytes()


def joined(path, level=0):
    """Runs whose writers did not know of each other, and one that has adopted them."""
    for version, target in zip(itertools.count(), ["handle", "handle", "path"]):
        with (
            path.open("ab") as file,
            gx.open(path if target == "path" else file, "a", level=level, **OPTIONS) as out,
        ):
            out.write_all([page(version), page(version + 1, 1)])
    return path.read_bytes()


HISTORIES = {make.__name__: make for make in (changing, linked, of_version_1, adopted, joined)}
