"""Number a graph's nodes in the order of the exporter's depth-first walk.

A list or set that only one field holds counts as that field's edges, not as a node: `children`
leads to the children.
"""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from typing import Any, Literal, NamedTuple

from graphexport.model import Record
from graphexport.model.children import COLLECTIONS, SCALARS, Child, has_children
from graphexport.model.standard.ordering import stable_children
from graphexport.paths import format_path


def is_node(value: Any) -> bool:
    """Whether `value` has an identity worth showing. A tuple of scalars has none."""
    if type(value) is tuple or type(value) is frozenset:
        return any(map(has_children, value))
    return has_children(value)


class Edge(NamedTuple):
    source: int
    """The index of the holder, or 0 for the edge to a root."""

    position: int
    """Which of the holder's children this is, or which root this is."""

    target: int
    node: Any
    kind: Literal["first", "shared", "back"]
    """A back edge leads to a node that the walk has not finished, and so closes a cycle."""


class Graph:
    """All that `roots` reach; through hidden fields too, only if `hidden`."""

    def __init__(self, roots: list[Any], hidden: bool = False) -> None:
        self.roots, self.hidden = roots, hidden
        self.nodes: list[Any] = []
        self.values: dict[int, Any] = {}
        """By id, what is neither a node nor a plain scalar, such as a date or an enum's member."""
        self.references: Counter[int] = Counter()
        """By id, how many places refer to each node or value."""
        self._parents: dict[int, tuple[Any, Any]] = {}
        self._listed: dict[int, list[Child]] = {}
        holders = [roots]
        for holder in holders:  # Breadth first, so that each path is a shortest one.
            for step, child in self.children(holder):
                if type(child) in SCALARS:
                    continue
                self.references[id(child)] += 1
                if self.references[id(child)] > 1:
                    continue
                if is_node(child):
                    self._parents[id(child)] = holder, step
                    self.nodes.append(child)
                else:
                    self.values[id(child)] = child
                if has_children(child):
                    holders.append(child)

    def children(self, node: Any) -> Iterable[Child]:
        if type(node) in (Record, dict, list, tuple):
            return stable_children(node, self.hidden)
        # A set is costly to order, and an instance's hooks may give new objects at each call.
        if id(node) not in self._listed:
            self._listed[id(node)] = list(stable_children(node, self.hidden))
        return self._listed[id(node)]

    def path(self, node: Any, numbered_roots: bool = True) -> str:
        steps = []
        while node is not self.roots:
            node, step = self._parents[id(node)]
            steps.append(step)
        return format_path(steps[-1 if numbered_roots else -2 :: -1])

    def is_edges(self, holder: Any, child: Any) -> bool:
        """Whether `child` stands for edges of `holder`, and is no node of its own."""
        return (
            type(child) in COLLECTIONS
            and type(holder) not in COLLECTIONS
            and self.references[id(child)] == 1
        )

    def links(self, node: Any) -> Iterator[tuple[int, Any]]:
        """The nodes that `node` leads to, each after the position of the child that does."""
        for position, (_, child) in enumerate(self.children(node)):
            if id(child) not in self._parents:
                continue
            if self.is_edges(node, child):
                members = self.children(child)
                yield from ((position, one) for _, one in members if id(one) in self._parents)
            else:
                yield position, child

    def edges(self, among: Container[int] | None = None) -> Iterator[Edge]:
        """The edges in depth-first order. `among` keeps the walk to the nodes with those ids."""
        among = self._parents if among is None else among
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
