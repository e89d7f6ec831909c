"""graphexport and the reader of the specification agree on random histories, as of every run."""

import io
import json
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

import graphexport as gx
from graphexport.store.history.verify import verify
from tests.spec import notation
from tests.spec.reader import File
from tests.support.item_files import read, small_pages

OLD_FILES = Path(__file__).parents[2] / "spec/conformance/files"
OLD_NAMES = ("aliases.gx", "keyed.gx", "keyed-unread.gx")
WORDS = [f"word{number}" for number in range(40)]


@dataclass(eq=False)
class Product:
    url: str
    price: int
    brand: object
    tags: list
    text: str


class Shop:
    """Items that share nodes, and that change between writes."""

    def __init__(self, rng):
        self.rng, self.links_back = rng, rng.random() < 0.5
        self.brands = [{"name": name, "rank": 0, "products": []} for name in ("Acme", "Bolt")]
        self.items = [self.new_item(number) for number in range(rng.randint(1, 9))]

    def new_item(self, number):
        rng = self.rng
        brand, tags = rng.choice([*self.brands, None]), rng.sample(WORDS, 8)
        fields = {"url": f"u{number}", "price": 1, "brand": brand, "tags": tags}
        fields["text"] = " ".join(rng.sample(WORDS, 20))
        item = Product(**fields) if number % 2 else fields
        if brand and self.links_back and rng.random() < 0.7:
            brand["products"].append(item)
        return item

    def change(self):
        rng = self.rng
        item, other = (fields_of(rng.choice(self.items)) for _ in range(2))
        match rng.randrange(10):
            case 0 if len(self.items) < 12:
                self.items.append(self.new_item(len(self.items)))
            case 1:
                rng.choice(self.brands)["rank"] += 1
            case 2:
                at = rng.randrange(len(item["tags"]) + 1)
                item["tags"][at : at + rng.randrange(2)] = rng.sample(WORDS, rng.randrange(3))
            case 3:
                item["tags"] = rng.choice([other["tags"], list(other["tags"])])
            case 4:
                item["brand"] = rng.choice([*self.brands, None])
            case 5 if "offer" in item:
                del item["offer"]
            case 5:
                item["offer"] = rng.choice([{1: other["tags"]}, ({2}, other["brand"]), b"\x89GX\2"])
            case 6:
                item["text"] += " " + rng.choice(WORDS)
            case _:
                item["price"] += 1

    def write(self, out):
        rng = self.rng
        for _ in range(rng.randrange(5)):
            self.change()
        count = rng.choice([len(self.items), rng.randint(0, len(self.items))])
        for item in rng.sample(self.items, count):
            source = rng.choice([None, fields_of(item)["url"], "list", "list", {"depth": 1}])
            out.write(item, source, rng.choice([None, 5, "noon"]))
            if rng.random() < 0.2:
                out.flush()
                self.change()


def fields_of(item):
    return item if type(item) is dict else vars(item)


def computed_key(item):
    return fields_of(item)["url"], 1


def add_run(path, shop, key, ways=("path",) * 6 + ("kill", "handle", "join", "value", "old")):
    rng, before = shop.rng, path.read_bytes()
    way, options = rng.choice(ways), {"level": rng.choice([0, 3, 3]), "flush_after": None}
    if way in ("path", "kill"):
        with gx.open(
            path, "a", key=key if key is computed_key or not before else None, **options
        ) as out:
            shop.write(out)
        if way == "kill" and (data := path.read_bytes()).startswith(before):
            path.write_bytes(data[: rng.randrange(len(before), len(data))] if before else data)
        return
    if way == "handle":
        with gx.open(file := io.BytesIO(), "w", key=rng.choice([key, key, None]), **options) as out:
            shop.write(out)
        more = file.getvalue()
    elif way == "join":
        other = path.with_name(f"other-{path.name}")
        other.write_bytes(b"")
        add_run(other, shop, key, ("path", "old") if key == "url" else ("path",))
        for _ in range(2):
            add_run(other, shop, key, ("path", "path", "handle", "old"))
        more = other.read_bytes()
    elif way == "value":
        more = gx.dumps(rng.choice([shop.items, shop.items[0]]))
    else:
        more = (OLD_FILES / rng.choice(OLD_NAMES)).read_bytes() if key == "url" else b""
    path.write_bytes(before + more)


def history(path, seed):
    rng = random.Random(seed)
    shop, key = Shop(rng), rng.choice(["url", "url", "url", computed_key, None])
    gx.open(path, "w", key=key).close()
    with small_pages(rng.choice([1, 3, 1000])):
        for _ in range(rng.randint(1, 12)):
            add_run(path, shop, key)
        add_run(path, shop, key, ("path", "handle"))
    return path.read_bytes()


def described(entries):
    """A line for each entry, which also shows the nodes that it shares with earlier ones."""
    entries, met = [list(entry) for entry in entries], {}
    return [json.dumps(notation.describe(entry, met)) for entry in entries]


def compare(data, run=None, **options):
    """Returns what the reader of the specification has read."""
    specified = File(data, run)
    with read(data, unknown="record", run=run, **options) as reader:
        assert described(reader.entries()) == described(specified.entries)
        assert [one.finished for one in reader.runs] == [one.finished for one in specified.runs]
        assert reader.key == specified.key
    return specified


@pytest.mark.parametrize("seed", range(40))
def test_random_history(tmp_path, seed):
    data = history(tmp_path / "items.gx", seed)
    for run in range(1, len(compare(data).runs) + 1):
        compare(data, run)
    compare(data, partial=True)
    with read(data, unknown="record", partial=True) as reader:
        verify(reader.catalog, reader.layout)


def test_the_histories_have_every_flag_and_mention(tmp_path):
    seen = set().union(*(File(history(tmp_path / "items.gx", seed)).seen for seed in range(20)))
    wanted = {("flag", 1 << bit) for bit in range(8)} | {("mention", kind) for kind in range(6)}
    assert seen >= wanted | {("adopted", True), ("escape", True)}


def long_history(seed):
    """One run, with enough flushes to make chains too long."""
    shop, file = Shop(random.Random(seed)), io.BytesIO()
    with small_pages(5), gx.open(file, "w", key="url", flush_after=None) as out:
        for _ in range(200):
            shop.write(out)
            out.flush()
    return file.getvalue()


@pytest.mark.parametrize("seed", range(3))
def test_checkpoints(seed):
    assert any(what == "checkpoint" for what, _ in compare(long_history(seed)).seen)
