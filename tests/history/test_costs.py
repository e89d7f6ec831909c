"""A run stores what changed, and many runs do not slow a file down."""

import datetime as dt
import io
import random

import pytest

import graphexport as gx
from graphexport.store.container.source import Source
from tests.history.shops import back_linked, described, last_counts, products, run
from tests.support.isomorphism import assert_isomorphic

A_RUN = 200
"""Bytes. The text of one described item takes twice as many."""


def dense(count):
    choose = random.Random(1)
    items = products(count, 20)
    for item in items:
        item["related"] = [items[item["id"] - 1], *choose.sample(items, 4)]
    return items


@pytest.mark.parametrize("make", [products, back_linked, dense])
def test_a_new_price_costs_about_a_price(path, make):
    items = described(make(2000))
    run(path, items)
    unchanged = run(path, items)
    items[700]["price"] = 2
    assert unchanged < A_RUN
    assert run(path, items) < unchanged + A_RUN
    assert last_counts(path) == (1, 1999)
    assert_isomorphic(items, gx.load(path))


@pytest.mark.parametrize("make", [products, back_linked, dense])
@pytest.mark.parametrize("flushes", [False, True])
def test_so_does_writing_that_item_alone(path, make, flushes):
    with gx.open(path, "w", key="id") as out:
        for item in described(make(2000)):
            out.write(item)
            if flushes and item["id"] % 500 == 0:
                out.flush()
    items = gx.load(path)
    items[700]["price"] = 2
    assert run(path, [items[700]]) < 2 * A_RUN
    assert_isomorphic(items, gx.load(path))


def test_a_few_changes_to_a_dense_graph_add_little(path):
    first = run(path, described(dense(4000)))
    items = described(dense(4000))
    for item in items[::400]:
        item["price"] = 2
    assert run(path, items) < 0.02 * first


def test_a_fetch_time_in_every_item_does_not_store_the_rest_again(path):
    items, sizes = described(products(2000, 20)), []
    for day in (1, 2, 3):
        for item in items:
            item["scraped_at"] = dt.datetime(2026, 5, day) + dt.timedelta(seconds=item["id"])
        sizes.append(run(path, items))
    assert max(sizes[1:]) < 0.05 * sizes[0]
    assert gx.load(path) == items


def test_a_change_deep_in_an_item_stores_only_the_way_to_it(path):
    item = {"id": 1, "offers": described(products(500))}
    run(path, [item])
    item["offers"][250]["price"] = 2
    del item["offers"][100]
    item["offers"].insert(400, {"id": "new"})
    assert run(path, [item]) < 2 * A_RUN
    assert_isomorphic([item], gx.load(path))


@pytest.mark.parametrize(("added", "dropped"), [(1, 0), (0, 1), (1, 1)])
def test_a_list_of_the_newest_records_does_not_store_the_others_again(path, added, dropped):
    reviews = described([{"id": number} for number in range(20)])
    run(path, [{"id": 1, "reviews": reviews}])
    item = {"id": 1, "reviews": [{"id": -1, "text": "New"}] * added + reviews[: 20 - dropped]}
    assert run(path, [item]) < 2 * A_RUN
    assert_isomorphic([item], gx.load(path))


def test_a_change_to_a_shared_node_is_stored_once(path):
    items = described(products(2000))
    run(path, items)
    items[0]["brand"]["name"] = "Renamed"
    assert run(path, items) < 2 * A_RUN
    assert_isomorphic(items, gx.load(path))


def test_a_set_in_another_order_is_unchanged(path):
    for members in ([0, 8, 16], [16, 8, 0]):
        run(path, [{"id": 1, "sizes": set(members)}])
    assert last_counts(path) == (0, 1)


def test_a_handle_stores_a_repeated_key_as_a_difference():
    file, items = io.BytesIO(), described(products(100))
    with gx.open(file, "w", key="id", flush_after=None) as out:
        out.write_all(items)
        out.flush()
        first = file.tell()
        out.write_all([{**item, "price": 2} for item in items])
    assert file.tell() - first < 2 * A_RUN


@pytest.mark.parametrize("make", [products, back_linked])
def test_the_frames_that_are_read_do_not_grow_with_the_runs(path, monkeypatch, make):
    read, offsets = Source.frame, set()

    def frame(source, offset, *rest):
        offsets.add(offset)
        return read(source, offset, *rest)

    def frames_read(action):
        offsets.clear()
        action()
        return len(offsets)

    def look_up():
        with gx.open(path) as reader:
            assert reader.get(7)["price"] == items[7]["price"]

    monkeypatch.setattr(Source, "frame", frame)
    items, most = described(make(50)), []
    for number in range(800):
        items[number % 50]["price"] = number
        counts = [frames_read(lambda: run(path, items))]
        if number % 10 == 0:
            counts += [frames_read(look_up), frames_read(lambda: gx.load(path))]
        most.append(max(counts))
    # A chain of light changes has some 256 frames at most, and linked items have two chains.
    assert 0 < max(most[400:]) <= max(most[:400]) + 10 < 2 * 256
    assert_isomorphic(items, gx.load(path))
