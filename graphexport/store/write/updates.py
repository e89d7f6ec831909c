"""Put a run's writes in their pages."""

from bisect import bisect_left
from typing import Any

import cython
from cython.cimports.graphexport.store.differ.pairs import Pairing

from graphexport.store.changes import LABEL, Change, address
from graphexport.store.container.directory import Page
from graphexport.store.container.tables import pack_table
from graphexport.store.differ.delta import Delta
from graphexport.store.differ.sharing import reached
from graphexport.store.read.replay import PageState
from graphexport.store.write.batches import UNWRITTEN, Batch, Row, Staged, tokens_of
from graphexport.store.write.labels import Labels
from graphexport.store.write.output import Output
from graphexport.store.write.places import FULL_PAGE, Places
from graphexport.store.write.restating import Checkpoints

_PAGE_SLOTS = 4096
_SAME_SOURCE = False


class Updates:
    def __init__(
        self, output: Output, places: Places, labels: Labels, checkpoints: Checkpoints, written: Any
    ) -> None:
        """`written` is true for the positions of earlier runs that this one has written."""
        self._output, self._places, self._labels = output, places, labels
        self._checkpoints, self._written = checkpoints, written

    def add_page(self, batch: Batch) -> None:
        """Make a page of a block as it is. All its items must be new."""
        output, block = self._output, batch.block
        change = Change(block.items, block.payload, keys=batch.noted)
        change.notes = pack_table([batch.sources, batch.times], output.level)
        unbound: dict[int, int] = {}
        for node, token in tokens_of(block):
            if (label := self._labels.of(token)) is None:
                unbound[token] = address(output.offset, node)
            else:
                change.mentions.append((node, LABEL, label))
        self._labels.claim([label for _, _, label in change.mentions])
        output.stored += block.items
        page = output.add_change(None, change, block.class_names)
        self._labels.place_block(block.number, page.birth)
        self._labels.bind(unbound)
        self._places.refresh()

    def add_rows(self, rows: dict[int, Row], staged: Staged, ends: list[int], is_last: bool) -> int:
        """New pages end at some of `ends`. Unless `is_last`, more writes may follow.

        Return how many slots the pages have that took a row.
        """
        positions, shared, slots = sorted(rows), None, 0
        postponed = []
        done: cython.Py_ssize_t = 0
        while done < len(positions):
            page, first, limit = self._page_for(positions[done], positions[-1], ends)
            stop = bisect_left(positions, limit, done)
            if shared is None and (stop < len(positions) or not is_last):
                shared = staged.shared()
            own = {at - first: rows[at] for at in positions[done:stop]}
            may_wait = stop < len(positions) and positions[stop] < self._places.count
            if not self._update(page, first, own, staged, shared, may_wait):
                postponed.append((page, first, own))
            done, slots = stop, slots + limit - first
        for page, first, own in postponed:
            self._update(page, first, own, staged, shared, False)
        known = ((token, staged.labels.get(id(node))) for token, node in staged.by_token.items())
        self._labels.bind({token: label for token, label in known if label is not None})
        return slots

    def _page_for(self, position: int, last: int, ends: list[int]) -> tuple[Page | None, int, int]:
        """The page that takes `position`, or None; its first position; and where it is to end."""
        places, count = self._places, self._places.count
        # Where a block ended, the new items have had the weight of a page.
        at = bisect_left(ends, count + 1)
        limit = min(ends[at] if at < len(ends) else last + 1, count + _PAGE_SLOTS)
        if count:
            page, first = places.page_at(position)
            are_few = count <= last < count + FULL_PAGE and at + 1 >= len(ends)
            if first + page.slots == count and are_few and places.last_has_room:
                return page, first, last + 1
            if position < count:
                return page, first, first + page.slots
        return None, count, limit

    def _update(
        self,
        page: Page | None,
        first: int,
        rows: dict[int, Row],
        staged: Staged,
        shared: Any,
        may_wait: bool,
    ) -> bool:
        """If it `may_wait`, do nothing where a later page may have an old version of a new node."""
        output, labels = self._output, self._labels
        state = output.pages.state(page) if page else output.pages.empty()
        taken = self._taken(state, first, rows)
        pairing: Pairing = Pairing(taken, bound_in(state, staged), staged.pointers)
        delta = Delta(pairing, state, staged.labels)
        keys, stored, unchanged = _compare(pairing, delta, state, rows)
        offset = output.offset
        change = delta.change(output.level, output.limits, offset)
        if may_wait and delta.starts_any(shared):
            return False
        rows = {slot: row for slot, row in rows.items() if row.source is not UNWRITTEN}
        change.keys, change.notes = keys, self._notes(page, state, rows)
        before = state.slots.written().union(range(len(state.items), change.slots))
        change.seen = sorted(before.symmetric_difference(rows))
        homes = delta.homes(shared, offset) if shared else {}
        labels.claim(claims(pairing, labels.shared_in(state), change))
        output.stored, output.unchanged = output.stored + stored, output.unchanged + unchanged
        if rows or change.payload is not None:
            page = output.add_change(page, change, delta.class_names)
            self._checkpoints.consider(page, state)
        staged.labels |= homes
        self._places.refresh()
        output.push(everything=False)
        return True

    def _taken(self, state: PageState, first: int, rows: dict[int, Row]) -> set[int]:
        """The ids of the stored nodes that stand for other objects than those of `rows`."""
        count = len(state.items)
        written = self._written[first : first + count].ljust(count, b"\1")
        if not state.may_share or written.count(1) <= len(rows) - sum(
            [slot >= count for slot in rows]
        ):
            others = []
        else:
            others = [state.items[at] for at in range(count) if written[at] and at not in rows]
        return set(reached([*others, *self._labels.spoken_for(state).values()]))

    def _notes(self, page: Page | None, state: PageState, rows: dict[int, Row]) -> bytes | None:
        sources = [row.source for row in rows.values()]
        if page and sources.count(None) + sources.count(True) < len(sources):
            known = self._output.catalog.provenance(page, state.slots).sources
            for i, slot in enumerate(rows):
                if slot < len(known) and type(sources[i]) is str and sources[i] == known[slot]:
                    sources[i] = _SAME_SOURCE
        return pack_table([sources, [row.time for row in rows.values()]], self._output.level)


