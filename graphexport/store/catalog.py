"""What a file holds as of one run: its blocks, which items are current, and where a key may be.

An item's ordinal is the number of items stored before it, superseded ones included.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from itertools import accumulate, chain
from typing import Any, NamedTuple

from graphexport.errors import FormatError
from graphexport.limits import Limits
from graphexport.store.blocks import (
    INTEGERS,
    SOURCES,
    TIMES,
    Block,
    BlockReader,
    check_count,
    locating,
)
from graphexport.store.keys import NO_KEY
from graphexport.store.layout import Frame, Layout, RunLayout
from graphexport.store.records import BLOCK, KEYS, SEEN, Keys, KeySource, RecordsOnly, Seen
from graphexport.store.records import unpack_table as unpack
from graphexport.store.source import Source
from graphexport.store.tables import FINGERPRINT_SIZE, KeyTable, find_triple, fingerprint

_WHY_CUT = "its writer was stopped or is still at work, or the file was cut"
_HOW_TO_SAVE = {
    "hint": "read with partial=True, or save with `graphexport recover`",
    "shell_hint": "use `cat --partial`, or save them with `graphexport recover`",
}


class Sightings(NamedTuple):
    """Items that a run was given again, unchanged. A source of True is the stored one."""

    ordinals: list[int]
    sources: list[Any]
    times: list[Any]


class LastSeen(NamedTuple):
    """For each item of a block, its last sighting; run 0 where it has none."""

    runs: list[int]
    sources: list[Any]
    times: list[Any]


class Catalog:
    def __init__(self, source: Source, layout: Layout, limits: Limits) -> None:
        self.source, self.limits = source, limits
        self.runs = layout.runs
        self.damaged = bool(layout.damage)
        self._records = RecordsOnly()
        self.stored = BlockReader(source, self._records, limits)
        """Reads items exactly as stored."""
        self.blocks: list[Block] = []
        self.bases = [0]
        """The ordinal at which each run starts, and then the total."""
        self.lists: set[int] = set()
        """The runs that are a lone value, and that a list."""
        self.key: KeySource = None
        """That of the first run which has one."""
        self.keyed_by: list[KeySource] = []
        """For each run, what its items are keyed by."""
        for number, run in enumerate(self.runs, 1):
            self._add_run(number, run)
        self._has_searched = False
        self._ordinals = [block.ordinal for block in self.blocks]
        self._keyed = [n for n, key in enumerate(self.keyed_by, 1) if key is not None]
        self.is_mixed = any(self.runs[n - 1].start.key != self.key for n in self._keyed)
        """Whether some run has another key than the file, or takes the file's without naming it."""

    @cached_property
    def class_names(self) -> set[str]:
        names = set(self._records.met) if any(run.holds_value for run in self.runs) else set()
        tables = {table: run for run in self.runs for table in run.class_tables}
        for table, run in tables.items():
            with locating(run.frames[0].offset):
                names.update(unpack(table, [frozenset([str])], self.limits)[0])
        return names

    @cached_property
    def lists_replaced(self) -> bool:
        """Whether the indexes name every superseded item, so that no key need be read."""
        if not self._keyed:
            return True
        run, base = self.runs[self._keyed[-1] - 1], self.bases[self._keyed[-1] - 1]
        knew_the_file = run.start.base == base and not self.damaged and not self.is_mixed
        return knew_the_file and run.end is not None and run.end.replaced is not None

    @cached_property
    def current(self) -> list[Block]:
        """The blocks that hold current items. Asking for them sets every block's flags."""
        for ordinals in self.replaced() if self.lists_replaced else self.replaced_by_keys():
            for block, start, stop in self.spread(ordinals):
                live = block.live = block.live or bytearray(b"\1") * block.count
                for ordinal in ordinals[start:stop]:
                    block.live_count -= live[ordinal - block.ordinal]
                    live[ordinal - block.ordinal] = 0
        return [block for block in self.blocks if block.live_count]

    @cached_property
    def starts(self) -> list[int]:
        """The position of each current block's first current item, and then the total."""
        return list(accumulate((block.live_count for block in self.current), initial=0))

    def replaced(self) -> Iterator[list[int]]:
        """The ordinals that each index names as superseded."""
        for number in self._keyed:
            run = self.runs[number - 1]
            if run.end and run.end.replaced:
                with locating(run.frames[-1].offset):
                    (gaps,) = unpack(run.end.replaced, [INTEGERS], self.limits)
                    yield self._ordinals_from(gaps, number)

    def replaced_by_keys(self) -> Iterator[list[int]]:
        """The same, found by reading every key."""
        tables: defaultdict[KeySource, KeyTable] = defaultdict(KeyTable)
        for block in self.blocks:
            if block.keyed_by is not None:
                table = tables[block.keyed_by]
                keys = enumerate(self.keys(block), block.ordinal)
                earlier = (table.put(key, ordinal) for ordinal, key in keys if key != NO_KEY)
                yield sorted(ordinal for ordinal in earlier if ordinal >= 0)

    def keys(self, block: Block) -> list[bytes]:
        return self.stored.key_bytes(block, self.stored.notes(block, None).keys)

    def block_at(self, ordinal: int) -> Block:
        return self.blocks[bisect_right(self._ordinals, ordinal) - 1]

    def blocks_of(self, number: int) -> list[Block]:
        start, stop = (bisect_left(self._ordinals, self.bases[n]) for n in (number - 1, number))
        return self.blocks[start:stop]

    def spread(self, ordinals: list[int]) -> Iterator[tuple[Block, int, int]]:
        """Split ascending ordinals into a range for each block, without those of lost blocks."""
        start = 0
        while start < len(ordinals) and self.blocks:
            block = self.block_at(ordinals[start])
            if block.ordinal <= ordinals[start] < block.ordinal + block.count:
                stop = bisect_left(ordinals, block.ordinal + block.count, start)
                yield block, start, stop
                start = stop
            else:
                start += 1

    @cached_property
    def fingerprints(self) -> list[tuple[int, bytes]]:
        """Every keyed item's fingerprint, in stretches, each with the ordinal that it starts at."""
        return list(self._read_fingerprints())

    def _read_fingerprints(self) -> Iterator[tuple[int, bytes]]:
        # Where two fields have the same key, a lookup finds that of the file's own.
        runs = sorted(self._keyed, key=lambda number: self.keyed_by[number - 1] != self.key)
        return chain.from_iterable(map(self.fingerprints_of, runs))

    def fingerprints_of(self, number: int) -> Iterator[tuple[int, bytes]]:
        run, ordinal = self.runs[number - 1], self.bases[number - 1]
        frames = [frame for frame in run.frames if frame.kind == KEYS]
        if self.damaged or sum(frame.rows for frame in frames) != run.stored:
            for block in self.blocks_of(number):
                yield block.ordinal, b"".join(map(fingerprint, self.keys(block)))
            return
        for frame in frames:
            data = self._record(run, frame, Keys).fingerprints
            if len(data) != FINGERPRINT_SIZE * frame.rows:
                raise FormatError("the fingerprints do not fill the frame", offset=frame.offset)
            yield ordinal, data
            ordinal += frame.rows

    def candidates(self, key: bytes) -> Iterator[tuple[Block, list[int]]]:
        """The positions of current items whose keys have the fingerprint of this one."""
        wanted = fingerprint(key)
        # One lookup is quicker without the fresh memory that all fingerprints would take.
        stretches = self.fingerprints if self._has_searched else self._read_fingerprints()
        self._has_searched = True
        visits: dict[Block, int] = {}
        for first, data in stretches if self.current else ():
            at = find_triple(wanted, data, 0, FINGERPRINT_SIZE)
            if at < 0:
                continue
            found: dict[Block, list[int]] = {}
            while at >= 0:
                ordinal = first + at // FINGERPRINT_SIZE
                block = self.block_at(ordinal)
                if block.is_current(ordinal - block.ordinal):
                    found.setdefault(block, []).append(ordinal - block.ordinal)
                at = find_triple(wanted, data, at + 1, FINGERPRINT_SIZE)
            for block, positions in found.items():
                # A block that many stretches point into is still searched only twice.
                visits[block] = visits.get(block, 0) + 1
                if visits[block] <= 2:
                    yield block, positions if visits[block] == 1 else list(block.positions())

    def sightings(self, number: int) -> Iterator[Sightings]:
        """One run's sightings, in the order in which they count."""
        run = self.runs[number - 1]
        # Where damage has shifted the ordinals, they would name the wrong items.
        if self.damaged and (run.headless or run.start.base != self.bases[number - 1]):
            return
        for frame in run.frames:
            if frame.kind == SEEN:
                data = self._record(run, frame, Seen).columns
                with locating(frame.offset):
                    check_count(frame.rows, frame.size, self.limits)
                    gaps, *rest = unpack(data, (INTEGERS, SOURCES, TIMES), self.limits, frame.rows)
                    yield Sightings(self._ordinals_from(gaps, number), *rest)

    def last_seen(self) -> dict[Block, LastSeen]:
        found: dict[Block, LastSeen] = {}
        for number in self._keyed:
            for ordinals, sources, times in self.sightings(number):
                for block, start, stop in self.spread(ordinals):
                    if block not in found:
                        size = block.count
                        found[block] = LastSeen([0] * size, [None] * size, [None] * size)
                    last_runs, last_sources, last_times = found[block]
                    for row in range(start, stop):
                        position = ordinals[row] - block.ordinal
                        last_runs[position] = number
                        last_sources[position] = sources[row]
                        last_times[position] = times[row]
        return found

    def _add_run(self, number: int, run: RunLayout) -> None:
        start, base, offset = run.start, self.bases[-1], run.frames[0].offset
        if start.requires:
            raise FormatError(
                f"run {number} needs features ({start.requires:#x}) that this "
                "release lacks; upgrade graphexport",
                offset=offset,
            )
        if start.base > base and not self.damaged:
            raise FormatError(
                f"run {number} follows {start.base:,} items, but the file has {base:,} before it",
                offset=offset,
            )
        self.key = start.key if self.key is None else self.key
        keyed_by = self.key if start.key is None and isinstance(self.key, str) else start.key
        self.keyed_by.append(keyed_by)
        if run.holds_value:
            self._add_value(number, run, keyed_by)
        for kind, offset, end, count, first in run.frames:
            if kind == BLOCK and count:
                if count > self.limits.expansion * (end - offset):
                    with locating(offset):
                        check_count(count, end - offset, self.limits)
                place = (offset, end, count, first, base + first, number, start.run)
                self.blocks.append(
                    Block(*place, start.key, run.linked, False, None, count, keyed_by)
                )
        self.bases.append(base + run.stored)

    def _add_value(self, number: int, run: RunLayout, keyed_by: KeySource) -> None:
        """Only decoding a lone value tells how many items it makes."""
        place = (run.frames[0].offset, run.frames[0].end, 0, 0, self.bases[-1], number, -1)
        block = Block(*place, None, False, lone=True, keyed_by=keyed_by)
        value = self.stored.value(block)
        if type(value) is list:
            self.lists.add(number)
        items = value if type(value) is list else [value]
        self.stored.spare = items if len(self.runs) == 1 else None
        run.stored = block.count = block.live_count = len(items)
        self.blocks += [block] if block.count else []

    def _ordinals_from(self, gaps: list[int], number: int) -> list[int]:
        """A run counts from the start of the file that it knew, which may have become longer."""
        if not gaps:
            return []
        shift = self.bases[number - 1] - self.runs[number - 1].start.base
        if min(gaps) < 0 or max(gaps) >> 62 or shift < 0:
            raise FormatError("an ordinal is out of range")
        ordinals = list(accumulate(gaps, initial=shift))[1:]
        if ordinals[-1] >= self.bases[number] and not self.damaged:
            raise FormatError("an ordinal is out of range")
        return ordinals[: bisect_left(ordinals, self.bases[number])]

    def _record(self, run: RunLayout, frame: Frame, cls: type[Any]) -> Any:
        record = self.source.record(frame.offset, frame.end)
        if type(record) is not cls or record[:2] != (run.start.run, frame.rows):
            raise FormatError("this frame does not match its run's index", offset=frame.offset)
        return record


def refusal(source: Source, layout: Layout, limits: Limits) -> FormatError:
    """The error for a file that is damaged or cut short, with what can still be had from it."""
    intact = Catalog(source, layout, limits).starts[-1]
    fault = layout.damage[0] if layout.damage else layout.cut
    assert fault is not None
    state = "the file is damaged" if layout.damage else _WHY_CUT
    count = f"{intact:,} {'item is' if intact == 1 else 'items are'} intact"
    return FormatError(f"{fault.reason}; {state}. {count}", offset=fault.offset, **_HOW_TO_SAVE)
