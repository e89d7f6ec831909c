"""Write the items of one run, one at a time, into blocks that each decode alone."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import cython
from cython.cimports.graphexport.codec.encode.encoder import Encoder
from cython.cimports.graphexport.codec.identity.window import Window

from graphexport.codec.identity.sweep import sweep
from graphexport.errors import LimitError
from graphexport.limits import DEFAULT_LIMITS, Limits, checked
from graphexport.wire.compression import check_level

WINDOW_NODES = 1_000_000
"""Of the nodes that the caller still holds, at least this many recent ones keep their identity."""

BLOCK_ITEMS = cython.declare(cython.Py_ssize_t, 4096)
BLOCK_WEIGHT = cython.declare(cython.Py_ssize_t, 1 << 19)
"""A block ends at about this weight. The unit is a word, or eight bytes of text."""

# Warn once this many writes have each had to recheck this many parts of earlier items.
HUB_PARTS = cython.declare(cython.Py_ssize_t, 1000)
HUB_WRITES = cython.declare(cython.Py_ssize_t, 50)


class PackedBlock(NamedTuple):
    payload: bytes
    items: int
    aliases: list[tuple[int, int, int]]
    """(node, home block, home node) for each node here that repeats one from an earlier block."""
    class_names: list[str]


@cython.final
@cython.cclass
class BlockWriter:
    """Collects items into one open block at a time. It is not thread-safe."""

    items = cython.declare(cython.Py_ssize_t, visibility="readonly")
    full = cython.declare(cython.bint, visibility="readonly")
    encoder: Encoder
    window: Window
    limits: Any
    most_values: cython.longlong
    most_bytes: cython.longlong
    most_hash_work: cython.longlong
    busy: cython.bint
    in_snapshot: cython.bint
    unshared: cython.bint
    hash_spent: cython.longlong
    heaviest: cython.Py_ssize_t
    unswept: cython.Py_ssize_t
    hub_writes: cython.Py_ssize_t

    def __init__(
        self, level: int = 3, limits: Limits | None = None, stand_ins: dict[int, Any] | None = None
    ) -> None:
        check_level(level)
        self.limits = DEFAULT_LIMITS if limits is None else checked(limits)
        self.most_values, self.most_bytes = self.limits.values, self.limits.decoded_bytes
        self.most_hash_work = self.limits.hash_work
        self.window = Window()
        self.encoder = Encoder()
        self.encoder.start(level, cython.cast(tuple, self.limits))
        self.encoder.expander.stand_ins = self.window.expander.stand_ins = stand_ins

    def add(self, item: object) -> None:
        """Store `item` as it is now or, if that fails, nothing."""
        if self.hub_writes == HUB_WRITES:
            self.hub_writes += 1
            warnings.warn(
                "each item written reaches a large part of the graph, which is checked for changes "
                "at every write; pass the items to write_all as a list to store them in one walk",
                RuntimeWarning,
                stacklevel=1,
            )
        if not self.items:
            self._sweep_if_due()
        self._enter()
        before: cython.Py_ssize_t = self._weight()
        nodes: cython.Py_ssize_t = self.encoder.nodes
        self.window.epoch += not self.in_snapshot
        self.window.begin_write()
        try:
            if self.unshared:
                self.encoder.write_alone(item)
            else:
                self.encoder.write(item, self.window)
            self._check_size()
            self.hash_spent += self.encoder.hash_spent
        except BaseException:
            self.window.undo(nodes)
            if not self.items:
                self.encoder.clear()
            raise
        finally:
            self.busy = False
        # Nothing below may allocate, because an error now would leave the item stored.
        self.items += 1
        self.heaviest = max(self.heaviest, self._weight() - before)
        self.hub_writes += self.window.rechecked >= HUB_PARTS and not self.in_snapshot
        self.full = self._should_end()

    @contextlib.contextmanager
    def snapshot(self, shared: bool = True) -> Iterator[None]:
        """Assume that the graph does not change in this context, so no node is compared twice.

        If not `shared`, also assume that no two items share a node, and remember none of them.
        """
        self.window.epoch += 1
        self.in_snapshot, self.unshared = shared, not shared
        try:
            yield
        finally:
            self.in_snapshot = self.unshared = False

    def finish(self) -> PackedBlock:
        """End the block. If that fails, the block stays open."""
        self._enter()
        try:
            names = list(dict.fromkeys([stored.name for stored in self.encoder.class_numbers]))
            block = PackedBlock(self.encoder.pack(False), self.items, self.window.aliases, names)
            self.unswept += self._weight()
            self.encoder.clear()
            self.window.aliases = []
            self.window.block += 1
            self.items = self.heaviest = self.hash_spent = 0
            self.full = False
            return block
        finally:
            self.busy = False

    @cython.cfunc
    def _enter(self) -> cython.int:
        if self.busy:
            raise RuntimeError("a writer cannot be used from inside its own write, as by a hook")
        self.busy = True
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _weight(self) -> cython.Py_ssize_t:
        # Long text that equals an earlier one adds nothing to the block, but the window holds it.
        texts = self.encoder.tape.texts
        text_size = texts.total_size + (texts.repeated_size >> 3)
        # Copies add nothing either, but a reader builds them, and must hold a whole block.
        return (
            self.encoder.tape.words.count
            + (text_size >> 3)
            + (self.encoder.tape.implied_values >> 2)
        )

    @cython.cfunc
    def _check_size(self) -> cython.int:
        """Refuse the item now, since a block that could not be packed would lose the others."""
        tape = self.encoder.tape
        words: cython.Py_ssize_t = tape.words.count + tape.definitions.count
        size: cython.Py_ssize_t = tape.texts.total_size + 12 * words
        if words + tape.implied_values > self.most_values or size > self.most_bytes:
            self.encoder.undo()
            raise LimitError(
                "the item takes its block past Limits.values or Limits.decoded_bytes",
                limits=("values", "decoded_bytes"),
            )
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def _should_end(self) -> cython.bint:
        encoder: Encoder = self.encoder
        weight: cython.Py_ssize_t = self._weight()
        if 4 * (weight + encoder.tape.implied_values) > min(self.most_values, self.most_bytes >> 4):
            return True
        if 2 * self.hash_spent > self.most_hash_work:
            return True
        if self.items < BLOCK_ITEMS and weight < BLOCK_WEIGHT:
            return False
        # The next block may have to repeat shared nodes, so go on until they are a small share.
        if self.in_snapshot and weight < 8 * self.heaviest:
            return False
        return encoder.tape.words.count >= 2 * encoder.repeated_words

    @cython.cfunc
    def _sweep_if_due(self) -> cython.int:
        """A sweep takes time in proportion to what it keeps, so wait for as much new data.

        If the caller keeps its items then a sweep frees little, and the wait is longer.
        """
        count: cython.Py_ssize_t = self.window.entries.array.count
        if self.unswept <= 0 and (count <= 2 * WINDOW_NODES or self.in_snapshot):
            return 0
        self._enter()
        try:
            parts = sweep(self.window, count if self.in_snapshot else WINDOW_NODES)
        finally:
            self.busy = False
        self.unswept = -parts * (8 if 4 * self.window.entries.array.count > 3 * count else 1)
        return 0
