"""Bound the cost of hashing set members and dict keys, before anything hashes them.

CPython hashes a tuple by unchecked recursion and with no cache, and compares colliding keys pair
by pair. Writers and readers apply the same measure, so what one accepts the other does.
"""

import sys
from typing import Any

import cython
from cython.cimports.graphexport.codec import layout as py

from graphexport.errors import ExportError, LimitError
from graphexport.limits import Limits
from graphexport.model.registry import adapter_for
from graphexport.model.views import plain_scalar

FREE_STEPS = cython.declare(cython.longlong, 64)
"""For each key, so that a block is never refused for the number of its keys alone."""


@cython.ccall
def are_simple(keys: list[Any]) -> cython.bint:
    """Whether all `keys` hash in one step, collide only by chance, and are finished objects."""
    overflow: cython.int = 0
    for key in keys:
        if type(key) is int:
            py.PyLong_AsLongLongAndOverflow(cython.cast(py.Object, key), cython.address(overflow))
            if overflow:
                return False
        elif type(key) not in (str, bytes, bool) and key is not None:
            return False
    return True


def check_distinct(keys: list[Any]) -> None:
    """Subclasses of scalars are stored as plain values, which must not make two keys one."""
    plain = [plain_scalar(key) for key in keys if isinstance(key, str | int | float)]
    if len(set(plain)) < len(plain):
        raise ExportError("two keys or members would be equal as plain strings or numbers")


@cython.final
@cython.cclass
class HashBudget:
    """What is left of `Limits.hash_work` for one block, whose size `allowed` only so much."""

    limits: Any
    max_depth: cython.longlong
    left = cython.declare(cython.longlong, visibility="public")

    def __init__(self, limits: Limits, allowed: int) -> None:
        self.limits = limits
        self.max_depth = min(limits.hash_depth, 1 << 30)
        self.left = min(limits.hash_work, allowed)

    def spend(self, keys: list[Any]) -> int:
        """Pay for hashing and comparing `keys`, and return the price."""
        before: cython.longlong = self.left
        self.left += FREE_STEPS * len(keys)
        try:
            steps = [self._weigh(key, 0, True) for key in keys]
            if len(keys) > FREE_STEPS // 4:
                self._pay_for_collisions(keys, steps)
        except LimitError:
            self.left = before
            raise
        finally:
            # Free steps are not saved up, so the order of the containers does not matter.
            self.left = min(self.left, before)
        return before - self.left

    @cython.cfunc
    def _pay(self, steps: cython.longlong) -> cython.longlong:
        self.left -= steps
        if self.left < 0:
            raise LimitError(
                "set members or dict keys collide or repeat so much that hashing them passes "
                f"Limits.hash_work ({self.limits.hash_work}) or Limits.expansion"
            )
        return steps

    @cython.cfunc
    def _pay_for_collisions(self, keys: list[Any], steps: list[int]) -> None:
        hashes = [hash(key) for key in keys]
        if len(set(hashes)) == len(hashes):
            return
        earlier: dict[int, int] = {}
        for code, weight in zip(hashes, steps, strict=True):
            total = earlier.get(code, 0)
            self._pay(total)
            earlier[code] = total + weight

    @cython.cfunc
    def _weigh(self, key: Any, depth: cython.longlong, instances: cython.bint) -> cython.longlong:
        """Pay for one key. What a user's own `__hash__` does with other instances is unknown."""
        cls = type(key)
        if cls is str or cls is bytes:
            return self._pay(1 + (len(key) >> 10))
        if cls is int:
            return self._pay(1 + (key.bit_length() >> 8))
        if cls is float or key is None:
            return self._pay(1)
        parts = key
        if cls is not tuple and cls is not frozenset:
            adapter = adapter_for(cls)
            if adapter is None:
                return self._pay(_standard_steps(key))
            if not instances and not isinstance(key, tuple):
                return self._pay(1)
            instances = instances and adapter.hash_is_generated
            parts = [getattr(key, name, None) for name in adapter.hashed]
        if parts and depth >= self.max_depth:
            raise LimitError(
                f"a set member or dict key is nested deeper than Limits.hash_depth, {depth}"
            )
        steps: cython.longlong = self._pay(1)
        for part in parts:
            steps += self._weigh(part, depth + 1, instances)
        return steps


@cython.cfunc
def _standard_steps(key: Any) -> cython.longlong:
    module = type(key).__module__
    if module == "fractions":
        return 1 + sum([term.bit_length() >> 6 for term in key.as_integer_ratio()])
    return 1 + (sys.getsizeof(key) >> 8 if module == "decimal" else 0)
