"""Properties that hold for every graph."""

import copy

from hypothesis import given, settings
from hypothesis import strategies as st

import graphexport as gx
from tests.support.graphs import graphs, scalars, trees
from tests.support.isomorphism import assert_isomorphic
from tests.support.items import round_trip

levels = st.sampled_from([0, 3])
more = settings(max_examples=max(400, settings().max_examples))


@more
@given(graphs(), levels)
def test_any_graph_returns(graph, level):
    assert_isomorphic(graph.root, round_trip(graph.root, graph.types, level))


@more
@given(graphs())
def test_records_lose_nothing(graph):
    records = gx.loads(gx.dumps(graph.root), unknown="record")
    assert_isomorphic(graph.root, round_trip(records, graph.types))


@given(st.lists(graphs(max_nodes=6), min_size=2, max_size=4), levels)
def test_any_graph_returns_from_a_large_value(parts, level):
    """A small value is laid out in another way than a large one."""
    root = [[{"number": n, "text": f"row {n}"} for n in range(600)], [p.root for p in parts]]
    types = [cls for part in parts for cls in part.types]
    assert_isomorphic(root, round_trip(root, types, level))


@given(st.lists(trees, min_size=1, max_size=4), st.lists(st.integers(0, 7), max_size=40), levels)
def test_equal_subtrees_stay_apart_and_shared_ones_together(pool, picks, level):
    chosen = [pool[pick % len(pool)] for pick in picks]
    rows = [
        {"tree": tree if pick == 7 else copy.deepcopy(tree)}
        for pick, tree in zip(picks, chosen, strict=True)
    ]
    root = [rows, copy.deepcopy(rows), list(range(2000))]
    assert_isomorphic(root, round_trip(root, level=level))


@given(st.lists(scalars, min_size=1, max_size=8), st.sampled_from([1, 300]), levels)
def test_any_column_returns(values, repeats, level):
    rows = [{"value": value} for value in values * repeats]
    assert_isomorphic(rows, round_trip(rows, level=level))


@given(st.integers(), st.integers(), st.lists(st.integers(-300, 300), min_size=1), levels)
def test_numbers_on_any_grid_return(origin, step, multiples, level):
    numbers = [origin + step * multiple for multiple in multiples] * (600 // len(multiples) + 1)
    root = [numbers, sorted(numbers), [number / 1000 for number in numbers]]
    assert_isomorphic(root, round_trip(root, level=level))
