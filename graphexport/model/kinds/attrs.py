"""attrs classes."""

import sys
from collections.abc import Mapping
from typing import Any

from graphexport.model.kinds.base import Adapter, Default
from graphexport.model.kinds.inspection import nearest_decorator


class AttrsAdapter(Adapter):
    @classmethod
    def recognises(cls, candidate: type) -> bool:
        return nearest_decorator(candidate) == "__attrs_attrs__"

    def metadata(self) -> Mapping[str, Mapping[str, Any]]:
        return {field.name: field.metadata for field in self.cls.__attrs_attrs__}

    def default(self, name: str) -> Default | None:
        attr = sys.modules["attr"]
        field = getattr(self.cls.__attrs_attrs__, name)
        if field.default is attr.NOTHING:
            return None

        def make(instance: Any) -> Any:
            value, converter = field.default, field.converter
            if isinstance(value, attr.Factory):
                value = value.factory(instance) if value.takes_self else value.factory()
            if converter is None:
                return value
            if not hasattr(converter, "takes_field"):  # Only an attrs.Converter has that.
                return converter(value)
            more = [instance] * converter.takes_self + [field] * converter.takes_field
            return converter.converter(value, *more)

        return make

    def annotations(self) -> list[Any]:
        return [field.type for field in self.cls.__attrs_attrs__]

    def _declared(self) -> tuple[str, ...]:
        return tuple(self.metadata())

    def _caches(self) -> set[str]:
        # In a slotted class, attrs turns each cached_property into a slot behind __getattr__.
        caches = super()._caches()
        for base in self.cls.__mro__:
            for default in getattr(vars(base).get("__getattr__"), "__defaults__", None) or ():
                if "__attrs_attrs__" in vars(base) and isinstance(default, dict):
                    caches.update(default)
        return caches
