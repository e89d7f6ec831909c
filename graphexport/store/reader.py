"""Read an item file: in order, by position or by key."""

import datetime as dt
import operator
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any, NamedTuple, Self

from graphexport.errors import ExportError, FormatError, GraphExportError
from graphexport.limits import DEFAULT_LIMITS, Limits, MemoryBudget, checked
from graphexport.model import Classes
from graphexport.model.classes import Types
from graphexport.store.blocks import Block, BlockReader
from graphexport.store.catalog import Catalog, LastSeen, refusal
from graphexport.store.entry import Entry
from graphexport.store.hot import GROUP, HotBlocks, Split
from graphexport.store.keys import field_of, key_bytes, plain_key
from graphexport.store.layout import Frame, Layout, RunLayout, read_layout, scan_layout
from graphexport.store.records import SEEN, KeySource
from graphexport.store.source import Source, Target

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)
_ABSENT = object()


class Run(NamedTuple):
    """One writer's time with the file. Runs count from 1."""

    number: int
    started: dt.datetime | None
    ended: dt.datetime | None
    finished: bool
    """False if its writer was killed, or left by an exception."""
    stored: int
    """Items that it added or changed."""
    unchanged: int
    """Items that it was given and the file had already."""


@dataclass(frozen=True, slots=True)
class Part:
    """Some blocks of a file, with keys resolved. It pickles, to be read in another process."""

    blocks: list[Block]
    class_names: set[str]

    def __len__(self) -> int:
        return sum(block.live_count for block in self.blocks)

    def read(
        self,
        target: Target,
        types: Types = (),
        unknown: str = "error",
        limits: Limits | None = None,
    ) -> Iterator[Any]:
        """Yield these items from the same file, a block at a time. Sharing ends with the part."""
        classes = Classes(types, unknown, self.class_names)
        source = Source(target)
        try:
            reader = BlockReader(source, classes, checked(limits or DEFAULT_LIMITS))
            for block, items in reader.stream(self.blocks):
                yield from block.current(items)
                del items
        finally:
            source.close()


