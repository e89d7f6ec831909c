"""Read an item's fields as Scrapy's exporters do: with serializers, and empty ones on request."""

from collections.abc import Callable, Mapping
from typing import Any

from graphexport.errors import ExportError
from graphexport.model import Record, field_reader, is_item, public_fields

Serializer = Callable[[Any], Any]


class Fields:
    def __init__(self, include_empty: bool = False) -> None:
        self.include_empty = include_empty
        self._declared: dict[type, dict[str, Mapping[str, Any]]] = {}
        self._serializers: dict[type, dict[str, Serializer]] = {}

    def of(self, item: Any) -> dict[str, Any]:
        """The fields of an instance of an item class, in a new dict."""
        values = public_fields(item)
        serialize(values, self.serializers(type(item)))
        if self.include_empty:
            declared = item.declared if type(item) is Record else self.declared(type(item))
            return dict.fromkeys(declared) | values
        return values

    def row(self, item: Any) -> dict[Any, Any]:
        """Any item as a new dict. What has no fields becomes the one field "value"."""
        if isinstance(item, dict):
            return dict(item)
        if is_item(item):
            return self.of(item)
        return dict(item) if isinstance(item, Mapping) else {"value": item}

    def declared(self, cls: type) -> dict[str, Mapping[str, Any]]:
        """The metadata of each field that `cls` declares."""
        if cls not in self._declared:
            self._declared[cls] = _metadata(cls) if field_reader(cls) else {}
        return self._declared[cls]

    def serializers(self, cls: type) -> dict[str, Serializer]:
        found = self._serializers.get(cls)
        if found is None:
            found = self._serializers[cls] = {
                name: metadata["serializer"]
                for name, metadata in self.declared(cls).items()
                if "serializer" in metadata
            }
        return found


def serialize(values: dict[str, Any], serializers: Mapping[str, Serializer]) -> None:
    for name, serializer in serializers.items():
        if name in values:
            try:
                values[name] = serializer(values[name])
            except Exception as error:
                raise ExportError(f"the serializer of {name!r} failed: {error!r}") from error


def _metadata(cls: Any) -> dict[str, Mapping[str, Any]]:
    if hasattr(cls, "__attrs_attrs__"):
        return {field.name: field.metadata for field in cls.__attrs_attrs__}
    if hasattr(cls, "__dataclass_fields__"):
        from dataclasses import fields

        return {field.name: field.metadata for field in fields(cls)}
    scrapy_fields = getattr(cls, "fields", None)
    return scrapy_fields if issubclass(cls, Mapping) and isinstance(scrapy_fields, dict) else {}
