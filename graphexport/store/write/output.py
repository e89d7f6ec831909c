"""Add commits to a file, and read it back as it grows."""

from dataclasses import replace
from typing import IO, Any

from graphexport.limits import Limits
from graphexport.store.changes import LABEL, POINTER, Change
from graphexport.store.container.directory import Page, pack_directory
from graphexport.store.container.framing import pack_commit
from graphexport.store.container.records import (
    COMMIT,
    CONTINUES,
    ENDS,
    FINGERPRINTS,
    FULL,
    GRAPH,
    LINKED,
    Commit,
    KeySource,
)
from graphexport.store.container.runs import Frame
from graphexport.store.container.sinks import FileSink, Sink
from graphexport.store.container.source import Source
from graphexport.store.container.tables import pack_table
from graphexport.store.layout import Layout, read_layout, scan_layout
from graphexport.store.read.catalog import Catalog, refusal
from graphexport.store.read.pages import Pages

_SMALL_FRAME = 1 << 15
"""Opening a file reads the last frame of each recent run, so a larger one does not end a run."""
_RUNS_BETWEEN_DIRECTORIES = 8
_PAGES_A_RUN = 4
"""A full directory waits until it costs each run since the last one no more pages than this."""


class _Draft(Source):
    """A file, followed by the frames that are not in it yet."""

    def __init__(self, file: Any) -> None:
        super().__init__(file)
        self.written, self.tail = self.size, bytearray()

    def _read_some(self, offset: int, size: int) -> bytes:
        if offset < self.written:
            return super()._read_some(offset, min(size, self.written - offset))
        return bytes(self.tail[offset - self.written : offset - self.written + size])


