"""NamedTuples."""

from typing import Any

from graphexport.model.kinds.base import Adapter, Default, State


class NamedTupleAdapter(Adapter):
    kind = "tuple"

    @classmethod
    def recognises(cls, candidate: type) -> bool:
        return issubclass(candidate, tuple) and hasattr(candidate, "_fields")

    def default(self, name: str) -> Default | None:
        defaults = getattr(self.cls, "_field_defaults", {})
        return (lambda _: defaults[name]) if name in defaults else None

    def holds_hidden_state(self) -> bool:
        return hasattr(self.cls, "n_sequence_fields")

    def _declared(self) -> tuple[str, ...]:
        return tuple(self.cls._fields)

    def _has_setstate(self) -> bool:
        return False  # Its values must be in place from the start.

    def _unsupported_methods(self) -> tuple[str, ...]:
        return (*super()._unsupported_methods(), "__getstate__")

    def _own_state(self, instance: Any) -> State:
        values = zip(self.declared, tuple.__iter__(instance), strict=False)
        return dict(values) | super()._own_state(instance)

    def _own_field(self, instance: Any, name: str) -> Any:
        if name in self.declared:
            return tuple.__getitem__(instance, self.declared.index(name))
        return super()._own_field(instance, name)

    def _hashed(self, mentioned: tuple[str, ...]) -> tuple[str, ...]:
        inherited = self.cls.__hash__ is tuple.__hash__
        return self.declared if inherited else super()._hashed(mentioned)
