"""Read the changes that a page is made of."""

from typing import Any

import cython

from graphexport.errors import FormatError
from graphexport.limits import Limits
from graphexport.store.changes import Change, from_block, from_commit, resolve_old_aliases
from graphexport.store.container.directory import OLD, Page
from graphexport.store.container.records import FINGERPRINTS, GRAPH, Block, Commit
from graphexport.store.container.runs import check_commit
from graphexport.store.container.source import Source, check_count, locating
from graphexport.store.key_tables import FINGERPRINT_SIZE
from graphexport.wire.frames import MAGIC, VALUE_FRAME


@cython.final
@cython.cclass
class Chains:
    source = cython.declare(object, visibility="readonly")
    limits = cython.declare(object, visibility="readonly")
    is_damaged = cython.declare(cython.bint, visibility="readonly")
    _origins: set[int]

    def __init__(self, source: Source, limits: Limits, is_damaged: bool = False) -> None:
        self.source, self.limits, self.is_damaged = source, limits, is_damaged
        self._origins = set()

    def of(self, page: Page, after: int = -1) -> list[Change]:
        """Oldest first: from the last whole one on or, if the chain has it, from beyond `after`."""
        changes: list[Change] = []
        offset: int | None = page.head
        while offset is not None and offset != after:
            with locating(offset):
                change, offset = self._read(page, offset)
            changes.append(change)
        changes.reverse()
        if changes and changes[0].is_lone:
            changes[0].slots = changes[-1].slots if len(changes) > 1 else page.slots
        if changes and changes[-1].slots != page.slots:
            raise FormatError("this frame does not match its directory or index", offset=page.head)
        if changes and (changes[-1].flags ^ page.marks) & GRAPH:
            raise FormatError("this frame does not match its directory", offset=page.head)
        if changes and changes[0].old_aliases is not None:
            homes = page.homes or next((one.homes for one in changes if one.homes), {})
            with locating(changes[0].offset):
                resolve_old_aliases(changes[0], homes, self.limits, self.is_damaged)
        return changes

    def check_origin(self, origin: int, offset: int) -> None:
        """Check that a writer began at `origin`, as the frame at `offset` says."""
        if origin and origin not in self._origins and not self.is_damaged:
            if origin < 0 or not self._starts_segment(origin):
                raise FormatError("this frame is not where it was written", offset=offset)
            self._origins.add(origin)

    def _starts_segment(self, offset: int) -> bool:
        try:
            first = self.source.frame(offset)[1]
        except FormatError:  # A kill or a power cut may have torn its first frame.
            return self.source.read(offset, offset + 1) in (MAGIC[:1], b"\0")
        return type(first) is not Commit or not first.origin

    def fingerprints(self, page: Page) -> bytes:
        commit = self.source.frame(page.fingerprints)[1]
        is_sound = type(commit) is Commit and commit.flags & FINGERPRINTS
        is_sound = is_sound and commit.page == page.fingerprints - page.birth
        if not is_sound or len(commit.payload or b"") != FINGERPRINT_SIZE * page.slots:
            raise FormatError("these are not the page's fingerprints", offset=page.fingerprints)
        return bytes(commit.payload)

    @cython.cfunc
    def _read(self, page: Page, offset: int) -> tuple[Change, int | None]:
        """A change, and the offset of the one that it builds on."""
        frame, record = self.source.frame(offset)
        if type(record) is Commit:
            check_commit(record, offset)
            if record.page != offset - page.birth or record.flags & FINGERPRINTS:
                raise FormatError("this frame is no part of the page that leads to it")
            parent = offset - record.parent if record.parent else None
            self.check_origin(offset - record.origin, offset)
            change = from_commit(record, offset, frame.size, self.limits, self.is_damaged)
            change.is_whole = parent is None
            # What replaced these items may be lost. Keys decide instead, where the items are there.
            if self.is_damaged and parent is not None and (change.is_graph or not change.payload):
                change.dead = []
            return change, parent
        return self._old(page, frame, record), None

    def _old(self, page: Page, frame: Any, record: Any) -> Change:
        if page.marks & OLD and frame.offset == page.birth:
            if frame.kind == VALUE_FRAME:
                return Change(0, record, offset=frame.offset, size=frame.size, is_lone=True)
            if type(record) is Block:
                check_count(record.size, frame.size, self.limits)
                return from_block(record, frame.offset, frame.size, self.limits)
        raise FormatError("this frame does not match its run's index")
