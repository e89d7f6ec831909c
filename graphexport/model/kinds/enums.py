"""Enums and flags."""

import enum
import functools
from collections.abc import Mapping
from typing import Any

from graphexport.model.kinds.base import State
from graphexport.model.kinds.hooks import OpaqueAdapter


class EnumAdapter(OpaqueAdapter):
    """Members match by name. The value is for readers without the class, and unnamed flags."""

    kind = "enum"

    @classmethod
    def recognises(cls, candidate: type) -> bool:
        return issubclass(candidate, enum.Enum)

    @classmethod
    def value_in(cls, state: State) -> Any:
        return state.get("value", state.get("name"))

    def state(self, instance: Any) -> State:
        value = instance._value_
        parts = value if type(value) is tuple else (value,)
        plain = all(type(part) in (str, int, float, bool, bytes, type(None)) for part in parts)
        return {"name": instance._name_, "value": value} if plain else {"name": instance._name_}

    def build(self, state: State) -> Any:
        members, name = self.cls.__members__, state["name"]
        if issubclass(self.cls, enum.Flag):
            return self._flags(name if type(name) is str else None, state["value"])
        if not isinstance(name, str):
            raise LookupError(f"a member of {self.name} has no name")
        return self._member(members, name)

    def _flags(self, names: str | None, value: int) -> Any:
        members = self.cls.__members__
        short = names and len(names) <= 256 * len(members)
        parts = names.split("|", len(members) + 1) if names and short else []
        if not parts or not all(part.isidentifier() for part in parts):
            # The enum would hash and print any value, however deep.
            if type(value) is not int:
                raise LookupError(f"a flag of {self.name} has neither names nor an integer")
            return self.cls(value)
        return functools.reduce(self.cls.__or__, [self._member(members, part) for part in parts])

    def _member(self, members: Mapping[str, Any], name: str) -> Any:
        name = self.options.renamed.get(name, name)
        if name not in members:
            raise LookupError(
                f"{self.name} has no member {name[:80]!r}; if it was renamed, pass "
                "renamed={old: new} to gx.register"
            )
        return members[name]
