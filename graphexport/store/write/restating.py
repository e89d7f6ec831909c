"""Commits that say again what a page holds: checkpoints, and the adoption of others' pages."""

from graphexport.store.changes import Change
from graphexport.store.container.directory import OLD, Page
from graphexport.store.container.records import RESTATES
from graphexport.store.container.tables import pack_table
from graphexport.store.differ.delta import Delta, labels_of
from graphexport.store.differ.pairs import Pairing
from graphexport.store.differ.sharing import reached
from graphexport.store.read.replay import PageState
from graphexport.store.read.slots import Slots
from graphexport.store.write.labels import Labels
from graphexport.store.write.output import Output

FRAME_WEIGHT = 40_000
"""To read one more frame takes about as long as to build this weight."""

# A chain is long once replaying it costs this many times its first frame, and these many frames.
_LONG = (2, 8)
_TOO_LONG = (16, 256)
# A long chain gets a checkpoint once it has added so many times the bytes that one would take.
_WORTH = 4
_WORTH_IF_LIGHT = 10
"""Where its changes are so small that the time goes to their frames, which is little in all."""
_WORTH_IF_SMALL = 1
"""Where the page's first frame is `_SMALL` times as large as the checkpoint."""
_SMALL = 8
_RETRY_EVERY = 16


def adopt(output: Output) -> None:
    """Record which items are current, and their runs, so that no reader need work them out."""
    catalog = output.catalog
    catalog.current  # noqa: B018
    output.is_grouping = True
    for page in catalog.in_order():
        if page.shift or page.superseded:
            slots = Slots(catalog.chains.of(page))
            change = Change(page.slots, dead=sorted(page.superseded), homes=page.homes)
            change.flags, change.notes, change.live = (
                RESTATES,
                _provenance(output, page, slots),
                page.live,
            )
            output.add_change(page, change)
    output.add_directory()
    output.end_group()


class Checkpoints:
    """Bound the work of reading a page, at a small share of the bytes that its changes take."""

    def __init__(self, output: Output, labels: Labels) -> None:
        self._output, self._labels = output, labels
        self._due: dict[Page, None] = {}
        self.is_urgent = False
        """Whether a chain is too long to wait for the end of the run."""

    def consider(self, page: Page, state: PageState) -> None:
        """`state` is that of `page` before its last change."""
        count = len(state.slots.changes)
        if _is_longer(state, *_TOO_LONG):
            self._due[page] = None
            self.is_urgent = True
        # Trying costs as much as storing the page, so a long chain tries less and less often.
        elif _is_longer(state, *_LONG) and not (count & (count - 1) and count % _RETRY_EVERY):
            self._due[page] = None

    def store(self) -> None:
        for page in list(self._due):
            self._try(page)
            del self._due[page]
            self._output.push(everything=False)
        self.is_urgent = False

    def _try(self, page: Page) -> None:
        output = self._output
        state = output.pages.state(page)
        changes = state.slots.changes
        base = output.pages.empty()
        if not page.is_graph and not page.marks & OLD:
            base.apply(changes[0])
        change = self._restate(page, state, base)
        if base.items and 3 * len(change.payload or b"") > 2 * changes[0].size:
            base = output.pages.empty()
            change = self._restate(page, state, base)
        size = sum(len(part or b"") for part in (change.payload, change.notes))
        added = sum(one.size for one in changes[1:] if not one.flags & RESTATES)
        is_light = state.weight < FRAME_WEIGHT * len(changes)
        worth = _WORTH_IF_LIGHT if is_light else _WORTH
        worth = _WORTH_IF_SMALL if _SMALL * size <= changes[0].size else worth
        if worth * size <= added or _is_longer(state, *_TOO_LONG):
            output.add_change(page, change, parent=changes[0].offset if base.items else -1)

    def _restate(self, page: Page, state: PageState, base: PageState) -> Change:
        """All that `state` has beyond `base`. What others name keeps its label, with its parts."""
        output = self._output
        named = self._labels.shared_in(state) | self._labels.spoken_for(state)
        labels = labels_of(state, reached(named.values()).values())
        bound = {name: base.node_at(label) for name, label in labels.items()}
        taken = reached([*self._labels.shared_in(base).values(), *bound.values()])
        pairing = Pairing(set(taken), bound, {})
        for item, old in zip(state.items, base.items, strict=False):
            pairing.add_root(item, old)
        pairing.spread()
        pairing.settle()
        delta, count = Delta(pairing, base, labels), len(base.items)
        changed = [at for at in range(count) if not pairing.stays(state.items[at], base.items[at])]
        for slot in changed:
            delta.replace(slot, state.items[slot], base.items[slot])
        delta.append(state.items[count:])
        change = delta.change(output.level, output.limits, output.offset)
        change.keys = [*map(state.slots.noted.get, (*changed, *range(count, page.slots)))]
        change.dead, change.live = sorted(state.slots.dead), page.live
        if not page.is_graph:
            change.flags |= RESTATES
            change.notes = _provenance(output, page, state.slots)
        self._labels.claim(list(self._labels.spoken_for(state)))
        return change


def _is_longer(state: PageState, times: int, frames: int) -> bool:
    cost = state.weight + FRAME_WEIGHT * len(state.slots.changes)
    return cost >= times * state.settled_weight + FRAME_WEIGHT * frames


def _provenance(output: Output, page: Page, slots: Slots) -> bytes | None:
    return pack_table(output.catalog.provenance(page, slots), output.level)
