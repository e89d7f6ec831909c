"""Take the writes of one run.

This module is compiled, so Ctrl-C can strike only in the calls that leave it. Each method makes
those calls first and then updates its state, so an interrupted one can simply be called again.
An update can still run out of memory half way; the run then ends as if it had been killed.
"""

import errno
from contextlib import suppress
from functools import partial
from typing import Any

import cython

from graphexport.codec.encode.blocks import BlockWriter
from graphexport.errors import StoreError
from graphexport.store.collector import collector_paused
from graphexport.store.container.records import KeySource
from graphexport.store.container.runs import RunLayout
from graphexport.store.keys import field_of, key_bytes, optional_key
from graphexport.store.write.batches import Batch
from graphexport.store.write.drain import Drain
from graphexport.store.write.links import Links
from graphexport.store.write.output import Output
from graphexport.store.write.places import KeyIndex, Places
from graphexport.store.write.restating import adopt

WAITING_WEIGHT = 1 << 20
"""Writes wait up to this weight, or more where storing them takes a pass over much more: over a
large linked graph, or over all pages because the keys come in another order."""
_PASSES = 16

_NOTE_BYTES = cython.declare(cython.Py_ssize_t, 1 << 24)
"""Of keys and sources, to hold for one block."""
_KEY_IS_SOURCE = cython.declare(object, True)


