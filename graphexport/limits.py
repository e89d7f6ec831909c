"""What a file may cost its reader."""

from typing import NamedTuple

from graphexport.errors import LimitError


class Limits(NamedTuple):
    """Bounds on reading. Writers keep to the defaults, unless given others.

    A block is the whole value of `dumps`, or some thousand items of an item file.
    """

    decoded_bytes: int = 1 << 32
    """Bytes in a block after decompression."""

    values: int = 250_000_000
    """Values in a block, counting all that its copies expand to."""

    expansion: int = 1024
    """Values for each stored byte; decoded bytes may be eight times as many."""

    hash_depth: int = 200
    """Nesting of one set member or dict key."""

    hash_work: int = 20_000_000
    """Steps to hash and compare a block's members and keys, beyond 64 for each of them."""

    memory: int | None = None
    """Estimated bytes of the objects that one call builds. See `memory_bound` for the default."""


DEFAULT_LIMITS = Limits()


LEAST_MEMORY = 1 << 31
MEMORY_PER_BYTE = 2000


def memory_bound(limits: Limits, stored: int) -> int:
    """The memory that the objects from a file of `stored` bytes may take together."""
    return limits.memory or max(LEAST_MEMORY, MEMORY_PER_BYTE * stored)


class MemoryBudget:
    """What is left of that bound, for a call that holds the objects of several blocks."""

    def __init__(self, limits: Limits, stored: int) -> None:
        self.bound = self.left = memory_bound(limits, stored)


def too_much_memory(bound: int) -> LimitError:
    return LimitError(
        f"the objects would take more than {bound:,} bytes of memory (Limits.memory)",
        hint="read the items one at a time, or raise the limit",
        limits=("memory",),
    )


def checked(limits: Limits) -> Limits:
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a gx.Limits, not {limits!r}")
    for name, bound in zip(limits._fields, limits, strict=True):
        if name == "memory" and bound is None:
            continue
        if type(bound) is not int or not 0 < bound < 1 << 62:
            raise ValueError(f"Limits.{name} must be a positive integer, not {bound!r}")
    return limits
