"""The nodes that a linked graph shares with items that are snapshots."""

from collections.abc import Container, Mapping
from typing import Any

from graphexport.codec.encode.blocks import PackedBlock
from graphexport.store.changes import MOST_NODES
from graphexport.store.container.directory import Page
from graphexport.store.differ.pairs import Pairing
from graphexport.store.differ.sharing import addresses_in, closed, reached
from graphexport.store.write.batches import Row, Staged, tokens_of
from graphexport.store.write.labels import Labels
from graphexport.store.write.output import Output
from graphexport.store.write.places import Places


class Snapshots:
    """Items that wait for their pages. Where they reach a node of the graph, they point at it."""

    def __init__(self, staged: Staged, items: list[Any]) -> None:
        self._staged, self._items = staged, items

    def entries(self, graph: PackedBlock, copies: Container[int]) -> list[int]:
        """The tokens of the nodes at which these items enter the graph, but for its `copies`.

        Those have labels, and all copies of a node must have the same parts.
        """
        by_token = self._staged.by_token
        tokens = (
            [token for _, token in tokens_of(graph) if token in by_token] if self._items else []
        )
        inside = {id(by_token[token]): token for token in tokens if token not in copies}
        return (
            [inside[name] for name in reached(self._items, inside) if name in inside]
            if inside
            else []
        )

    def point(self, addresses: dict[int, int]) -> None:
        """`addresses` has a handle for each of the `entries`."""
        by_token = self._staged.by_token
        self._staged.pointers |= {id(by_token[token]): at for token, at in addresses.items()}


class StoredOverlap:
    """Items that are in their pages already. The graph has copies of their nodes, with labels.

    Such a copy can never change in place, so a node gets no label for the sake of an item that
    has itself joined the graph.
    """

    def __init__(self, output: Output, places: Places, labels: Labels) -> None:
        self._output, self._places, self._labels = output, places, labels
        self._is_held: dict[int, bool] = {}
        """By label, whether a snapshot reaches that node."""

    def labels(self, graph: PackedBlock, linked: Mapping[int, Any]) -> dict[int, int]:
        """By token. `linked` has the positions whose items are in the graph."""
        if self._labels.is_empty:
            return {}
        known = ((token, self._labels.of(token)) for _, token in tokens_of(graph))
        labels = {
            token: label
            for token, label in known
            if label is not None and token not in self._labels.pointers
        }
        if unknown := set(labels.values()) - self._is_held.keys():
            held = self._held(linked)
            self._is_held |= {label: label in held for label in unknown}
        return {token: label for token, label in labels.items() if self._is_held[label]}

    def _held(self, linked: Mapping[int, Any]) -> set[int]:
        held, touched = set(), set(self._output.touched())
        for page, first in zip(self._places.pages, self._places.firsts, strict=True):
            if page in touched:
                state = self._output.pages.state(page)
                items = enumerate(state.items, first)
                nodes = reached([item for position, item in items if position not in linked])
                named = self._labels.spoken_for(state).items()
                held |= {label for label, node in named if id(node) in nodes}
        return held


def drop_unlike_labels(staged: Staged, labels: Labels) -> dict[int, list[int]]:
    """A node that has other pointers than its stored version is no copy of that.

    Return what `labels.pointers` is to say of these nodes once they are stored.
    """
    found = {token: addresses_in(node, staged.pointers) for token, node in staged.by_token.items()}
    alike = {
        id(node): node
        for token, node in staged.by_token.items()
        if id(node) in staged.labels and found[token] == labels.pointers.get(token, [])
    }
    staged.labels = {name: staged.labels[name] for name in closed(alike, staged.pointers)}
    return {token: addresses for token, addresses in found.items() if addresses}


def keep_pointers(
    output: Output,
    places: Places,
    graph: Page | None,
    uses: Mapping[int, Any],
    rows: dict[int, Row],
    staged: Staged,
) -> None:
    """In a run without a graph, let rewritten items go on pointing at the nodes that are equal."""
    assert graph is not None
    trial = Pairing(set(), {}, {})
    for position in sorted(uses.keys() & rows.keys()):
        page, first = places.page_at(position)
        trial.add_root(rows[position].item, output.pages.state(page).items[position - first])
    trial.spread()
    met = [
        (node, one.address) for node, one in trial.at_pointers if one.address >> 32 == graph.birth
    ]
    if not met:
        return
    handles = output.pages.state(graph).items
    pairing = Pairing(set(), dict.fromkeys(staged.labels), {})
    for node, address in met:
        pairing.add_root(node, handles[address % MOST_NODES])
    pairing.spread()
    pairing.settle()
    kept = [(node, at) for node, at in met if pairing.stays(node, handles[at % MOST_NODES])]
    pointers = {id(node): address for node, address in kept}
    inner = reached([node for node, _ in kept]).keys() - pointers.keys()
    # A node that is reached both through a pointer and otherwise would come back as two.
    if inner.isdisjoint(reached([row.item for row in rows.values()], pointers)):
        staged.pointers |= pointers
