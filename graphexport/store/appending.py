"""Get a file ready for another run, and learn its keys as that run needs them."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any

import cython

from graphexport.errors import ExportError
from graphexport.limits import Limits
from graphexport.store.blocks import Block, BlockReader
from graphexport.store.catalog import Catalog, refusal
from graphexport.store.digests import Digests
from graphexport.store.layout import read_layout
from graphexport.store.records import BLOCK, KeySource, RecordsOnly
from graphexport.store.runs import RunFrames
from graphexport.store.sinks import FileSink
from graphexport.store.source import Source
from graphexport.store.tables import FINGERPRINT_SIZE, FingerprintTable, KeyTable, fingerprint

_SINGLES_FIRST = 2
"""Items to digest alone before their whole block, since a fingerprint may match by chance."""


@cython.cclass
class Earlier:
    """What the file held before this run.

    No digest is stored. A block is decoded and digested when keys point into it, so a run
    pays only for the blocks that it touches.
    """

    key: Any = cython.declare(object, visibility="readonly")
    stored: Any = cython.declare(object, visibility="readonly")
    _catalog: Any
    _reader: Any
    _loaded: set[Block]
    _singles: dict[Block, list[int]]
    _due: list[tuple[Block, Sequence[int]]]
    _fingerprints: Any
    _ordinals: list[int]
    _starts: list[int]

    def __init__(self, sink: FileSink, key: KeySource, limits: Limits, level: int) -> None:
        source = Source(sink.file)
        layout = read_layout(source)
        if layout.damage:
            raise refusal(source, layout, limits)
        self._catalog = catalog = Catalog(source, layout, limits)
        self._reader = catalog.stored
        self._reader.spare = None
        self.key = _agreed_key(key, catalog)
        self.stored = catalog.bases[-1]
        self._loaded = set()
        self._singles = {}
        self._due = []
        runs = [
            n for n, key in enumerate(catalog.keyed_by, 1) if key is not None and key == self.key
        ]
        stretches = [one for n in runs if catalog.current for one in catalog.fingerprints_of(n)]
        self._fingerprints = FingerprintTable(b"".join(data for _, data in stretches))
        self._ordinals = [ordinal for ordinal, _ in stretches]
        counts = (len(data) // FINGERPRINT_SIZE for _, data in stretches)
        self._starts = list(accumulate(counts, initial=0))

        sink.origin = layout.whole
        if layout.runs and not layout.runs[-1].closed:
            self._close_last_run(sink, level)

    def unlisted(self) -> Iterator[int]:
        """Superseded items that a reader could not learn of from the indexes."""
        if not self._catalog.lists_replaced and not self._catalog.is_mixed:
            for block in self._catalog.blocks:
                flags = enumerate(block.live or b"", block.ordinal)
                yield from (ordinal for ordinal, live in flags if not live)

    def recall(self, key: bytes, table: KeyTable) -> int:
        """Put the current version of `key` in the table; return its ordinal, or -1."""
        known = table.ordinal(key)
        if not self._due and (known >= 0 or not self._ordinals):
            return known
        for position in self._fingerprints.take(fingerprint(key)):
            stretch = bisect_right(self._starts, position) - 1
            ordinal = self._ordinals[stretch] + position - self._starts[stretch]
            block = self._catalog.block_at(ordinal)
            place = ordinal - block.ordinal
            if block not in self._loaded and block.is_current(place):
                singles = self._singles.setdefault(block, [])
                if len(singles) < _SINGLES_FIRST:
                    singles.append(place)
                    self._due.append((block, [place]))
                else:
                    self._loaded.add(block)
                    self._due.append((block, [at for at in block.positions() if at not in singles]))
        # What fails to load stays due, or its keys would pass for new ones.
        while self._due:
            self._load(*self._due[-1], table)
            self._due.pop()
        return table.ordinal(key)

    def include(self, own: RunFrames, sink: FileSink) -> None:
        """Have the next `recall` digest what this run has written, none of it superseded."""
        sink.file.seek(0)
        self._reader = BlockReader(Source(sink.file), RecordsOnly(), self._catalog.limits)
        first, blocks = 0, []
        for kind, offset, end, count, _ in own.frames:
            if kind == BLOCK:
                place = (offset, end, count, first, self.stored + first)
                blocks.append(
                    Block(
                        *place,
                        len(self._catalog.bases),
                        own.start.run,
                        self.key,
                        False,
                        keyed_by=self.key,
                    )
                )
                first += count
        self._due += [(block, range(block.count)) for block in blocks]

    def _load(self, block: Block, places: Sequence[int], table: KeyTable) -> None:
        items = self._reader.items(block, places[-1] + 1)
        noted, sources, _ = self._reader.notes(block, items)
        keys = self._reader.key_bytes(block, [noted[at] for at in places])
        digests = Digests(items)
        for at, key in zip(places, keys, strict=True):
            table.put(key, block.ordinal + at, digests.of(items[at]), sources[at])

    def _close_last_run(self, sink: FileSink, level: int) -> None:
        """Give a killed run its index, so that nobody has to scan it again."""
        catalog = self._catalog
        run = catalog.runs[-1]
        if run.frames[-1].end != sink.origin:
            return
        out = RunFrames(sink, run.start, list(run.frames), level)
        out.class_names, out.linked = catalog.class_names, run.linked
        if run.start.key is not None:
            stretches = catalog.fingerprints_of(len(catalog.runs))
            out.add_fingerprints(b"".join(data for _, data in stretches))
        out.add_index(None, None)
        sink.origin = out.frames[-1].end


def _agreed_key(key: KeySource, catalog: Catalog) -> KeySource:
    if key is None:
        return catalog.key
    if key in catalog.keyed_by:
        return key
    if catalog.key is None and not catalog.blocks:
        return key
    theirs, ours = (
        "no key" if one is None else "computed keys" if one is True else f"the key field {one!r}"
        for one in (catalog.key, key)
    )
    raise ExportError(
        f"this file has {theirs}, so it cannot take a run with {ours}; to change that, "
        "copy it with `graphexport convert OLD NEW --key FIELD`"
    )
