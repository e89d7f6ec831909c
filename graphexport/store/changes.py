"""A change to a page, and how a commit holds it. The reader is beside the writer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import cython

from graphexport.errors import FormatError
from graphexport.limits import Limits
from graphexport.store.container import tables
from graphexport.store.container.records import GRAPH, PREFIXED, RESTATES, Block, Commit
from graphexport.store.container.tables import (
    INTEGERS,
    SOURCES,
    TIMES,
    filled,
    from_gaps,
    pack_table,
    to_gaps,
    unpack_table,
)

# What a mention says of a node in a change's payload
STUB = 0
"""It stands for an earlier node of this page."""
LABEL = 1
"""It is a copy of a node elsewhere, and a reader gives one object for both."""
DERIVED = 2
"""It holds only what differs from an earlier node of this page."""
EDIT = 3
"""The same, but the earlier node itself is to change. Only a graph has these."""
REMOVED = 4
"""In a derived node, it is the value of each field that is gone."""
POINTER = 5
"""It stands for what is in a slot of a graph."""

MOST_NODES = 1 << 32
_LOST = 1 << 62
"""Where a home is lost, its copies still share an offset from here on, which no frame has."""

Mention = tuple[int, int, int]
"""A node's number, one of the kinds above, and an address."""

_TABLE = (*[INTEGERS] * 6, tables.KEYS, INTEGERS, INTEGERS)
_NOTES = (SOURCES, TIMES, INTEGERS, INTEGERS)


def address(offset: int, number: int) -> int:
    """Of a node, by its frame and its number there; or of a slot, by its page's first frame."""
    return offset << 32 | number


@dataclass(slots=True)
class Change:
    slots: int
    """How many the page has afterwards. The new ones get the roots after the changed ones'."""
    payload: Any = None
    changed: list[int] = field(default_factory=list)
    """For each slot that gets a new item: twice its number, plus 1 unless that item is derived
    from the slot's old one."""
    seen: list[int] = field(default_factory=list)
    """The old slots that were written now and not by the change before, or the other way round."""
    mentions: list[Mention] = field(default_factory=list)
    keys: list[Any] = field(default_factory=list)
    """For each root that is an item, its key; or None if that is as it was, or in its field."""
    dead: list[int] = field(default_factory=list)
    live: int | None = None
    """For a writer to give, where `dead` names slots that its page counts as dead already."""
    homes: Mapping[int, int] | None = None
    """See `Page.homes`."""
    notes: bytes | None = None
    flags: int = 0
    offset: int = 0
    size: int = 0
    run: int = 0
    is_whole: bool = True
    """Whether it builds on no other."""
    is_lone: bool = False
    old_aliases: bytes | None = None
    """In a block of version 1. They become mentions once `homes` is known."""
    old_notes: list[list[Any]] | None = None

    @property
    def is_graph(self) -> bool:
        return bool(self.flags & GRAPH)

    def table(self, offset: int, level: int) -> bytes | None:
        """All but the payload and the notes, for a commit at `offset`."""
        mentions = sorted(self.mentions)
        gaps = to_gaps([marked >> 1 for marked in self.changed])
        columns = [
            [gap << 1 | marked & 1 for gap, marked in zip(gaps, self.changed, strict=True)],
            to_gaps(self.seen),
            to_gaps([node for node, _, _ in mentions]),
            [kind for _, kind, _ in mentions],
            [0 if kind == REMOVED else offset - (at >> 32) for _, kind, at in mentions],
            [at & MOST_NODES - 1 for _, _, at in mentions],
            self.keys,
            to_gaps(self.dead),
            [n for first, at in (self.homes or {}).items() for n in (first, offset - at)],
        ]
        return pack_table(columns, level)

    def provenance(self, rows: int, limits: Limits) -> list[list[Any]]:
        """Sources and times for the slots written; if it restates, also runs and stored runs."""
        columns = self.old_notes or unpack_table(self.notes, _NOTES, limits)
        if self.flags & RESTATES and any(len(runs) != rows for runs in columns[2:]):
            raise FormatError("these notes do not give every slot's runs")
        return [filled(column, rows) for column in columns]


