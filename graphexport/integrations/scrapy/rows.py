"""What a feed writes for an item: the item itself, unless the feed's options reshape it."""

from collections.abc import Mapping
from typing import Any

import itemadapter

from graphexport.codec.identity.reach import Reach, cycles
from graphexport.model import Record
from graphexport.model.kinds.base import Adapter, serialized
from graphexport.model.registry import adapter_for

_MOST_CANDIDATES = 10_000


class Rows:
    """The writer applies serializers by itself, so a row is needed only for the feed's options."""

    def __init__(self, exporter: Any, is_customized: bool) -> None:
        self._exporter = exporter
        self._needs_exporter = is_customized or exporter.export_empty_fields
        """Whether the fields must come from Scrapy's `get_serialized_fields`, which is slow."""
        chosen = exporter.fields_to_export
        if chosen is not None and not isinstance(chosen, Mapping):
            chosen = {name: name for name in chosen}
        self._columns: Mapping[str, str] | None = chosen
        self._unchanged: set[type] = set()

    def of(self, item: Any) -> Any:
        cls = type(item)
        if cls in self._unchanged:
            return item
        adapter = adapter_for(cls)
        is_dict = isinstance(item, dict) and cls.__module__ in ("builtins", "collections")
        is_known = is_dict or adapter is not None
        is_whole = self._columns is None and not self._needs_exporter
        has_fields = is_dict or (adapter is not None and not adapter.is_opaque)
        if (is_whole and is_known) or not (has_fields or itemadapter.is_item(item)):
            self._unchanged.add(cls)
            return item
        if self._needs_exporter or not has_fields:
            fields = dict(self._exporter.get_serialized_fields(item))
        else:
            fields = self._chosen(item, adapter)
        return self._in_class(item, adapter, fields) if adapter and has_fields else fields

    def _chosen(self, item: Any, adapter: Adapter | None) -> dict[str, Any]:
        assert self._columns is not None
        values = item
        if adapter is not None:
            held = adapter.fields(item)
            values = {name: held[name] for name in self._columns if name in held}
            serialized(values, adapter.serializers)
        return {output: values[name] for name, output in self._columns.items() if name in values}

    def _in_class(self, item: Any, adapter: Adapter, fields: dict[str, Any]) -> Any:
        """These fields as a Record of the item's class, if that can hold them; else as they are."""
        state = adapter.state(item)
        declared = adapter.metadata().keys() or set(adapter.declared)
        if adapter.new_fields_stay_unset:
            fits = fields.keys() <= declared
        else:
            fits = fields.keys() == state.keys() & declared
        if not fits:
            return fields
        keeps_others = self._columns is None
        others = {name: state[name] for name in state if keeps_others and name not in declared}
        return Record(adapter.stored_serialized, fields | others)


class LinkedRows:
    """Finds the rows that reach each other through their items.

    A row normally stands in for its item during one write. These must do so for good, or the writer
    would see no cycle between them, and would store all the items again, whole, at each write.
    """

    def __init__(self, stand_ins: dict[int, Any]) -> None:
        self._stand_ins = stand_ins
        self._candidates: dict[int, Any] = {}
        """By the id of a recent row that reaches a cycle, its item."""
        self._graph: list[Any] = []
        """Takes the place of every linked node in a search, which so costs only what is new."""
        self._view: dict[int, Any] = {}
        """The stand-ins of a search: the candidates' rows, and `_graph`."""
        self._held: list[Any] = []
        """The linked nodes and items, to keep their ids."""

    def add(self, item: Any, row: Any) -> bool:
        """Return whether `row` is linked. If so, it is among the stand-ins, as are the others."""
        self._candidates.pop(id(self._view.get(id(item))), None)
        self._candidates[id(row)], self._view[id(item)] = item, row
        self._graph[:] = [row]  # Whatever reaches the graph is then on a cycle with it.
        found = cycles(Reach(self._view), [row], {})[0]
        for nodes in found:
            if sum(id(node) in self._candidates or node is self._graph for node in nodes) > 1:
                self._link(nodes)
        is_linked = id(row) not in self._candidates
        if not found or len(self._candidates) > _MOST_CANDIDATES:
            dropped = next(iter(self._candidates)) if found else id(row)
            del self._view[id(self._candidates.pop(dropped))]
        return is_linked

    def _link(self, nodes: list[Any]) -> None:
        items = []
        for node in nodes:
            if id(node) in self._candidates:
                items.append(item := self._candidates.pop(id(node)))
                self._stand_ins[id(item)] = node
        self._held += nodes + items
        self._view |= dict.fromkeys(map(id, nodes + items), self._graph)