class Reader:
    """The items of a file, as `gx.open` gives them. Each lookup or pass builds fresh objects."""

    def __init__(
        self,
        target: Target,
        *,
        types: Types = (),
        unknown: str = "error",
        partial: bool = False,
        run: int | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._limits = checked(limits or DEFAULT_LIMITS)
        self._source = target if isinstance(target, Source) else Source(target)
        self.guard = _Guard(self._source, self._limits, partial)
        try:
            layout = scan_layout(self._source) if partial else read_layout(self._source)
            self.faults = [str(fault) for fault in (*layout.damage, layout.cut) if fault]
            """What `partial=True` passed over."""
            view = _as_of(layout, run)
            if not partial and (view.damage or view.cut):
                raise refusal(self._source, layout, self._limits)
            self.catalog = Catalog(self._source, view, self._limits)
            classes = Classes(types, unknown, self.catalog.class_names)
        except BaseException:
            self.close()
            raise
        self._blocks = BlockReader(self._source, classes, self._limits)
        self._hot = HotBlocks(self.catalog)
        if not self.catalog.class_names:
            self._blocks.spare, self.catalog.stored.spare = self.catalog.stored.spare, None

    def close(self) -> None:
        self.guard.closed = True
        self._source.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def key(self) -> KeySource:
        """The key field's name; True if keys came from a function or from `write`; or None."""
        return self.catalog.key

    @property
    def holds_value(self) -> bool:
        """Whether the file is one value, as `dump` writes it."""
        return len(self.catalog.runs) == 1 and self.catalog.runs[0].holds_value

    @property
    def runs(self) -> list[Run]:
        return [_describe(number, run) for number, run in enumerate(self.catalog.runs, 1)]

    def __len__(self) -> int:
        with self.guard:
            return self.catalog.starts[-1]

    def __iter__(self) -> Iterator[Any]:
        return chain.from_iterable(self.batches())

    def __reversed__(self) -> Iterator[Any]:
        return reversed(self[:])

    def __getitem__(self, index: int | slice) -> Any:
        size = len(self)
        if isinstance(index, slice):
            positions = range(size)[index]
            direction = 1 if positions.step > 0 else -1
            return self._all_at_once(positions[::direction])[::direction]
        if isinstance(index, str):
            raise TypeError("[] takes a position; look up a key with .get(key)")
        position = operator.index(index)
        if not -size <= position < size:
            raise IndexError(f"no item {position} in a file of {size:,}")
        with self.guard:
            return self._at(position % size)

    def __contains__(self, key: object) -> bool:
        return self._find(key, self.catalog.stored) is not _ABSENT

    def get(self, key: object, default: Any = None) -> Any:
        """The current item with this key, or `default`."""
        item = self._find(key, self._blocks)
        return default if item is _ABSENT else item

    def take(self, positions: Iterable[int]) -> list[Any]:
        """The items at these positions, from one pass over the blocks that hold them."""
        positions = list(positions)
        ordered = sorted(set(positions))
        found = dict(zip(ordered, self._all_at_once(ordered), strict=True))
        return [found[position] for position in positions]

    def batches(self, positions: Sequence[int] | None = None) -> Iterator[list[Any]]:
        """All items, or those at ascending `positions`, as a list for each block."""
        return self._batches(positions, None)

    def _all_at_once(self, positions: Sequence[int] | None) -> list[Any]:
        budget = MemoryBudget(self._limits, self._source.size)
        return list(chain.from_iterable(self._batches(positions, budget)))

    def _batches(
        self, positions: Sequence[int] | None, budget: MemoryBudget | None
    ) -> Iterator[list[Any]]:
        with self.guard:
            if positions is None:
                for block, items in self._blocks.stream(self.catalog.current, budget):
                    yield block.current(items)
                    del items  # Or two blocks would be held, while the next is built.
                    self.guard.check()
                self._check_other_frames()
                return
            wanted = self._by_block(positions)
            if len(wanted) == 1:
                ((block, places),) = wanted.items()
                count = block.place_of(places.positions[-1] - places.offset) + 1
                decoded = iter([(block, self._blocks.items(block, count))])
            else:
                decoded = self._blocks.stream(list(wanted), budget)
            for block, items in decoded:
                current, places = block.current(items), wanted[block]
                yield [current[place - places.offset] for place in places.positions]

    def entries(self) -> Iterator[Entry]:
        """Each item with its key and provenance."""
        with self.guard:
            blocks, last_seen = self.catalog.current, self.catalog.last_seen()
            for block, items in self._blocks.stream(blocks):
                as_stored = not self.catalog.class_names and not block.linked
                keys, sources, times = self.catalog.stored.notes(
                    block, items if as_stored else None
                )
                runs = [block.run] * block.count
                latest = runs
                if seen := last_seen.pop(block, None):
                    latest, sources, times = _updated(seen, block.run, sources, times)
                columns = map(block.current, (items, keys, sources, times, latest, runs))
                yield from map(tuple.__new__, repeat(Entry), zip(*columns, strict=True))
                del items, columns
                self.guard.check()
            self._check_other_frames()

    def value(self) -> Any:
        """What `gx.load` gives: the value of a `dump`, or the list of an item file's items."""
        items = self._all_at_once(None)
        return items[0] if self.holds_value and not self.catalog.lists else items

    def split(self, items: int) -> list[Part]:
        """Divide the file between blocks, into parts of at least `items` items but for the last."""
        groups: list[list[Block]] = []
        room = 0
        with self.guard:
            for block in self.catalog.current:
                if room <= 0:
                    groups.append([])
                    room = items
                groups[-1].append(block)
                room -= block.live_count
        return [Part(blocks, self.catalog.class_names) for blocks in groups]

    def frames(self) -> Iterator[Frame]:
        """Every frame, with its `name`, `offset` and `size`."""
        return chain.from_iterable(run.frames for run in self.catalog.runs)

    def payloads(self) -> Iterator[tuple[Block, Any]]:
        """Every block with its encoded items, superseded ones included."""
        with self.guard:
            for block in self.catalog.blocks:
                yield block, self._blocks.payload(block)

    def _by_block(self, positions: Sequence[int]) -> dict[Block, "_Places"]:
        starts, wanted, done = self.catalog.starts, {}, 0
        while done < len(positions):
            if not 0 <= positions[done] < starts[-1]:
                raise IndexError(f"no item {positions[done]} in a file of {starts[-1]:,}")
            index = bisect_right(starts, positions[done]) - 1
            stop = bisect_right(positions, starts[index + 1] - 1, done)
            wanted[self.catalog.current[index]] = _Places(positions[done:stop], starts[index])
            done = stop
        return wanted

    def _at(self, position: int) -> Any:
        starts = self.catalog.starts
        index = bisect_right(starts, position) - 1
        block = self.catalog.current[index]
        place = block.place_of(position - starts[index])
        return _item(self._blocks, block, place, self._hot.get(block))

    def _find(self, key: object, reader: BlockReader) -> Any:
        with self.guard:
            if self.key is None and self.catalog.blocks:
                raise GraphExportError("this file has no keys: it was written without key=")
            try:
                key = plain_key(key)
                wanted = key_bytes(key)
            except ExportError:
                return _ABSENT
            for block, places in self.catalog.candidates(wanted):
                item = self._find_in(block, places, key, reader)
                if item is not _ABSENT:
                    return item
            return _ABSENT

    def _find_in(self, block: Block, places: list[int], key: object, reader: BlockReader) -> Any:
        split = self._hot.get(block)
        # The item's own field settles most lookups, unless its class has renamed it.
        if not split and isinstance(block.key, str) and type(key) in (str, int):
            items = reader.items(block, places[-1] + 1)
            for place in places:
                found = field_of(items[place], block.key)
                if type(found) is type(key) and found == key:
                    return items[place]
        keys, wanted = split.keys if split else self.catalog.keys(block), key_bytes(key)
        for place in places:
            if keys[place] == wanted:
                return _item(reader, block, place, split)
        return _ABSENT

    def _check_other_frames(self) -> None:
        """A whole pass vouches for the whole file."""
        done = {block.offset for block in self.catalog.current}
        for frame in self.frames():
            if frame.offset not in done:
                self._source.payload(frame.offset, frame.end)


class _Guard:
    """Around each use of a reader. Damage comes to light when a frame is read, and the error
    must then say how much of the file is intact."""

    def __init__(self, source: Source, limits: Limits, partial: bool) -> None:
        self._source, self._limits, self._partial = source, limits, partial
        self.closed = False

    def check(self) -> None:
        if self.closed:
            raise ValueError("this reader is closed")

    __enter__ = check

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, FormatError) and not self._partial:
            layout = scan_layout(self._source)
            if layout.damage:
                raise refusal(self._source, layout, self._limits) from None


