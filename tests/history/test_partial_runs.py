"""An item that the last run did not write reads as it was last written, and keeps its sharing."""

import pytest

import graphexport as gx
from tests.history.shops import back_linked, compact, count_brands, last_counts, products, run
from tests.history.sizes import shrunk
from tests.support.isomorphism import assert_isomorphic


@pytest.fixture(params=[None, 2], ids=["one page", "many pages"], autouse=True)
def _page_size(request):
    with shrunk(request.param):
        yield


def assert_holds(path, items):
    assert_isomorphic(items, gx.load(path))
    compact(path)
    assert_isomorphic(items, gx.load(path))


@pytest.mark.parametrize("make", [products, back_linked])
@pytest.mark.parametrize("flushes", [False, True])
def test_loading_and_writing_one_new_price_leaves_one_brand(path, make, flushes):
    with gx.open(path, "w", key="id") as out:
        for item in make(5):
            out.write(item)
            if flushes:
                out.flush()
    for number in range(5):
        items = gx.load(path)
        items[number]["price"] = 2
        run(path, [items[number]])
        assert last_counts(path) == (1, 0)
        assert_isomorphic(items, gx.load(path))
    assert_holds(path, items)


def test_an_equal_brand_from_a_new_crawl_is_the_stored_one(path):
    run(path, products(5))
    run(path, [{"id": 3, "price": 2, "brand": {"name": "Brand 0"}}])
    assert count_brands(gx.load(path)) == 1


def write_a_new_item_first(path):
    run(path, products(5))
    items = products(6)
    items[0]["price"] = 2
    with gx.open(path, "a") as out:
        out.write(items[5])
        out.flush()
        out.write_all(items[:3])
    return items


def test_a_new_item_that_is_flushed_first_does_not_make_old_ones_count_as_changed(path):
    write_a_new_item_first(path)
    assert last_counts(path) == (2, 2)


@pytest.mark.xfail(strict=True, reason="the flush stores the brand before an old item reaches it")
def test_a_new_item_that_is_flushed_first_does_not_split_the_brand(path):
    assert_holds(path, write_a_new_item_first(path))


@pytest.mark.parametrize("flushes", [False, True])
def test_two_new_prices_leave_one_brand_unless_a_flush_parts_them(path, flushes):
    """At that flush the second item has changed and is unwritten, so the old graph must stay."""
    run(path, back_linked(4))
    items = gx.load(path)
    items[0]["price"] = items[1]["price"] = 2
    with gx.open(path, "a") as out:
        for item in items[:2]:
            out.write(item)
            if flushes:
                out.flush()
    assert_holds(path, items[:2] + back_linked(4)[2:] if flushes else items)


def test_unwritten_items_keep_the_brand_that_they_had(path):
    old, new = products(5), products(5)
    new[0]["brand"]["name"] = "Renamed"
    run(path, old)
    run(path, new[1::2])
    assert_holds(path, [old[0], new[1], old[2], new[3], old[4]])


def test_items_written_apart_come_apart_and_one_keeps_the_old_brand(path):
    run(path, products(5))
    run(path, [products(5)[0], products(5)[4]])
    items = gx.load(path)
    assert items == products(5)
    assert items[0]["brand"] is not items[4]["brand"]
    assert count_brands(items) == 2


def test_an_unwritten_item_keeps_the_version_of_an_item_that_it_reaches(path):
    [product] = products(1)
    run(path, [product, {"id": "review", "of": product}])
    run(path, [{**product, "price": 2}])
    assert_holds(path, [{**product, "price": 2}, {"id": "review", "of": product}])


def test_an_unwritten_item_keeps_the_linked_graph_that_it_had(path):
    old, new = back_linked(3), back_linked(3)
    new[0]["brand"]["name"] = "Renamed"
    run(path, [*old, {"id": "review", "of": old[0]}])
    run(path, new)
    assert_holds(path, [*new, {"id": "review", "of": old[0]}])


def test_a_linked_item_that_a_crawl_misses_keeps_its_graph(path):
    old, new = back_linked(3), back_linked(2)
    run(path, old)
    run(path, new)
    assert_holds(path, [*new, old[2]])


def test_a_change_to_an_unwritten_linked_item_is_not_its_new_version(path):
    items = back_linked(3)
    run(path, items)
    items[1]["price"] = 2
    run(path, items[:1])
    loaded = gx.load(path)
    assert_isomorphic(items[0], loaded[0])
    assert_isomorphic(back_linked(3)[1], loaded[1])


def test_an_unwritten_item_does_not_go_back_to_a_version_that_another_holds(path):
    old, new = back_linked(2), back_linked(2)
    old[1]["tags"], new[1]["tags"] = ["sale"], ["sold out"]
    del new[0]["brand"]["products"][0]
    for item in (*old, *new):
        item["brands"] = [item.pop("brand")]
    run(path, old)
    run(path, new[1:])
    items = gx.load(path)
    items[0]["price"] = 2
    run(path, items[:1])
    assert gx.load(path)[1]["tags"] == ["sold out"]
    assert_holds(path, items)


def test_a_plain_item_keeps_a_node_that_it_shares_with_a_linked_graph(path):
    items = [*back_linked(3), {"id": "fee", "price": 1}]
    items[0]["currency"] = items[-1]["currency"] = {"code": "EUR"}
    run(path, items)
    run(path, items[-1:])
    assert last_counts(path) == (0, 1)
    items[-1]["price"] = 2
    run(path, items[-1:])
    assert_holds(path, items)


def test_a_failed_write_changes_no_stored_item(path):
    items = back_linked(3)
    run(path, items)
    items[0]["brand"]["name"] = "Renamed"
    with gx.open(path, "a") as out, pytest.raises(gx.ExportError):
        out.write({**items[0], "bad": object()})
    assert_holds(path, back_linked(3))
