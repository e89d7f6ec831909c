"""Copy a file run by run, with its keys, provenance, class names and sharing."""

from array import array
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from graphexport.codec.encode.values import encode_value
from graphexport.store.blocks import Block
from graphexport.store.catalog import Catalog
from graphexport.store.keys import NO_KEY
from graphexport.store.reader import Reader
from graphexport.store.records import KeySource, Start
from graphexport.store.runs import RunWriter
from graphexport.store.sinks import HandleSink
from graphexport.store.tables import KeyTable

Progress = Callable[[int, float | None], None]


def rewrite(
    reader: Reader,
    file: Any,
    level: int = 3,
    *,
    history: bool = False,
    progress: Progress = lambda items, fraction: None,
) -> None:
    """Write the reader's items to a binary file, needing none of their classes.

    Runs keep their numbers and times. With `history`, superseded versions and sightings stay too.
    """
    catalog = reader.catalog
    if catalog.runs and all(run.holds_value for run in catalog.runs):
        for number in range(1, len(catalog.runs) + 1):
            items = [
                item for block in catalog.blocks_of(number) for item in catalog.stored.items(block)
            ]
            value = items if number in catalog.lists else items[0]
            file.write(encode_value(value, level, catalog.limits, True))
        return
    copy = _Copy(catalog, file, level, history, progress)
    for number in range(1, len(catalog.runs) + 1):
        copy.run(number)
    if not catalog.runs:
        copy.start(Start(0, 0, 0, None, 0)).end(None)


class _Copy:
    def __init__(
        self, catalog: Catalog, file: Any, level: int, history: bool, progress: Progress
    ) -> None:
        self._catalog, self._file, self._level = catalog, file, level
        self._history, self._progress = history, progress
        self._tables: defaultdict[KeySource, KeyTable] = defaultdict(KeyTable)
        self._stored = 0
        self._wanted = set(catalog.blocks if history else catalog.current)
        self._last_seen = {} if history else catalog.last_seen()
        self._ordinals: dict[Block, array[int]] = {}
        """For each keyed item its ordinal in the copy, or -1."""

    def start(self, start: Start) -> RunWriter:
        start = start._replace(run=max(start.run, 0), base=self._stored)
        sink = HandleSink(self._file)
        return RunWriter(sink, start, self._level, self._catalog.limits, self._tables[start.key])

    def run(self, number: int) -> None:
        catalog = self._catalog
        run = catalog.runs[number - 1]
        blocks = [block for block in catalog.blocks_of(number) if block in self._wanted]
        key = catalog.keyed_by[number - 1]
        if key != run.start.key and any(NO_KEY in catalog.keys(block) for block in blocks):
            key = None  # The run goes on taking the file's key field, for the items that have it.
        out = self.start(run.start._replace(key=key))
        for block, items in catalog.stored.stream(blocks):
            # One snapshot, since the block may be a dense graph that `write_all` stored.
            with out.blocks.snapshot():
                self._copy_block(out, block, items)
            self._progress(out.ordinal, block.end / catalog.source.size)
        self._copy_sightings(out, number)
        out.end(0 if run.holds_value else run.end and run.end.ended)
        self._stored = out.ordinal

    def _copy_block(self, out: RunWriter, block: Block, items: list[Any]) -> None:
        keys, sources, times = self._catalog.stored.notes(block, items)
        positions = range(block.count) if self._history else block.positions()
        if out.out.start.key is None:
            for at in positions:
                out.store(items[at], sources[at], times[at])
            return
        data = self._catalog.stored.key_bytes(block, keys)
        ordinals = self._ordinals[block] = array("q", [-1]) * block.count
        for at in positions:
            ordinals[at] = out.ordinal
            out.store_keyed(items[at], keys[at], data[at], None, sources[at], times[at])

    def _copy_sightings(self, out: RunWriter, number: int) -> None:
        for ordinals, sources, times in self._catalog.sightings(number):
            for block, start, stop in self._catalog.spread(ordinals):
                if block not in self._ordinals:
                    continue
                copied, last = self._ordinals[block], self._last_seen.get(block)
                for row in range(start, stop):
                    at = ordinals[row] - block.ordinal
                    if copied[at] >= 0 and (last is None or last.runs[at] == number):
                        out.see(copied[at], sources[row], times[row])
