"""Bound the cost of hashing set members and dict keys, before anything hashes them.

CPython hashes a tuple by unchecked recursion and with no cache, and compares colliding keys pair
by pair. Writers and readers apply the same measure, so what one accepts the other does.
"""

import sys
from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.cpython.probing import crowding

from graphexport.errors import ExportError, LimitError
from graphexport.limits import Limits
from graphexport.model.registry import adapter_for
from graphexport.model.views import plain_scalar

FREE_STEPS = cython.declare(cython.longlong, 64)
"""Each key gets this many steps free, so a block is never refused just for having many keys."""

MANY_INTEGERS = cython.declare(cython.Py_ssize_t, 256)
"""Fewer integers than this cannot collide enough to cost much more than their free steps."""


@cython.ccall
def are_simple(keys: list[Any], is_set: cython.bint) -> cython.bint:
    """Whether all `keys` hash in one step, collide only by chance, and are finished objects."""
    overflow: cython.int = 0
    integers: cython.Py_ssize_t = 0
    for key in keys:
        if type(key) is int:
            py.PyLong_AsLongLongAndOverflow(cython.cast(py.Object, key), cython.address(overflow))
            if overflow:
                return False
            integers += 1
        elif type(key) not in (str, bytes, bool) and key is not None:
            return False
    return integers < MANY_INTEGERS or crowding(keys, [], is_set, integers) <= integers


def check_distinct(keys: list[Any]) -> None:
    """Subclasses of scalars are stored as plain values, which must not make two keys one."""
    scalars = [key for key in keys if isinstance(key, (str, int, float))]
    if set(map(type, scalars)) <= {str, int, float, bool}:
        return
    if len(set(map(plain_scalar, scalars))) < len(scalars):
        raise ExportError("two keys or members would be equal as plain strings or numbers")


@cython.final
@cython.cclass
class HashBudget:
    """What is left of `Limits.hash_work` for one block. `allowed` is the bound from its size."""

    limits: Any
    max_depth: cython.longlong
    left = cython.declare(cython.longlong, visibility="public")
    writing: cython.bint
    decimals: cython.double
    conversions: cython.double
    """For the current keys: the number of Decimals, and the steps to convert the huge numbers."""

    def __init__(self, limits: Limits, allowed: int, writing: bool = False) -> None:
        self.limits = limits
        self.max_depth = min(limits.hash_depth, 1 << 30)
        self.left = min(limits.hash_work, allowed, 1 << 60)
        self.writing = writing

    def spend(self, keys: list[Any], is_set: cython.bint) -> int:
        """Pay for hashing and comparing `keys`, and return the price."""
        before: cython.longlong = self.left
        self.left += FREE_STEPS * len(keys)
        self.decimals = self.conversions = 0
        try:
            steps = [self._weigh(key, 0, True) for key in keys]
            self._pay(cython.cast(cython.longlong, min(self.decimals * self.conversions, 2e18)))
            if len(keys) > FREE_STEPS // 4:
                self._pay_for_collisions(keys, steps, is_set)
        except BaseException:
            self.left = before
            raise
        # Free steps are not saved up, so the order of the containers does not matter.
        self.left = min(self.left, before)
        return before - self.left

    @cython.cfunc
    def _pay(self, steps: cython.longlong) -> cython.longlong:
        self.left -= steps
        if self.left < 0:
            raise LimitError(
                "set members or dict keys collide or repeat so much that hashing them passes "
                f"Limits.hash_work ({self.limits.hash_work}) or Limits.expansion",
                limits=("hash_work", "expansion"),
            )
        return steps

    @cython.cfunc
    def _pay_for_collisions(
        self, keys: list[Any], steps: list[int], is_set: cython.bint
    ) -> cython.longlong:
        # The count varies a little with the hash seed, so a writer leaves a margin.
        price: cython.longlong = crowding(keys, steps, is_set, self.left)
        return self._pay(price + price // 2 if self.writing else price)

    @cython.cfunc
    def _weigh(self, key: Any, depth: cython.longlong, instances: cython.bint) -> cython.longlong:
        """Pay for one key. What a user's own `__hash__` does with other instances is unknown."""
        cls = type(key)
        if cls is str or cls is bytes:
            return self._pay(1 + (len(key) >> 10))
        if cls is int:
            return self._weigh_integer(key)
        if cls is float or key is None:
            return self._pay(1)
        parts = key
        if cls is not tuple and cls is not frozenset:
            adapter = adapter_for(cls)
            if adapter is None:
                return self._weigh_standard(key)
            if not instances and not isinstance(key, tuple):
                return self._pay(1)
            instances = instances and adapter.hash_is_plain
            parts = [getattr(key, name, None) for name in adapter.hashed]
        if parts and depth >= self.max_depth:
            raise LimitError(
                f"a set member or dict key is nested deeper than Limits.hash_depth, {depth}",
                limits=("hash_depth",),
            )
        steps: cython.longlong = self._pay(1)
        if cls is frozenset and len(key) > 1:
            # Comparing two frozensets looks each member up, and so meets their collisions again.
            parts = list(key)
            weights = [self._weigh(part, depth + 1, instances) for part in parts]
            collisions: cython.longlong = self._pay_for_collisions(parts, weights, True)
            return steps + sum(weights) + collisions + self._pay(collisions)
        for part in parts:
            steps += self._weigh(part, depth + 1, instances)
        return steps

    @cython.cfunc
    def _weigh_integer(self, key: Any) -> cython.longlong:
        size: cython.longlong = key.bit_length() >> 8
        # To compare an integer with a Decimal, CPython converts it, in quadratic time.
        self.conversions += cython.cast(cython.double, size) * size
        return self._pay(1 + size)

    @cython.cfunc
    def _weigh_standard(self, key: Any) -> cython.longlong:
        module = type(key).__module__
        if module == "fractions":
            return self._weigh_integer(key.numerator) + self._weigh_integer(key.denominator)
        if module == "decimal":
            self.decimals += 1
            return self._pay(1 + (sys.getsizeof(key) >> 8))
        return self._pay(1 + (len(str(key)) >> 6 if module in ("pathlib", "pathlib._local") else 0))
