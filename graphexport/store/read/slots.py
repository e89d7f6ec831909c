"""What a page's changes say of its slots, apart from the items: keys, deaths and provenance."""

from typing import Any, NamedTuple

import cython

from graphexport.errors import FormatError
from graphexport.limits import Limits
from graphexport.store.changes import Change
from graphexport.store.container.directory import Page
from graphexport.store.container.records import RESTATES
from graphexport.store.container.source import locating
from graphexport.store.keys import key_bytes, optional_keys


class Provenance(NamedTuple):
    """A value for each slot. A source of True is the slot's key."""

    sources: list[Any]
    times: list[Any]
    runs: list[int]
    stored_runs: list[int]


@cython.cclass
class Slots:
    changes = cython.declare(list, visibility="readonly")
    count = cython.declare(cython.Py_ssize_t, visibility="readonly")
    noted = cython.declare(dict, visibility="readonly")
    """The keys that are not taken from the items."""
    dead = cython.declare(set, visibility="readonly")

    def __init__(self, changes: Any = ()) -> None:
        self.changes, self.noted, self.dead = [], {}, set()
        for change in changes:
            self.apply(change)

    def apply(self, change: Change) -> None:
        slots = [marked >> 1 for marked in change.changed]
        has_roots = bool(slots) or change.slots > self.count
        is_inside = change.slots >= self.count and not (slots and slots[-1] >= self.count)
        if not is_inside or (has_roots and change.payload is None):
            raise FormatError("this change does not fit its page", offset=change.offset)
        if change.keys:
            if len(change.keys) != len(slots) + change.slots - self.count:
                raise FormatError("this change must have a key for each item", offset=change.offset)
            with locating(change.offset):
                self._note(slots + list(range(self.count, change.slots)), change.keys)
        self.dead.update(change.dead)
        self.count = change.slots
        self.changes.append(change)

    def current(self, page: Page) -> Any:
        """The slots whose items are current, in order."""
        gone = self.dead | page.superseded if page.superseded else self.dead
        if self.count - len(gone) != page.live:
            raise FormatError("this page has other items than its directory says", offset=page.head)
        return (
            [slot for slot in range(self.count) if slot not in gone] if gone else range(self.count)
        )

    def keys(self, page: Page, items: list[Any]) -> list[Any]:
        """The key of each of these first items, or None. They must be as stored."""
        if page.key is None:
            return [None] * len(items)
        return optional_keys(items, page.key, self.noted)

    def written(self) -> set[int]:
        """The slots that the last change wrote."""
        written: set[int] = set()
        count = 0
        for change in self.changes:
            written.update(range(count, change.slots))
            written.symmetric_difference_update(change.seen)
            count = change.slots
        return written

    def provenance(self, shift: int, limits: Limits) -> Provenance:
        """A change without notes costs only what it lists, however many slots it has written."""
        found = Provenance([], [], [], [])
        written: set[int] = set()
        unnoted = None  # The last change's run, while `written` has yet to be marked with it.
        for change in self.changes:
            run = shift + change.run
            has_notes = change.flags & RESTATES or change.notes or change.old_notes
            if unnoted is not None:
                _mark(found, written if has_notes else written.intersection(change.seen), unnoted)
            written.update(range(len(found.runs), change.slots))
            written.symmetric_difference_update(change.seen)
            _note_changes(found, change, run)
            unnoted = None if has_notes else run
            with locating(change.offset):
                if change.flags & RESTATES:
                    sources, times, *runs = change.provenance(change.slots, limits)
                    found = Provenance(sources, times, *[[shift + n for n in c] for c in runs])
                elif has_notes:
                    _note_writes(
                        found, sorted(written), change.provenance(len(written), limits), run
                    )
        if unnoted is not None:
            _mark(found, written, unnoted)
        return found

    def _note(self, slots: list[int], keys: list[Any]) -> None:
        for slot, key in zip(slots, keys, strict=True):
            if type(key) is tuple:
                key_bytes(key)  # It could hold anything.
            if key is not None:
                self.noted[slot] = key


@cython.cfunc
def _note_changes(found: Any, change: Any, run: Any) -> cython.int:
    added = change.slots - len(found.runs)
    for column, value in zip(found, (None, None, run, run), strict=True):
        column += [value] * added
    stored_runs: list[int] = found.stored_runs
    for marked in change.changed:
        stored_runs[marked >> 1] = run
    return 0


@cython.cfunc
def _note_writes(found: Any, rows: list[int], notes: list[list[Any]], run: Any) -> cython.int:
    sources: list[Any] = found.sources
    times: list[Any] = found.times
    runs: list[int] = found.runs
    for slot, source, time in zip(rows, notes[0], notes[1], strict=True):
        runs[slot], times[slot] = run, time
        if source is not False:
            sources[slot] = source
    return 0


@cython.cfunc
def _mark(found: Any, slots: Any, run: Any) -> cython.int:
    """Say that `run` wrote these slots, with no source and no time."""
    nothing = [None] * len(slots)
    return _note_writes(found, list(slots), [nothing, nothing], run)
