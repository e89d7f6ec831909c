"""What must hold of any input. Each check returns its outcome, and raises if it finds a fault."""

import gc
import io
import tempfile
from contextlib import suppress
from pathlib import Path
from unittest import mock

import graphexport as gx
from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.decode.usage import field_bytes
from graphexport.codec.encode.values import encode_value
from graphexport.model import Classes
from tests.fuzz.seeds import TYPES
from tests.support.isomorphism import difference
from tests.support.uses import USES, append

LIMITS = gx.Limits(values=20_000, hash_work=20_000)
"""Low, so that an input which merely expands costs little time."""

FILE_WAYS = 2 * len(USES) + 2

_READERS = [Classes(TYPES, "record"), Classes(records_only=True)]
_DECODER_SLIPS = ("SystemError", "IndexError", "UnboundLocalError", "AssertionError")


def check_block(payload, as_records, effort=2):
    """Import gives an error with a place, or a graph that can be exported and imported again.

    An `effort` of 0 only imports, and one of 1 does not compare the two graphs.
    """
    classes = _READERS[as_records]
    if effort:
        with suppress(gx.GraphExportError):
            field_bytes(payload, LIMITS)
    try:
        value = decode_block(payload, classes, LIMITS, lone=True)[0][0]
    except gx.GraphExportError as error:
        return _checked(error)
    assert gc.isenabled()
    if not effort:
        return "read"
    try:
        payload_again = encode_value(value, len(payload) & 1, gx.Limits(), False)
    except gx.GraphExportError as error:
        return "export: " + _checked(error)
    if as_records:
        again = decode_block(payload_again, classes, gx.Limits(), lone=True)[0][0]
        if effort > 1:
            assert difference(value, again) is None, difference(value, again)
    return "read"


def check_file(data, way):
    """Each way to use an item file gives an answer, or an error."""
    use, partial = divmod(way % FILE_WAYS, 2)
    options = {"types": TYPES, "unknown": "record", "partial": partial, "limits": LIMITS}
    try:
        if use == len(USES):
            _append_and_read(data, options)
        else:
            with gx.open(io.BytesIO(data), **options) as reader:
                USES[use](reader)
    except gx.GraphExportError as error:
        return str(error)
    return "read"


def _append_and_read(data, options):
    with tempfile.TemporaryDirectory() as folder, mock.patch("os.fsync"):
        append(path := Path(folder, "items.gx"), data, limits=LIMITS)
        gx.load(path, **options)


def _checked(error):
    message = str(error)
    assert message.startswith("at ") and len(message) < 5000, message
    assert type(error.__cause__).__name__ not in _DECODER_SLIPS, message
    assert gc.isenabled()
    return message
