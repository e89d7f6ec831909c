"""Read an item file: in order, by position or by key."""

import datetime as dt
import gc
import operator
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, repeat
from typing import Any, NamedTuple, Self

from graphexport.codec.decode.decoder import decode_block
from graphexport.errors import ExportError, FormatError, GraphExportError
from graphexport.limits import DEFAULT_LIMITS, Limits, MemoryBudget, checked
from graphexport.model import Classes
from graphexport.model.classes import Types
from graphexport.store.container.directory import Page
from graphexport.store.container.pieces import pieces
from graphexport.store.container.records import KeySource
from graphexport.store.container.runs import Frame, RunLayout
from graphexport.store.container.source import Source, Target, locating
from graphexport.store.entry import Entry
from graphexport.store.keys import key_bytes, plain_key
from graphexport.store.layout import Layout, read_layout, scan_layout
from graphexport.store.read.catalog import Catalog, refusal
from graphexport.store.read.chains import Chains
from graphexport.store.read.lookups import Lookups, Place
from graphexport.store.read.pages import Pages
from graphexport.store.read.passes import Built, Pass
from graphexport.store.version1.section import count_value
from graphexport.wire.frames import CHECK_SIZE

_EPOCH = dt.datetime(1970, 1, 1, tzinfo=dt.UTC)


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
    """Some pages of a file, with keys resolved. It pickles, to be read in another process."""

    pages: list[Page]
    graphs: dict[int, Page]
    class_names: set[str]
    is_damaged: bool
    end: int
    """Of the file's last sound frame."""
    check: bytes
    """The bytes before `end`, which tell this file from one that has taken its place."""

    def __len__(self) -> int:
        return sum(page.live for page in self.pages)

    def read(
        self,
        target: Target,
        types: Types = (),
        unknown: str = "error",
        limits: Limits | None = None,
    ) -> Iterator[Any]:
        """Yield these items from the same file, a page at a time. Sharing ends with the part."""
        classes = Classes(types, unknown, self.class_names)
        source = Source(target)
        try:
            if source.read(self.end - len(self.check), self.end) != self.check:
                raise FormatError("this is not the file that was split", offset=self.end)
            chains = Chains(source, checked(limits or DEFAULT_LIMITS), self.is_damaged)
            walk = Pass(chains, classes, self.pages, self.graphs)
            for page in _collecting(self.pages):
                yield from _current_items(page, walk.build(page))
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
        self._source = source = target if isinstance(target, Source) else Source(target)
        self.guard = _Guard(source, self._limits, partial)
        try:
            layout = scan_layout(source) if partial else read_layout(source, run is not None)
            self.faults = [str(fault) for fault in (*layout.damage, layout.cut) if fault]
            """What `partial=True` passed over."""
            view = as_of(layout, run)
            if not partial and (view.damage or view.cut):
                raise refusal(source, layout, self._limits)
            with self.guard:
                self.catalog = Catalog(source, view, self._limits)
            self._classes = Classes(types, unknown, self.catalog.class_names)
        except BaseException:
            self.close()
            raise
        if partial or run is not None or len(view.runs) == self.catalog.runs:
            self.layout = view
        self._end = view.runs[-1].end if view.runs else 0
        self._lookups = Lookups(self.catalog, self._classes)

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
        return self.catalog.runs == 1 and any(run.holds_value for run in self.layout.runs)

    @cached_property
    def layout(self) -> Layout:
        """Every run. Opening reads only the last few."""
        with self.guard:
            layout = read_layout(self._source, every_run=True)
            if layout.damage:
                raise layout.damage[0]
        return layout

    @property
    def runs(self) -> list[Run]:
        for run in (run for run in self.layout.runs if run.holds_value and not run.stored):
            with self.guard:
                count_value(self._source, run, self._limits)
        return [_describe(number, run) for number, run in enumerate(self.layout.runs, 1)]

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
        position %= size
        with self.guard:
            number = bisect_right(self.catalog.starts, position) - 1
            rank = position - self.catalog.starts[number]
            return self._lookups.build(
                self._lookups.at(self.catalog.current[number], rank), position
            )

    def __contains__(self, key: object) -> bool:
        with self.guard:
            return self._find(key) is not None

    def get(self, key: object, default: Any = None) -> Any:
        """The current item with this key, or `default`."""
        with self.guard:
            if (place := self._find(key)) is None:
                return default
            return self._lookups.build(place, self._firsts[place[0]] + place[2])

    def take(self, positions: Iterable[int]) -> list[Any]:
        """The items at these positions, from one pass over the pages that hold them."""
        positions = list(positions)
        ordered = sorted(set(positions))
        found = dict(zip(ordered, self._all_at_once(ordered), strict=True))
        return [found[position] for position in positions]

    def batches(self, positions: Sequence[int] | None = None) -> Iterator[list[Any]]:
        """All items, or those at ascending `positions`, as a list for each page."""
        return self._batches(positions, None)

    def entries(self) -> Iterator[Entry]:
        """Each item with its key and provenance."""
        return chain.from_iterable(self.entry_batches())

    def entry_batches(self) -> Iterator[list[Entry]]:
        with self.guard:
            for _, entries in entries_of(self.catalog, self._classes, self.catalog.current):
                yield entries
                del entries
                self.guard.check()

    def value(self) -> Any:
        """What `gx.load` gives: the value of a `dump`, or the list of an item file's items."""
        if not self.holds_value:
            return self._all_at_once(None)
        run = self.layout.runs[0]
        with self.guard, locating(run.offset):
            payload = self._source.payload(run.offset, run.end)
            return decode_block(payload, self._classes, self._limits, lone=True)[0][0]

    def split(self, items: int) -> list[Part]:
        """Divide the file between pages, into parts of at least `items` items but for the last."""
        groups: list[list[Page]] = []
        room = 0
        with self.guard:
            for page in self.catalog.current:
                if room <= 0:
                    groups.append([])
                    room = items
                groups[-1].append(page)
                room -= page.live
        shared = (self.catalog.graphs(), self.catalog.class_names, self.catalog.is_damaged)
        end = self._end
        check = self._source.read(max(end - CHECK_SIZE, 0), end)
        return [Part(pages, *shared, end, check) for pages in groups]

    def frames(self) -> Iterator[Frame]:
        """Every sound frame, with its `name`, `offset` and `size`."""
        stop = self.layout.runs[-1].end if self.layout.runs else 0
        return (frame for frame, _ in pieces(self._source, 0, stop) if frame.kind)

    @cached_property
    def _firsts(self) -> dict[Page, int]:
        return dict(zip(self.catalog.current, self.catalog.starts, strict=False))

    def _all_at_once(self, positions: Sequence[int] | None) -> list[Any]:
        budget = MemoryBudget(self._limits, self._source.size)
        return list(chain.from_iterable(self._batches(positions, budget)))

    def _batches(
        self, positions: Sequence[int] | None, budget: MemoryBudget | None
    ) -> Iterator[list[Any]]:
        with self.guard:
            catalog = self.catalog
            wanted = (
                dict.fromkeys(catalog.current) if positions is None else self._by_page(positions)
            )
            walk = Pass(catalog.chains, self._classes, wanted, catalog.graphs(), budget)
            for page in _collecting(wanted):
                first, chosen = self._firsts[page], wanted[page]
                items = _current_items(page, walk.build(page, first))
                yield items if chosen is None else [items[at - first] for at in chosen]
                del items  # Or two pages would be held, while the next is built.
                self.guard.check()

    def _by_page(self, positions: Sequence[int]) -> dict[Page, Any]:
        starts, wanted, done = self.catalog.starts, {}, 0
        while done < len(positions):
            if not 0 <= positions[done] < starts[-1]:
                raise IndexError(f"no item {positions[done]} in a file of {starts[-1]:,}")
            number = bisect_right(starts, positions[done]) - 1
            stop = bisect_right(positions, starts[number + 1] - 1, done)
            wanted[self.catalog.current[number]] = positions[done:stop]
            done = stop
        return wanted

    def _find(self, key: object) -> Place | None:
        if self.key is None and self.catalog.pages:
            raise GraphExportError("this file has no keys: it was written without key=")
        try:
            wanted = key_bytes(plain_key(key))
        except ExportError:
            return None
        return self._lookups.find(wanted)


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


