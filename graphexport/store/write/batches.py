"""Writes that wait for their pages. Each is encoded at once, so it is a snapshot."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import cython

from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.encode.blocks import PackedBlock
from graphexport.codec.encode.values import encode_value
from graphexport.limits import Limits
from graphexport.store.changes import MOST_NODES
from graphexport.store.container.tables import RecordsOnly
from graphexport.store.differ.sharing import held_twice, reached

UNWRITTEN = object()
"""In place of a source: the run did not write this item, which is given only for its sharing."""


class Batch:
    """A block of items, and a list for each thing that their writes have said of them."""

    block: PackedBlock
    weight: int

    def __init__(self) -> None:
        self.positions: list[int] = []
        self.keys: list[Any] = []
        self.noted: list[Any] = []
        """The keys that the stored items do not show."""
        self.sources: list[Any] = []
        self.times: list[Any] = []
        self.is_full = False
        """Whether the block ended for its size."""
        self.is_fresh = True
        """Whether each write took the next free position."""


@cython.final
@cython.cclass
class Row:
    """The last write to one position."""

    item = cython.declare(object, visibility="public")
    key = cython.declare(object, visibility="readonly")
    noted = cython.declare(object, visibility="public")
    source = cython.declare(object, visibility="readonly")
    time = cython.declare(object, visibility="readonly")
    differs = cython.declare(object, visibility="public")
    """For a linked item, whether its graph says that it has changed."""
    counts = cython.declare(cython.bint, visibility="public")
    """False where the write has been counted already."""

    def __init__(self, item: Any, key: Any, noted: Any, source: Any, time: Any) -> None:
        self.item, self.key, self.noted, self.source, self.time = item, key, noted, source, time
        self.counts = source is not UNWRITTEN


def tokens_of(block: PackedBlock) -> list[tuple[int, int]]:
    """Each node that repeats one of an earlier block, and the token of that."""
    return [(node, home << 32 | number) for node, home, number in block.aliases]


class Staged:
    """Blocks decoded into one graph of plain values and Records."""

    def __init__(self, blocks: list[PackedBlock], held: Iterable[int], limits: Limits) -> None:
        """`held` are the tokens that a later write, or the linked graph, may bring again."""
        self.roots: dict[int, list[Any]] = {}
        """By block number."""
        self.by_token: dict[int, Any] = {}
        self.labels: dict[int, int] = {}
        """By id, those of the nodes that some page has."""
        self.pointers: dict[int, int] = {}
        """By id, the addresses of the nodes that are in a graph."""
        self.nodes: list[list[Any]] = []
        self._limits = limits
        self._twice: list[Any] = []
        wanted = defaultdict(list)
        for token in {*held, *[token for block in blocks for _, token in tokens_of(block)]}:
            wanted[token >> 32].append(token)
        for block in blocks:
            self._decode(block, wanted[block.number])

    def shared(self) -> dict[int, Any]:
        """By id, every node that more than one item may reach, now or later."""
        return reached([*self._twice, *self.by_token.values()])

    def _decode(self, block: PackedBlock, wanted: list[int]) -> None:
        aliases, by_token = tokens_of(block), self.by_token
        known = {node: by_token[token] for node, token in aliases if token in by_token}
        roots, nodes = decode_block(block.payload, RecordsOnly(), self._limits, -1, known, None)
        self._twice += held_twice(nodes)
        by_token.update({token: nodes[node] for node, token in aliases})
        by_token.update({token: nodes[token % MOST_NODES] for token in wanted})
        self.roots[block.number] = roots
        self.nodes.append(nodes)


def last_writes(batches: list[Batch], staged: Staged, limits: Limits) -> tuple[Any, int, int]:
    """A row for each position; and of the writes that came before, how many differ from the next
    and how many do not. A batch that was not decoded gives None for its items."""
    rows: dict[int, Row] = {}
    repeats = [0, 0]
    for batch in batches:
        items: list[Any] = staged.roots.get(batch.block.number) or [None] * len(batch.positions)
        positions: list[int] = batch.positions
        keys: list[Any] = batch.keys
        noted: list[Any] = batch.noted
        sources: list[Any] = batch.sources
        times: list[Any] = batch.times
        i: cython.Py_ssize_t
        for i in range(len(positions)):
            if (earlier := rows.get(positions[i])) is not None:
                repeats[_are_equal(earlier.item, items[i], limits)] += 1
            rows[positions[i]] = Row(items[i], keys[i], noted[i], sources[i], times[i])
    return rows, repeats[0], repeats[1]


def _are_equal(first: Any, second: Any, limits: Limits) -> bool:
    if first is second:
        return True
    return encode_value(first, 0, limits, False) == encode_value(second, 0, limits, False)
