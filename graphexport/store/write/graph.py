"""Keep a graph's page up to date with the linked items of a run.

Each of its slots is a handle: a node that items are, or point at. A node changes in place, unless
an item that this run has not written reaches it, and must read as it did.
"""

from typing import Any, NamedTuple

from graphexport.codec.encode.blocks import PackedBlock
from graphexport.store.changes import MOST_NODES, Change, address
from graphexport.store.container.directory import Page
from graphexport.store.container.records import GRAPH
from graphexport.store.differ.delta import Delta
from graphexport.store.differ.pairs import Pairing
from graphexport.store.differ.sharing import closed, reached
from graphexport.store.read.replay import PageState
from graphexport.store.write.batches import Staged
from graphexport.store.write.labels import Labels
from graphexport.store.write.output import Output
from graphexport.store.write.overlap import Snapshots, StoredOverlap
from graphexport.store.write.places import Places
from graphexport.store.write.restating import Checkpoints
from graphexport.store.write.unwritten import GraphUsers
from graphexport.store.write.updates import bound_in, claims


class Root(NamedTuple):
    node: Any
    """As decoded."""
    name: int | None
    """The id of the caller's object; None for a node that only a snapshot is known to reach."""
    position: int | None


class GraphWriter:
    def __init__(
        self, output: Output, places: Places, labels: Labels, checkpoints: Checkpoints, written: Any
    ) -> None:
        self._output, self._labels = output, labels
        self._checkpoints = checkpoints
        self._overlap = StoredOverlap(output, places, labels)
        graphs = [page for page in output.catalog.graphs().values() if page.key == output.key]
        self.page: Page | None = graphs[-1] if graphs and output.key is not None else None
        self.users = GraphUsers(output, places, self.page, written)
        self._handles: dict[int, tuple[int, Any]] = {}
        """By the id of the caller's object, its handle. The object is held, to keep that id."""
        self._claims: set[int] = set()
        """The labels that this run uses only in the graph, whose next version may keep them."""
        self.changed: set[int] = set()
        """The ids of the roots that have changed, for the caller to clear."""
        self._pinned: dict[int, int] = {}
        """The handles that snapshots of this run point at, each with its node's token."""

    def address_of(self, node: Any) -> int:
        assert self.page is not None
        return address(self.page.birth, self._handles[id(node)][0])

    @property
    def is_stored(self) -> bool:
        """Whether this run has stored a graph."""
        return bool(self._handles)

    def store(
        self,
        block: PackedBlock,
        live: list[Any],
        linked: dict[int, Any],
        snapshots: Snapshots,
        is_last: bool,
    ) -> None:
        """`block` has the `live` roots, among which are the `linked` items, by position."""
        labels = self._overlap.labels(block, linked)
        if self.page is None and not labels and not snapshots.entries(block, ()):
            self.changed.update(map(id, live))
            change = Change(block.items, block.payload, flags=GRAPH)
            self.page = self._output.add_change(None, change, block.class_names)
            self._handles = {id(root): (handle, root) for handle, root in enumerate(live)}
            return
        staged = Staged([block], (), self._output.limits)
        whole = closed({id(staged.by_token[token]): staged.by_token[token] for token in labels})
        labels = {one: label for one, label in labels.items() if id(staged.by_token[one]) in whole}
        staged.labels = {id(staged.by_token[token]): label for token, label in labels.items()}
        entries = snapshots.entries(block, labels)
        positions = {id(item): position for position, item in linked.items()}
        pairs = zip(staged.roots[block.number], live, strict=True)
        roots = {id(node): Root(node, id(one), positions.get(id(one))) for node, one in pairs}
        for node in map(staged.by_token.__getitem__, entries):
            roots.setdefault(id(node), Root(node, None, None))
        self._update(list(roots.values()), live, staged, is_last)
        addresses = {token: staged.pointers[id(staged.by_token[token])] for token in entries}
        for token, at in addresses.items():
            if roots[id(staged.by_token[token])].name is None:
                self._pinned[at % MOST_NODES] = token
        snapshots.point(addresses)

    def _update(self, roots: list[Root], live: list[Any], staged: Staged, is_last: bool) -> None:
        output = self._output
        state = output.pages.state(self.page) if self.page else output.pages.empty()
        seeds = [self._seed(root) for root in roots]
        pairing = self._start_pairing(state, roots, seeds, staged)
        others, followers = self.users.pair(pairing, [root.node for root in roots], state.items)
        others |= self._pinned.keys()
        protected = [*(state.items[handle] for handle in others), *state.labelled.values()]
        pairing.settle(reached(protected))
        handles = self._assign(pairing, state, roots, seeds, others | followers, is_last)
        delta = Delta(pairing, state, staged.labels, is_graph=True)
        change = self._change(delta, pairing, state, dict(zip(handles, roots, strict=True)))
        if is_last:
            kept = {*handles, *others, *followers, *state.slots.dead, *self.users.in_copies}
            change.dead = [handle for handle in range(len(state.items)) if handle not in kept]
        self.changed |= {
            root.name
            for root, seed in zip(roots, seeds, strict=True)
            if root.name is not None and _differs(pairing, state, root, seed)
        }
        claimed = claims(pairing, self._labels.shared_in(state), change)
        self._claims.update(set(claimed) - set(staged.labels.values()))
        self._labels.claim(claimed)
        if change.payload is not None or change.dead:
            self.page = output.add_change(self.page, change, delta.class_names)
            self._checkpoints.consider(self.page, state)
        self._note(roots, live, handles, staged)

    def _start_pairing(
        self, state: PageState, roots: list[Root], seeds: list[int | None], staged: Staged
    ) -> Pairing:
        """A node that a snapshot points at is only for the object that the snapshot had there."""
        spoken_for = self._labels.spoken_for(state).items()
        taken = {id(node) for label, node in spoken_for if label not in self._claims}
        pinned = [(staged.by_token.get(one), state.items[at]) for at, one in self._pinned.items()]
        taken |= {id(old) for node, old in pinned if node is None}
        pairing = Pairing(taken, bound_in(state, staged), {})
        seeded = zip(roots, seeds, strict=True)
        pairs = [(root.node, state.items[seed]) for root, seed in seeded if seed is not None]
        for node, old in (*pinned, *pairs):
            pairing.add_root(node, old)
        return pairing

    def _seed(self, root: Root) -> int | None:
        """The handle that the root had last."""
        if root.name in self._handles:
            return self._handles[root.name][0]
        item = self.users.by_position.get(root.position) if root.position is not None else None
        return None if item is None else item.handle

    def _assign(
        self,
        pairing: Pairing,
        state: PageState,
        roots: list[Root],
        seeds: list[int | None],
        others: set[int],
        is_last: bool,
    ) -> list[int]:
        """A handle for each root. One that `others` use must never come to hold another node."""
        by_node = {id(node): handle for handle, node in enumerate(state.items) if node is not None}
        busy = {handle for handle, _ in self._handles.values()}
        handles, count = [], len(state.items)
        for root, handle in zip(roots, seeds, strict=True):
            if root.name not in self._handles:
                if handle is None and (pair := pairing.by_id.get(id(root.node))) is not None:
                    handle = by_node.get(id(pair.old))
                if handle in others and not (
                    is_last and pairing.stays(root.node, state.items[handle])
                ):
                    handle = None
                if handle is None or handle in busy:
                    handle, count = count, count + 1
                busy.add(handle)
            handles.append(handle)
        return handles  # type: ignore[return-value]

    def _change(
        self, delta: Delta, pairing: Pairing, state: PageState, roots: dict[int, Root]
    ) -> Change:
        output, old, ordered = self._output, state.items, sorted(roots)
        for handle in ordered:
            if handle < len(old) and not pairing.stays(roots[handle].node, old[handle]):
                delta.replace(handle, roots[handle].node, old[handle])
        delta.append([roots[handle].node for handle in ordered if handle >= len(old)])
        change = delta.change(output.level, output.limits, output.offset)
        change.flags |= GRAPH
        return change

    def _note(self, roots: list[Root], live: list[Any], handles: list[int], staged: Staged) -> None:
        assert self.page is not None
        self._handles |= {
            id(node): (handle, node) for node, handle in zip(live, handles, strict=False)
        }
        for root, handle in zip(roots, handles, strict=True):
            staged.pointers[id(root.node)] = address(self.page.birth, handle)


def _differs(pairing: Pairing, state: PageState, root: Root, seed: int | None) -> bool:
    if seed is None or id(root.node) in pairing.edited_roots:
        return True
    return bool(pairing.differs(root.node, state.items[seed]))
