import datetime as dt
from collections import deque
from decimal import Decimal

import pydantic
import pytest
from hypothesis import given

from graphexport.report.compare.trials import losses
from tests.support.graphs import graphs
from tests.support.items import Colour, Node, Slotted, round_trip

SHARED = []
NOON = dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC)


@pytest.mark.parametrize(
    ("original", "copy", "lost"),
    [
        ([SHARED, SHARED], [[], []], ["sharing"]),
        ([[], []], [SHARED, SHARED], ["sharing"]),
        (Node("a"), {"name": "a", "link": None}, ["types"]),
        (Node("a"), Slotted("a"), ["types"]),
        ([(1, 2)], [[1, 2]], ["types"]),
        ({1: 0}, {"1": 0}, ["types"]),
        ([1], [True], ["types"]),
        (Colour.RED, 1, ["types"]),
        (deque([1], 2), deque([1]), ["types"]),
        (Colour.RED, Colour.BLUE, ["values"]),
        ([0.0], [-0.0], ["values"]),
        ([1], [1, 2], ["values"]),
        ({1, 2}, {1, 3}, ["values"]),
        ({"a": 1, "b": 1}, {"b": 1, "a": 1}, ["values"]),
        (Decimal("1.0"), Decimal("1.00"), ["values"]),
        (NOON, NOON.astimezone(dt.timezone(dt.timedelta(hours=1))), ["values"]),
        ([float("nan"), 10**5000], [float("nan"), 10**5000], []),
    ],
    ids=lambda value: type(value).__name__,
)
def test_losses_are_named(original, copy, lost):
    assert losses(original, copy) == lost


@given(graphs())
def test_a_true_copy_has_lost_nothing(graph):
    assert losses(graph.root, round_trip(graph.root, graph.types)) == []


def test_a_wrapper_that_is_written_as_its_content_loses_only_its_type():
    assert losses(pydantic.RootModel[dict]({"a": 1}), {"a": 1}) == ["types"]
    assert losses(pydantic.RootModel[list]([1]), [2]) == ["values", "types"]
