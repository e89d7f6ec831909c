"""Items that reach each other are one graph. Every other item is a snapshot of its write."""

import io
import tracemalloc
import warnings
from dataclasses import dataclass, field

import pytest

import graphexport as gx
from tests.history.shops import back_linked, count_brands, crawl, last_counts, products, run
from tests.history.sizes import shrunk
from tests.support.isomorphism import assert_isomorphic

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@dataclass(eq=False)
class Category:
    id: int
    parent: "Category | None" = None
    children: list = field(default_factory=list)


@pytest.mark.parametrize("key", ["id", None])
@pytest.mark.parametrize("through_handle", [False, True])
def test_brands_that_grow_between_writes_come_back_once(path, key, through_handle):
    with path.open("wb") as file, gx.open(file if through_handle else path, "w", key=key) as out:
        for product in crawl(4000, brands=20):
            out.write(product)
    items = gx.load(path)
    assert count_brands(items) == 20
    assert_isomorphic(back_linked(4000, brands=20), items)


@pytest.mark.parametrize("flushes", [False, True])
@pytest.mark.parametrize("links_first", [False, True])
@pytest.mark.parametrize("count", [2, 20])
def test_a_child_joins_a_category_that_was_already_written(path, flushes, links_first, count):
    tree = [Category(0)]
    with gx.open(path, "w", key="id") as out:
        out.write(tree[0])
        for number in range(1, count):
            tree.append(child := Category(number, tree[number // 2]))
            child.parent.children += [child] if links_first else []
            out.write(child)
            if flushes:
                out.flush()
            child.parent.children += [] if links_first else [child]
    assert_isomorphic(tree, gx.load(path, types=[Category]))


def test_the_graph_is_as_it_was_at_the_last_flush_or_close(path):
    items = back_linked(3)
    with gx.open(path, "a", key="id", flush_after=None) as out:
        for item in items:
            out.write(item)
        items[0]["price"] = 2
        out.flush()
        with gx.open(path, partial=True) as reader:
            assert_isomorphic(items, reader[:])
        items[1]["brand"]["name"] = "Renamed"
    assert_isomorphic(items, gx.load(path))


def test_a_reused_dict_and_list_are_snapshots_beside_a_graph(path):
    linked, row, tags, expected = back_linked(3), {}, [], []
    with gx.open(path, "w", key="id") as out:
        for item in linked:
            out.write(item)
        for item in linked:
            tags[:] = [item["id"]]
            row.update(id=f"review {item['id']}", of=item, tags=tags)
            out.write(row)
            expected.append({**row, "tags": list(tags)})
    assert_isomorphic(linked + expected, gx.load(path))


def test_a_change_from_none_is_seen_beside_a_graph(path):
    linked = back_linked(3)
    row = {"id": "review", "of": linked[0], "stars": None}
    with gx.open(path, "w", key="id") as out:
        out.write_all(linked)
        out.flush()
        out.write(row)
        row["stars"] = 5
        out.write(row)
    assert_isomorphic([*linked, row], gx.load(path))


def test_a_reused_dict_on_a_cycle_of_its_own_is_a_snapshot(path):
    run(path, back_linked(3))
    row = {}
    row["offer"] = {"of": row}
    with gx.open(path, "a") as out:
        for number in range(3):
            row["id"] = number
            out.write(row)
    assert [item["offer"]["of"]["id"] for item in gx.load(path)] == [0, 1, 2]


def test_a_node_that_joins_the_graph_is_one_object_for_a_snapshot_too(path):
    items = back_linked(3)
    brand = items[0]["brand"]
    with gx.open(path, "w", key="id") as out:
        out.write_all(items)
        out.flush()
        brand["products"].append({"id": 3, "brand": brand})
        items.append({"id": "review", "of": brand["products"][-1]})
        out.write(items[-1])
    assert_isomorphic(items, gx.load(path))


def test_a_lookup_and_a_pass_agree_on_a_node_that_was_stored_before_it_joined(path):
    a, b, c, d = (Category(number) for number in range(4))
    b.children.append(c)
    c.children += [b, d]
    d.children.append(c)
    a.children = b.children
    with shrunk(2, drains=True), gx.open(path, "w", flush_after=None) as out:
        for item in (a, c, b, d, a):
            out.write(item)
        d.id = 4
        out.write(a)
    with gx.open(path, types=[Category]) as reader:
        for position, item in enumerate(reader):
            assert_isomorphic(item, reader[position])


def test_a_failed_write_does_not_hide_a_link(path):
    first, second = {"id": 0}, {"id": 1}
    first["next"] = second
    with gx.open(path, "w", key="id") as out:
        out.write(first)
        second["next"] = first
        with pytest.raises(gx.ExportError):
            out.write({"id": 2, "next": first, "bad": object()})
        out.write(second)
    assert_isomorphic([first, second], gx.load(path))


def test_a_bad_value_in_the_graph_costs_only_itself(path):
    items = back_linked(3)
    out = gx.open(path, "w", key="id")
    out.write_all(items)
    out.flush()
    items[0]["brand"].update(name="Renamed", logo=object())
    with pytest.raises(gx.ExportError, match="left out"):
        out.close()
    loaded = gx.load(path)
    assert "not stored" in loaded[0]["brand"]["logo"]
    items[0]["brand"]["logo"] = loaded[0]["brand"]["logo"]
    assert_isomorphic(items, loaded)


@pytest.mark.parametrize("again", [crawl, back_linked, lambda *size: back_linked(*size)[::-1]])
def test_an_identical_rerun_stores_nothing(path, again):
    run(path, crawl(2000, 20))
    assert run(path, again(2000, 20)) < 200
    assert last_counts(path) == (0, 2000)
    assert_isomorphic(back_linked(2000, 20), gx.load(path))


def chained(count):
    previous = None
    for number in range(count):
        item = {"id": number, "previous": previous}
        (previous or {})["next"] = previous = item
        yield item


@pytest.mark.parametrize("make", [lambda count: crawl(count, 20), chained])
def test_item_by_item_takes_about_the_bytes_of_write_all(path, make):
    whole = io.BytesIO()
    with gx.open(whole, "w", key="id") as out:
        out.write_all(list(make(10_000)))
    assert run(path, make(10_000)) < 3 * len(whole.getvalue())


def test_the_work_and_the_memory_are_linear_in_the_graph(tmp_path):
    class Visited:
        visits = 0

    def visit(_):
        Visited.visits += 1
        return 0

    gx.register(Visited, encode=visit, decode=lambda _: Visited())

    def cost(count):
        Visited.visits = 0
        items = (item.update(probe=Visited()) or item for item in crawl(count, 20))
        tracemalloc.start()
        try:
            run(tmp_path / f"{count}.gx", items)
            return Visited.visits, tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    for small, large in zip(cost(2000), cost(8000), strict=True):
        assert large < 6 * small


def growing_urls(count):
    for product in products(count):
        product["brand"].setdefault("urls", []).append(f"https://shop.test/{product['id']}")
        yield product


def test_a_node_that_grows_without_linking_back_is_a_snapshot_at_each_write(path):
    run(path, growing_urls(50))
    assert [len(item["brand"]["urls"]) for item in gx.load(path)] == list(range(1, 51))


@pytest.mark.parametrize("runs", [1, 2])
def test_such_a_node_is_warned_of_once_it_is_costly(path, runs):
    for _ in range(runs):
        with warnings.catch_warnings(record=True, action="always") as caught:
            run(path, growing_urls(2000))
    [warning] = caught
    assert warning.category is RuntimeWarning
    assert "shared node" in str(warning.message)
