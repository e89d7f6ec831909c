import datetime as dt
from zoneinfo import ZoneInfo

import pydantic
import pytest

import graphexport as gx
from graphexport.model import pairing
from graphexport.model.pairing import DenseComparison, differences
from graphexport.paths import HIDDEN, KEY, MISSING
from tests.support.items import Node

SHARED = [1]
NOON = dt.datetime(2024, 1, 1, 12, tzinfo=dt.UTC)
LONDON = NOON.replace(tzinfo=ZoneInfo("Europe/London"))


class Account(pydantic.BaseModel):
    plan: str = "free"
    tokens: dict = pydantic.Field({}, exclude=True)


def as_records(value):
    return gx.loads(gx.dumps(value), unknown="record")


def listed(found):
    return [(one.steps, one.old, one.new, one.kind) for one in found]


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (Node("a", [1]), Node("a", [2]), [(("link", 0), 1, 2, "value")]),
        ({"a": 1}, {"b": 1}, [(("a",), 1, MISSING, "value"), (("b",), MISSING, 1, "value")]),
        ([], [None], [((0,), MISSING, None, "value")]),
        ([(1,)], [[2]], [((0,), (1,), [2], "type"), ((0, 0), 1, 2, "value")]),
        ([SHARED, SHARED], [[1], [1]], [((1,), [1], [1], "sharing")]),
        ([SHARED, [1]], [[1], SHARED], []),
        ({1: 0}, {"1": 0}, [((KEY,), 1, "1", "type")]),
        ([{1, 2}], [{3, 4}], [((0,), {1, 2}, {3, 4}, "value")]),
        ([{1}], [{1, 2}], [((0,), {1}, {1, 2}, "value")]),
        ([NOON], [LONDON], [((0,), NOON, LONDON, "value")]),
        (Node("a", NOON), as_records(Node("a", NOON)), []),
    ],
)
def test_differences_are_data(old, new, expected):
    assert listed(differences(old, new)) == expected


def test_which_fields_were_set_counts():
    (found,) = differences(as_records(Account()), as_records(Account(plan="free")))
    assert found.steps == ("__pydantic_fields_set__",)


def test_masking_stops_at_a_hidden_field():
    old, new = (as_records(Account(plan=name, tokens={name: 1})) for name in "ab")
    assert listed(one.masked() for one in differences(old, new)) == [
        (("plan",), "a", "b", "value"),
        *[(("tokens",), HIDDEN, HIDDEN, "value")] * 2,
    ]


def shop(size, changed):
    brand = {"products": []}
    brand["products"] += [{"price": n + (n in changed), "brand": brand} for n in range(size)]
    return brand["products"]


@pytest.mark.parametrize("changed", [(), (499,), range(500)], ids=len)
def test_a_dense_graph_is_not_walked_for_each_item(changed, monkeypatch):
    compared, compare = [], pairing._Walk._compare
    monkeypatch.setattr(
        pairing._Walk, "_compare", lambda *arguments: compared.append(1) or compare(*arguments)
    )
    found = list(map(DenseComparison().differences, shop(500, ()), shop(500, changed)))
    assert list(map(bool, found)) == [bool(changed)] * 500
    assert all(found[n][0].steps == ("price",) for n in changed)
    assert len(compared) < 50 * 500
