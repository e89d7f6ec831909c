"""Estimate from an input's bytes the memory that its objects will take, before they are built."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from graphexport.limits import too_much_memory


class Cost(NamedTuple):
    """Bytes of memory for each byte of a format, and more for each that may start an object."""

    byte: int
    mark: int
    marks: bytes

    def of(self, data: bytes) -> int:
        return self.byte * len(data) + self.mark * (
            len(data) - len(data.translate(None, self.marks))
        )


JSON_COST = Cost(2, 48, b"[{,:\n")


class MemoryMeter:
    """Counts the input whose objects are still held, and refuses it once they pass `bound()`."""

    def __init__(self, cost: Cost, bound: Callable[[], int]) -> None:
        self.cost, self.bound = cost, bound
        self.used = self._kept = 0
        # A stream lets go of its items long before they matter, so most input is never weighed.
        self._unweighed: list[bytes] = []
        self._unweighed_size = 0

    def add(self, data: bytes) -> bytes:
        self._unweighed.append(data)
        self._unweighed_size += len(data)
        if self._unweighed_size > min(self.bound() >> 10, 1 << 21):
            self._weigh()
        return data

    def check(self, chunks: Iterable[bytes]) -> None:
        """Refuse an input that would pass the bound, if it were held whole."""
        total = 0
        for chunk in chunks:
            total += self.cost.of(chunk)
            if total > self.bound():
                raise too_much_memory(self.bound())

    def keep(self) -> None:
        """Note that the objects so far stay, whatever becomes of their items."""
        self._weigh()
        self._kept = self.used

    def release(self) -> None:
        """Note that the items so far have been passed on."""
        if self._unweighed or self.used > self._kept:
            self.used, self._unweighed, self._unweighed_size = self._kept, [], 0

    def _weigh(self) -> None:
        self.used += sum(map(self.cost.of, self._unweighed))
        self._unweighed, self._unweighed_size = [], 0
        if self.used > self.bound():
            raise too_much_memory(self.bound())
