"""The judge of the other tests must itself tell graphs apart."""

import copy
import datetime as dt
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from tests.support.isomorphism import difference
from tests.support.items import Loose, Model, Node, Page, Point, Slotted

NOON = dt.datetime(2024, 10, 27, 12)
HOUR = dt.timedelta(hours=1)


def twice(value):
    return [value, value]


def ring(size):
    nodes = [Node("same") for _ in range(size)]
    for node, following in zip(nodes, nodes[1:] + nodes[:1], strict=True):
        node.link = following
    return nodes


def without(item, name):
    delattr(item, name)
    return item


DIFFERENT = {
    "int and float": (1, 1.0),
    "int and bool": ([1], [True]),
    "zeros": (0.0, -0.0),
    "inside a tuple": (((1,),), ((True,),)),
    "inside a frozenset": (frozenset([1]), frozenset([1.0])),
    "decimal places": (Decimal("1.0"), Decimal("1.00")),
    "bytes": (b"a", bytearray(b"a")),
    "fold": (NOON, NOON.replace(fold=1)),
    "zone": (NOON.replace(tzinfo=dt.UTC), NOON.replace(tzinfo=ZoneInfo("UTC"))),
    "zone name": (dt.timezone(HOUR), dt.timezone(HOUR, "CET")),
    "sequence": ([1], (1,)),
    "length": ([1], [1, 1]),
    "dict order": ({"a": 1, "b": 2}, {"b": 2, "a": 1}),
    "dict type": (OrderedDict(a=1), Counter(a=1)),
    "factory": (defaultdict(list), defaultdict(set)),
    "maxlen": (deque([1], 2), deque([1], 3)),
    "shared list": (twice([]), [[], []]),
    "shared NaN": (twice(float("nan")), [float("nan"), float("nan")]),
    "shared tuple of a list": (twice((inner := [],)), [(inner,), tuple(inner for _ in "x")]),
    "class": (Node("a"), Slotted("a")),
    "named tuple": (Point(1, 2), (1, 2)),
    "field": (Slotted("a"), Slotted("b")),
    "unset field": (Node("a"), without(Node("a"), "link")),
    "attribute": (Loose(a=1), Loose(a=1, b=None)),
    "fields set": (Model(name="a"), Model(name="a", link=None)),
    "pydantic extra": (Model(name="a", more=1), Model(name="a", more=2)),
    "scrapy field": (Page(name="a"), Page(name="a", link=None)),
    "cycle length": (ring(2)[0], ring(3)[0]),
    "set member": ({Node("a"), Node("b")}, {Node("a"), Node("c")}),
    "rings in a set": (set(ring(12)), {*ring(6), *ring(6)}),
    "member and outsider": ([{node := Node("a")}, node], [{Node("a")}, Node("a")]),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_tells_apart(case):
    first, second = DIFFERENT[case]
    assert difference(first, second) is not None
    assert difference(second, first) is not None


@pytest.mark.parametrize("case", DIFFERENT)
def test_accepts_a_deep_copy(case):
    for value in DIFFERENT[case]:
        assert difference(value, copy.deepcopy(value)) is None


def test_lets_immutable_values_merge():
    assert difference([tuple(range(3)), tuple(range(3))], twice((0, 1, 2))) is None


def test_backtracks_among_members_that_look_alike():
    assert difference({*ring(5), *ring(6), *ring(7)}, {*ring(7), *ring(5), *ring(6)}) is None


def test_names_the_place():
    shared = Node("brand")
    found = difference([Node("a", shared), shared], [Node("a", Node("brand")), Node("brand")])
    assert found == "root[1]: one object became two"


def test_sees_the_end_of_a_long_chain():
    def chain(end):
        for _ in range(5000):
            end = [end]
        return end

    assert difference(chain(1), chain(1)) is None
    assert difference(chain(1), chain(2)) is not None
