"""pydantic's models and dataclasses."""

import sys
from functools import cached_property
from typing import Any

from graphexport.model.kinds.base import Adapter, Default, State, derives_from, in_order
from graphexport.model.kinds.dataclass import DataclassAdapter
from graphexport.model.kinds.inspection import own_method
from graphexport.model.kinds.pydantic_rules import Rules, rules_of
from graphexport.model.record import StoredClass

EXTRA = "__pydantic_extra__"
PRIVATE = "__pydantic_private__"
FIELDS_SET = "__pydantic_fields_set__"


class _Dumping(Adapter):
    """pydantic dumps only the fields that need it, since it can keep neither sharing nor cycles."""

    @cached_property
    def _rules(self) -> Rules:
        return rules_of(self.cls)

    @cached_property
    def _aliases(self) -> dict[str, str]:
        config = getattr(self.cls, "model_config", None) or getattr(
            self.cls, "__pydantic_config__", {}
        )
        if not config.get("serialize_by_alias"):
            return {}
        fields = self.cls.__pydantic_fields__.items()
        return {name: alias for name, field in fields if (alias := field.serialization_alias)}

    def shown(self, instance: Any) -> Any:
        excluded, serialized, is_whole = self._rules
        dump = self.cls.__pydantic_serializer__.to_python
        if is_whole:
            return dump(instance, mode="json", warnings=False)
        fields = self._as_they_are(instance)
        for name in excluded:
            fields.pop(name, None)
        if serialized:
            dumped = dump(
                instance, mode="json", by_alias=False, warnings=False, include={*serialized}
            )
            fields = {
                n: v for n, v in fields.items() if n in dumped or n not in serialized
            } | dumped
        if self._aliases:
            return {self._aliases.get(name, name): value for name, value in fields.items()}
        return fields

    def _as_they_are(self, instance: Any) -> dict[str, Any]:
        return dict(super().shown(instance))

    def _hidden(self) -> set[str]:
        excluded, serialized, is_whole = self._rules
        return {*self.declared, EXTRA} if is_whole else {*excluded, *serialized, *self.serializers}


class ModelAdapter(_Dumping):
    """A model's three slots are stored under their own names, where they matter."""

    kind = "model"
    bookkeeping = (EXTRA, PRIVATE, FIELDS_SET)

    @classmethod
    def recognises(cls, candidate: type) -> bool:
        return derives_from(candidate, "pydantic.main", "BaseModel")

    @property
    def is_root(self) -> bool:
        return bool(self.cls.__pydantic_root_model__)

    def default(self, name: str) -> Default | None:
        return _default(self.cls.model_fields[name])

    def annotations(self) -> list[Any]:
        return [field.annotation for field in self.cls.model_fields.values()]

    def needs_completing(self, has_extras: bool) -> bool:
        allows_extras = self.cls.model_config.get("extra") == "allow"
        return has_extras or allows_extras or bool(self.cls.__private_attributes__)

    def complete(self, instance: Any) -> None:
        """Give the extras and private attributes that the class expects and the file lacks."""
        extras = getattr(instance, EXTRA)
        if extras is None and self.cls.model_config.get("extra") == "allow":
            object.__setattr__(instance, EXTRA, {})
        elif extras and not extras.keys().isdisjoint(self.declared):
            undeclared = {
                name: value for name, value in extras.items() if name not in self.declared
            }
            object.__setattr__(instance, EXTRA, undeclared)
        stored = getattr(instance, PRIVATE) or {}
        undefined = sys.modules["pydantic_core"].PydanticUndefined
        added = {}
        for name, attribute in self.cls.__private_attributes__.items():
            if name not in stored:
                value = _private_default(attribute, instance)
                if value is not undefined:
                    added[name] = value
        if added or (self.cls.__private_attributes__ and getattr(instance, PRIVATE) is None):
            object.__setattr__(instance, PRIVATE, {**stored, **added})

    def shown(self, instance: Any) -> Any:
        return (
            instance.root if self.is_root and not self._rules.is_whole else super().shown(instance)
        )

    @classmethod
    def field_in(cls, state: State, name: str) -> Any:
        value, extras = state.get(name), state.get(EXTRA)
        return extras.get(name) if value is None and type(extras) is dict else value

    @classmethod
    def fields_in(cls, declared: tuple[str, ...], state: State) -> dict[str, Any]:
        fields = in_order(declared, state)
        extras, private, _ = (fields.pop(name, None) for name in cls.bookkeeping)
        for more in (extras, private):
            fields |= more if type(more) is dict else {}
        return fields

    @classmethod
    def shown_in(cls, stored: StoredClass, state: State) -> Any:
        fields = {name: state[name] for name in stored.declared if name in state}
        return fields | extras if type(extras := state.get(EXTRA)) is dict else fields

    def _declared(self) -> tuple[str, ...]:
        return tuple(self.cls.model_fields)

    def _shown_as(self) -> str | None:
        return "root" if self.is_root else None

    def _as_they_are(self, instance: Any) -> dict[str, Any]:
        values = instance.__dict__
        fields = {name: values[name] for name in self.declared if name in values}
        return fields | extras if (extras := instance.__pydantic_extra__) else fields

    def _own_state(self, instance: Any) -> State:
        state = super()._own_state(instance)
        for name in self.bookkeeping:
            if (value := state.pop(name, None)) is not None:
                state[name] = value
        return state

    def _own_field(self, instance: Any, name: str) -> Any:
        value, extras = instance.__dict__.get(name), instance.__pydantic_extra__
        return extras.get(name) if value is None and extras else value

    def _has_setstate(self) -> bool:
        return own_method(self.cls, "__setstate__") is not None

    def _is_usual(self, pickled: dict[Any, Any]) -> bool:
        return "__dict__" in pickled and pickled.keys() <= {"__dict__", *self.bookkeeping}

    def _from_pickled(self, pickled: dict[str, Any]) -> State:
        kept = {name: pickled[name] for name in self.bookkeeping if pickled.get(name) is not None}
        return super()._from_pickled(pickled["__dict__"]) | kept

    def _to_pickled(self, state: State) -> Any:
        return {name: state.pop(name, None) for name in self.bookkeeping} | {"__dict__": state}

    def _hashed(self, mentioned: tuple[str, ...]) -> tuple[str, ...]:
        return self.declared if self._has_library_hash() else super()._hashed(mentioned)

    def _has_library_hash(self) -> bool:
        return str(getattr(self.cls.__hash__, "__module__", "")).startswith("pydantic.")


class PydanticDataclassAdapter(_Dumping, DataclassAdapter):
    @classmethod
    def recognises(cls, candidate: type) -> bool:
        return super().recognises(candidate) and hasattr(candidate, "__pydantic_fields__")

    def default(self, name: str) -> Default | None:
        field = self.cls.__dataclass_fields__[name].default
        return _default(field) if hasattr(field, "get_default") else super().default(name)


def _default(field: Any) -> Default | None:
    if field.is_required():
        return None
    return lambda instance: field.get_default(
        call_default_factory=True, validated_data=getattr(instance, "__dict__", {})
    )


def _private_default(attribute: Any, instance: Any) -> Any:
    if attribute.default_factory is None:
        return attribute.get_default()
    if getattr(attribute, "default_factory_takes_validated_data", False):
        return attribute.default_factory(vars(instance))
    return attribute.default_factory()
