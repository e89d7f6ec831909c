"""Export one value as a block of its own."""

import cython
from cython.cimports.graphexport.codec.encode.encoder import Encoder

# The spare encoder is taken out while in use, since a hook or another thread may export meanwhile.
_idle = cython.declare(Encoder, None)


@cython.ccall
def encode_value(value: object, level: cython.int, limits: object, lone: cython.bint) -> bytes:
    """Return the block's payload or, if it is `lone`, the whole file around it."""
    global _idle
    encoder: Encoder = _idle
    _idle = None
    if encoder is None:
        encoder = Encoder()
    try:
        encoder.start(level, cython.cast(tuple, limits))
        encoder.write_alone(value)
        return encoder.pack(lone)
    finally:
        encoder.clear()
        _idle = encoder
