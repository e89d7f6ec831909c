"""Write the frames of one run.

This module is compiled, so Ctrl-C can strike only in the calls that leave it. Each method makes
those calls first and then updates its state, so an interrupted one can simply be called again.
An update can still run out of memory half way; the run then ends as if it had been killed.
"""

import errno
from array import array
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

import cython

from graphexport.codec.encode.blocks import BlockWriter
from graphexport.errors import StoreError
from graphexport.limits import Limits
from graphexport.store.framing import pack_record
from graphexport.store.keys import field_of
from graphexport.store.layout import Frame, index_of
from graphexport.store.records import (
    BLOCK,
    END,
    KEYS,
    SEEN,
    START,
    AnyRecord,
    End,
    Items,
    Keys,
    Seen,
    Start,
    pack_table,
)
from graphexport.store.sinks import Sink
from graphexport.store.tables import FINGERPRINT_SIZE, KeyTable, fingerprint

_KEYS_A_FRAME = 32_768
_SIGHTINGS_A_FRAME = cython.declare(cython.Py_ssize_t, 131_072)
_NOTE_BYTES = cython.declare(cython.Py_ssize_t, 1 << 24)
"""Of keys and sources, to hold before they are written."""


class RunFrames:
    """The frames that a run has in its file, and what its index will say of them."""

    def __init__(self, sink: Sink, start: Start, frames: list[Frame], level: int) -> None:
        self.sink, self.start, self.frames, self.level = sink, start, frames, level
        self.class_names: set[str] = set()
        self.linked = False

    def append(self, kind: int, record: AnyRecord, rows: int = 0) -> None:
        data = pack_record(record)
        offset = self.frames[-1].end if self.frames else self.sink.origin
        frame = Frame(kind, offset, offset + len(data), rows)
        self.sink.write(data, offset)
        self.frames.append(frame)

    def count(self, kind: int) -> int:
        return sum([frame.rows for frame in self.frames if frame.kind == kind])

    def add_fingerprints(self, data: Any) -> None:
        """Write those of the run's fingerprints that are not in the file yet."""
        step = _KEYS_A_FRAME * FINGERPRINT_SIZE
        for start in range(self.count(KEYS) * FINGERPRINT_SIZE, len(data), step):
            part = bytes(data[start : start + step])
            rows = len(part) // FINGERPRINT_SIZE
            self.append(KEYS, Keys(self.start.run, rows, part), rows)

    def add_index(self, ended: int | None, replaced: Iterable[int] | None) -> None:
        """`replaced` is None unless it has every ordinal that earlier indexes lack."""
        table = None
        if replaced is not None:
            gaps = _gaps(sorted(replaced))
            table = pack_table([gaps], self.level) if gaps else b""
        classes = self.class_table(self.class_names)
        index = index_of(self.frames)
        self.append(END, End(*self.start, ended, index, classes, self.linked, table))

    def class_table(self, names: set[str]) -> bytes | None:
        return pack_table([sorted(names)], self.level) if names else None