class _Places(NamedTuple):
    positions: Sequence[int]
    offset: int
    """The position of the block's first current item."""


def _item(reader: BlockReader, block: Block, place: int, split: Split | None) -> Any:
    if split and (group := reader.group(split.payloads[place // GROUP])):
        return group[place % GROUP]
    return reader.items(block, place + 1)[place]


def _as_of(layout: Layout, number: int | None) -> Layout:
    if number is None:
        return layout
    total = len(layout.runs)
    if not 1 <= abs(number) <= total:
        raise GraphExportError(f"there is no run {number}: the file has {total:,}, counted from 1")
    runs = layout.runs[: number if number > 0 else total + 1 + number]
    return Layout(runs, layout.damage, None if len(runs) < total or runs[-1].closed else layout.cut)


def _describe(number: int, run: RunLayout) -> Run:
    ended = run.end.ended if run.end else None
    started, ended_at = (
        _EPOCH + dt.timedelta(microseconds=time) if time else None
        for time in (run.start.started, ended)
    )
    unchanged = sum(frame.rows for frame in run.frames if frame.kind == SEEN)
    finished = ended is not None or run.holds_value
    return Run(number, started, ended_at, finished, run.stored, unchanged)


def _updated(
    seen: LastSeen, run: int, sources: list[Any], times: list[Any]
) -> tuple[list[int], list[Any], list[Any]]:
    """A block's provenance, where sightings override it."""
    return (
        [last or run for last in seen.runs],
        [
            new if last and new is not True else old
            for last, new, old in zip(seen.runs, seen.sources, sources, strict=True)
        ],
        [new if last else old for last, new, old in zip(seen.runs, seen.times, times, strict=True)],
    )
