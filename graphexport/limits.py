"""What one block of a file may cost its reader."""

from typing import NamedTuple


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


DEFAULT_LIMITS = Limits()


def checked(limits: Limits) -> Limits:
    if not isinstance(limits, Limits):
        raise TypeError(f"limits must be a gx.Limits, not {limits!r}")
    for name, bound in zip(limits._fields, limits, strict=True):
        if type(bound) is not int or not 0 < bound < 1 << 62:
            raise ValueError(f"Limits.{name} must be a positive integer, not {bound!r}")
    return limits