def entries_of(
    catalog: Catalog, classes: Classes, pages: list[Page]
) -> Iterator[tuple[Page, list[Entry]]]:
    """The current items of each of `pages`, in one pass."""
    walk, first = Pass(catalog.chains, classes, pages, catalog.graphs()), 0
    for page in _collecting(pages):
        items, slots = walk.build(page, first)
        # An instance may have renamed its key field, and the caller may have changed a shared item.
        is_as_stored = page.key is None or not (catalog.class_names or page.is_linked)
        is_as_stored = is_as_stored or len(slots.noted) == slots.count
        stored = items if is_as_stored else Pages(catalog.chains).state(page).items
        keys = slots.keys(page, stored)
        sources, times, runs, stored_runs = catalog.provenance(page, slots)
        if True in sources:
            sources = [key if one is True else one for key, one in zip(keys, sources, strict=True)]
        rows = zip(items, keys, sources, times, runs, stored_runs, strict=True)
        entries: list[Entry] = list(map(tuple.__new__, repeat(Entry), rows))
        yield page, _current_items(page, Built(entries, slots))
        first += page.live
        del items, stored, rows, entries


def as_of(layout: Layout, number: int | None) -> Layout:
    if number is None:
        return layout
    total = len(layout.runs)
    if not 1 <= abs(number) <= total:
        raise GraphExportError(f"there is no run {number}: the file has {total:,}, counted from 1")
    runs = layout.runs[: number if number > 0 else total + 1 + number]
    is_whole = len(runs) < total or runs[-1].is_closed
    return Layout(runs, layout.damage, None if is_whole else layout.cut)


def _current_items(page: Page, built: Built) -> list[Any]:
    current = built.slots.current(page)
    return built.items if len(current) == page.slots else [built.items[slot] for slot in current]


def _describe(number: int, run: RunLayout) -> Run:
    started, ended = (
        _EPOCH + dt.timedelta(microseconds=time) if time else None
        for time in (run.started, run.ended)
    )
    return Run(number, started, ended, run.ended is not None, run.stored, run.unchanged)


def _collecting(pages: Iterable[Page]) -> Iterator[Page]:
    """Between pages, free the cyclic items that the caller has let go.

    Python sees the building of a whole page as one round of allocation, so it would let a
    hundred pages of garbage pile up. Where there is none to find, look less and less often.
    """
    due = pause = 1
    for number, page in enumerate(pages):
        if number >= due and gc.isenabled():
            pause = 1 if gc.collect(1) else min(4 * pause, 16)
            due = number + pause
        yield page
