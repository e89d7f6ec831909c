"""What a feed writes for an item: the item itself, unless the feed's options reshape it."""

import copy
from collections.abc import Callable, Mapping
from gc import is_tracked
from typing import Any

import cython
from itemadapter import is_item
from scrapy import Item

from graphexport.integrations.scrapy.serializers import Serializers, call_edited, put, values_of
from graphexport.model import field_reader
from graphexport.model.registry import adapter_for

_DICT = cython.declare(cython.int, 0)
_ITEM = cython.declare(cython.int, 1)
_INSTANCE = cython.declare(cython.int, 2)
_FOREIGN = cython.declare(cython.int, 3)
"""An item that only Scrapy knows: of a subclass of dict, or with an adapter of its own."""
_HOOKED = cython.declare(cython.int, 4)
_OTHER = cython.declare(cython.int, 5)


@cython.final
@cython.cclass
class Rows:
    _exporter: Any
    _needs_exporter: cython.bint
    """Whether the fields must come from Scrapy's `get_serialized_fields`, which is slow."""
    _columns: Any
    """Each chosen field with its name in the feed; None for all fields."""
    _serializers: Any
    _edits: Any
    _kinds: dict[type, int]

    def __init__(self, exporter: Any, is_customized: Any) -> None:
        self._exporter, self._kinds, self._serializers = exporter, {}, Serializers()
        self._edits = self._serializers.edits
        self._needs_exporter = is_customized or exporter.export_empty_fields
        chosen = exporter.fields_to_export
        if isinstance(chosen, Mapping):
            self._columns = list(chosen.items())
        elif chosen is not None:
            self._columns = [(name, name) for name in chosen]

    def write(self, item: Any, write: Callable[[Any], None]) -> None:
        row = self._row(item)
        if row is item:
            edits = self._edits([row], {}) if is_tracked(row) else None
        elif is_tracked(row if type(row) is dict else values_of(row)):
            edits = self._edits([row], {id(item): row})
        else:
            edits = None  # It holds only scalars.
        if edits:
            call_edited(edits, write, row)
        else:
            write(row)

    def prepare(self, items: list[Any]) -> tuple[list[Any], list[Any]]:
        """The row for each item, and what to change in the graph while they are written."""
        rows: dict[int, Any] = {}
        for item in items:
            if id(item) not in rows and (row := self._row(item)) is not item:
                rows[id(item)] = row
        items = [rows.get(id(item), item) for item in items]
        return items, self._edits(items, rows)

    @cython.cfunc
    def _row(self, item: Any) -> Any:
        known = self._kinds.get(type(item))
        kind: cython.int = (
            self._kinds.setdefault(type(item), _kind(item)) if known is None else known
        )
        is_whole: cython.bint = self._columns is None and not self._needs_exporter
        if kind == _OTHER or (is_whole and kind != _FOREIGN):
            return item
        if self._needs_exporter or kind in (_FOREIGN, _HOOKED):
            return _like(item, kind, dict(self._exporter.get_serialized_fields(item)))
        values = item if kind == _DICT else values_of(item)
        own = self._serializers.of(type(item))
        fields = {}
        for name, output in self._columns:
            if name in values:
                fields[output] = own[name](values[name]) if name in own else values[name]
        return _like(item, kind, fields)


def _kind(item: Any) -> int:
    cls = type(item)
    if isinstance(item, dict) and cls.__module__ in ("builtins", "collections"):
        return _DICT
    if field_reader(cls) is not None:
        return _ITEM if isinstance(item, Item) else _INSTANCE
    if not is_item(item):
        return _OTHER
    return _FOREIGN if adapter_for(cls) is None else _HOOKED


@cython.cfunc
def _like(item: Any, kind: cython.int, fields: dict[str, Any]) -> Any:
    """These fields in the class of `item`, if that can hold them and no others; else as a dict."""
    if kind == _ITEM and fields.keys() <= type(item).fields.keys():
        row = object.__new__(type(item))
        state: dict[str, Any] = row.__dict__
        state.update(item.__dict__)
        state["_values"] = fields
        return row
    if kind == _INSTANCE and fields.keys() == values_of(item).keys():
        row = copy.copy(item)
        for name, value in fields.items():
            put(row, name, value)
        return row
    return fields
