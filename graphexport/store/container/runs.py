"""Where a run lies in its file, and what its frames say of it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from graphexport.errors import FormatError
from graphexport.store.container.directory import MOST_SLOTS
from graphexport.store.container.records import (
    ALL_FLAGS,
    BLOCK,
    COMMIT,
    CONTINUES,
    ENDS,
    FULL,
    INDEX,
    KEYS,
    LATEST_TIME,
    SEEN,
    START,
    Commit,
)
from graphexport.wire.frames import VALUE_FRAME

_KIND_NAMES = {
    VALUE_FRAME: "value",
    COMMIT: "commit",
    START: "start",
    BLOCK: "block",
    SEEN: "seen",
    KEYS: "keys",
    INDEX: "index",
}


class Frame(NamedTuple):
    kind: int
    offset: int
    end: int
    rows: int = 0
    """In version 1: items in a block, or entries in a frame of sightings or of fingerprints."""
    first: int = 0
    """In version 1: the items that its run stored before it."""

    @property
    def name(self) -> str:
        return _KIND_NAMES.get(self.kind, "unknown")

    @property
    def size(self) -> int:
        return self.end - self.offset


@dataclass(slots=True)
class RunLayout:
    offset: int
    end: int
    started: int = 0
    ended: int | None = None
    """None unless the run was finished, and 0 if it is not known when."""
    stored: int = 0
    unchanged: int = 0
    is_closed: bool = False
    """Whether its last frame is there."""
    holds_value: bool = False


@dataclass(slots=True)
class CommitRun(RunLayout):
    """A run of version 2."""

    number: int = 0
    """Counted from `origin`, which is the start of the file that its writer knew."""
    origin: int = 0
    commits: list[tuple[Frame, Commit]] = field(default_factory=list)
    """Its last commit alone, if that was enough; or all that a scan found. None has its items."""
    unconfirmed: list[tuple[Frame, Commit]] = field(default_factory=list)
    """Commits that wait for the last of their group."""
    has_full_directory: bool = False

    def takes(self, frame: Frame, commit: Commit) -> bool:
        return not self.is_closed and frame.offset - commit.start == self.offset

    def add(self, frame: Frame, commit: Commit) -> None:
        self.unconfirmed.append((frame, commit._replace(payload=None, table=None, notes=None)))
        if commit.flags & CONTINUES:
            return
        self.has_full_directory |= any(one.flags & FULL for _, one in self.unconfirmed)
        self.commits += self.unconfirmed
        self.unconfirmed = []
        self.end, self.stored, self.unchanged = frame.end, commit.stored, commit.unchanged
        self.is_closed = bool(commit.flags & ENDS)
        if self.is_closed and commit.duration is not None:
            self.ended = commit.started + commit.duration


def run_of(frame: Frame, commit: Commit) -> CommitRun:
    """The run that `commit` says it is part of, with no commit in it yet."""
    offset, origin = frame.offset - commit.start, frame.offset - commit.origin
    return CommitRun(offset, offset, commit.started, number=commit.run, origin=origin)


def check_commit(commit: Commit, offset: int) -> None:
    """Check what needs no other frame. Whether its places exist is for those who go there."""
    if commit.flags > ALL_FLAGS:
        reason = f"this run needs features ({commit.flags:#x}) that this release lacks"
        raise NewerFormatError(reason, hint="upgrade graphexport", offset=offset)
    is_valid = (
        commit.run > 0
        and commit.start <= commit.origin
        and commit.key is not False
        and commit.started + (commit.duration or 0) <= LATEST_TIME
        and commit.flags & (ENDS | CONTINUES) != ENDS | CONTINUES
    )
    if is_valid and commit.page is not None:
        page, parent, slots, live = commit.page, commit.parent, commit.slots, commit.live
        is_valid = parent is not None and slots is not None and live is not None
        is_valid = is_valid and parent <= page <= commit.origin and live <= slots < MOST_SLOTS  # type: ignore[operator]
    if not is_valid:
        raise FormatError("this commit is invalid", offset=offset)


class NewerFormatError(FormatError):
    """A sound frame that this release cannot read. Passing over it could give a wrong answer."""
