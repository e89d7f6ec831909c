"""Digests of items, by which a writer knows one to be unchanged."""

from collections.abc import Iterable
from typing import Any

from xxhash import xxh3_128_digest

from graphexport.codec.values import encode_value
from graphexport.errors import ExportError, LimitError
from graphexport.limits import DEFAULT_LIMITS

_USUAL = DEFAULT_LIMITS._replace(values=500_000)
_FRUGAL = DEFAULT_LIMITS._replace(values=1_000, decoded_bytes=1 << 16)

_FREE_BYTES = 1 << 22
_BYTES_AN_ITEM = 1024
_TIMES_THE_GRAPH = 16


class Digests:
    """Digests items one by one, or those of one collection at a cost linear in its graph.

    Each item of a dense graph reaches all of it. So once the digests have cost many times the
    collection's own encoding, only small items still get one.
    """

    def __init__(self, collection: Iterable[Any] | None = None) -> None:
        self._unmeasured = collection
        self._credit: float = float("inf") if collection is None else _FREE_BYTES
        self._limits = _USUAL

    def of(self, item: Any) -> bytes | None:
        """128 bits for the item's exact encoding; None if it is too costly, or has none."""
        if self._credit < 0:
            self._ration()
        try:
            data = encode_value(item, 0, self._limits, False)
        except (ExportError, LimitError):
            self._credit -= self._limits.values
            return None
        self._credit += _BYTES_AN_ITEM - len(data)
        return xxh3_128_digest(data)

    def _ration(self) -> None:
        collection, self._unmeasured = self._unmeasured, None
        if collection is None:
            self._limits, self._credit = _FRUGAL, float("inf")
            return
        try:
            whole = encode_value(list(collection), 0, DEFAULT_LIMITS, False)
        except (ExportError, LimitError):
            return
        self._credit += _TIMES_THE_GRAPH * len(whole)
