"""Number a graph's nodes in the order of the exporter's depth-first walk.

A list or set that only one field holds counts as that field's edges, not as a node: `children`
leads to the children.
"""

from collections import Counter
from collections.abc import Container, Iterator, Sequence
from typing import Any, Literal, NamedTuple

from graphexport.paths import format_path
from graphexport.report.nodes import COLLECTIONS, SCALARS, is_node, parts


class Edge(NamedTuple):
    source: int
    """The index of the holder; 0 for the way to a root."""

    position: int
    """Which of the holder's parts leads here; or which root this is."""

    target: int
    node: Any
    kind: Literal["first", "shared", "back"]
    """A back edge leads to a node that the walk has not finished, and so closes a cycle."""


class Graph:
    """All that `roots` reach. It holds each node, so that ids stay valid."""

    def __init__(self, roots: Sequence[Any]) -> None:
        self.roots = roots
        self.nodes: list[Any] = [roots]
        self.holders: Counter[int] = Counter()
        """By id, how many places refer to each node."""
        self._ways: dict[int, tuple[Any, Any]] = {}
        values: set[int] = set()  # Tuples and the like that are no nodes, each looked at once.
        for holder in self.nodes:  # Breadth first, so each way is a shortest one.
            for step, child in enumerate(roots) if holder is roots else parts(holder):
                if type(child) in SCALARS or id(child) in values:
                    continue
                if id(child) not in self._ways:
                    if not is_node(child):
                        values.add(id(child))
                        continue
                    self._ways[id(child)] = holder, step
                    self.nodes.append(child)
                self.holders[id(child)] += 1
        del self.nodes[0]

    def path(self, node: Any, numbered_roots: bool = True) -> str:
        steps = []
        while node is not self.roots:
            node, step = self._ways[id(node)]
            steps.append(step)
        return format_path(steps[-1 if numbered_roots else -2 :: -1])

    def is_edges(self, holder: Any, child: Any) -> bool:
        """Whether `child` stands for edges of `holder`, and is no node of its own."""
        return (
            type(child) in COLLECTIONS
            and type(holder) not in COLLECTIONS
            and self.holders[id(child)] == 1
        )

    def links(self, node: Any) -> Iterator[tuple[int, Any]]:
        """The nodes that `node` leads to, each with the position of the part that does."""
        for position, (_, child) in enumerate(parts(node)):
            if id(child) not in self._ways:
                continue
            if self.is_edges(node, child):
                yield from ((position, one) for _, one in parts(child) if id(one) in self._ways)
            else:
                yield position, child

    def edges(self, among: Container[int] | None = None) -> Iterator[Edge]:
        """The walk itself, kept to the nodes whose ids are `among`, if that is given."""
        among = self._ways if among is None else among
        indices: dict[int, int] = {}
        unfinished: dict[int, Iterator[tuple[int, Any]]] = {0: enumerate(self.roots)}
        stack = [0]
        while stack:
            source = stack[-1]
            for position, node in unfinished[source]:
                if id(node) not in among:
                    continue
                if known := indices.get(id(node)):
                    kind: Any = "back" if known in unfinished else "shared"
                    yield Edge(source, position, known, node, kind)
                    continue
                index = indices[id(node)] = len(indices) + 1
                yield Edge(source, position, index, node, "first")
                unfinished[index] = self.links(node)
                stack.append(index)
                break
            else:
                del unfinished[stack.pop()]

    def serial(self) -> list[str]:
        """A line for each root: a node's index where it is first met, and `#index` afterwards."""
        lines: list[list[str]] = [[] for _ in self.roots]
        for edge in self.edges():
            if not edge.source:
                line = lines[edge.position]
            line.append(f"{'' if edge.kind == 'first' else '#'}{edge.target}")
        return [" ".join(line) for line in lines]


def serial(value: Any) -> str:
    """The walk of one value, such as `1 2 3 #2`."""
    return Graph([value]).serial()[0]
