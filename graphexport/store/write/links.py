"""Find the items that reach each other, and hold their graph as it grows.

The writer stores that graph at each flush. Until then, a write puts a stub in place of each node
that is known to be in it, and so costs only what it adds.
"""

import os
from collections.abc import Callable
from typing import Any

import cython

from graphexport.codec.encode.blocks import BlockWriter
from graphexport.codec.identity.reach import Reach, cycles
from graphexport.model import Record, StoredClass

_MANY_SUSPECTS = 10_000
_RECENT_SUSPECTS = 1000
"""So many outlast a flush, which may come between a write and the link that closes its cycle."""


class Stubs(dict[int, Record]):
    """By id. Each is made when a write first needs it."""

    def __init__(self, nodes: dict[int, Any]) -> None:
        self.stored_class = StoredClass(f"link.{os.urandom(8).hex()}", "object", ("number",))
        self.targets: list[Any] = []
        """By a stub's number."""
        self._nodes = nodes

    def __missing__(self, name: int) -> Record:
        self.targets.append(self._nodes[name])
        stub = self[name] = Record(self.stored_class, {"number": len(self.targets) - 1})
        return stub

    def truncate(self, count: int) -> None:
        """Forget the stubs that a failed write has made."""
        while len(self.targets) > count:
            del self[id(self.targets.pop())]


@cython.cclass
class Links:
    nodes = cython.declare(dict, visibility="readonly")
    """By id, all that the graph is known to hold."""
    items = cython.declare(dict, visibility="readonly")
    """By position, the written items that are in the graph."""
    joined = cython.declare(set, visibility="readonly")
    """The positions that have entered `items` after their writes, and whose slots do not say so."""
    rewritten = cython.declare(dict, visibility="readonly")
    """For each position that was written more than once, the id of its last item."""
    stubs = cython.declare(object, visibility="readonly")
    refused = cython.declare(list, visibility="readonly")
    """The values in the graph that cannot be exported, as of the last `refresh`."""
    patience = cython.declare(cython.longlong, visibility="readonly")
    """The suspicion to wait for, which pays for a search that may find nothing."""
    _blocks: Any
    _stand_ins: Any

    def __init__(self, blocks: BlockWriter, stand_ins: Any) -> None:
        self.nodes, self.items, self.joined, self.rewritten = {}, {}, set(), {}
        self._blocks, self._stand_ins = blocks, stand_ins
        self.refused = []

    def search(self, is_final: bool) -> None:
        """Link each cycle with two items on it. Until `is_final`, cycles may still be closed."""
        blocks, suspects = self._blocks, self._blocks.suspects
        is_final = is_final or len(suspects) > max(_MANY_SUSPECTS, self.patience)
        if suspects and (is_final or blocks.has_repeats):
            found, work = cycles(Reach(self._stand_ins), list(suspects.values()), self.nodes)
            linked = [members for members in found if self._has_two_items(members)]
            self._hold([members[0] for members in linked], self.nodes)
            self.patience = 0 if linked else 8 * work
        settled = list(suspects)[:-_RECENT_SUSPECTS] if is_final else []
        for name in {*settled, *suspects.keys() & self.nodes.keys()}:
            del suspects[name]
        if not blocks.has_repeats:
            self.patience = max(self.patience, _MANY_SUSPECTS)
        blocks.suspicion = 0

    def rejoin(self, item: Any, is_item: Callable[[Any], bool]) -> None:
        """For an item whose stored version reaches a graph, link the cycles with others on them."""
        found = cycles(Reach(self._stand_ins), [item], self.nodes)[0]
        self._hold([members[0] for members in found if any(map(is_item, members))], self.nodes)

    def roots(self) -> list[Any]:
        """The nodes that slots point at."""
        nodes = [*self.items.values(), *(self.stubs.targets if self.stubs is not None else ())]
        return list({id(node): node for node in nodes}.values())

    def refresh(self) -> None:
        """Learn what the graph has gained and lost."""
        nodes: dict[int, Any] = {}
        self.refused = self._hold(self.roots(), nodes)
        self.nodes.clear()
        self.nodes.update(nodes)

    def _hold(self, roots: list[Any], known: dict[int, Any]) -> list[Any]:
        if roots and self.stubs is None:
            self.stubs = Stubs(self.nodes)
            self._blocks.link(self.nodes, self.stubs)
        reach, position_of = Reach(self._stand_ins), self._blocks.position_of
        for node in reach.spread(roots, known):
            position: cython.longlong = position_of(node)
            if position >= 0 and position not in self.items and self._is_last(node, position):
                self.items[position] = node
                self.joined.add(position)
        return reach.refused

    def _has_two_items(self, members: list[Any]) -> bool:
        count: cython.int = 0
        for node in members:
            position = self._blocks.position_of(node)
            count += position >= 0 and self._is_last(node, position)
            if count == 2:
                return True
        return False

    @cython.cfunc
    def _is_last(self, node: Any, position: Any) -> cython.bint:
        return not self.rewritten or self.rewritten.get(position, id(node)) == id(node)