def bound_in(state: PageState, staged: Staged) -> dict[int, Any]:
    """By id, for each new node with a label, the page's node with that label, or None."""
    return {name: state.node_at(label) for name, label in staged.labels.items()}


def claims(pairing: Pairing, shared: dict[int, Any], change: Change) -> list[int]:
    """The labels that this change uses, of nodes that several pages have."""
    found = [label for _, kind, label in change.mentions if kind == LABEL]
    if shared:
        by_id = {id(node): label for label, node in shared.items()}
        found += [
            by_id[id(pair.old)]
            for pair in pairing.pairs
            if not pair.level and id(pair.old) in by_id
        ]
    return found


def _compare(
    pairing: Pairing, delta: Any, state: PageState, rows: dict[int, Row]
) -> tuple[list[Any], int, int]:
    """Fill `delta`. Return the keys to note, and how many writes are changes and how many not."""
    old: list[Any] = state.items
    noted: dict[int, Any] = state.slots.noted
    row: Row
    slot: cython.Py_ssize_t
    for slot, row in rows.items():
        if slot < len(old):
            pairing.add_root(row.item, old[slot])
    pairing.spread()
    pairing.settle()
    keys, added = [], []
    stored: cython.Py_ssize_t = 0
    unchanged: cython.Py_ssize_t = 0
    for slot, row in rows.items():
        differs: cython.bint = True
        if slot >= len(old):
            added.append(row.item)
            keys.append(row.noted)
        elif row.differs or not pairing.stays(row.item, old[slot]):
            differs = pairing.differs(row.item, old[slot]) if row.differs is None else row.differs
            delta.replace(slot, row.item, old[slot])
            keys.append(None if slot in noted else row.noted)
        else:
            differs = False
        stored += row.counts and differs
        unchanged += row.counts and not differs
    delta.append(added)
    return keys, stored, unchanged
