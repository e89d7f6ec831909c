import dataclasses
import datetime as dt
import decimal
import itertools
import random
import uuid
import zoneinfo

import pytest

import graphexport as gx
from graphexport.store.key_tables import fingerprint
from graphexport.store.keys import key_bytes
from tests.support.capped import capped
from tests.support.item_files import NOON, page, write_run
from tests.support.items import LINKABLE, TYPES, Colour, Node, Point, get

KEYS = ["1", 1, 1.0, True, b"1", ("1",), (1, None), "", "\ud800", -(10**30), 0, uuid.UUID(int=1)]
KEYS += [NOON, NOON.date(), decimal.Decimal(1), ("a", "b"), ("ab", "")]


def test_the_last_write_wins_in_the_place_of_the_first(path):
    write_run(path, [page(1), page(2), page(1, 1), page(3), page(2)], key="url")
    assert gx.load(path) == [page(1, 1), page(2), page(3)]
    write_run(path, [page(4), page(3, 1), page(2, 1), page(2)])
    assert gx.load(path) == [page(1, 1), page(2), page(3, 1), page(4)]


@pytest.mark.parametrize("key", ["id", lambda item: item["id"]])
def test_keys_of_each_type_are_exact(path, key, either_paging):
    items = [{"id": one, "n": n} for n, one in enumerate(KEYS)]
    write_run(write_run(path, items, key=key), items, key=key)
    with gx.open(path) as reader:
        assert [reader.get(one)["n"] for one in KEYS] == list(range(len(KEYS)))
        assert repr([entry.key for entry in reader.entries()]) == repr(KEYS)
        assert reader.runs[1].stored == 0
        assert not any(absent in reader for absent in (2, None, {}, object()))
        assert reader.get(2, "default") == "default"


@pytest.mark.parametrize("cls", [*LINKABLE, Point])
def test_each_kind_of_item_is_known_again(path, cls):
    for _ in range(2):
        write_run(path, [cls(name="a", link=[{1, 2}, (3, "x"), Colour.RED, NOON])], key="name")
    with gx.open(path, types=TYPES) as reader:
        assert [(run.stored, run.unchanged) for run in reader.runs] == [(1, 0), (0, 1)]
        assert get(reader.get("a"), "name") == "a"
    assert "a" in gx.open(path)


@pytest.mark.parametrize(
    ("before", "after"),
    [(1, 1.0), (1, True), (0.0, -0.0), ({"a": 1, "b": 2}, {"b": 2, "a": 1}), ([[]] * 2, [[], []])],
)
def test_an_item_that_is_only_equal_is_stored_again(path, before, after):
    for value in (before, after):
        write_run(path, [{"id": 1, "value": value}], key="id")
    assert gx.open(path).runs[1].stored == 1


def test_an_unchanged_item_keeps_the_sharing_of_its_run(path):
    brand = ["brand"]
    write_run(path, [Node(1, brand), Node(2, brand)], key="name")
    write_run(path, [Node(2, ["brand"])])
    first, second = gx.load(path, TYPES)
    assert first.link is second.link


def test_provenance_is_that_of_the_last_write(path):
    oslo = NOON.astimezone(zoneinfo.ZoneInfo("Europe/Oslo"))
    url = page(1)["url"]
    given = [(url, NOON), (url, oslo), ({"depth": [2]}, 1.5), (None, None), ("other", "today")]
    for source, time in given:
        with gx.open(path, "a", key="url") as out:
            out.write(page(1), source, time)
    for run, (source, time) in enumerate(given, 1):
        (entry,) = gx.open(path, run=run).entries()
        assert repr(entry) == repr(gx.Entry(page(1), url, source, time, run, 1))


def test_a_source_is_a_snapshot(path):
    source = {"trail": []}
    with gx.open(path, "w") as out:
        out.write(1, source)
        source["trail"].append("later")
    assert next(gx.open(path).entries()).source == {"trail": []}


@pytest.mark.parametrize("key", ["url", lambda item: item["url"]])
@pytest.mark.parametrize("item", [{}, {"url": None}, {"url": {}}, {"url": "x" * 20_000}])
def test_a_missing_or_unfit_key_is_an_error(path, key, item):
    with gx.open(path, "w", key=key) as out:
        with pytest.raises(gx.ExportError, match=r"key"):
            out.write(item)
        out.write(page(1))
    assert gx.load(path) == [page(1)]


@pytest.mark.parametrize(("first", "second"), [("url", "price"), (None, "url"), ("url", str)])
def test_another_key_than_the_files_is_an_error(path, first, second):
    before = write_run(path, [page(1)], key=first).read_bytes()
    with pytest.raises(gx.ExportError, match="this file has"):
        gx.open(path, "a", key=second)
    assert path.read_bytes() == before


