"""Find a file's runs and frames: from the index that ends each run, or else by a scan."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import cython

from graphexport.errors import FormatError
from graphexport.store.framing import unpack_record
from graphexport.store.records import (
    BLOCK,
    END,
    FRAME_ENTRY,
    KEYS,
    SEEN,
    START,
    AnyRecord,
    End,
    Items,
    Keys,
    Seen,
    Start,
)
from graphexport.store.source import Source
from graphexport.wire.frames import (
    CHECK_SIZE,
    SIGNATURE,
    VALUE_FRAME,
    CutShortError,
    check_signature,
)

_LATEST_TIME = 250_000_000_000_000_000
"""Microseconds since 1970, in the year 9892."""

_USUAL_INDEX = 512
"""Bytes that hold the whole index of a short run, which one read then finds and fetches."""

_SMALLEST_FRAME = 16
_new = cython.declare(object, tuple.__new__)
"""Makes a named tuple in a third of the time that calling its class takes."""

_KIND_NAMES = {
    VALUE_FRAME: "value",
    START: "start",
    BLOCK: "block",
    SEEN: "seen",
    KEYS: "keys",
    END: "index",
}


class Frame(NamedTuple):
    kind: int
    offset: int
    end: int
    rows: int = 0
    """Items in a block, or entries in a frame of sightings or of fingerprints."""
    first: int = 0
    """Items that its run stored before it."""

    @property
    def name(self) -> str:
        return _KIND_NAMES.get(self.kind, "unknown")

    @property
    def size(self) -> int:
        return self.end - self.offset


@dataclass(slots=True)
class RunLayout:
    start: Start
    frames: list[Frame] = field(default_factory=list)
    stored: int = 0
    """Counts the items of lost blocks too, where a later frame tells of them."""
    linked: bool = False
    class_tables: list[bytes] = field(default_factory=list)
    end: End | None = None
    headless: bool = False
    """Its start and its index are both lost, so `start` is a guess."""

    @property
    def holds_value(self) -> bool:
        return self.frames[0].kind == VALUE_FRAME

    @property
    def closed(self) -> bool:
        return self.end is not None or self.holds_value


@dataclass(slots=True)
class Layout:
    runs: list[RunLayout] = field(default_factory=list)
    damage: list[FormatError] = field(default_factory=list)
    cut: FormatError | None = None
    """How the last run is cut short, if it is."""
    whole: int = 0
    """Where an incomplete last frame starts; otherwise the size of the file."""


def read_layout(source: Source) -> Layout:
    """Walk back through the indexes, and scan only the runs that have none."""
    layout = Layout(whole=source.size)
    floor = _read_leading_values(source, layout)
    if source.read(floor, floor + len(SIGNATURE)) != SIGNATURE and not 0 < floor == source.size:
        return scan_layout(source)
    stop, later_runs = source.size, []
    while stop > floor:
        if run := _indexed_run(source, floor, stop):
            later_runs.append(run)
            stop = run.frames[0].offset
            continue
        start = source.rfind(SIGNATURE + bytes([START]), floor, stop)
        part = _scan(source, start, stop, Layout())
        if part.damage:
            return scan_layout(source)
        if stop == source.size:
            layout.cut, layout.whole = part.cut, part.whole
        later_runs += reversed(part.runs)
        stop = start
    layout.runs += reversed(later_runs)
    return layout


def scan_layout(source: Source) -> Layout:
    """Check every frame, and keep those that are sound."""
    layout = _scan(source, 0, source.size, Layout())
    if not source.size:
        layout.cut = FormatError("the file is empty", offset=0)
    elif layout.damage and not layout.runs:
        check_signature(source.read(0, len(SIGNATURE)))
    return layout


def index_of(frames: list[Frame]) -> bytes:
    return b"".join(FRAME_ENTRY.pack(frame.kind, frame.size, frame.rows) for frame in frames)


def _read_leading_values(source: Source, layout: Layout) -> int:
    """Return where they end. A value may hold signatures, so no search may enter it."""
    start = 0
    while start < (end := _value_end(source, start, source.size)) <= source.size:
        _add_value(layout, start, end)
        start = end
    return start


def _value_end(source: Source, start: int, stop: int) -> int:
    """Where the value frame at `start` says that it ends; or `start`, if there is none."""
    try:
        kind, end = source.header(start, stop)
    except FormatError:
        return start
    return end if kind == VALUE_FRAME else start


def _add_value(layout: Layout, start: int, end: int) -> None:
    layout.runs.append(RunLayout(Start(-1, 0, 0, None, 0), [Frame(VALUE_FRAME, start, end)]))


def _indexed_run(source: Source, floor: int, stop: int) -> RunLayout | None:
    """The run that ends at `stop`, if a sound index does."""
    offset = max(floor, stop - _USUAL_INDEX)
    try:
        tail: bytes = source.read(offset, stop)
        if (found := tail.rfind(SIGNATURE)) >= 0:
            offset += found
            end = unpack_record(tail[found:], offset)
        else:
            offset = source.rfind(SIGNATURE, floor, stop)
            end = source.record(offset, stop)
        run = _from_index(end, offset, stop) if type(end) is End else None
    except FormatError:
        return None
    return run if run is not None and run.frames[0].offset >= floor else None


def _from_index(end: End, offset: int, stop: int) -> RunLayout:
    _check_start(end, offset)
    if end.frames[:1] != b"S" or len(end.frames) % FRAME_ENTRY.size:
        raise FormatError("this run's index is invalid", offset=offset)
    entries: list[Any] = list(FRAME_ENTRY.iter_unpack(end.frames))
    place = offset - sum([entry[1] for entry in entries])
    frames: list[Frame] = []
    stored: int = 0
    for kind, size, rows in entries:
        if size < _SMALLEST_FRAME or kind in (END, VALUE_FRAME) or (kind == START and frames):
            raise FormatError("this run's index is invalid", offset=offset)
        frames.append(_new(Frame, (kind, place, place + size, rows, stored)))
        place += size
        stored += rows if kind == BLOCK else 0
    frames.append(_new(Frame, (END, offset, stop, 0, stored)))
    tables = [end.classes] if end.classes else []
    return RunLayout(_new(Start, end[:5]), frames, stored, end.linked, tables, end)


def _check_start(record: Start | End, offset: int) -> None:
    ended = record.ended if isinstance(record, End) else None
    if record.key is False or max(record.started, ended or 0) > _LATEST_TIME:
        raise FormatError("this run's key or time is invalid", offset=offset)


def _pieces(source: Source, start: int, stop: int) -> Iterator[tuple[int, int, int, Any]]:
    """Split a range at each signature outside a value. Yield each piece's kind and extent, and its
    record or its error; a sound value has None."""
    while start < stop:
        if (end := _value_end(source, start, stop)) > start:
            yield VALUE_FRAME, start, min(end, stop), _value_fault(source, start, end, stop)
            start = end
            continue
        limit = source.find(SIGNATURE, start + 1, stop)
        while start < limit:
            try:
                kind, end, content = _read_piece(source, start, limit)
            except FormatError as error:
                kind, end, content = 0, limit, _zeroed_tail(source, start, limit) or error
            yield kind, start, end, content
            start = end


def _read_piece(source: Source, start: int, limit: int) -> tuple[int, int, Any]:
    kind, end = source.header(start, limit)
    return kind, end, source.record(start, min(end, limit))


def _value_fault(source: Source, start: int, end: int, stop: int) -> FormatError | None:
    if end > stop:
        return FormatError(f"the file ends {end - stop} bytes before its value does", offset=stop)
    try:
        source.payload(start, end)
    except FormatError as error:
        return error
    return None


def _zeroed_tail(source: Source, start: int, limit: int) -> CutShortError | None:
    """After a power cut, a file may have its new length but zeros in place of its last bytes."""
    end = source.end_before_zeros(start, limit)
    # Fewer zeros than a check has could be one flipped bit in a frame that was written whole.
    if end > start and limit - end < CHECK_SIZE:
        return None
    try:
        _read_piece(source, start, end)
    except CutShortError:
        return CutShortError(f"the file ends in {limit - end:,} zeros", offset=end)
    except FormatError:
        pass
    return None


def _scan(source: Source, start: int, stop: int, layout: Layout) -> Layout:
    torn: FormatError | None = None
    layout.whole = stop
    for kind, offset, end, content in _pieces(source, start, stop):
        if isinstance(content, CutShortError):
            torn = torn or content
            layout.whole = offset
            continue
        # A kill tears only the last frame of a run.
        if torn and kind not in (START, VALUE_FRAME):
            fault = FormatError("the next frame starts inside this one", offset=torn.offset)
            layout.damage.append(fault)
        torn, layout.whole = None, stop
        try:
            if isinstance(content, FormatError):
                raise content
            if kind == VALUE_FRAME:
                _add_value(layout, offset, end)
            else:
                _add_frame(layout, Frame(kind, offset, end), content)
        except FormatError as error:
            layout.damage.append(error)
    layout.cut = torn
    if not torn and layout.runs and not layout.runs[-1].closed:
        layout.cut = FormatError("the file ends before its last run does", offset=stop)
    return layout


def _add_frame(layout: Layout, frame: Frame, record: AnyRecord) -> None:
    run = layout.runs[-1] if layout.runs else None
    if isinstance(record, Start):
        _check_start(record, frame.offset)
        layout.runs.append(RunLayout(record, [frame]))
        return
    if run is None or run.closed or run.start.run != record.run:
        if not isinstance(record, Items | Seen | End):
            raise FormatError("this frame belongs to no run", offset=frame.offset)
        layout.damage.append(
            FormatError("the start of this frame's run is lost", offset=frame.offset)
        )
        run = RunLayout(Start(record.run, 0, 0, None, 0), headless=True)
    rows = record.size if isinstance(record, Items | Seen | Keys) else 0
    if rows >> 32:
        raise FormatError("this frame's count is invalid", offset=frame.offset)
    frame = frame._replace(rows=rows, first=run.stored)
    if isinstance(record, Items):
        frame = _add_block(layout, run, frame, record)
    elif isinstance(record, End):
        _add_end(layout, run, frame, record)
    if not run.frames:
        layout.runs.append(run)
    run.frames.append(frame)


def _add_block(layout: Layout, run: RunLayout, frame: Frame, record: Items) -> Frame:
    if run.headless:
        run.start = run.start._replace(key=record.key)
    if not run.stored <= record.first < 1 << 40 or record.key != run.start.key:
        raise FormatError("this block does not fit its run", offset=frame.offset)
    if record.first > run.stored:
        lost = record.first - run.stored
        layout.damage.append(
            FormatError(f"{lost:,} items before this block are lost", offset=frame.offset)
        )
    run.stored = record.first + record.size
    run.linked |= record.aliases is not None
    run.class_tables += [record.classes] if record.classes else []
    return frame._replace(first=record.first)


def _add_end(layout: Layout, run: RunLayout, frame: Frame, end: End) -> None:
    indexed = _from_index(end, frame.offset, frame.end)
    if run.headless:
        run.start, run.headless = indexed.start, False
    if (run.start, run.frames, run.linked) != (indexed.start, indexed.frames[:-1], end.linked):
        layout.damage.append(FormatError("this index does not match its run", offset=frame.offset))
    run.stored = max(run.stored, indexed.stored)
    run.class_tables += indexed.class_tables
    run.end = end
