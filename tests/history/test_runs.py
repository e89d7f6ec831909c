"""A run reads back as the graph that it wrote, whatever earlier runs held."""

import datetime as dt
import enum
import io
from collections import Counter, OrderedDict, defaultdict, deque
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphexport as gx
from tests.history.shops import (
    as_of,
    back_linked,
    compact,
    count_brands,
    last_counts,
    products,
    run,
)
from tests.history.sizes import shrunk
from tests.support.isomorphism import assert_isomorphic


@pytest.fixture(params=[None, 2], ids=["one page", "many pages"], autouse=True)
def _page_size(request):
    with shrunk(request.param):
        yield


def assert_history(path, expected):
    for _ in ("as written", "compacted"):
        for number, items in enumerate(expected, 1):
            assert_isomorphic(items, as_of(path, number))
        compact(path)


@pytest.mark.parametrize("make", [products, back_linked])
def test_one_brand_stays_one_while_prices_change(path, make):
    history = [make(5) for _ in range(30)]
    for number, items in enumerate(history):
        items[number % 5]["price"] = number
        run(path, items)
    assert count_brands(gx.load(path)) == 1
    assert_history(path, history)


def test_equal_lists_are_shared_only_in_the_runs_that_shared_them(path):
    def tagged(*groups):
        lists = {group: ["sale"] for group in groups}
        return [{"id": n, "tags": lists[group]} for n, group in enumerate(groups)]

    history = [tagged(*groups) for groups in ("aaaa", "abcd", "abab", "aabb", "aaaa", "abba")]
    for items in history:
        run(path, items)
    assert_history(path, history)


def test_new_changed_and_unchanged_items_share_one_node(path):
    first, second = products(3), products(6)
    second[1]["price"] = 2
    run(path, first)
    run(path, second[::-1])
    assert last_counts(path) == (4, 2)
    assert_isomorphic(second[:3] + second[:2:-1], gx.load(path))


def test_sharing_inside_one_item_is_a_change(path):
    tags = ["sale"]
    history = [[{"id": 1, "old": tags, "new": new}] for new in (tags, ["sale"], tags)]
    for items in history:
        run(path, items)
    assert_history(path, history)


def test_items_can_become_linked_and_come_apart_again(path):
    history = [products(5), back_linked(5), products(5), back_linked(5, brands=2)]
    for items in history:
        run(path, items)
    assert_history(path, history)


def test_a_key_written_twice_keeps_its_place_and_its_last_value(path):
    first, second = products(2)
    run(path, [first, second, {**first, "price": 2}])
    assert_isomorphic([{**first, "price": 2}, second], gx.load(path))


def test_a_node_outside_a_linked_graph_is_shared_across_the_linking(path):
    linked = back_linked(200)
    seller = {"best": linked[0]}
    items = [{"id": "a", "seller": seller}, *linked, {"id": "b", "seller": seller}]
    run(path, items)
    assert_history(path, [items])


class Colour(enum.Enum):
    RED = 1
    BLUE = 2


@dataclass(frozen=True)
class Size:
    width: object
    height: object = 2
    depth: object = 3


NOON = dt.datetime(2026, 10, 25, 2, 30)
LOOKALIKES = [
    [0, 0.0, -0.0, False, None, "0", b"0", bytearray(b"0"), Decimal(0), Fraction(0), 0j, -0j],
    [Decimal("1.0"), Decimal("1.00"), Decimal("-0"), Decimal("0"), 1 << 70, float(1 << 70)],
    [NOON, NOON.replace(fold=1), NOON.date(), NOON.replace(tzinfo=dt.UTC)],
    [NOON.replace(tzinfo=ZoneInfo(name)) for name in ("Europe/Paris", "Europe/Rome")],
    [NOON.replace(tzinfo=dt.timezone(dt.timedelta(hours=1), name)) for name in "ab"],
    [[1], (1,), {1}, frozenset([1]), deque([1]), deque([1], 1), (True,), {True}, [1.0], (1.0,)],
    [[], (), {}, set(), "", (None,), (0,), [0, 0, 0], [()], [(None,)]],
    [{1: 1}, {True: 1}, {1.0: 1}, {"1": 1}, {1: True}, {(1,): 1}, {(True,): 1}],
    [{"a": 1, "b": 2, "c": 3}, {"b": 2, "a": 1, "c": 3}, {"a": 1, "c": 3}, {"a": 1, "b": (None,)}],
    [kind(a=1) for kind in (dict, OrderedDict, Counter)],
    [defaultdict(factory, a=1) for factory in (None, int, list)],
    [Colour.RED, Colour.BLUE, 1, Size(1), Size(True), Size(Colour.RED)],
    [{Size(1), Size(2)}, {Size(1), Size(3)}, {Size(1): 1}, {Size(2): 1}, {Size(1): 2}],
]


@pytest.mark.parametrize("make", [products, back_linked])
@pytest.mark.parametrize("values", LOOKALIKES, ids=lambda values: type(values[0]).__name__)
def test_a_value_replaces_each_that_is_nearly_equal(path, make, values):
    items = make(2)
    for value in [one for old in values for new in values for one in (old, new)]:
        items[0]["value"] = value
        run(path, items)
        assert_isomorphic(items, gx.load(path, types=[Colour, Size]))


@given(st.lists(st.lists(st.integers(0, 11), max_size=20), min_size=2, max_size=4))
def test_a_list_of_values_and_nodes_takes_any_edit(versions):
    elements = [0, 1, 1.0, "a", "1", None, [], [], [1], {"a": 1}, {"a": 1}, {"a": 2}]
    file = io.BytesIO()
    with gx.open(file, "w", key="id", flush_after=None) as out:
        for version in versions:
            item = {"id": 1, "list": [elements[at] for at in version]}
            out.write(item)
            out.flush()
            with gx.open(io.BytesIO(file.getvalue()), partial=True) as reader:
                assert_isomorphic(item, reader[0])