def test_keys_may_come_with_each_write(path):
    with gx.open(path, "w", key=True) as out:
        out.write("first", key="task")
        out.write("second", key="task")
        with pytest.raises(gx.ExportError, match="pass key="):
            out.write("third")
    with gx.open(path) as reader:
        assert (reader.key, list(reader), reader.get("task")) == (True, ["second"], "second")


def test_a_file_without_keys_says_so(path):
    with gx.open(path, "w") as out, pytest.raises(gx.ExportError, match="no keys"):
        out.write(1)
        out.write(2, key="a")
    with pytest.raises(gx.GraphExportError, match="no keys"):
        gx.open(path).get("a")


def test_a_key_outlasts_the_renaming_of_its_field(path):
    write_run(path, [dataclasses.make_dataclass("Renaming", ["url"])("a")], key="url")
    new = gx.register(dataclasses.make_dataclass("Renaming", ["link"]), renamed={"url": "link"})
    with gx.open(path, types=[new]) as reader:
        assert (reader.get("a"), next(reader.entries()).key) == (new("a"), "a")


def test_a_key_need_not_be_stored_in_its_field(path):
    @dataclasses.dataclass
    class Lazy:
        url: str = "the class's default"
        slug = property(lambda self: "computed")

    item = Lazy()
    del item.url
    for field in ("url", "slug"):
        write_run(path, [item], mode="w", key=field)
        assert next(gx.open(path, unknown="record").entries()).key == getattr(item, field)


def test_a_dense_graph_is_known_again_for_little_more_than_its_own_cost(path):
    nodes = [Node(number) for number in range(20_000)]
    for node in nodes:
        node.link = nodes[node.name - 1]

    def write_twice():
        for _ in range(2):
            with gx.open(path, "a", key="name") as out:
                out.write_all(nodes)

    capped(write_twice)
    assert [(run.stored, run.unchanged) for run in gx.open(path).runs] == [(20_000, 0), (0, 20_000)]


def test_a_page_that_is_loaded_late_does_not_undo_earlier_writes(path, either_paging):
    write_run(path, map(page, range(3)), map(page, range(3, 6)), key="url")
    write_run(path, [page(0, 1), page(1, 1), *map(page, range(2, 6)), page(0)])
    assert gx.load(path) == [page(0), page(1, 1), *map(page, range(2, 6))]


def test_large_items_that_are_alike_are_all_known_again(path):
    items = [{"id": n, "rows": [{"cell": f"text {k}"} for k in range(300)]} for n in range(500)]
    for _ in range(2):
        with gx.open(path, "a", key="id") as out:
            out.write_all(items)
    assert gx.open(path).runs[1].unchanged == 500


def test_keys_with_one_fingerprint_stay_apart(path, either_paging):
    seen = {}
    for number in itertools.count():
        other = seen.setdefault(fingerprint(key_bytes(number)), number)
        if other != number:
            break
    write_run(path, [{"id": other}], key="id")
    assert number not in gx.open(path)
    write_run(path, [{"id": number}])
    with gx.open(path) as reader:
        assert [reader.get(other), reader.get(number)] == list(reader)


def test_files_may_be_concatenated(path, either_paging):
    second = write_run(path.with_name("b"), [page(2), page(3)], key="url")
    with gx.open(second, "a") as out:
        out.write(page(3), fetched_at=NOON)
        out.write(page(2, 1))
    path.write_bytes(
        write_run(path, [page(1), page(2)], key="url").read_bytes() + second.read_bytes()
    )
    for _ in range(2):
        entries = [(e.item, e.run, e.fetched_at) for e in gx.open(path).entries()]
        assert entries == [(page(1), 1, None), (page(2, 1), 3, None), (page(3), 3, NOON)]
        write_run(path)
    assert not gx.open(path).catalog.needs_adoption


def test_a_run_stores_little_more_than_what_changed(path):
    rng = random.Random(0)
    items = [{"url": f"https://shop.test/{n}", "text": rng.randbytes(60)} for n in range(20_000)]
    sizes = []
    for _ in range(2):
        with gx.open(path, "a", key="url") as out:
            for n, item in enumerate(items):
                out.write(item, item["url"], NOON + dt.timedelta(seconds=n))
        sizes.append(path.stat().st_size)
        rng.shuffle(items)
        for item in items[:200]:
            item["text"] = rng.randbytes(60)
    assert sizes[0] < 1.15 * len(gx.dumps(sorted(items, key=lambda item: int(item["url"][18:]))))
    assert sizes[1] < 1.1 * sizes[0]
