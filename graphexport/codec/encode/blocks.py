"""Write the items of one run, one at a time, into blocks that each decode alone."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import cython
from cython.cimports.graphexport.codec.encode.encoder import Encoder
from cython.cimports.graphexport.codec.identity.window import Window
from cython.cimports.graphexport.cpython.layout import Object

from graphexport.codec.identity.sweep import sweep
from graphexport.errors import LimitError
from graphexport.limits import DEFAULT_LIMITS, Limits, checked
from graphexport.wire.compression import check_level

WINDOW_NODES = 1_000_000
"""Of the nodes that the caller still holds, at least this many recent ones keep their identity."""

BLOCK_ITEMS = cython.declare(cython.Py_ssize_t, 4096)
BLOCK_WEIGHT = cython.declare(cython.Py_ssize_t, 1 << 19)
"""A block ends at about this weight. The unit is a word, or eight bytes of text."""

# Warn once the rechecks of earlier nodes have cost this much, and this many times the rest.
HUB_PARTS = cython.declare(cython.longlong, 200_000)
HUB_TIMES = cython.declare(cython.longlong, 50)


class PackedBlock(NamedTuple):
    payload: bytes
    items: int
    aliases: list[tuple[int, int, int]]
    """(node, home block, home node) for each node here that repeats one from an earlier block."""
    class_names: list[str]
    weight: int
    number: int


@cython.final
@cython.cclass
class BlockWriter:
    """Collects items into one open block at a time. It is not thread-safe."""

    items = cython.declare(cython.Py_ssize_t, visibility="readonly")
    full = cython.declare(cython.bint, visibility="readonly")
    suspicion = cython.declare(cython.longlong, visibility="public")
    """The work of the writes that have added to the `suspects`."""
    encoder: Encoder
    window: Window
    level: cython.int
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
    rechecked: cython.longlong
    """The parts of earlier items that writes have compared; negative once that is reported."""
    added: cython.longlong
    """The words that writes have stored, less about those that they only stored again."""

    def __init__(
        self, level: int = 3, limits: Limits | None = None, stand_ins: dict[int, Any] | None = None
    ) -> None:
        check_level(level)
        self.level = level
        self.limits = DEFAULT_LIMITS if limits is None else checked(limits)
        self.most_values, self.most_bytes = self.limits.values, self.limits.decoded_bytes
        self.most_hash_work = self.limits.hash_work
        self.window = Window()
        self.encoder = Encoder()
        self.encoder.start(level, cython.cast(tuple, self.limits))
        self.encoder.expander.stand_ins = self.window.expander.stand_ins = stand_ins

    def add(self, item: object, position: cython.longlong = -1) -> None:
        """Store `item` as it is now or, if that fails, nothing."""
        if self.rechecked > HUB_PARTS + HUB_TIMES * self.added:
            self._warn_of_hub()
        if not self.items:
            self._sweep_if_due()
        self._enter()
        before: cython.Py_ssize_t = self._weight()
        nodes: cython.Py_ssize_t = self.encoder.nodes
        self.window.epoch += not self.in_snapshot
        self.window.begin_write(cython.cast(Object, item) if position >= 0 else cython.NULL)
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
        if self.rechecked >= 0 and not self.in_snapshot:
            self.rechecked += self.window.rechecked
            self.added += 4 + max(self._weight() - before - self.window.rechecked, 0)
        if self.window.root_entry >= 0:
            self.window.entries.array.items[self.window.root_entry].position = position
        if self.window.met_item:
            self.suspicion += 1 + self.window.rechecked + self._weight() - before
        self.full = self._should_end()

    @property
    def has_repeats(self) -> bool:
        """False if no item so far has had a cycle."""
        return self.window.has_repeats

    @property
    def suspects(self) -> dict[int, Any]:
        """By id, the items that may lie on a cycle with another. The caller is to empty this."""
        return self.window.suspects

    def link(self, nodes: dict[int, Any] | None, stubs: Any = None) -> None:
        """From now on, write `stubs[id]` in place of each of these nodes, which are by id."""
        self.encoder.expander.linked = nodes
        self.encoder.expander.stubs = self.window.stubs = stubs

    def add_graph(self, roots: list[Any], instead: dict[int, Any], compressed: bool) -> PackedBlock:
        """Store these nodes and all that they reach, as a block of their own.

        `instead` has, by id, what to write in place of some values.
        """
        assert not self.items
        links = self.encoder.expander.linked, self.encoder.expander.stubs
        modes = self.in_snapshot, self.unshared
        self.encoder.expander.linked = self.encoder.expander.stubs = instead
        try:
            with self.snapshot():
                for root in roots:
                    self.add(root)
            return self.finish(compressed)
        except BaseException:
            self._drop_block()
            raise
        finally:
            self.link(*links)
            self.in_snapshot, self.unshared = modes
            self.window.epoch += 1
            self.window.suspects.clear()

    def position_of(self, node: object) -> int:
        """The position at which `node` was last written as an item, or -1."""
        entry = self.window.find(cython.cast(Object, node))
        return entry.position if entry else -1

    def tokens(self, first_block: cython.Py_ssize_t, stop_block: cython.Py_ssize_t) -> list[int]:
        """For each node of these blocks that may be met again, its home block << 32 | number."""
        entries = self.window.entries.array.items
        low: cython.Py_ssize_t = 0
        high: cython.Py_ssize_t = self.window.entries.array.count
        while low < high:
            middle: cython.Py_ssize_t = (low + high) >> 1
            if entries[middle].home_block < first_block:
                low = middle + 1
            else:
                high = middle
        found = []
        while low < self.window.entries.array.count and entries[low].home_block < stop_block:
            if not entries[low].stale and not entries[low].constant:
                found.append(entries[low].home_block << 32 | entries[low].home_number)
            low += 1
        return found

    @property
    def number(self) -> int:
        """Of the open block."""
        return self.window.block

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

    def finish(self, compressed: bool = True) -> PackedBlock:
        """End the block. If that fails, the block stays open."""
        self._enter()
        try:
            self.encoder.level = self.level if compressed else 0
            names = list(dict.fromkeys([stored.name for stored in self.encoder.class_numbers]))
            payload, window = self.encoder.pack(False), self.window
            block = PackedBlock(
                payload, self.items, window.aliases, names, self._weight(), window.block
            )
            self._drop_block()
            return block
        finally:
            self.busy = False

    def _drop_block(self) -> None:
        self.unswept += self._weight()
        self.encoder.clear()
        self.window.aliases = []
        self.window.block += 1
        self.items = self.heaviest = self.hash_spent = 0
        self.full = False

    def _warn_of_hub(self) -> None:
        times, self.rechecked = self.rechecked // max(self.added, 1), -1
        warnings.warn(
            f"these writes have compared {times:,} times as much as they added, because each item "
            "reaches a large shared node, which is stored again whenever it has changed; finish "
            "that node first and pass the items to write_all as a list",
            RuntimeWarning,
            stacklevel=1,
        )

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
        text_size: cython.Py_ssize_t = texts.total_size + (texts.repeated_size >> 3)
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
