"""Encode many small trees, without a Python call for each."""

from io import BytesIO
from typing import Any

import cython
import orjson

_dumps = cython.declare(object, orjson.dumps)
_NEWLINE = cython.declare(object, orjson.OPT_APPEND_NEWLINE)


def lines(trees: list[Any]) -> bytes:
    """A line of JSON for each tree. Raises what orjson does."""
    data = BytesIO()
    write = data.write
    for tree in trees:
        # Each result has some KB of spare room, so it pays to drop one before making the next.
        write(_dumps(tree, None, _NEWLINE))
    return data.getvalue()
