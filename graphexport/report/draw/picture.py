"""Draw what a value reaches as Graphviz's DOT: a box for each node, a row for each field."""

import heapq
import html
from collections.abc import Iterator
from itertools import count, islice
from typing import Any, NamedTuple

from graphexport.model import all_fields, class_name, is_item
from graphexport.model.children import SETS
from graphexport.report.graph import Edge, Graph, is_node
from graphexport.report.labels import brief, summary, type_name
from graphexport.report.text import counted, printable

MAX_NODES = 20
MAX_ROWS = 10

_INK, _FAINT, _LINE, _BLUE, _RED = "#1f2328", "#6e7781", "#8c959f", "#0969da", "#cf222e"
_FILL, _SHARED_FILL = "#eaeef2", "#cfe5ff"
_COLOURS = {"first": _FAINT, "shared": _BLUE, "back": _RED}


class Picture(NamedTuple):
    dot: str
    graph: Graph
    edges: list[Edge]
    """The walk over the nodes that are drawn."""
    left_out: int
    """How many nodes are not drawn."""

    def as_dict(self) -> dict[str, Any]:
        nodes = {edge.target: edge.node for edge in self.edges}
        return {
            "nodes": [
                {"index": index, "class": class_name(node), "summary": summary(self.graph, node)}
                for index, node in nodes.items()
            ],
            "edges": [{"from": e.source, "to": e.target, "kind": e.kind} for e in self.edges[1:]],
            "left_out": self.left_out,
        }


def draw(
    root: Any, max_nodes: int = MAX_NODES, max_rows: int = MAX_ROWS, hidden: bool = False
) -> Picture:
    """The `max_nodes` nearest to `root`, numbered by a walk over those alone."""
    if not is_node(root):
        root = [root]
    graph = Graph([root], hidden)
    depths = _nearest(graph, root, max_nodes)
    edges = list(graph.edges(depths))
    nodes = {edge.target: edge.node for edge in edges}
    arrows = _arrows(edges[1:], nodes, max_rows)
    left_out = sum(edge.kind == "first" for edge in graph.edges()) - len(nodes)
    lines = [
        "digraph {",
        "  graph [rankdir=LR, nodesep=0.25, ranksep=1, pad=0.2, labelloc=b, labeljust=l];",
        f"  graph [fontname=Helvetica, fontsize=10, label=<{_legend(left_out)}>];",
        f'  node [shape=plain, fontname=Helvetica, fontsize=10, fontcolor="{_INK}"];',
        "  edge [arrowsize=0.7];",
    ]
    for index, node in nodes.items():
        lines.append(f"  n{index} [label=<{_box(graph, index, node, arrows[index], max_rows)}>];")
    for index, leaving in arrows.items():
        lines += [
            _arrow(edge, depths[id(edge.node)] - depths[id(nodes[index])]) for edge in leaving
        ]
    return Picture("\n".join([*lines, "}", ""]), graph, edges, left_out)


def _nearest(graph: Graph, root: Any, most: int) -> dict[int, int]:
    """The depth of each node to draw, by id.

    A holder's later links count as further away, so that one long list can't fill the picture.
    """
    depths: dict[int, int] = {}
    order = count()
    queue = [(0.0, next(order), 0, root)]
    while queue and len(depths) < most:
        distance, _, depth, node = heapq.heappop(queue)
        if id(node) in depths:
            continue
        depths[id(node)] = depth
        unseen = {id(child): child for _, child in graph.links(node) if id(child) not in depths}
        for rank, child in enumerate(islice(unseen.values(), most)):
            heapq.heappush(queue, (distance + 1 + rank / 3, next(order), depth + 1, child))
    return depths


def _arrows(edges: list[Edge], nodes: dict[int, Any], max_rows: int) -> dict[int, list[Edge]]:
    """The edges to draw, by holder: the first to each target, and all from the leading rows."""
    arrows: dict[int, list[Edge]] = {index: [] for index in nodes}
    drawn: dict[tuple[int, int], set[int]] = {}
    for edge in edges:
        positions = drawn.setdefault((edge.source, edge.target), set())
        if edge.position not in positions and (not positions or edge.position < max_rows):
            positions.add(edge.position)
            arrows[edge.source].append(edge)
    return arrows