@cython.cclass
class RunWriter:
    """Collects items and sightings, and writes them out a frame at a time."""

    out: Any = cython.declare(object, visibility="readonly")
    blocks: Any = cython.declare(object, visibility="readonly")
    ordinal: cython.longlong = cython.declare(cython.longlong, visibility="readonly")
    """Of the next item."""
    _add: Any
    _key_field: Any
    _serializes: cython.bint
    _table: Any
    _fingerprints: bytearray
    _replaced: Any

    _firsts: list[int]
    """For each block, the open one too, how many items the run stored before it."""
    _count: cython.Py_ssize_t
    """Items in the open block."""
    _notes: list[list[Any]]
    """Keys, sources and times for the open block; each ends at its last item that has one."""
    _note_bytes: cython.Py_ssize_t
    _finished: Any
    """The open block, from its end until it is in the file."""
    _updating: cython.bint
    """Set during an update of this state, and so for good once one has failed."""
    _seen: Any
    _seen_sources: list[Any]
    _seen_times: list[Any]

    def __init__(
        self,
        sink: Sink,
        start: Start,
        level: int,
        limits: Limits,
        table: KeyTable,
        stand_ins: Any = None,
    ) -> None:
        self.blocks = BlockWriter(level, limits, stand_ins)
        self._serializes = stand_ins is not None
        self.out = RunFrames(sink, start, [], level)
        self.ordinal = start.base
        self._add, self._table = self.blocks.add, table
        self._key_field = start.key if isinstance(start.key, str) else None
        self._fingerprints, self._replaced = bytearray(), array("q")
        self._firsts, self._notes = [0], [[], [], []]
        self._seen, self._seen_sources, self._seen_times = array("q"), [], []
        self.out.append(START, start)

    def store(self, item: Any, source: Any, time: Any) -> None:
        """Store an item that has no key. If this fails, it leaves no trace."""
        self._make_room()
        self._add(item)
        self._updating = True
        self._added(None, source, time)

    def store_keyed(
        self, item: Any, key: Any, data: bytes, digest: bytes | None, source: Any, time: Any
    ) -> None:
        """Store a new version of `key`, whose canonical bytes are `data`."""
        self._make_room()
        self._table.reserve()
        noted = key
        if self._key_field is not None and (type(key) is str or type(key) is int):
            stored = field_of(item, self._key_field, self._serializes)
            noted = None if type(stored) is type(key) and stored == key else key
        self._add(item)
        self._updating = True
        earlier: cython.longlong = self._table.put(data, self.ordinal, digest, source)
        if earlier >= 0:
            self._replaced.append(earlier)
        self._fingerprints += fingerprint(data)
        self._note_bytes += 0 if noted is None else len(data)
        is_key = type(source) is str and type(key) is str and source == key
        self._added(noted, True if is_key else source, time)

    def see(self, ordinal: int, source: Any, time: Any) -> None:
        """Record that a stored item came again. A source of True is the stored one."""
        if len(self._seen_times) >= _SIGHTINGS_A_FRAME or self._note_bytes >= _NOTE_BYTES:
            self.drain()
        self._check_whole()
        self._updating = True
        self._seen.append(ordinal)
        self._seen_sources.append(source)
        self._seen_times.append(time)
        self._note_bytes += _weight(source)
        self._updating = False

    def supersede(self, ordinals: Iterable[int]) -> None:
        """Have the index name superseded items that no earlier index does."""
        self._replaced.extend(ordinals)

    def is_empty(self) -> bool:
        return len(self.out.frames) == 1 and not self._count and not self._seen

    def drain(self) -> None:
        """Hand everything to the sink. Sightings go last, since they may name this block."""
        self._check_whole()
        self._write_block()
        if self._seen:
            order = sorted(range(len(self._seen)), key=self._seen.__getitem__)
            gaps = _gaps([self._seen[row] for row in order])
            sources = [self._seen_sources[row] for row in order]
            times = [self._seen_times[row] for row in order]
            table = pack_table([gaps, sources, times], self.out.level)
            self.out.append(SEEN, Seen(self.out.start.run, len(gaps), table), len(gaps))
            self._updating = True
            self._seen, self._seen_sources, self._seen_times = array("q"), [], []
            self._updating = False
        self._note_bytes = 0

    def end(self, ended: int | None) -> None:
        self.drain()
        self.out.add_fingerprints(self._fingerprints)
        self.out.add_index(ended, None if self.out.start.key is None else self._replaced)

    def salvage(self) -> None:
        """After `end` has failed, leave the file readable if there is any way to."""
        with suppress(OSError, ValueError):
            if len(self.out.frames) == 1:
                self.out.sink.discard()
            elif self.out.frames[-1].kind != END and not self._updating:
                self.out.add_index(None, None)

    @cython.cfunc
    def _check_whole(self) -> cython.int:
        if self._updating:
            raise StoreError(errno.ENOMEM, "memory ran out in a write, so this run cannot go on")
        return 0

    @cython.cfunc
    def _make_room(self) -> cython.int:
        self._check_whole()
        # A full block waits for the next item, so that a write fails before it has any effect.
        if self._note_bytes >= _NOTE_BYTES:
            self.drain()
        elif self._finished is not None or self.blocks.full:
            self._write_block()
        return 0

    @cython.cfunc
    def _added(self, key: Any, source: Any, time: Any) -> cython.int:
        if key is not None:
            _pad(self._notes[0], self._count).append(key)
        if source is not None:
            _pad(self._notes[1], self._count).append(source)
            self._note_bytes += _weight(source)
        if time is not None:
            _pad(self._notes[2], self._count).append(time)
        self._count += 1
        self.ordinal += 1
        self._updating = False
        return 0

    def _write_block(self) -> None:
        if not self._count:
            return
        if self._finished is None:
            self._finished = self.blocks.finish()
        block, out, first = self._finished, self.out, self._firsts[-1]
        aliases = notes = None
        if block.aliases:
            nodes, home_blocks, homes = map(list, zip(*block.aliases, strict=True))
            firsts = [self._firsts[number] for number in home_blocks]
            aliases = pack_table([nodes, firsts, homes], out.level)
        if any(self._notes):
            notes = pack_table([_pad(column, self._count) for column in self._notes], out.level)
        names = set(block.class_names) - out.class_names
        head = (out.start.run, self._count, first, out.start.key, out.class_table(names))
        out.append(BLOCK, Items(*head, aliases, notes, block.payload), self._count)
        self._updating = True
        out.class_names |= names
        out.linked |= aliases is not None
        self._firsts.append(first + self._count)
        self._count, self._notes, self._finished = 0, [[], [], []], None
        self._updating = False
        if not self._seen:
            self._note_bytes = 0


@cython.cfunc
def _pad(column: list[Any], size: cython.Py_ssize_t) -> list[Any]:
    if len(column) < size:
        column.extend([None] * (size - len(column)))
    return column


@cython.cfunc
def _weight(source: Any) -> cython.Py_ssize_t:
    if type(source) is str:
        return len(source)
    return 1024 if type(source) is dict else 0


def _gaps(ordinals: list[int]) -> list[int]:
    return ordinals[:1] + [later - earlier for earlier, later in pairwise(ordinals)]
