"""Runs of version 1 that follow one another, as pages.

Such a run stores each changed item whole. An item's ordinal is the number of items stored before
it, and the runs name by their ordinals the items that they replaced, or saw again unchanged.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate
from typing import Any, NamedTuple

from graphexport.codec.decode.decoder import decode_block
from graphexport.errors import FormatError
from graphexport.limits import Limits
from graphexport.store.container.directory import OLD, Page
from graphexport.store.container.records import BLOCK, KEYS, LINKED, SEEN, Keys, KeySource, Seen
from graphexport.store.container.runs import Frame, RunLayout
from graphexport.store.container.source import Source, check_count, locating
from graphexport.store.container.tables import (
    INTEGERS,
    NAMES,
    SOURCES,
    TIMES,
    RecordsOnly,
    filled,
    unpack_table,
)
from graphexport.store.key_tables import FINGERPRINT_SIZE
from graphexport.store.version1.frames import OldRun


class Sighting(NamedTuple):
    """A run was given an item again, unchanged. A source of True is the stored one."""

    run: int
    source: Any
    time: Any


class Section:
    """`runs_before` and `key` describe the part of the file that comes before these runs."""

    def __init__(
        self,
        source: Source,
        limits: Limits,
        runs: list[OldRun],
        is_damaged: bool,
        runs_before: int,
        key: KeySource,
    ) -> None:
        self._source, self._limits, self._runs = source, limits, runs
        self._is_damaged, self._runs_before = is_damaged, runs_before
        self.key = key
        self.pages: list[Page] = []
        self.class_names: set[str] = set()
        self._ordinals: list[int] = []
        self._bases = [0]
        """The ordinal at which each run starts, and then the total."""
        self._keyed: list[int] = []
        self._fingerprints: tuple[int, bytes | None] = (-1, None)
        for number, run in enumerate(runs):
            self._add_run(number, run)
        tables = {table: run for run in runs for table in run.class_tables}
        for table, run in tables.items():
            with locating(run.offset):
                self.class_names.update(unpack_table(table, [NAMES], limits)[0])

    @property
    def lists_replaced(self) -> bool:
        """Whether the indexes name every superseded item, so that no key need be read."""
        if not self._keyed:
            return True
        last, base = self._runs[self._keyed[-1]], self._bases[self._keyed[-1]]
        is_mixed = any(self._runs[number].start.key != self.key for number in self._keyed)
        knew_the_file = last.start.base == base and not self._is_damaged and not is_mixed
        return knew_the_file and last.index is not None and last.index.replaced is not None

    def replaced(self) -> dict[Page, set[int]]:
        """The slots that the indexes name as superseded."""
        found: dict[Page, set[int]] = {}
        for number in self._keyed:
            run = self._runs[number]
            if run.index and run.index.replaced:
                with locating(run.frames[-1].offset):
                    (gaps,) = unpack_table(run.index.replaced, [INTEGERS], self._limits)
                    for page, slot in self._slots(gaps, number):
                        if page is not None:
                            found.setdefault(page, set()).add(slot)
        return found

    @cached_property
    def last_seen(self) -> dict[Page, dict[int, Sighting]]:
        found: dict[Page, dict[int, Sighting]] = {}
        for number in self._keyed:
            for page, slot, sighting in self._sightings(number):
                found.setdefault(page, {})[slot] = sighting
        return found

    def fingerprints(self, page: Page) -> bytes | None:
        """Those of the page's keys, if its run has them."""
        number = page.shift - self._runs_before - 1
        known, data = self._fingerprints
        if known != number:
            data = self._fingerprints_of(self._runs[number])
            self._fingerprints = number, data
        first = (
            self._ordinals[bisect_left(self.pages, page.birth, key=_birth)] - self._bases[number]
        )
        return data and data[FINGERPRINT_SIZE * first : FINGERPRINT_SIZE * (first + page.slots)]

    def _fingerprints_of(self, run: OldRun) -> bytes | None:
        frames = [frame for frame in run.frames if frame.kind == KEYS]
        if self._is_damaged or sum(frame.rows for frame in frames) != run.stored:
            return None
        parts = [self._record(run, frame, Keys).fingerprints for frame in frames]
        for frame, part in zip(frames, parts, strict=True):
            if len(part) != FINGERPRINT_SIZE * frame.rows:
                raise FormatError("the fingerprints do not fill the frame", offset=frame.offset)
        return b"".join(parts)

    def _add_run(self, number: int, run: OldRun) -> None:
        start, base = run.start, self._bases[-1]
        name = f"run {self._runs_before + number + 1}"
        if start.requires:
            reason = f"{name} needs features ({start.requires:#x}) that this release lacks"
            raise FormatError(reason, hint="upgrade graphexport", offset=run.offset)
        if start.base > base and not self._is_damaged:
            reason = f"{name} follows {start.base:,} items, but the file has {base:,} before it"
            raise FormatError(reason, offset=run.offset)
        self.key = start.key if self.key is None else self.key
        key = self.key if start.key is None and isinstance(self.key, str) else start.key
        self._keyed += [number] * (key is not None)
        blocks = [frame for frame in run.frames if frame.kind == BLOCK]
        if run.holds_value:
            self.class_names |= count_value(self._source, run, self._limits)
            blocks = [run.frames[0]._replace(rows=run.stored)]
        homes = {frame.first: frame.offset for frame in blocks} if run.linked else None
        for frame in (frame for frame in blocks if frame.rows):
            with locating(frame.offset):
                check_count(0 if run.holds_value else frame.rows, frame.size, self._limits)
            page = Page(frame.offset, frame.offset, frame.rows, frame.rows, frame.size, key=key)
            page.marks, page.homes = OLD | LINKED * run.linked, homes
            page.shift = self._runs_before + number + 1
            self.pages.append(page)
            self._ordinals.append(base + frame.first)
        self._bases.append(base + run.stored)

    def _sightings(self, number: int) -> Iterator[tuple[Page, int, Sighting]]:
        run = self._runs[number]
        # Where damage has shifted the ordinals, they would name the wrong items.
        if self._is_damaged and (run.is_headless or run.start.base != self._bases[number]):
            return
        for frame in (frame for frame in run.frames if frame.kind == SEEN):
            data = self._record(run, frame, Seen).columns
            with locating(frame.offset):
                check_count(frame.rows, frame.size, self._limits)
                gaps, *notes = unpack_table(data, (INTEGERS, SOURCES, TIMES), self._limits)
                if len(gaps) != frame.rows:
                    raise FormatError(f"a table's column must have {frame.rows:,} rows")
                sources, times = (filled(column, frame.rows) for column in notes)
                rows = list(zip(self._slots(gaps, number), sources, times, strict=False))
            for (page, slot), source, time in rows:
                if page is not None:
                    yield page, slot, Sighting(self._runs_before + number + 1, source, time)

    def _slots(self, gaps: list[int], number: int) -> Iterator[tuple[Page | None, int]]:
        """The place of each ordinal that a run names. That of a lost block has no page."""
        # A run counts from the start of the file that it knew, which may have become longer.
        shift = self._bases[number] - self._runs[number].start.base
        if gaps and (min(gaps) < 0 or max(gaps) >> 62 or shift < 0):
            raise FormatError("an ordinal is out of range")
        for ordinal in list(accumulate(gaps, initial=shift))[1:]:
            if ordinal >= self._bases[number + 1] and not self._is_damaged:
                raise FormatError("an ordinal is out of range")
            at = bisect_right(self._ordinals, ordinal) - 1
            slot = ordinal - self._ordinals[at] if at >= 0 else -1
            is_there = 0 <= slot < self.pages[at].slots and ordinal < self._bases[number + 1]
            yield self.pages[at] if is_there else None, slot

    def _record(self, run: OldRun, frame: Frame, cls: type[Any]) -> Any:
        record = self._source.record(frame.offset, frame.end)
        if type(record) is not cls or record[:2] != (run.start.run, frame.rows):
            raise FormatError("this frame does not match its run's index", offset=frame.offset)
        return record


def count_value(source: Source, run: RunLayout, limits: Limits) -> set[str]:
    """Set how many items a lone value makes, which only decoding tells. Return its class names."""
    records = RecordsOnly()
    with locating(run.offset):
        value = decode_block(source.payload(run.offset, run.end), records, limits, lone=True)[0][0]
    run.stored = len(value) if type(value) is list else 1
    return records.met


def _birth(page: Page) -> int:
    return page.birth
