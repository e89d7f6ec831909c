import pytest

import graphexport as gx
from graphexport.report.graph import Graph
from tests.report.samples import SEVEN_SERIAL, Vertex, seven
from tests.support.items import Colour, Model, Node


def serial(value):
    return Graph([value], hidden=True).serial()[0]


@pytest.mark.parametrize(
    "root",
    [
        seven(),
        seven(list, list.extend),
        seven(dict, lambda node, to: node.update(zip(("left", "right"), to, strict=False))),
        seven(dict, lambda node, to: node.update(children=tuple(to))),
    ],
    ids=["instances", "lists", "dicts", "dicts of tuples"],
)
def test_the_seven_node_graph(root):
    assert serial(gx.loads(gx.dumps(root), unknown="record")) == SEVEN_SERIAL


def test_edges_are_told_apart():
    edges = [edge for edge in Graph([seven()]).edges() if edge.kind != "first"]
    assert [(e.source, e.target, e.kind) for e in edges] == [(5, 4, "shared"), (6, 2, "back")]


def test_a_shared_list_is_a_node():
    tags = []
    assert serial([Vertex("a", tags), Vertex("b", tags), Vertex("c", [])]) == "1 2 3 4 #3 5"


def test_values_are_no_nodes():
    assert serial([(1, 2), (1, 2), "a", Colour.RED]) == "1"
    assert serial(5) == ""


def test_keys_members_and_private_state_are_walked():
    node, model = Node("a"), Model(name="m")
    model._secret = node
    assert serial([{node: 1}, {node}, model]) == "1 2 3 4 #3 5 #3"


def test_roots_share_one_numbering():
    brand = Node("brand")
    assert Graph([Node(1, brand), 5, Node(2, brand)]).serial() == ["1 2", "", "3 #2"]


def test_depth_is_no_limit():
    chain = []
    for _ in range(5000):
        chain = [chain]
    assert serial(chain).endswith(" 5000 5001")