@cython.cclass
class RunWriter:
    output: Any = cython.declare(object, visibility="readonly")
    blocks: Any = cython.declare(object, visibility="readonly")
    _add: Any
    _places: Any
    _index: Any
    _links: Any
    _linked_nodes: dict[int, Any]
    _linked_items: dict[int, Any]
    _graph_uses: dict[int, Any]
    _drain: Any
    _key_field: Any
    _serializes: cython.bint
    _written: bytearray
    """For each position that the file had, whether this run has written it."""
    _next: cython.longlong
    """The next free position."""

    _batch: Any
    _positions: list[int]
    _keys: list[Any]
    _noted: list[Any]
    _sources: list[Any]
    _times: list[Any]
    _note_bytes: cython.Py_ssize_t
    _waiting_weight: cython.longlong
    _linked_weight: cython.longlong
    """The part of that which the linked graph accounts for, and which so may wait."""
    _pages_weight: cython.longlong
    """About that of all the pages that the last drain changed."""
    _unseen_weight: cython.longlong
    """What was written since the linked graph was last followed."""
    _has_writes: cython.bint
    _updating: cython.bint
    """Set during an update of this state, and so for good once one has failed."""

    def __init__(self, output: Output, key: KeySource, started: int, stand_ins: Any = None) -> None:
        self.output = output
        output.start_run(key, started)
        if output.catalog.needs_adoption:
            adopt(output)
        self.blocks = BlockWriter(output.level, output.limits, stand_ins)
        self._add, self._serializes = self.blocks.add, stand_ins is not None
        self._key_field = key if isinstance(key, str) else None
        self._places = Places(output)
        self._next = self._places.count
        self._written = bytearray(self._next)
        self._index = None if key is None else KeyIndex(output, self._places)
        self._links = Links(self.blocks, stand_ins)
        self._linked_nodes, self._linked_items = self._links.nodes, self._links.items
        self._drain = Drain(output, self._places, self.blocks, self._links, self._written)
        self._graph_uses = self._drain.graph.users.by_position
        self._open_batch(Batch())

    def store(
        self, item: Any, key: Any, source: Any, time: Any, is_in_field: cython.bint = False
    ) -> None:
        """Store an item under a plain key, or None. If this fails, it leaves no trace.

        `is_in_field` says that the key field is known to hold the key.
        """
        self._make_room()
        data = None if key is None else key_bytes(key)
        known: cython.longlong = -1 if key is None else self._index.find(data)
        position: Any = self._next if known < 0 else known
        noted = None if key is None or is_in_field or self._shows(item, key) else key
        if self._graph_uses and position in self._graph_uses:
            self._links.rejoin(item, partial(self._is_other_item, item, position))
        is_linked: cython.bint = bool(self._linked_nodes) and id(item) in self._linked_nodes
        if is_linked or not self._linked_nodes:
            self._add(None if is_linked else item, position)
        else:
            self._add_with_stubs(item, position)
        self._updating = True
        if known >= 0:
            self._rewrite(item, known)
        else:
            self._next += 1
            if self._index is not None:
                self._index.add(data, position)
        if is_linked:
            self._linked_items[position] = item
        if type(source) is str and type(key) is str and source == key:
            source = _KEY_IS_SOURCE
        self._note(position, key, noted, source, time)
        self._note_bytes += 0 if data is None else len(data)
        self._has_writes, self._updating = True, False

    def _is_other_item(self, item: Any, position: int, node: Any) -> bool:
        """Whether `node` seems to be another of the stored graph's items."""
        if self._key_field is None:
            is_alike = type(node) is type(item) and node is not item
            return is_alike and (not isinstance(item, dict) or node.keys() == item.keys())
        if (key := optional_key(node, self._key_field)) is None:
            return False
        other = self._index.find(key_bytes(key))
        return other != position and self._graph_uses.get(other) is not None

    def _waiting_are_fresh(self) -> bool:
        return all(batch.is_fresh for batch in self._drain.waiting)

    def forbid_following(self) -> None:
        """Leave each unwritten item as it is. A copy is given all those that changed."""
        self._drain.graph.users.may_follow = False

    def is_empty(self) -> bool:
        return not self._has_writes

    @property
    def fault(self) -> Any:
        """The error of a value in the linked graph that had to be left out, or None."""
        return self._drain.fault

    def flush(self) -> None:
        """Hand everything to the sink."""
        if self._has_writes:
            self._store_waiting(False)
            self.output.push()

    def end(self, ended: int | None, original: RunLayout | None = None) -> None:
        """A copy of a run keeps the counts of its `original`."""
        self._store_waiting(True)
        if original is not None:
            self.output.stored, self.output.unchanged = original.stored, original.unchanged
        if self._index is not None:
            self._index.store_fingerprints()
        self.output.end_run(ended)
        self.output.push()

    def salvage(self) -> None:
        """After `end` has failed, leave the file readable if there is any way to."""
        with suppress(OSError, ValueError, MemoryError):
            self.output.salvage()

    @cython.cfunc
    def _add_with_stubs(self, item: Any, position: Any) -> cython.int:
        stubs = self._links.stubs
        count = len(stubs)
        try:
            self._add(item, position)
        except BaseException:
            stubs.truncate(count)
            raise
        return 0

    @cython.cfunc
    def _shows(self, item: Any, key: Any) -> cython.bint:
        """Whether a reader will find `key` in the stored item."""
        if self._key_field is None or not (type(key) is str or type(key) is int):
            return False
        stored = field_of(item, self._key_field, self._serializes)
        return type(stored) is type(key) and stored == key

    @cython.cfunc
    def _rewrite(self, item: Any, position: cython.longlong) -> cython.int:
        self._batch.is_fresh = False
        if position < len(self._written) and not self._written[position]:
            self._written[position] = 1
        else:
            self._links.rewritten[position] = id(item)
            self._linked_items.pop(position, None)
            self._links.joined.discard(position)
        return 0

    @cython.cfunc
    def _note(self, position: Any, key: Any, noted: Any, source: Any, time: Any) -> cython.int:
        self._positions.append(position)
        self._keys.append(key)
        self._noted.append(noted)
        self._sources.append(source)
        self._times.append(time)
        if source is not None:
            self._note_bytes += (
                len(source) if type(source) is str else 1024 * (type(source) is dict)
            )
        return 0

    @cython.cfunc
    def _make_room(self) -> cython.int:
        # This waits for the next item, so that a write fails before it has any effect.
        self._check_whole()
        if self.blocks.full or self.blocks.suspicion or self._note_bytes >= _NOTE_BYTES:
            self._take_care()
        return 0

    @cython.cfunc
    def _take_care(self) -> cython.int:
        if self.blocks.suspicion > self._links.patience:
            with collector_paused():
                self._links.search(False)
        if self.blocks.full or self._note_bytes >= _NOTE_BYTES:
            self._end_batch(True)
            self._relieve()
        return 0

    @cython.cfunc
    def _check_whole(self) -> cython.int:
        if self._updating:
            raise StoreError(errno.ENOMEM, "memory ran out in a write, so this run cannot go on")
        return 0

    @cython.cfunc
    def _open_batch(self, batch: Any) -> cython.int:
        self._batch, self._positions, self._keys = batch, batch.positions, batch.keys
        self._noted, self._sources, self._times = batch.noted, batch.sources, batch.times
        self._note_bytes = 0
        return 0

    @cython.cfunc
    def _end_batch(self, is_full: cython.bint) -> cython.int:
        if not self._positions:
            return 0
        batch, following, waiting = self._batch, Batch(), self._drain.waiting
        may_be_page = batch.is_fresh and self._links.stubs is None
        batch.block = self.blocks.finish(may_be_page and self._waiting_are_fresh())
        self._updating = True
        batch.is_full = is_full
        waiting.append(batch)
        batch.weight = batch.block.weight + len(self._positions) + (self._note_bytes >> 3)
        self._waiting_weight += batch.weight
        self._unseen_weight += batch.weight
        self._open_batch(following)
        self._updating = False
        return 0

    @cython.cfunc
    def _relieve(self) -> cython.int:
        """Bound the memory that waiting writes take."""
        drain = self._drain
        # Or the next item may show that these are linked, or share a node with an old item.
        if not self.blocks.has_repeats and not (self._written and self._index is not None):
            drain.add_pages()
            self._waiting_weight *= bool(drain.waiting)
        if self._unseen_weight >= WAITING_WEIGHT and self._linked_nodes:
            with collector_paused():
                self._links.refresh()  # While the block writer still knows which nodes were items.
            self._unseen_weight, self._linked_weight = 0, drain.linked_weight()
        most = max(WAITING_WEIGHT, self._pages_weight // _PASSES, drain.graph_weight)
        is_due = self._waiting_weight - self._linked_weight >= most and len(drain.waiting) > 1
        # A graph that has outgrown the limits cannot be stored, so it is stored before it can.
        room = (self.output.limits.values - drain.graph_weight) // 2
        if is_due or (self._linked_nodes and self._waiting_weight >= room):
            self.flush()
        return 0

    @cython.cfunc
    def _store_waiting(self, is_last: cython.bint) -> cython.int:
        self._check_whole()
        with collector_paused():
            self._links.search(True)
            self._end_batch(False)
            self._drain.run(is_last)
        self._pages_weight = self._waiting_weight * self._drain.spread
        self._waiting_weight = self._linked_weight = self._unseen_weight = 0
        return 0
