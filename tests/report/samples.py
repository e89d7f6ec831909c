"""Graphs and helpers that the tests of reports and of their commands share."""

import dataclasses
import shutil
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from graphexport.cli import main

needs_dot = pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")

SEVEN_EDGES = {1: [2, 7], 2: [3, 6], 3: [4, 5], 4: [], 5: [4], 6: [2], 7: []}
SEVEN_SERIAL = "1 2 3 4 5 #4 6 #2 7"
MARKUP = '</td><b>&amp;]]> "\\N \x1b[31m\n\ud800\uffff'


@dataclasses.dataclass(eq=False, repr=False)
class Vertex:
    name: object
    children: list


def seven(make=lambda: Vertex("vertex", []), link=lambda node, to: node.children.extend(to)):
    nodes = {number: make() for number in SEVEN_EDGES}
    for number, targets in SEVEN_EDGES.items():
        link(nodes[number], [nodes[target] for target in targets])
    return nodes[1]


def run(*arguments, status=0, **options):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False, **options)
    assert result.exit_code == status, result.output
    return result


def svg_texts(svg):
    return [node.text for node in ElementTree.fromstring(svg).iterfind(".//{*}text")]
