"""Copy a file run by run, with its history, keys, provenance, class names and sharing."""

from collections.abc import Callable, Iterator
from itertools import chain
from typing import Any

from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.encode.values import encode_value
from graphexport.store.container.directory import Page
from graphexport.store.container.runs import RunLayout
from graphexport.store.container.sinks import HandleSink
from graphexport.store.container.source import locating
from graphexport.store.container.tables import RecordsOnly
from graphexport.store.entry import Entry
from graphexport.store.read.catalog import Catalog
from graphexport.store.read.reader import Reader, as_of, entries_of
from graphexport.store.read.slots import Slots
from graphexport.store.write.batches import UNWRITTEN
from graphexport.store.write.output import Output
from graphexport.store.write.run import RunWriter

Progress = Callable[[int, float | None], None]
Writes = Iterator[tuple[Page, list[Entry]]]

_NONE: frozenset[int] = frozenset()


def rewrite(
    reader: Reader, file: Any, level: int = 3, *, progress: Progress = lambda items, fraction: None
) -> None:
    """Write the reader's runs to a binary file, needing none of their classes."""
    source, limits, layout = reader.catalog.source, reader.catalog.limits, reader.layout
    if layout.runs and all(run.holds_value for run in layout.runs):
        for run in layout.runs:
            with locating(run.offset):
                payload = source.payload(run.offset, run.end)
                value = decode_block(payload, RecordsOnly(), limits, lone=True)[0][0]
            file.write(encode_value(value, level, limits, True))
        return
    output = Output(HandleSink(file), limits, level)
    try:
        for catalog, run, writes in runs_with_writes(reader, with_others=True):
            _copy_run(catalog, run, writes, output, progress)
        if not layout.runs:
            RunWriter(output, None, 0).end(None)
    finally:
        output.close()


def runs_with_writes(
    reader: Reader, with_others: bool = False
) -> Iterator[tuple[Catalog, RunLayout, Writes]]:
    """Each run, the catalog as of it, and what it wrote. Use up one run's before the next.

    `with_others` adds the keyed items of the same pages and graph, as `UNWRITTEN`. A copy
    that is given them need not guess how the run left them.
    """
    source, limits, layout = reader.catalog.source, reader.catalog.limits, reader.layout
    copied = _Copied()
    for number, run in enumerate(layout.runs, 1):
        catalog = Catalog(source, as_of(layout, number), limits)
        yield catalog, run, copied.writes(catalog, run, with_others)


def _copy_run(
    catalog: Catalog,
    run: RunLayout,
    writes: Writes,
    output: Output,
    progress: Progress,
) -> None:
    first = next(writes, None)
    writer = RunWriter(output, first[0].key if first else catalog.key, run.started)
    writer.forbid_following()
    count = 0
    for page, entries in chain([first] if first else [], writes):
        # One snapshot, since the page may be part of a dense graph.
        with writer.blocks.snapshot():
            for item, key, source, time, _, _ in entries:
                writer.store(item, key, source, time)
        count += len(entries)
        progress(count, max(page.head, run.offset) / catalog.source.size)
    writer.end(0 if run.holds_value else run.ended, None if catalog.is_damaged else run)


class _Copied:
    """What has been given so far. Items that damage took away may come back with a checkpoint,
    and then count as written by its run."""

    def __init__(self) -> None:
        self._runs: dict[int, int] = {}
        """By page, the last run that it was given for."""
        self._gone: dict[int, frozenset[int]] = {}
        """By page, the slots that were not current in the run before."""

    def writes(self, catalog: Catalog, run: RunLayout, with_others: bool) -> Writes:
        """The items that the catalog's last run wrote, by page."""
        back = {
            page: self._gone.get(page.birth, _NONE) - page.superseded for page in catalog.current
        }
        if catalog.is_damaged:
            self._gone = {page.birth: page.superseded for page in catalog.in_order()}
        pages = {page for page in catalog.current if back[page] or _is_touched(catalog, page, run)}
        keys = {page.key for page in pages if page.head >= run.offset}
        with_others = with_others and len(keys) == 1 and None not in keys
        if with_others and catalog.graphs() and any(page.is_linked for page in pages):
            pages |= {page for page in catalog.current if page.is_linked and page.key in keys}
        ordered = [page for page in catalog.current if page in pages]
        for page, entries in entries_of(catalog, RecordsOnly(), ordered):
            if given := list(self._given(catalog, page, entries, back[page], with_others)):
                yield page, given

    def _given(
        self,
        catalog: Catalog,
        page: Page,
        entries: list[Entry],
        back: frozenset[int],
        with_others: bool,
    ) -> Iterator[Entry]:
        since, self._runs[page.birth] = self._runs.get(page.birth, 0), catalog.runs
        slots = Slots(catalog.chains.of(page)).current(page) if back else range(len(entries))
        for slot, entry in zip(slots, entries, strict=True):
            if (entry.run or 0) > since or slot in back:
                yield entry
            elif with_others and entry.key is not None:
                yield entry._replace(source=UNWRITTEN)


def _is_touched(catalog: Catalog, page: Page, run: RunLayout) -> bool:
    if page.head >= run.offset:
        return True
    section = catalog.sections.get(page.birth)
    sightings = section.last_seen.get(page, {}).values() if section else ()
    return any(one.run == catalog.runs for one in sightings)