def _arrow(edge: Edge, descent: int) -> str:
    source, target = f"n{edge.source}", f"n{edge.target}"
    style = f'color="{_COLOURS[edge.kind]}"' + (", style=dashed" if edge.kind == "back" else "")
    if source == target:  # Graphviz keeps room for a loop only if it has no ports.
        return f"  {source} -> {target} [{style}];"
    if descent > 0:
        return f"  {source}:e{edge.position}:e -> {target}:top:w [{style}];"
    if descent < 0:  # Drawn from its far end, so that it does not pull its target to the right.
        return f"  {target}:top:e -> {source}:w{edge.position}:w [{style}, dir=back];"
    return f"  {source}:e{edge.position}:e -> {target}:top:e [{style}, constraint=false];"


def _box(graph: Graph, index: int, node: Any, arrows: list[Edge], max_rows: int) -> str:
    references = graph.references[id(node)]
    heading = f"<b>{index}</b>  {_escape(type_name(node))}"
    if references > 1:
        heading += "  " + _coloured(f"{references:,} refs", _BLUE)
    fill, border = (_SHARED_FILL, _BLUE) if references > 1 else (_FILL, _LINE)
    rows = [
        f'<td colspan="2" align="left" bgcolor="{fill}" port="top">{heading}</td>',
        *_rows(graph, node, arrows, max_rows),
    ]
    table = f'border="1" cellborder="0" cellspacing="0" cellpadding="3" color="{border}"'
    return f'<table {table} bgcolor="white"><tr>{"</tr><tr>".join(rows)}</tr></table>'


def _rows(graph: Graph, node: Any, arrows: list[Edge], max_rows: int) -> Iterator[str]:
    """A row for each child that has an arrow, and for as many of the others as fit."""
    leaving: dict[int, list[Edge]] = {}
    for edge in arrows:
        leaving.setdefault(edge.position, []).append(edge)
    spare, skipped = max_rows - len(leaving), 0
    for position, (step, child) in enumerate(graph.children(node)):
        spare -= position not in leaving
        if spare < 0 and position not in leaving:
            skipped += 1
            continue
        name = printable(step, 24) if type(step) is str and step else brief(step, 24)
        cell = _cell(graph, node, child, leaving.get(position, []))
        yield (
            f'<td align="left" port="w{position}">{_coloured(name, _FAINT)}</td>'
            f'<td align="left" port="e{position}">{cell}</td>'
        )
    hidden = all_fields(node).keys() - dict(graph.children(node)).keys() if is_item(node) else ()
    for number, word in (skipped, "more"), (len(hidden), "hidden"):
        if number:
            yield f'<td colspan="2" align="left">{_coloured(f"… {number:,} {word}", _FAINT)}</td>'


def _cell(graph: Graph, holder: Any, child: Any, arrows: list[Edge]) -> str:
    """A value, or the indices that a row leads to. An ellipsis marks what is not drawn."""
    if not is_node(child):
        return _escape(brief(child, 32))
    if not graph.is_edges(holder, child):
        return _reference(arrows[0]) if arrows else _coloured(f"{type_name(child)} …", _FAINT)
    members = [member for _, member in graph.children(child)]
    if any(map(is_node, members)):
        shown = list(map(_reference, arrows[:6]))
        if len(members) > len(shown):
            shown.append(_coloured(f"… {len(members):,} in all", _FAINT))
        listed = ", ".join(shown)
    else:
        listed = _escape(printable(", ".join(brief(member, 32) for member in members[:16]), 32))
    opener, closer = "{}" if type(child) in SETS else "[]"
    return f"{opener}{listed}{_escape(closer)}"


def _reference(edge: Edge) -> str:
    mark = "→" if edge.kind == "first" else "#"
    return _coloured(f"{mark}{edge.target}", _COLOURS[edge.kind])


def _legend(left_out: int) -> str:
    names = {"first": "→ first reference", "shared": "# shared node", "back": "# back edge (cycle)"}
    entries = [_coloured(name, _COLOURS[kind]) for kind, name in names.items()]
    if left_out:
        entries.append(_coloured(f"… {counted(left_out, 'more node')}", _FAINT))
    return "      ".join(entries)


def _coloured(text: str, colour: str) -> str:
    return f'<font color="{colour}">{_escape(text)}</font>'


def _escape(text: str) -> str:
    """Beside markup, Graphviz expands backslash escapes, and fails on a lone closing bracket."""
    return html.escape(text, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
