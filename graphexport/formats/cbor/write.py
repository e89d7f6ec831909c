"""Write CBOR: one array, with tag 28 on each node that recurs and tag 29 where it does."""

from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from io import BytesIO
from typing import Any
from uuid import UUID

import cbor2

from graphexport.formats.base.arrays import ArrayExporter
from graphexport.formats.base.lowering import preorder
from graphexport.formats.base.notation import Notation

_ARRAY, _MAP, _TAG = 4, 5, 6
_SHAREABLE, _SHARED = 28, 29
_OPEN_ARRAY, _BREAK = b"\x9f", b"\xff"

_LIBRARY_DEPTH = 100
"""cbor2 recurses on the C stack, so a deeper tree is given to it a scalar at a time."""


class _CborNotation(Notation):
    def node(self, value: Any, fields: Any) -> Any:
        node = super().node(value, fields)
        # Tag 0 is RFC 3339, whose offsets are whole minutes; tag 4 has no NaN or infinity.
        if type(node) is datetime and len(node.strftime("%z")) != 5:
            return node.isoformat()
        return str(node) if type(node) is Decimal and not node.is_finite() else node

    def definition(self, number: int, node: Any) -> Any:
        return cbor2.CBORTag(_SHAREABLE, node)

    def reference(self, number: int, node: Any) -> Any:
        return cbor2.CBORTag(_SHARED, number)


class CborExporter(ArrayExporter):
    is_text = False
    notation = _CborNotation(
        keeps=[bytes, date, datetime, Decimal, Fraction, UUID],
        keys=[bytes, int, float, bool, type(None)],
        nan="keep",
        unicode_only=True,
        has_references=True,
    )

    def encode_item(self, item: Any) -> bytes:
        if self.lowering.depth <= _LIBRARY_DEPTH:
            return self._encoder.encode_to_bytes(item)
        encoder = cbor2.CBOREncoder(out := BytesIO())
        for ancestors, step, value in preorder(item, _untagged):
            if ancestors and type(ancestors[-1]) is dict:
                encoder.encode(step)
            if type(value) is cbor2.CBORTag:
                encoder.encode_length(_TAG, value.tag)
                value = value.value
            if type(value) is dict or type(value) is list:
                encoder.encode_length(_MAP if type(value) is dict else _ARRAY, len(value))
            else:
                encoder.encode(value)
        return out.getvalue()

    def buffer_trees(self, trees: list[Any]) -> None:
        if len(trees) == 1 or self.lowering.depth > _LIBRARY_DEPTH:
            super().buffer_trees(trees)
            return
        header = len(cbor2.dumps(len(trees)))  # An array's is as long as its length would be.
        self._buffer.parts.append(cbor2.dumps(trees)[header:])
        self.exported += len(trees)

    def encode_document(self, tree: Any) -> bytes:
        return CborExporter.encode_item(self, tree)

    def open_array(self, elements: bytes) -> bytes:
        return _OPEN_ARRAY + elements

    def close_array(self) -> bytes:
        return _BREAK

    @cached_property
    def _encoder(self) -> cbor2.CBOREncoder:
        return cbor2.CBOREncoder(BytesIO())


def _untagged(value: Any) -> Any:
    return value.value if type(value) is cbor2.CBORTag else value
