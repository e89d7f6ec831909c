"""Export one value as a block of its own."""

from typing import Any

import cython
from cython.cimports.graphexport.codec.encode.encoder import Encoder

# This is None while it is in use, because a hook or another thread may start an export meanwhile.
_idle = cython.declare(Encoder, None)


@cython.ccall
def encode_value(
    value: object,
    level: cython.int,
    limits: object,
    lone: cython.bint,
    stand_ins: dict[Any, Any] | None = None,
) -> bytes:
    """Return the block's payload or, if it is `lone`, the whole file around it."""
    global _idle
    encoder: Encoder = _idle
    _idle = None
    if encoder is None:
        encoder = Encoder()
    try:
        encoder.start(level, cython.cast(tuple, limits))
        encoder.expander.stand_ins = stand_ins
        encoder.write_alone(value)
        return encoder.pack(lone)
    finally:
        encoder.expander.stand_ins = None
        encoder.clear()
        _idle = encoder
