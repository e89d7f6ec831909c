"""Export one value as a whole file, or as a digest."""

from typing import Any

import cython
from cython.cimports.graphexport.codec.addresses import Snapshot
from cython.cimports.graphexport.codec.encoder import Encoder
from xxhash import xxh3_128_digest

from graphexport.codec.nodes import RefcountsMislead
from graphexport.errors import LimitError
from graphexport.limits import DEFAULT_LIMITS

_DIGEST_LIMITS = DEFAULT_LIMITS._replace(values=500_000)

# An encoder is taken out while in use, since a hook or another thread may export meanwhile.
_idle = cython.declare(list, [])


@cython.ccall
def encode_value(value: object, level: cython.int, limits: Any, lone: cython.bint = True) -> bytes:
    encoder: Encoder = _idle.pop() if _idle else Encoder(Snapshot())
    try:
        encoder.start(level, cython.cast(tuple, limits))
        encoder.expander.trusts_refcounts = True
        try:
            encoder.write(value)
        except RefcountsMislead:
            cython.cast(Snapshot, encoder.identity).clear()
            encoder.clear()
            encoder.expander.trusts_refcounts = False
        if not encoder.expander.trusts_refcounts:
            encoder.write(value)
        cython.cast(Snapshot, encoder.identity).clear()
        return encoder.pack(lone)
    finally:
        cython.cast(Snapshot, encoder.identity).clear()
        encoder.clear()
        if len(_idle) < 4:
            _idle.append(encoder)


def digest(item: object) -> bytes | None:
    """128 bits that stand for the exact encoding of `item`, or None if it reaches too much."""
    try:
        return xxh3_128_digest(encode_value(item, 0, _DIGEST_LIMITS, False))
    except LimitError:
        return None
