"""The one walk under all formats."""

import copy
import json

import pytest
from hypothesis import given

from graphexport import Limits
from graphexport.formats import json_bytes, json_value
from graphexport.formats.base.fields import Fields
from graphexport.formats.base.lowering import Lowering
from graphexport.formats.base.notation import Notation
from tests.support.capped import capped
from tests.support.formats import chain_of, depth_of, export, graphs, read
from tests.support.isomorphism import difference


def lower(value, **options):
    return Lowering(Notation(**options), Fields(), Limits()).lower(value)


def test_only_the_way_to_a_changed_value_is_copied():
    value = {"plain": [1, {"a": 2}], "other": [{"kept": [], 1: (3,)}]}
    tree = lower(value)
    assert tree == {"plain": [1, {"a": 2}], "other": [{"kept": [], "1": [3]}]}
    assert tree["plain"] is value["plain"]
    assert tree["other"][0]["kept"] is value["other"][0]["kept"]
    assert value["other"] == [{"kept": [], 1: (3,)}]


@given(graphs())
def test_marking_references_leaves_the_value_alone(graph):
    before = copy.deepcopy(graph)
    json_bytes(graph, refs=True)
    assert not difference(before, lower(graph, has_references=True))
    assert not difference(before, graph)


@pytest.mark.parametrize(("format", "options"), [("json", {"refs": True}), ("cbor", {})])
def test_a_bad_item_leaves_nothing_in_one_graph(format, options):
    early, late, errors = ["early"], ["late"], []
    items = [[early], [early, late, object()], [late, late]]
    data = export(items, format, one_graph=True, on_error=errors.append, **options)
    assert not difference([[early], [late, late]], read(data, format, **options))
    assert [(error.position, error.path) for error in errors] == [(1, (2,))]


def test_one_graph_holds_each_item_as_it_was():
    item = {"tags": ["a"]}

    def items():
        yield item
        item["tags"].append("b")

    assert json.loads(export(items(), "json", refs=True, one_graph=True)) == [{"tags": ["a"]}]


def test_references_have_no_limit_on_depth():
    def work():
        chain = chain_of(200_000)
        as_json = json_value(json_bytes(chain, refs=True), refs=True)
        return depth_of(as_json), depth_of(read(export([chain], "cbor"), "cbor")[0])

    assert capped(work, seconds=30) == (200_000, 200_000)