class Output:
    """Commits gather in memory until `push`, so a write that fails can be tried again."""

    def __init__(self, sink: Sink, limits: Limits, level: int) -> None:
        self.sink, self.limits, self.level = sink, limits, level
        self._copy: IO[bytes] | None = None if isinstance(sink, FileSink) else _temporary_file()
        """What has gone to a handle, which cannot be read."""
        self.source = source = _Draft(sink.file if isinstance(sink, FileSink) else self._copy)
        layout = read_layout(source) if source.size else Layout()
        if layout.damage:
            raise refusal(source, layout, limits)
        sink.origin = source.size = source.written = layout.whole
        self.catalog = Catalog(source, layout, limits)
        self.pages = Pages(self.catalog.chains)
        self.lists_all = bool(layout.runs) and not layout.runs[-1].is_closed
        """Whether this run is to end with a full directory, whatever that costs."""
        self.is_grouping = False
        """Whether the commits count only once `end_group` is called."""
        self._last: tuple[Frame, Commit] | None = None
        """The last commit, while it can still be amended."""
        self._unapplied: tuple[Frame, Commit] | None = None
        self._before_last: Page | None = None

    def start_run(self, key: KeySource, started: int) -> None:
        self.key, self.stored, self.unchanged = key, 0, 0
        self._start, self._started = self.offset, started
        self._touched: set[int] = set()
        self._new_names: set[str] = set()
        self.catalog.runs += 1
        self._last = None

    @property
    def offset(self) -> int:
        """Of the next commit."""
        return self.source.size

    def touched(self) -> list[Page]:
        """The pages that this run has changed."""
        return [self.catalog.pages[birth] for birth in sorted(self._touched)]

    def add_change(
        self, page: Page | None, change: Change, names: Any = (), parent: int | None = None
    ) -> Page:
        """Change `page`, or start one. It builds on its last frame, or on `parent` unless -1."""
        offset = self.offset
        birth = page.birth if page else offset
        parent = (page.head if page else -1) if parent is None else parent
        back = offset - parent if parent >= 0 else 0
        flags = change.flags | (page.marks & (GRAPH | LINKED if back else GRAPH) if page else 0)
        if any(kind in (LABEL, POINTER) for _, kind, _ in change.mentions):
            flags |= LINKED
        dead = len(change.dead) + (page.slots - page.live if page else 0)
        names = set(names) - self.catalog.class_names
        commit = self._commit(flags)._replace(
            page=offset - birth,
            parent=back,
            slots=change.slots,
            live=change.slots - dead if change.live is None else change.live,
            payload=change.payload,
            table=change.table(offset, self.level),
            notes=change.notes,
            key=None if back else page.key if page else self.key,
            classes=pack_table([sorted(names)], self.level),
        )
        self._new_names |= names
        self._append(commit, page)
        return self.catalog.pages[birth]

    def add_fingerprints(self, page: Page, data: bytes) -> None:
        commit = self._commit(FINGERPRINTS)._replace(page=self.offset - page.birth, parent=0)
        self._append(commit._replace(slots=page.slots, live=page.live, payload=data), page)

    def add_directory(self) -> None:
        """List every page, which makes the file one segment."""
        self.lists_all = True
        directory = self._directory(self.offset, list(self.catalog.pages.values()))
        self._append(self._commit(FULL)._replace(directory=directory), None)

    def end_group(self) -> None:
        if self._last is not None and self._last[1].flags & CONTINUES:
            frame, commit = self._last
            self._put(frame.offset, commit._replace(flags=commit.flags & ~CONTINUES))
        self.is_grouping = False

    def end_run(self, ended: int | None) -> None:
        """The last commit says so itself, if it is small and not yet written."""
        self.settle()
        self.is_grouping = False
        catalog, since = self.catalog, self.catalog.runs_since_full + 1
        is_due = since >= _RUNS_BETWEEN_DIRECTORIES and len(catalog.pages) <= _PAGES_A_RUN * since
        self.lists_all |= is_due
        pages = {
            at: catalog.pages[at] for at in (catalog.pages if self.lists_all else self._touched)
        }
        offset, commit = self.offset, self._commit(0)
        if self._last and self._last[0].size <= _SMALL_FRAME and self._last[1].page is not None:
            offset, commit = self._last[0].offset, self._last[1]
            self._undo_last(pages, offset - (commit.page or 0))
        is_bare = not (pages or self.lists_all) and catalog.key == self.key
        is_bare = is_bare and (commit.classes is not None or not self._new_names)
        commit = commit._replace(
            flags=commit.flags & ~CONTINUES | ENDS | FULL * self.lists_all,
            stored=self.stored,
            unchanged=self.unchanged,
            duration=None if ended is None else max(ended - self._started, 0),
            directory=None if is_bare else self._directory(offset, list(pages.values())),
        )
        self._put(offset, commit)
        catalog.key = self.key if catalog.key is None else catalog.key
        catalog.runs_since_full, self.lists_all = 0 if self.lists_all else since, False
        self._last = None

    def push(self, everything: bool = True) -> None:
        """Hand the commits to the sink. Unless `everything`, keep one that may yet be amended."""
        source, last = self.source, self._last
        keeps = last and (self.is_grouping or (not everything and last[0].size <= _SMALL_FRAME))
        stop = last[0].offset if last and keeps else source.size
        if stop > source.written:
            data = bytes(source.tail[: stop - source.written])
            if self._copy is not None:
                self._copy.seek(source.written)
                self._copy.write(data)
            self._last = last if keeps else None
            self.sink.write(data, source.written)
            source.tail, source.written = source.tail[len(data) :], stop

    def settle(self) -> None:
        """Have the catalog take in the last commit, even if Ctrl-C struck on the first try."""
        if self._unapplied is not None:
            frame, commit = self._unapplied
            self.catalog.apply(frame, commit)
            if commit.page is not None:
                self._touched.add(frame.offset - commit.page)
            self._unapplied = None

    def salvage(self) -> None:
        """End the run with what has reached the sink, or take it back if that is nothing."""
        source = self.source
        source.size, source.tail = source.written, bytearray()
        layout = scan_layout(source) if source.written > self._start else Layout()
        if not layout.runs or layout.runs[-1].offset != self._start:
            self.sink.discard()
        elif not (run := layout.runs[-1]).is_closed:
            source.size = source.written = layout.whole
            self.catalog, self._last, self._unapplied = (
                Catalog(source, layout, self.limits),
                None,
                None,
            )
            self.stored, self.unchanged, self.lists_all = run.stored, run.unchanged, True
            self.end_run(None)
            self.push()

    def close(self) -> None:
        if self._copy is not None:
            self._copy.close()

    def _commit(self, flags: int) -> Commit:
        flags |= CONTINUES * self.is_grouping
        place = (self.catalog.runs, self.offset, self.offset - self._start)
        return Commit(*place, flags, self._started, self.stored, self.unchanged)

    def _append(self, commit: Commit, page: Page | None) -> None:
        offset = self.offset
        was_touched = page is not None and page.birth in self._touched
        before = replace(page) if page else None
        self._put(offset, commit, is_new=True)
        self._before_last, self._was_touched = before, was_touched
        self.settle()

    def _put(self, offset: int, commit: Commit, is_new: bool = False) -> None:
        data, source = pack_commit(commit), self.source
        last = Frame(COMMIT, offset, offset + len(data)), commit
        source.tail[offset - source.written :] = data
        source.size, self._last, self._unapplied = (
            offset + len(data),
            last,
            last if is_new else None,
        )

    def _undo_last(self, pages: dict[int, Page], birth: int) -> None:
        """A directory gives the pages as they were before its own commit."""
        is_unknown = self.lists_all or self._was_touched
        if self._before_last is not None and is_unknown:
            pages[birth] = self._before_last
        else:
            del pages[birth]

    def _directory(self, offset: int, pages: list[Page]) -> bytes | None:
        key = self.key if self.catalog.key is None else self.catalog.key
        names = self.catalog.class_names if self.lists_all else self._new_names
        return pack_directory(offset, sorted(pages, key=_birth), key, names, self.level)


def _birth(page: Page) -> int:
    return page.birth


def _temporary_file() -> IO[bytes]:
    import tempfile

    return tempfile.SpooledTemporaryFile(1 << 22)