def from_commit(commit: Commit, offset: int, size: int, limits: Limits, is_damaged: bool) -> Change:
    change = Change(commit.slots or 0, commit.payload, notes=commit.notes, flags=commit.flags)
    change.offset, change.size, change.run = offset, size, commit.run
    if commit.table is None:
        return change
    changed, seen, *mentions, change.keys, dead, homes = unpack_table(commit.table, _TABLE, limits)
    slots = from_gaps([gap >> 1 for gap in changed], change.slots)
    change.changed = [slot << 1 | gap & 1 for slot, gap in zip(slots, changed, strict=True)]
    change.seen, change.dead = from_gaps(seen, change.slots), from_gaps(dead, change.slots)
    change.mentions = _mentions(offset, is_damaged, *mentions) if any(mentions) else []
    if homes:
        change.homes = {first: offset - back for first, back in _pairs(homes, offset)}
    return change


def from_block(block: Block, offset: int, size: int, limits: Limits) -> Change:
    """A block of version 1 is the first change of a page."""
    keys, *notes = unpack_table(block.notes, (tables.KEYS, SOURCES, TIMES), limits)
    change = Change(block.size, block.payload, keys=keys, offset=offset, size=size)
    change.old_aliases, change.old_notes = block.aliases, notes
    return change


def resolve_old_aliases(
    change: Change, homes: Mapping[int, int], limits: Limits, is_damaged: bool
) -> None:
    nodes, blocks, numbers = unpack_table(change.old_aliases, [INTEGERS] * 3, limits)
    if not len(nodes) == len(blocks) == len(numbers) or not _are_numbers(nodes + numbers):
        raise FormatError("an alias must point to a node of an earlier block")
    for node, block, number in zip(nodes, blocks, numbers, strict=True):
        home = homes.get(block, _LOST + block) if 0 <= block < 1 << 40 else change.offset
        if change.offset <= home and (home < _LOST or not is_damaged):
            raise FormatError("an alias must point to a node of an earlier block")
        change.mentions.append((node, LABEL, address(home, number)))


def is_plain(change: Change) -> bool:
    """Whether its payload decodes alone, into the page's items."""
    return not change.flags & PREFIXED and all(kind == LABEL for _, kind, _ in change.mentions)


def _mentions(
    offset: int,
    is_damaged: bool,
    gaps: list[int],
    kinds: list[int],
    distances: list[int],
    numbers: list[int],
) -> list[Mention]:
    is_sound = len(gaps) == len(kinds) == len(distances) == len(numbers) and _are_numbers(numbers)
    if not is_sound or min(kinds) < 0 or max(kinds) > POINTER:
        raise FormatError("the nodes that this change mentions are invalid")
    if min(distances) < 0 or max(distances) > (_LOST if is_damaged else offset):
        raise FormatError("this change mentions a node before the start of the file")
    homes = [offset - back if back <= offset else _LOST + back - offset for back in distances]
    addresses = [home << 32 | number for home, number in zip(homes, numbers, strict=True)]
    nodes = from_gaps(gaps, MOST_NODES)
    if 0 in gaps[1:]:
        made = [node for node, kind in zip(nodes, kinds, strict=True) if kind != LABEL]
        if 0 in to_gaps(made)[1:]:
            raise FormatError("this change mentions a node twice")
    return list(zip(nodes, kinds, addresses, strict=True))


@cython.cfunc
def _are_numbers(numbers: list[int]) -> bool:
    return not numbers or (min(numbers) >= 0 and max(numbers) < MOST_NODES)


def _pairs(flat: list[int], offset: int) -> list[tuple[int, int]]:
    if len(flat) % 2 or min(flat) < 0 or max(flat[::2]) > offset * 1024 or max(flat[1::2]) > offset:
        raise FormatError("the homes of this block's aliases are invalid")
    return list(zip(flat[::2], flat[1::2], strict=True))
