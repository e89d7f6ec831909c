"""The records of an item file, each in a frame of its own. See spec/container.md."""

from typing import NamedTuple

KeySource = str | bool | None
"""A field's name; True where keys come from elsewhere; None where there are no keys."""

LATEST_TIME = 250_000_000_000_000_000
"""Microseconds since 1970, in the year 9892."""

# The flags of a commit
ENDS = 1
"""It is the last of its run."""
CONTINUES = 2
"""It counts only together with the next one."""
PREFIXED = 4
"""Its items are compressed against the page's earlier ones."""
LINKED = 8
"""Its page, as of this change, names nodes of other pages."""
GRAPH = 16
"""Its page holds a linked graph, and no items of its own."""
RESTATES = 32
"""Its notes give the provenance of every slot."""
FULL = 64
"""Its directory lists every page."""
FINGERPRINTS = 128
"""Its payload is the fingerprints of its page's keys, and no change."""
ALL_FLAGS = 255


class Commit(NamedTuple):
    """The one record of version 2. Each place is a distance back from the commit's own frame."""

    run: int
    origin: int
    start: int
    flags: int
    started: int
    stored: int
    unchanged: int
    page: int | None = None
    parent: int | None = None
    slots: int | None = None
    live: int | None = None
    payload: bytes | None = None
    table: bytes | None = None
    duration: int | None = None
    notes: bytes | None = None
    key: KeySource = None
    classes: bytes | None = None
    directory: bytes | None = None


# The records of version 1


class Start(NamedTuple):
    run: int
    requires: int
    started: int
    key: KeySource
    base: int


class Block(NamedTuple):
    run: int
    size: int
    first: int
    key: KeySource
    classes: bytes | None
    aliases: bytes | None
    notes: bytes | None
    payload: bytes


class Seen(NamedTuple):
    run: int
    size: int
    columns: bytes


class Keys(NamedTuple):
    run: int
    size: int
    fingerprints: bytes


class Index(NamedTuple):
    run: int
    requires: int
    started: int
    key: KeySource
    base: int
    ended: int | None
    frames: bytes
    classes: bytes | None
    linked: bool
    replaced: bytes | None


class Unknown(NamedTuple):
    """A kind of version 1 that a reader may skip."""

    run: int


COMMIT, START, BLOCK, SEEN, KEYS, INDEX = b"CSBNKE"

AnyRecord = Commit | Start | Block | Seen | Keys | Index | Unknown
RECORD_TYPES_1: dict[int, type[AnyRecord]] = {
    START: Start,
    BLOCK: Block,
    SEEN: Seen,
    KEYS: Keys,
    INDEX: Index,
}
