"""One value to bytes, and back."""

import io
from typing import Any

import cython  # noqa: F401  (compiled: see setup.py)
from cython.cimports.graphexport.codec.decode.decoder import decode_block
from cython.cimports.graphexport.codec.encode.values import encode_value
from cython.cimports.graphexport.model.classes import classes_for
from cython.cimports.graphexport.wire.frames import lone_payload

from graphexport.limits import DEFAULT_LIMITS, Limits, checked
from graphexport.model.classes import Types
from graphexport.wire.compression import check_level


def dumps(value: Any, level: Any = 3, *, limits: Limits | None = None) -> bytes:
    """Export `value` and all that it reaches, keeping shared nodes and cycles.

    `level` is zstd's, from 1 to 19, or 0 for no compression.
    """
    if type(level) is not int or not 0 <= level <= 3:
        check_level(level)
    return encode_value(value, level, DEFAULT_LIMITS if limits is None else checked(limits), True)


def loads(
    data: Any, types: Types = (), unknown: str = "error", limits: Limits | None = None
) -> Any:
    """Import what `dumps` gave or, from the bytes of an item file, the list of its items.

    Only registered classes, those in `types` (classes, or modules that hold them) and those
    that their annotations name are built. With `unknown="record"`, any other becomes a `Record`.
    """
    limits = DEFAULT_LIMITS if limits is None else checked(limits)
    data = data if type(data) is bytes else bytes(memoryview(data))
    payload = lone_payload(data)
    if payload is None:
        from graphexport.store.read.reader import (
            Reader,
        )  # Late, to keep `import graphexport` cheap.

        return Reader(io.BytesIO(data), types=types, unknown=unknown, limits=limits).value()
    classes = classes_for(types, unknown)
    return decode_block(payload, classes, limits, -1, None, (), 0, True)[0][0]
