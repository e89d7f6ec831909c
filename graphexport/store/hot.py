"""Make repeated lookups in one block cheap, by keeping its items encoded a few at a time."""

import threading
from collections import Counter
from typing import NamedTuple

from graphexport.codec.encode.values import encode_value
from graphexport.errors import GraphExportError
from graphexport.store.blocks import Block
from graphexport.store.catalog import Catalog

GROUP = 8
"""Items that are encoded together. Each payload repeats the classes and shapes that it uses."""

_LOOKUPS_FIRST = 4
"""About as many as cost what splitting the block does."""

_MOST_BYTES = 48 << 20
_BYTES_AN_OBJECT = 48


class Split(NamedTuple):
    payloads: list[bytes]
    """Each holds a list of `GROUP` items, or of the last few."""
    keys: list[bytes]
    size: int


class HotBlocks:
    """Holds bytes, never objects, since each lookup must build fresh ones."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._lookups: Counter[Block] = Counter()
        self._splits: dict[Block, Split] = {}
        self._unfit: set[Block] = set()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, block: Block) -> Split | None:
        """Count a lookup; return the block's items if it has had enough of them."""
        if (split := self._splits.get(block)) is not None or block in self._unfit:
            return split
        with self._lock:
            self._lookups[block] += 1
            if self._lookups[block] < _LOOKUPS_FIRST or block in self._splits:
                return None
            del self._lookups[block]
            if (split := self._split(block)) is None:
                self._unfit.add(block)
                return None
            self._splits[block] = split
            self._size += split.size
            while self._size > _MOST_BYTES:
                self._size -= self._splits.pop(next(iter(self._splits))).size
            return split

    def _split(self, block: Block) -> Split | None:
        """None where the items share so much that they would be far larger apart."""
        stored, limits = self._catalog.stored, self._catalog.limits
        items = stored.items(block)
        keys = (
            []
            if block.keyed_by is None
            else stored.key_bytes(block, stored.notes(block, items).keys)
        )
        size = sum(map(len, keys)) + _BYTES_AN_OBJECT * (len(keys) + len(items) // GROUP)
        room = min(_MOST_BYTES // 2, limits.expansion * (block.end - block.offset))
        payloads = []
        for start in range(0, len(items), GROUP):
            try:
                payloads.append(encode_value(items[start : start + GROUP], 0, limits, False))
            except GraphExportError:
                return None
            size += len(payloads[-1])
            if size > room:
                return None
        return Split(payloads, keys, size)
