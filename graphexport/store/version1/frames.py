"""Put the frames of version 1 together as runs: from a run's index, or one at a time."""

import struct
from dataclasses import dataclass, field

from graphexport.errors import FormatError
from graphexport.store.container.records import (
    BLOCK,
    INDEX,
    LATEST_TIME,
    SEEN,
    START,
    AnyRecord,
    Block,
    Index,
    Keys,
    Seen,
    Start,
)
from graphexport.store.container.runs import Frame, RunLayout
from graphexport.wire.frames import VALUE_FRAME

FRAME_ENTRY = struct.Struct("<BQI")
"""One frame in a run's index: its kind, its size and its count."""

_SMALLEST_FRAME = 16
_NO_START = Start(-1, 0, 0, None, 0)


@dataclass(slots=True)
class OldRun(RunLayout):
    """A run of version 1, or a lone value. `stored` counts lost blocks too, if a frame tells."""

    start: Start = _NO_START
    frames: list[Frame] = field(default_factory=list)
    linked: bool = False
    class_tables: list[bytes] = field(default_factory=list)
    index: Index | None = None
    is_headless: bool = False
    """Its start and its index are both lost, so `start` is a guess."""


def value_run(offset: int, end: int) -> OldRun:
    frames = [Frame(VALUE_FRAME, offset, end)]
    return OldRun(offset, end, ended=0, is_closed=True, holds_value=True, frames=frames)


def indexed_run(index: Index, offset: int, end: int) -> OldRun:
    _check_start(index, offset)
    if index.frames[:1] != b"S" or len(index.frames) % FRAME_ENTRY.size:
        raise FormatError("this run's index is invalid", offset=offset)
    entries = list(FRAME_ENTRY.iter_unpack(index.frames))
    place = offset - sum([size for _, size, _ in entries])
    run = OldRun(place, end, index.started, index.ended, is_closed=True, index=index)
    for kind, size, rows in entries:
        if size < _SMALLEST_FRAME or kind in (INDEX, VALUE_FRAME) or (kind == START and run.frames):
            raise FormatError("this run's index is invalid", offset=offset)
        run.frames.append(Frame(kind, place, place + size, rows, run.stored))
        place += size
        run.stored += rows if kind == BLOCK else 0
        run.unchanged += rows if kind == SEEN else 0
    run.frames.append(Frame(INDEX, offset, end, 0, run.stored))
    run.start, run.linked = Start(*index[:5]), index.linked
    run.class_tables = [index.classes] if index.classes else []
    return run


def add_frame(
    runs: list[RunLayout], damage: list[FormatError], frame: Frame, record: AnyRecord
) -> None:
    """Add a frame that a scan found to the last of `runs`, or begin a run with it."""
    if isinstance(record, Start):
        _check_start(record, frame.offset)
        runs.append(OldRun(frame.offset, frame.end, record.started, start=record, frames=[frame]))
        return
    run = runs[-1] if runs else None
    if not isinstance(run, OldRun) or run.is_closed or run.start.run != record.run:
        if not isinstance(record, Block | Seen | Index):
            raise FormatError("this frame belongs to no run", offset=frame.offset)
        damage.append(FormatError("the start of this frame's run is lost", offset=frame.offset))
        start = _NO_START._replace(run=record.run)
        run = OldRun(frame.offset, frame.end, start=start, is_headless=True)
    rows = record.size if isinstance(record, Block | Seen | Keys) else 0
    if rows >> 32:
        raise FormatError("this frame's count is invalid", offset=frame.offset)
    frame = frame._replace(rows=rows, first=run.stored)
    if isinstance(record, Block):
        frame = _add_block(damage, run, frame, record)
    elif isinstance(record, Index):
        _add_index(damage, run, frame, record)
    if not run.frames:
        runs.append(run)
    run.frames.append(frame)
    run.end = frame.end
    run.unchanged += rows if frame.kind == SEEN else 0


def _check_start(record: Start | Index, offset: int) -> None:
    ended = record.ended if isinstance(record, Index) else None
    if record.key is False or max(record.started, ended or 0) > LATEST_TIME:
        raise FormatError("this run's key or time is invalid", offset=offset)


def _add_block(damage: list[FormatError], run: OldRun, frame: Frame, record: Block) -> Frame:
    if run.is_headless:
        run.start = run.start._replace(key=record.key)
    if not run.stored <= record.first < 1 << 40 or record.key != run.start.key:
        raise FormatError("this block does not fit its run", offset=frame.offset)
    if lost := record.first - run.stored:
        reason = f"{lost:,} items before this block are lost"
        damage.append(FormatError(reason, offset=frame.offset))
    run.stored = record.first + record.size
    run.linked |= record.aliases is not None
    run.class_tables += [record.classes] if record.classes else []
    return frame._replace(first=record.first)


def _add_index(damage: list[FormatError], run: OldRun, frame: Frame, index: Index) -> None:
    indexed = indexed_run(index, frame.offset, frame.end)
    if run.is_headless:
        run.start, run.is_headless = indexed.start, False
    if (run.start, run.frames, run.linked) != (indexed.start, indexed.frames[:-1], index.linked):
        damage.append(FormatError("this index does not match its run", offset=frame.offset))
    run.stored = max(run.stored, indexed.stored)
    run.class_tables += indexed.class_tables
    run.index, run.is_closed = index, True
    run.started, run.ended = index.started, index.ended
