"""Digests of items, by which a writer knows one to be unchanged."""

from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import cython
from xxhash import xxh3_128_digest

from graphexport.codec.encode.values import encode_value
from graphexport.errors import ExportError, LimitError
from graphexport.limits import DEFAULT_LIMITS

_USUAL = DEFAULT_LIMITS._replace(values=500_000)
_FRUGAL = DEFAULT_LIMITS._replace(values=200, decoded_bytes=1 << 20)

_SMALL = cython.declare(cython.Py_ssize_t, 1024)
"""So many bytes of each item are free: they cost no more than a constant for each."""

_FIRST_CHECK = 1 << 16
_TIMES_THE_GRAPH = 64
_PATIENCE = cython.declare(cython.longlong, 32)
"""After so many costly items in a row, only one in so many is tried."""


@cython.cclass
class Digests:
    """Digests items one by one, or those of one collection at a cost linear in its graph.

    Each item of a dense graph reaches all of it. So once the digests have cost many times what
    the whole collection would, only small items still get one.
    """

    _collection: Any
    _stand_ins: Any
    _limits: Any
    _spent: cython.longlong
    _misses: cython.longlong
    _next_check: cython.longlong

    def __init__(self, collection: Iterable[Any] | None = None, stand_ins: Any = None) -> None:
        self._collection, self._stand_ins = collection, stand_ins
        self._limits = _USUAL
        self._spent = self._misses = 0
        self._next_check = _FIRST_CHECK

    def of(self, item: Any) -> bytes | None:
        """128 bits for the item's exact encoding; None if it is too costly, or has none."""
        if self._collection is not None and self._spent > self._next_check:
            self._check(self._collection)
        if self._misses > _PATIENCE and self._misses % _PATIENCE and self._limits is _FRUGAL:
            self._misses += 1
            return None
        try:
            data = encode_value(item, 0, self._limits, False, self._stand_ins)
        except (ExportError, LimitError):
            self._spent += 4 * self._limits.values
            self._misses += 1
            return None
        self._spent += max(len(data) - _SMALL, 0)
        self._misses = 0
        return xxh3_128_digest(data)

    def _check(self, collection: Iterable[Any]) -> None:
        """Values count too, since items that are merely alike also have few bytes together."""
        self._next_check = 2 * self._spent
        share = self._spent // _TIMES_THE_GRAPH
        with suppress(ExportError, LimitError):
            limits = DEFAULT_LIMITS._replace(values=share, decoded_bytes=share)
            encode_value(list(collection), 0, limits, False, self._stand_ins)
            self._collection, self._limits = None, _FRUGAL
