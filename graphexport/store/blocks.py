"""Decode blocks: their items, with sharing restored between blocks, and their notes."""

import datetime as dt
import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress
from typing import Any, NamedTuple
from uuid import UUID

from graphexport.codec.decode.decoder import decode_block
from graphexport.errors import ExportError, FormatError, GraphExportError, LimitError
from graphexport.limits import Limits, MemoryBudget
from graphexport.model import Classes
from graphexport.store.aliases import Links, check_aliases
from graphexport.store.keys import NO_KEY, key_bytes, optional_key, with_fields
from graphexport.store.records import Items, KeySource, unpack_table
from graphexport.store.source import Source

INTEGERS = frozenset([int])
TIMES = frozenset([type(None), dt.datetime, dt.date, int, float, str])
SOURCES = frozenset([type(None), bool, str, dict])
KEY_TYPES = TIMES | {bool, bytes, Decimal, UUID, tuple}


@dataclass(slots=True, eq=False)
class Block:
    """Where a block is, and which of its items are current."""

    offset: int
    end: int
    count: int
    first: int
    """Items that its run stored before it."""
    ordinal: int
    """Items that the file stored before it."""
    run: int
    run_id: int
    key: KeySource
    linked: bool
    """Whether its run has aliases."""
    lone: bool = False
    """Whether it is the value of `dump`."""
    live: bytearray | None = None
    """A flag for each item, once some are superseded."""
    live_count: int = 0
    keyed_by: KeySource = None
    """`key` or, for a run that names none, the key field of the file before it."""

    def current(self, values: list[Any]) -> list[Any]:
        """Those of one value for each item that belong to current items."""
        return values if self.live is None else list(compress(values, self.live))

    def is_current(self, position: int) -> bool:
        return self.live is None or bool(self.live[position])

    def place_of(self, rank: int) -> int:
        """The position among all items of the current one with this rank."""
        place, start = rank, 0
        while self.live and (superseded := self.live.count(0, start, place + 1)):
            place, start = place + superseded, place + 1
        return place

    def positions(self) -> Sequence[int]:
        everyone = range(self.count)
        return everyone if self.live is None else list(compress(everyone, self.live))


class Notes(NamedTuple):
    """What a block says of each of its items."""

    keys: list[Any]
    sources: list[Any]
    times: list[Any]


@contextmanager
def locating(offset: int) -> Iterator[None]:
    """Give an error from a frame's content the frame's place in the file."""
    try:
        yield
    except ExportError as error:  # The file holds what no writer accepts, such as a bad key.
        raise error.recast(FormatError).at(offset=offset) from None
    except GraphExportError as error:
        error.at(offset=offset)
        raise


def check_count(count: int, size: int, limits: Limits) -> None:
    """Refuse a count of items that a frame of `size` bytes could not back."""
    if count > limits.expansion * size:
        raise LimitError(
            f"{count:,} items in {size:,} bytes pass Limits.expansion", limits=("expansion",)
        )


