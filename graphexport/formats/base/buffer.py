"""The loop that fills an exporter's buffer, which is compiled for the sake of single items."""

from typing import Any

import cython

BUFFER_BYTES = 1 << 22
"""A buffer is written when it holds this much, however few items that is."""


@cython.final
@cython.cclass
class Buffer:
    parts = cython.declare(list, visibility="readonly")
    """What the format has encoded."""

    _lowering: Any
    _size: cython.Py_ssize_t
    _room: cython.Py_ssize_t
    _full_at: Any

    def __init__(self, lowering: Any, size: int) -> None:
        self._lowering, self._size = lowering, min(size, 1 << 30)
        self.take()

    def take(self) -> list[Any]:
        parts, self.parts = self.parts, []
        self._room, self._full_at = self._size, self._lowering.total + BUFFER_BYTES
        return parts

    def fill(self, items: list[Any], exporter: Any) -> None:
        """Lower `items`, and have `exporter` encode the good ones, reject the bad and flush."""
        lowering = self._lowering
        done: cython.Py_ssize_t = 0
        trees: list[Any]
        while done < len(items):
            if self._room > 0:
                trees, error = lowering.lower_some(items, done, self._room, self._full_at)
                done += len(trees)
                self._room -= len(trees)
                if lowering.holds:
                    exporter.exported += len(trees)
                elif trees:
                    exporter.buffer_trees(trees)
                if error is not None:
                    exporter.reject(error)
                    done += 1
            if self._room <= 0 or lowering.total > self._full_at:
                exporter.flush()
