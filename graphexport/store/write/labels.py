"""Which stored nodes stand for which of the caller's objects, across pages.

A label is the address at which a node was first stored. A token is the place at which the block
writer first met a live object, and lasts while that object stays as it was.
"""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from graphexport.codec.encode.blocks import BlockWriter
from graphexport.store.changes import LABEL, MOST_NODES, address
from graphexport.store.read.replay import PageState
from graphexport.store.write.output import Output

_LEAST_TO_PRUNE = 100_000


class _LabelSet:
    def __init__(self, labels: Iterable[int] = ()) -> None:
        self._numbers: defaultdict[int, set[int]] = defaultdict(set)
        self.update(labels)

    def __contains__(self, label: int) -> bool:
        return label % MOST_NODES in self._numbers.get(label >> 32, ())

    def update(self, labels: Iterable[int]) -> None:
        for label in labels:
            self._numbers[label >> 32].add(label % MOST_NODES)

    def born_in(self, state: PageState) -> list[int]:
        return [address(at, n) for at in state.frames for n in self._numbers.get(at, ())]


class Labels:
    def __init__(self, output: Output, blocks: BlockWriter) -> None:
        self._output, self._blocks = output, blocks
        self._by_token: dict[int, int] = {}
        self._offsets: dict[int, int] = {}
        """Of the blocks that became pages as they were, by their numbers."""
        self._numbers: dict[int, int] = {}
        """The same, the other way round."""
        self._bound = _LabelSet()
        """Those of tokens."""
        self._claimed = _LabelSet()
        """Those that several pages have, and that this run has given to one of its objects."""
        self.pointers: dict[int, list[int]] = {}
        """By token, the addresses of the pointers among the stored node's own parts, if any."""
        self._prune_at = _LEAST_TO_PRUNE

    @property
    def is_empty(self) -> bool:
        return not self._offsets and not self._by_token

    def of(self, token: int) -> int | None:
        offset = self._offsets.get(token >> 32)
        first = None if offset is None else address(offset, token % MOST_NODES)
        return self._by_token.get(token, first)

    def bind(self, by_token: dict[int, int]) -> None:
        self._by_token |= by_token
        self._bound.update(by_token.values())

    def claim(self, labels: list[int]) -> None:
        """Say that this run uses these labels, in more than one page."""
        self._claimed.update(labels)

    def place_block(self, number: int, offset: int) -> None:
        self._offsets[number], self._numbers[offset] = offset, number

    def shared_in(self, state: PageState) -> dict[int, Any]:
        """By label, the page's nodes that other pages may have too."""
        labels = [*map(int.from_bytes, state.labelled), *self._copied.born_in(state)]
        return _nodes(state, labels + self._claimed.born_in(state))

    def spoken_for(self, state: PageState) -> dict[int, Any]:
        """By label, the page's nodes that stand for an object of this run, wherever that is."""
        labels = [*self._bound.born_in(state), *self._claimed.born_in(state)]
        copies = map(int.from_bytes, state.labelled)
        labels += [label for label in copies if label in self._claimed or label in self._bound]
        for offset in state.frames.keys() & self._numbers.keys():
            tokens = self._blocks.tokens(self._numbers[offset], self._numbers[offset] + 1)
            labels += [address(offset, token % MOST_NODES) for token in tokens]
        return _nodes(state, labels)

    def prune(self) -> None:
        """Forget the objects that the caller has let go. No block may be waiting."""
        if len(self._by_token) > self._prune_at:
            held = self._blocks.tokens(0, self._blocks.number)
            self._by_token = {one: self._by_token[one] for one in held if one in self._by_token}
            self.pointers = {one: self.pointers[one] for one in held if one in self.pointers}
            self._bound = _LabelSet(self._by_token.values())
            self._prune_at = 2 * len(self._by_token) + _LEAST_TO_PRUNE

    @cached_property
    def _copied(self) -> _LabelSet:
        catalog = self._output.catalog
        linked = (catalog.chains.of(page) for page in catalog.pages.values() if page.is_linked)
        mentions = (one for chain in linked for change in chain for one in change.mentions)
        return _LabelSet(label for _, kind, label in mentions if kind == LABEL)


def _nodes(state: PageState, labels: list[int]) -> dict[int, Any]:
    return {label: node for label in labels if (node := state.node_at(label)) is not None}
