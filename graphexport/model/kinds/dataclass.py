"""Dataclasses."""

import sys
from collections.abc import Mapping
from typing import Any

from graphexport.model.kinds.base import Adapter, Default
from graphexport.model.kinds.inspection import nearest_decorator


class DataclassAdapter(Adapter):
    @classmethod
    def recognises(cls, candidate: type) -> bool:
        return nearest_decorator(candidate) == "__dataclass_fields__"

    def metadata(self) -> Mapping[str, Mapping[str, Any]]:
        return {field.name: field.metadata for field in sys.modules["dataclasses"].fields(self.cls)}

    def default(self, name: str) -> Default | None:
        missing = sys.modules["dataclasses"].MISSING
        field = self.cls.__dataclass_fields__[name]
        factory, value = field.default_factory, field.default
        if factory is not missing:
            return lambda _: factory()
        return None if value is missing else lambda _: value

    def _declared(self) -> tuple[str, ...]:
        return tuple(self.metadata())
