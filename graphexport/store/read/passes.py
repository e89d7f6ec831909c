"""Build the items of some pages for the user, with the sharing between those pages."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.encode.numbered import NumberedBlock
from graphexport.errors import ClassError, FormatError
from graphexport.limits import MemoryBudget, too_much_memory
from graphexport.model import Classes
from graphexport.store.changes import LABEL, POINTER, Change, address, is_plain
from graphexport.store.collector import collector_paused
from graphexport.store.container.directory import Page
from graphexport.store.container.source import locating
from graphexport.store.read.chains import Chains
from graphexport.store.read.replay import PageState, Pointer, by_node, label
from graphexport.store.read.slots import Slots


class Built(NamedTuple):
    items: list[Any]
    """One for each slot, current or not."""
    slots: Slots


class Pass:
    """A node that pages share is held from its first use until its last."""

    def __init__(
        self,
        chains: Chains,
        classes: Classes,
        pages: Iterable[Page],
        graphs: Mapping[int, Page],
        budget: MemoryBudget | None = None,
    ) -> None:
        self._chains, self._classes, self._graphs, self._budget = chains, classes, graphs, budget
        self._uses: Counter[bytes] = Counter()
        """By label, the pages still to come that have the node."""
        self._homes: dict[int, list[int]] = {}
        """By frame, the numbers of the nodes that other pages have copies of."""
        self._held: dict[bytes, Any] = {}
        self._graph_uses: Counter[int] = Counter()
        self._built_graphs: dict[int, list[Any]] = {}
        pages = list(pages)
        if any(page.is_linked for page in pages):
            self._plan(pages)

    def build(self, page: Page, first: int = 0) -> Built:
        """`first` is the position of the page's first item, for errors."""
        changes = self._chains.of(page)
        copies, homes = _copies(changes), self._homes_in(changes)
        is_alone = all(change.payload is None for change in changes[1:]) and is_plain(changes[0])
        # The source of a copy cannot be replaced as it is decoded, and a home may be one.
        if is_alone and self._held.keys().isdisjoint(map(label, homes)):
            slots = Slots(changes)
            built = Built(self._decode(changes[0], homes, first), slots)
            for slot in slots.dead:
                built.items[slot] = None
        else:
            built = self._replay(changes, [*copies, *homes], first)
        _release(self._uses, self._held, {*map(label, (*copies, *homes))})
        _release(self._graph_uses, self._built_graphs, _graphs_in(changes))
        return built

    def _plan(self, pages: list[Page]) -> None:
        frames: set[int] = set()
        wanted: dict[bytes, int] = {}
        for page in pages:  # The graphs that they point into are added as they come up.
            changes = self._chains.of(page)
            frames.update(change.offset for change in changes)
            copies = {label(at): at for at in _copies(changes)}
            self._uses.update(copies.keys())
            wanted |= copies
            for birth in _graphs_in(changes) & self._graphs.keys() if not page.is_graph else ():
                pages += [] if birth in self._graph_uses else [self._graphs[birth]]
                self._graph_uses[birth] += 1
        for name, at in wanted.items():
            if at >> 32 in frames:
                self._uses[name] += 1
                self._homes.setdefault(at >> 32, []).append(at & 0xFFFFFFFF)

    def _homes_in(self, changes: list[Change]) -> list[int]:
        offsets = [change.offset for change in changes] if self._homes else ()
        return [address(at, number) for at in offsets for number in self._homes.get(at, ())]

    def _decode(self, change: Change, homes: list[int], first: int) -> list[Any]:
        labelled = [(node, label(at)) for node, _, at in change.mentions]
        labelled += [(at & 0xFFFFFFFF, label(at)) for at in homes if at >> 32 == change.offset]
        with locating(change.offset):
            roots = self._import(change.payload, labelled, [], first, change.is_lone)
            items = list(roots[0]) if change.is_lone and type(roots[0]) is list else roots
            if len(items) != change.slots:
                raise FormatError(f"it should hold {change.slots:,} items, not {len(items):,}")
        return items

    def _replay(self, changes: list[Change], shared: list[int], first: int) -> Built:
        state = PageState(self._chains.limits, self._chains.source.size)
        with collector_paused():
            for change in changes:
                state.apply(change)
        nodes = {label(at): node for at in shared if (node := state.node_at(at)) is not None}
        with locating(changes[-1].offset):
            if changes[-1].is_graph and state.pointers:
                raise FormatError("a graph cannot point into a graph")
            if all(type(item) is Pointer or item is None for item in state.items):
                items = [item and self._target(item) for item in state.items]
            elif state.pointers or not self._held.keys().isdisjoint(nodes) or self._builds(state):
                items = self._rebuild(state, nodes, first)
            else:
                items = state.items
                self._held |= nodes
                self._charge(state.weight)
        return Built(items, state.slots)

    def _builds(self, state: PageState) -> bool:
        """Whether any of the page's Records is to become an instance, or an error."""
        try:
            return any(self._classes.resolve(name) is not None for name in state.class_names)
        except ClassError:
            return True

    def _rebuild(self, state: PageState, nodes: dict[bytes, Any], first: int) -> list[Any]:
        """Only the decoder makes instances, so the Records go through it."""
        for pointer in state.pointers:  # First, since a graph may hold some of `nodes` too.
            self._graph(pointer.address >> 32)
        stubs = {id(pointer): (number,) for number, pointer in enumerate(state.pointers)}
        aliases = [*stubs.values(), *(node for name, node in nodes.items() if name in self._held)]
        block = NumberedBlock(state.items, 0, self._chains.limits, stubs, aliases)
        pointed = zip(map(block.number_of, stubs.values()), state.pointers, strict=True)
        known = [(number, self._target(pointer)) for number, pointer in pointed if number >= 0]
        labelled = [(block.number_of(node), name) for name, node in nodes.items()]
        return self._import(block.payload, [one for one in labelled if one[0] >= 0], known, first)

    def _import(
        self,
        payload: Any,
        labelled: list[tuple[int, bytes]],
        known: list[tuple[int, Any]],
        first: int,
        is_lone: bool = False,
    ) -> list[Any]:
        known += [(node, self._held[name]) for node, name in labelled if name in self._held]
        fresh = [one for one in labelled if one[1] not in self._held and self._uses[one[1]] > 1]
        options = (by_node(known), by_node(fresh), first, is_lone, self._budget)
        roots, kept = decode_block(payload, self._classes, self._chains.limits, -1, *options)
        self._held |= {name: kept[node] for node, name in fresh if node in kept}
        return list(roots)

    def _graph(self, birth: int) -> list[Any]:
        if birth not in self._built_graphs and birth in self._graphs:
            self._built_graphs[birth] = self.build(self._graphs[birth]).items
        return self._built_graphs.get(birth, [])

    def _target(self, pointer: Pointer) -> Any:
        items, slot = self._graph(pointer.address >> 32), pointer.address & 0xFFFFFFFF
        if slot < len(items) and items[slot] is not None:
            return items[slot]
        if self._chains.is_damaged:  # The catalog has left out the items that reach it.
            return None
        raise FormatError("an item points at a part of a graph that the file does not have")

    def _charge(self, weight: int) -> None:
        if self._budget is not None:
            self._budget.left -= weight
            if self._budget.left < 0:
                raise too_much_memory(self._budget.bound)


def _release(uses: Counter[Any], held: dict[Any, Any], names: set[Any]) -> None:
    for name in names:
        uses[name] -= 1
        if uses[name] <= 0:
            del uses[name]
            held.pop(name, None)


def _copies(changes: list[Change]) -> list[int]:
    return [at for change in changes for _, kind, at in change.mentions if kind == LABEL]


def _graphs_in(changes: list[Change]) -> set[int]:
    return {at >> 32 for change in changes for _, kind, at in change.mentions if kind == POINTER}