class BlockReader:
    """Reads the blocks of one source into one set of classes."""

    def __init__(self, source: Source, classes: Classes, limits: Limits) -> None:
        self._source, self._classes, self._limits = source, classes, limits
        self.spare: list[Any] | None = None
        """The items of a lone value, decoded already, for the first who asks."""

    def record(self, block: Block) -> Items:
        record = self._source.record(block.offset, block.end)
        expected = (block.run_id, block.count, block.first, block.key)
        if not isinstance(record, Items) or record[:4] != expected:
            raise FormatError("this frame does not match its run's index", offset=block.offset)
        return record

    def payload(self, block: Block) -> Any:
        if block.lone:
            return self._source.payload(block.offset, block.end)
        return self.record(block).payload

    def value(self, block: Block, budget: MemoryBudget | None = None) -> Any:
        with locating(block.offset):
            return decode_block(
                self.payload(block), self._classes, self._limits, lone=True, budget=budget
            )[0][0]

    def items(self, block: Block, count: int = -1, budget: MemoryBudget | None = None) -> list[Any]:
        """At least the first `count` items, current or not, with no regard to other blocks."""
        if not block.lone:
            return self._decode(block, self.record(block), count, budget)[0]
        spare, self.spare = self.spare, None
        if spare is not None:
            return spare
        value = self.value(block, budget)
        return value if type(value) is list else [value]

    def group(self, payload: bytes) -> list[Any] | None:
        """Decode a few items of a block. After a fault, only the block can say whose it is."""
        try:
            return decode_block(payload, self._classes, self._limits)[0][0]
        except GraphExportError:
            return None

    def stream(
        self, blocks: Sequence[Block], budget: MemoryBudget | None = None
    ) -> Iterator[tuple[Block, list[Any]]]:
        """Each block with all its items. A node that blocks share is held until its last use."""
        links = Links()
        for block in reversed(blocks if len(blocks) > 1 else ()):
            if block.linked:
                links.plan(block, self.aliases(block, self.record(block)))
        for block in _collecting(blocks):
            if block in links:
                yield block, self._linked_items(block, links, budget)
            else:
                yield block, self.items(block, -1, budget)

    def notes(self, block: Block, items: list[Any] | None) -> Notes:
        """Keys and provenance. A key in a field is taken from `items`, which must be Records."""
        data = None if block.lone else self.record(block).notes
        with locating(block.offset):
            types = (KEY_TYPES, SOURCES, TIMES)
            keys, sources, times = unpack_table(data, types, self._limits, block.count)
            if tuple in map(type, keys):
                self.key_bytes(block, [key for key in keys if type(key) is tuple])
            if block.keyed_by is None:
                keys = [None] * block.count
            elif block.key is None:
                keys = [optional_key(item, block.keyed_by) for item in items or self.items(block)]
            elif None in keys:
                keys = with_fields(keys, items or self.items(block), block.key)
        if True in sources:
            sources = [key if s is True else s for key, s in zip(keys, sources, strict=False)]
        return Notes(keys, sources, times)

    def key_bytes(self, block: Block, keys: list[Any]) -> list[bytes]:
        with locating(block.offset):
            return [NO_KEY if key is None else key_bytes(key) for key in keys]

    def aliases(self, block: Block, record: Items) -> list[list[int]]:
        """Three columns: node, home block and home node."""
        with locating(block.offset):
            table = unpack_table(record.aliases, [INTEGERS] * 3, self._limits)
            check_aliases(table, block.first)
        return table

    def _linked_items(self, block: Block, links: Links, budget: MemoryBudget | None) -> list[Any]:
        record = self.record(block)
        with locating(block.offset):
            known, keep = links.enter(block, self.aliases(block, record))
        items, kept = self._decode(block, record, -1, budget, known, keep)
        links.leave(kept)
        return items

    def _decode(
        self,
        block: Block,
        record: Items,
        count: int,
        budget: MemoryBudget | None,
        known: dict[int, Any] | None = None,
        keep: Sequence[int] = (),
    ) -> tuple[list[Any], dict[int, Any]]:
        with locating(block.offset):
            items, kept = decode_block(
                record.payload,
                self._classes,
                self._limits,
                count,
                known,
                keep,
                block.ordinal,
                False,
                budget,
            )
            if len(items) != (block.count if count < 0 else count):
                raise FormatError(f"it should hold {block.count:,} items, not {len(items):,}")
        return items, kept


def _collecting(blocks: Sequence[Block]) -> Iterator[Block]:
    """Between blocks, free the cyclic items that the caller has let go.

    Python sees the building of a whole block as one round of allocation, so it would let a
    hundred blocks of garbage pile up. Where there is none to find, look less and less often.
    """
    due = pause = 1
    for number, block in enumerate(blocks):
        if number >= due and gc.isenabled():
            pause = 1 if gc.collect(1) else min(4 * pause, 16)
            due = number + pause
        yield block
