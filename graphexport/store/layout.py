"""Find a file's runs: from the frame that ends each, or else by a scan."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from graphexport.errors import FormatError
from graphexport.store.container.pieces import pieces, value_end
from graphexport.store.container.records import COMMIT, ENDS, START, AnyRecord, Commit, Index
from graphexport.store.container.runs import (
    CommitRun,
    Frame,
    NewerFormatError,
    RunLayout,
    check_commit,
    run_of,
)
from graphexport.store.container.source import Source
from graphexport.store.version1.frames import add_frame, indexed_run, value_run
from graphexport.wire.frames import (
    SIGNATURE,
    SIGNATURE_1,
    SIGNATURES,
    VALUE_FRAME,
    CutShortError,
    check_signature,
)


@dataclass(slots=True)
class Layout:
    runs: list[RunLayout] = field(default_factory=list)
    damage: list[FormatError] = field(default_factory=list)
    cut: FormatError | None = None
    """How the last run is cut short, if it is."""
    whole: int = 0
    """Where what a kill left incomplete starts; otherwise the size of the file."""


def read_layout(source: Source, every_run: bool = False) -> Layout:
    """Walk back from the end. Unless `every_run`, leave out the runs that a directory sums up."""
    floor, values = 0, []
    while floor < (end := value_end(source, floor, source.size)) <= source.size:
        values.append(value_run(floor, end))  # A value may hold signatures, so no search enters it.
        floor = end
    if (
        source.read(floor, floor + len(SIGNATURE)) not in SIGNATURES
        and not 0 < floor == source.size
    ):
        return scan_layout(source)
    layout, stop = Layout(whole=source.size), source.size
    while stop > floor:
        if run := _run_ending_at(source, floor, stop):
            found = [run]
        else:
            part = _scan(source, _last_start(source, floor, stop), stop)
            if part.damage or not part.runs:
                return scan_layout(source)
            if stop == source.size:
                layout.cut, layout.whole = part.cut, part.whole
            found = part.runs
        layout.runs += reversed(found)
        first = found[0]
        is_summed_up = isinstance(first, CommitRun) and first.has_full_directory and not every_run
        stop = first.origin if is_summed_up else first.offset  # type: ignore[attr-defined]
    layout.runs += reversed([run for run in values if run.offset < stop])
    layout.runs.reverse()
    return layout


def scan_layout(source: Source) -> Layout:
    """Check every frame, and keep those that are sound."""
    layout = _scan(source, 0, source.size)
    if not source.size:
        layout.cut = FormatError("the file is empty", offset=0)
    elif layout.damage and not layout.runs:
        check_signature(source.read(0, len(SIGNATURE)))
    return layout


def _run_ending_at(source: Source, floor: int, stop: int) -> RunLayout | None:
    """The run whose last frame ends at `stop`, if that frame is sound."""
    offset = source.last_signature(floor, stop)
    run: RunLayout | None = None
    try:
        record = source.record(offset, stop)
        if type(record) is Index:
            run = indexed_run(record, offset, stop)
        elif type(record) is Commit and record.flags & ENDS and record.origin <= offset:
            check_commit(record, offset)
            run = run_of(Frame(COMMIT, offset, stop), record)
            run.add(Frame(COMMIT, offset, stop), record)
    except FormatError:
        return None
    return run if run is not None and run.offset >= floor else None


def _last_start(source: Source, floor: int, stop: int) -> int:
    """Where the last run before `stop` starts, by the word of its last sound frame."""
    end = stop
    for _ in range(2):  # The very last frame may be torn.
        offset = source.last_signature(floor, end)
        record = next(pieces(source, offset, end), (None, None))[1]
        if type(record) is Commit:
            return max(offset - record.start, floor)
        if not isinstance(record, FormatError):
            break
        end = offset
    return source.rfind((SIGNATURE_1 + bytes([START]),), floor, stop)


def _scan(source: Source, start: int, stop: int) -> Layout:
    layout = Layout(whole=stop)
    torn: FormatError | None = None
    for frame, content in pieces(source, start, stop):
        if isinstance(content, CutShortError):
            torn, layout.whole = torn or content, frame.offset
            continue
        # A kill tears only the last frame of a run.
        if torn and not _starts_run(frame, content):
            fault = FormatError("the next frame starts inside this one", offset=torn.offset)
            layout.damage.append(fault)
        torn, layout.whole = None, stop
        try:
            _add(layout, frame, content)
        except NewerFormatError:
            raise
        except FormatError as error:
            layout.damage.append(error)
    last = layout.runs[-1] if layout.runs else None
    if last and not last.is_closed:
        torn = torn or FormatError("the file ends before its last run does", offset=stop)
    if isinstance(last, CommitRun) and last.unconfirmed:
        layout.whole = last.unconfirmed[0][0].offset
    layout.cut = torn
    layout.runs = [run for run in layout.runs if not isinstance(run, CommitRun) or run.commits]
    if layout.damage:
        layout.runs = list(_with_lost_runs(layout.runs))
    return layout


def _with_lost_runs(runs: list[RunLayout]) -> Iterator[RunLayout]:
    """An empty run stands for each that damage has taken, so that the others keep their numbers."""
    last: RunLayout | None = None
    for run in runs:
        if isinstance(run, CommitRun):
            follows = isinstance(last, CommitRun) and last.origin == run.origin
            known = last.number if follows else 0 if last is None else run.number  # type: ignore[union-attr]
            start = last.end if last else 0
            if run.number - known <= run.offset - start:
                for number in range(known + 1, run.number):
                    yield CommitRun(start, start, is_closed=True, number=number, origin=run.origin)
        yield (last := run)


def _starts_run(frame: Frame, content: object) -> bool:
    return frame.kind in (START, VALUE_FRAME) or (type(content) is Commit and not content.start)


def _add(layout: Layout, frame: Frame, content: AnyRecord | FormatError | None) -> None:
    if isinstance(content, FormatError):
        raise content
    if content is None:
        layout.runs.append(value_run(frame.offset, frame.end))
    elif isinstance(content, Commit):
        _add_commit(layout, frame, content)
    else:
        add_frame(layout.runs, layout.damage, frame, content)


def _add_commit(layout: Layout, frame: Frame, commit: Commit) -> None:
    check_commit(commit, frame.offset)
    run = layout.runs[-1] if layout.runs else None
    if commit.origin > frame.offset:
        reason = "the file has lost some of what came before this frame"
        layout.damage.append(FormatError(reason, offset=frame.offset))
    if not isinstance(run, CommitRun) or not run.takes(frame, commit):
        if commit.start:
            reason = "the start of this frame's run is lost"
            layout.damage.append(FormatError(reason, offset=frame.offset))
        run = run_of(frame, commit)
        layout.runs.append(run)
    run.add(frame, commit)
