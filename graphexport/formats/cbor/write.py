"""Write CBOR: one array, with tag 28 on each node that recurs and tag 29 where it does."""

from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from fractions import Fraction
from functools import cached_property
from io import BytesIO
from itertools import chain
from typing import Any
from uuid import UUID

import cbor2

from graphexport.formats.base.graph import LIBRARY_DEPTH, Linker
from graphexport.formats.base.linked import GraphExporter
from graphexport.formats.base.notation import Notation
from graphexport.formats.base.registry import Location
from graphexport.formats.base.tree import Expander

_ARRAY, _MAP, _TAG = 4, 5, 6
_SHAREABLE, _SHARED = 28, 29
_OPEN_ARRAY, _BREAK = b"\x9f", b"\xff"


class _CborNotation(Notation):
    def node(self, value: Any, fields: Any) -> Any:
        node = super().node(value, fields)
        # Tag 0 is RFC 3339, whose offsets are whole minutes; tag 4 has no NaN or infinity.
        if type(node) is datetime and len(node.strftime("%z")) != 5:
            return node.isoformat()
        return str(node) if type(node) is Decimal and not node.is_finite() else node


class CborExporter(GraphExporter):
    is_text = False
    notation = _CborNotation(
        keeps=[bytes, date, datetime, Decimal, Fraction, UUID],
        keys=[bytes, int, float, bool, type(None)],
        nan="keep",
        unicode_only=True,
    )

    def __init__(self, file: Location, **options: Any) -> None:
        super().__init__(file, **options)
        self._opener = _OPEN_ARRAY
        self._marked = 0

    @cached_property
    def part_expander(self) -> Expander:
        expander = Expander(self.notation, self.fields, self.limits)
        expander.refuse_graphs(LIBRARY_DEPTH)  # Those go through a `Linker`.
        return expander

    def takes_trees(self) -> bool:
        return super().takes_trees() and not self.one_graph

    def write_trees(self, trees: list[Any]) -> bool:
        header = len(cbor2.dumps(len(trees)))  # An array's is as long as its length would be.
        self.write_element(cbor2.dumps(trees)[header:])
        return True

    def encode_graph(self, root: Any, linker: Linker | None) -> bytes:
        if linker is None or linker.is_shallow_tree:
            return cbor2.dumps(root)
        # cbor2 recurses on the C stack, and marks every container or none; it gets the scalars.
        out = BytesIO()
        encoder = cbor2.CBOREncoder(out)
        numbers: dict[int, int] = {}
        stack: list[Iterator[Any]] = [iter([root])]
        while stack:
            for node in stack[-1]:
                if type(node) is not dict and type(node) is not list:
                    encoder.encode(node)
                elif id(node) in numbers:
                    encoder.encode_length(_TAG, _SHARED)
                    encoder.encode(numbers[id(node)])
                else:
                    if id(node) in linker.recurring:
                        numbers[id(node)] = self._marked + len(numbers)
                        encoder.encode_length(_TAG, _SHAREABLE)
                    encoder.encode_length(_MAP if type(node) is dict else _ARRAY, len(node))
                    stack.append(_children(node))
                    break
            else:
                stack.pop()
        self._marked += len(numbers)
        return out.getvalue()

    def write_element(self, data: bytes) -> None:
        self.buffer(self._opener + data, len(data))
        self._opener = b""

    def footer(self) -> bytes:
        return b"" if self.is_document else self._opener + _BREAK


def _children(node: Any) -> Iterator[Any]:
    return chain.from_iterable(node.items()) if type(node) is dict else iter(node)
