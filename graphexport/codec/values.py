"""Export one value as a block of its own."""

import cython
from cython.cimports.graphexport.codec.encoder import Encoder

# An encoder is taken out while in use, since a hook or another thread may export meanwhile.
_idle = cython.declare(list, [])


@cython.ccall
def encode_value(value: object, level: cython.int, limits: object, lone: cython.bint) -> bytes:
    """Return the block's payload or, if it is `lone`, the whole file around it."""
    encoder: Encoder = _idle.pop() if _idle else Encoder()
    try:
        encoder.start(level, cython.cast(tuple, limits))
        encoder.write_alone(value)
        return encoder.pack(lone)
    finally:
        encoder.clear()
        if len(_idle) < 4:
            _idle.append(encoder)
