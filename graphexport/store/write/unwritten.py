"""The items that point into a graph, and that a run has not written so far.

Such an item must read as it did, so all that it reaches stays as it is. But one that is itself in
the run's graph, with nothing of its own changed, follows that graph: or writing one product of a
loaded graph would leave the others with another brand.
"""

from typing import Any, NamedTuple

from graphexport.errors import FormatError
from graphexport.store.changes import MOST_NODES
from graphexport.store.container.directory import Page
from graphexport.store.differ.pairs import Pair, Pairing
from graphexport.store.differ.sharing import reached
from graphexport.store.keys import key_bytes, optional_key
from graphexport.store.read.pointers import pointers_in, slots_reaching
from graphexport.store.read.replay import Pointer
from graphexport.store.write.output import Output
from graphexport.store.write.places import Places


class LinkedItem(NamedTuple):
    handle: int
    key: Any


class GraphUsers:
    def __init__(self, output: Output, places: Places, graph: Page | None, written: Any) -> None:
        self._output, self._places, self._graph, self._written = output, places, graph, written
        self.by_position: dict[int, LinkedItem | None] = {}
        """As the run found them. None is for a snapshot that reaches the graph."""
        self.may_follow = True
        self.in_copies: set[int] = set()
        """The handles in copies of nodes. A rewritten item may keep a copy without comparing it."""
        for page, first in zip(places.pages, places.firsts, strict=True) if graph else ():
            if page.is_linked:
                self._add(page, first)

    def pair(
        self, pairing: Pairing, roots: list[Any], handles: list[Any]
    ) -> tuple[set[int], set[int]]:
        """Finish `pairing`. Return the handles that must not change, and those that follow."""
        unwritten = {at: one for at, one in self.by_position.items() if not self._written[at]}
        items = [one for one in unwritten.values() if one is not None]
        by_key = {key_bytes(key): handle for handle, key in items if key is not None}
        for node in reached(roots).values() if by_key else ():
            key = optional_key(node, self._output.key)
            if key is not None and key_bytes(key) in by_key:
                pairing.add_root(node, handles[by_key.pop(key_bytes(key))])
        pairing.spread()
        same = _followers(
            pairing, roots, {id(handles[handle]) for handle, _ in items if self.may_follow}
        )
        others = {handle for handle, _ in items if id(handles[handle]) not in same}
        others |= self._reached_by([at for at, one in unwritten.items() if one is None])
        return others, {handle for handle, _ in items} - others

    def _add(self, page: Page, first: int) -> None:
        state = self._output.pages.state(page)
        in_copies = pointers_in(state.labelled.values()) if state.pointers else ()
        self.in_copies.update(map(self._handle, filter(self._is_ours, in_copies)))
        for slot in slots_reaching(state, [one for one in state.pointers if self._is_ours(one)]):
            item = state.items[slot]
            is_linked = type(item) is Pointer
            linked = (
                LinkedItem(self._handle(item), state.slots.noted.get(slot)) if is_linked else None
            )
            self.by_position[first + slot] = linked

    def _reached_by(self, positions: list[int]) -> set[int]:
        by_page: dict[Page, list[int]] = {}
        for position in positions:
            page, first = self._places.page_at(position)
            by_page.setdefault(page, []).append(position - first)
        handles: set[int] = set()
        for page, slots in by_page.items():
            pointers = pointers_in(map(self._output.pages.state(page).items.__getitem__, slots))
            handles.update(map(self._handle, filter(self._is_ours, pointers)))
        return handles

    def _is_ours(self, pointer: Pointer) -> bool:
        return self._graph is not None and pointer.address >> 32 == self._graph.birth

    def _handle(self, pointer: Pointer) -> int:
        handle: int = pointer.address % MOST_NODES
        if self._graph is None or handle >= self._graph.slots:
            raise FormatError("an item points at a part of a graph that the file does not have")
        return handle


def _followers(pairing: Pairing, roots: list[Any], items: set[int]) -> set[int]:
    """Of these stored nodes, by id, those in which only what the `roots` have too has changed."""
    if not items:
        return items
    pairs = pairing.pairs
    found = {id(pair.node): pair for pair in pairs if id(pair.old) in items and pair.owns}
    written = reached(roots, found).keys() - found.keys()
    todo: list[Pair] = [pair for pair in pairs if pair.has_changed or not pair.owns]
    spoiled = set()
    while todo:
        pair = todo.pop()
        if (name := id(pair.node)) not in written and name not in spoiled:
            spoiled.add(name)
            holders = [pair.holder, *(pair.other_holders or ())] if name not in found else []
            todo += [pairs[holder] for holder in holders if holder >= 0]
    return {id(pair.old) for name, pair in found.items() if name not in spoiled}
