"""An item as a text format or a table shows it."""

import warnings
from collections.abc import Mapping
from typing import Any

from graphexport.model import Record, all_fields, is_item, shown
from graphexport.model.registry import adapter_for
from graphexport.model.views import declared_fields


class Fields:
    """With `hidden`, every stored field is shown as it is, whatever its class would dump."""

    def __init__(self, include_empty: bool = False, hidden: bool = False) -> None:
        self.include_empty, self.hidden = include_empty, hidden
        self._left_out: dict[str, tuple[str, ...]] = {}
        """For each class that was met as Records, the fields that it marked as hidden."""

    def of(self, item: Any) -> Any:
        """An instance of an item class as a new dict, or as the one value that it wraps."""
        if self.hidden:
            fields = all_fields(item)
        else:
            fields = shown(item)
            if type(item) is Record and item.stored_class.hidden:
                self._left_out[item.class_name] = item.stored_class.hidden
        if self.include_empty and type(fields) is dict:
            return dict.fromkeys(self._unset(item)) | fields
        return fields

    def row(self, item: Any) -> dict[Any, Any]:
        """Any item as a new dict. What has no fields becomes the one field "value"."""
        if is_item(item):
            item = self.of(item)
        return dict(item) if isinstance(item, Mapping) else {"value": item}

    def changes(self, cls: type) -> bool:
        """Whether the options or the serializers of `cls` alter the fields of its instances."""
        adapter = adapter_for(cls)
        return self.include_empty or bool(adapter and adapter.serializers)

    def warn_of_hidden(self) -> None:
        for name, hidden in self._left_out.items():
            warnings.warn(
                f"left out {', '.join(hidden):.200} of {name:.200}, which that class excludes or "
                "serializes; give the class in types=, or ask for the stored values with --hidden",
                stacklevel=3,
            )

    def _unset(self, item: Any) -> list[str]:
        """The declared fields in their order, less those that are set and yet not shown."""
        held, dumped = all_fields(item), shown(item)
        is_left_out = not self.hidden and type(dumped) is dict
        return [
            name
            for name in declared_fields(item)
            if not is_left_out or name in dumped or name not in held
        ]
