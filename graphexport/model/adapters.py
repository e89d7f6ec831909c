"""One adapter for each kind of item class: where instances keep their state, and its defaults.

No library is imported to recognise its classes: whoever made one has imported it already.
"""

import enum
import functools
import struct
import sys
from collections.abc import Callable, Mapping
from itertools import pairwise
from types import CodeType, MemberDescriptorType
from typing import Any, NamedTuple

from graphexport.errors import ExportError
from graphexport.model.record import EXTRA, PRIVATE, StoredClass

Default = Callable[[Any], Any]
"""Gives a new field's value for an instance whose stored fields are in place."""

CACHED_HASH = "_attrs_cached_hash"
_POINTER_SIZE = struct.calcsize("P")


class Options(NamedTuple):
    """What `register` was told of a class."""

    name: str | None = None
    aliases: tuple[str, ...] = ()
    renamed: Mapping[str, str] = {}
    dropped: frozenset[str] = frozenset()
    encode: Callable[[Any], Any] | None = None
    decode: Callable[[Any], Any] | None = None


class Adapter:
    """A registered plain class, whose state is its slots and its `__dict__`."""

    kind = "object"
    new_fields_stay_unset = False

    def __init__(self, cls: Any, options: Options) -> None:
        self.cls = cls
        self.options = options
        name = options.name or f"{cls.__module__}.{cls.__qualname__}"
        self.stored = StoredClass(name, self.kind, self.declared())
        self.slots = _slots(cls)
        self.has_dict = cls.__dictoffset__ != 0
        self.caches = self._caches() - set(self.stored.declared)
        code = getattr(cls.__hash__, "__code__", None)
        self.caches_hash = code is not None and CACHED_HASH in code.co_names
        self.hashed = self._hashed(code.co_names if code else ())
        self.hash_is_plain = (
            code is None
            or code.co_filename.startswith(("<string>", "<attrs"))
            or str(cls.__hash__.__module__).startswith("pydantic.")
            or _hashes_only_fields(code)
        )
        """Whether `hash` is known to hash each of the `hashed` fields, whatever they hold."""

    def declared(self) -> tuple[str, ...]:
        return ()

    def default(self, name: str) -> Default | None:
        return None

    def annotations(self) -> list[Any]:
        """The types that fields are declared to have, as far as they can be resolved."""
        return []

    def holds_hidden_state(self) -> bool:
        """Whether a base written in C, such as `dict`, holds state that no attribute shows."""
        cls = self.cls
        inline = sum(offset > 0 for offset in (cls.__dictoffset__, cls.__weakrefoffset__))
        visible = object.__basicsize__ + _POINTER_SIZE * (_slot_count(cls) + inline)
        return bool(cls.__itemsize__ or cls.__basicsize__ != visible)

    def _caches(self) -> set[str]:
        cached = {
            name
            for base in self.cls.__mro__
            for name, member in vars(base).items()
            if isinstance(member, functools.cached_property) and getattr(self.cls, name) is member
        }
        return cached | {CACHED_HASH, "__orig_class__"}

    def _hashed(self, mentioned: tuple[str, ...]) -> tuple[str, ...]:
        """The fields that `hash` may visit, given the names in the code of `__hash__`."""
        if self.stored.declared:
            return tuple(name for name in mentioned if name in self.stored.declared)
        return tuple(
            name for name in mentioned if name in self.slots or not hasattr(self.cls, name)
        )


class AttrsAdapter(Adapter):
    def declared(self) -> tuple[str, ...]:
        return tuple(field.name for field in self.cls.__attrs_attrs__)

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
            if not isinstance(converter, attr.Converter):
                return converter(value)
            more = [instance] * converter.takes_self + [field] * converter.takes_field
            return converter.converter(value, *more)

        return make

    def annotations(self) -> list[Any]:
        return [field.type for field in self.cls.__attrs_attrs__]

    def _caches(self) -> set[str]:
        # In a slotted class, attrs turns each cached_property into a slot behind __getattr__.
        caches = super()._caches()
        for base in self.cls.__mro__:
            for default in getattr(vars(base).get("__getattr__"), "__defaults__", None) or ():
                if "__attrs_attrs__" in vars(base) and isinstance(default, dict):
                    caches.update(default)
        return caches


class DataclassAdapter(Adapter):
    def declared(self) -> tuple[str, ...]:
        return tuple(field.name for field in sys.modules["dataclasses"].fields(self.cls))

    def default(self, name: str) -> Default | None:
        missing = sys.modules["dataclasses"].MISSING
        field = self.cls.__dataclass_fields__[name]
        factory, value = field.default_factory, field.default
        if hasattr(value, "get_default") and hasattr(self.cls, "__pydantic_fields__"):
            return _pydantic_default(value)
        if factory is not missing:
            return lambda _: factory()
        return None if value is missing else lambda _: value


class ModelAdapter(Adapter):
    """A pydantic model. Its three slots are stored under their own names, where they matter."""

    kind = "model"

    def declared(self) -> tuple[str, ...]:
        return tuple(self.cls.model_fields)

    def default(self, name: str) -> Default | None:
        return _pydantic_default(self.cls.model_fields[name])

    def annotations(self) -> list[Any]:
        return [field.annotation for field in self.cls.model_fields.values()]

    def complete(self, instance: Any) -> None:
        """Give the extras and private attributes that the class expects and the file lacks."""
        extras, declared = getattr(instance, EXTRA), self.stored.declared
        if extras is None and self.cls.model_config.get("extra") == "allow":
            object.__setattr__(instance, EXTRA, {})
        elif extras and not extras.keys().isdisjoint(declared):
            undeclared = {name: value for name, value in extras.items() if name not in declared}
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

    def _hashed(self, mentioned: tuple[str, ...]) -> tuple[str, ...]:
        generated = getattr(self.cls.__hash__, "__module__", "").startswith("pydantic.")
        return self.stored.declared if generated else super()._hashed(mentioned)


class NamedTupleAdapter(Adapter):
    kind = "tuple"

    def declared(self) -> tuple[str, ...]:
        return tuple(self.cls._fields)

    def default(self, name: str) -> Default | None:
        defaults = getattr(self.cls, "_field_defaults", {})
        return (lambda _: defaults[name]) if name in defaults else None

    def holds_hidden_state(self) -> bool:
        return hasattr(self.cls, "n_sequence_fields")

    def _hashed(self, mentioned: tuple[str, ...]) -> tuple[str, ...]:
        inherited = self.cls.__hash__ is tuple.__hash__
        return self.stored.declared if inherited else super()._hashed(mentioned)


class ScrapyItemAdapter(Adapter):
    """A Scrapy Item, whose values are in `_values`. Every field of one is optional."""

    kind = "item"
    new_fields_stay_unset = True

    def declared(self) -> tuple[str, ...]:
        # An Item that overrides __setitem__ usually declares fields as it meets them.
        dynamic = self.cls.__setitem__ is not sys.modules["scrapy.item"].Item.__setitem__
        return () if dynamic else tuple(self.cls.fields)


class OpaqueAdapter(Adapter):
    """A class whose instances are made from their finished state, and so cannot be in it."""

    def state(self, instance: Any) -> dict[str, Any]:
        raise NotImplementedError

    def build(self, state: dict[str, Any]) -> Any:
        raise NotImplementedError

    def holds_hidden_state(self) -> bool:
        return False


class CustomAdapter(OpaqueAdapter):
    kind = "custom"

    def state(self, instance: Any) -> dict[str, Any]:
        assert self.options.encode is not None
        state = self.options.encode(instance)
        if type(state) is self.cls:
            raise ExportError(f"the encode hook of {self.stored.name} returned that same class")
        return {"state": state}

    def build(self, state: dict[str, Any]) -> Any:
        assert self.options.decode is not None
        return self.options.decode(state["state"])


class EnumAdapter(OpaqueAdapter):
    """Members match by name. The value is for readers without the class, and unnamed flags."""

    kind = "enum"

    def state(self, instance: Any) -> dict[str, Any]:
        value = instance._value_
        parts = value if type(value) is tuple else (value,)
        plain = all(type(part) in (str, int, float, bool, bytes, type(None)) for part in parts)
        return {"name": instance._name_, "value": value} if plain else {"name": instance._name_}

    def build(self, state: dict[str, Any]) -> Any:
        members, name = self.cls.__members__, state["name"]
        if issubclass(self.cls, enum.Flag):
            return self._flags(name if type(name) is str else None, state["value"])
        if not isinstance(name, str):
            raise LookupError(f"a member of {self.stored.name} has no name")
        return self._member(members, name)

    def _flags(self, names: str | None, value: int) -> Any:
        members = self.cls.__members__
        short = names and len(names) <= 256 * len(members)
        parts = names.split("|", len(members) + 1) if names and short else []
        if not parts or not all(part.isidentifier() for part in parts):
            # The enum would hash and print any value, however deep.
            if type(value) is not int:
                raise LookupError(f"a flag of {self.stored.name} has neither names nor an integer")
            return self.cls(value)
        return functools.reduce(self.cls.__or__, [self._member(members, part) for part in parts])

    def _member(self, members: Mapping[str, Any], name: str) -> Any:
        name = self.options.renamed.get(name, name)
        if name not in members:
            raise LookupError(
                f"{self.stored.name} has no member {name[:80]!r}; if it was renamed, pass "
                "renamed={old: new} to gx.register"
            )
        return members[name]


def adapter_type(cls: type) -> type[Adapter] | None:
    """The adapter for a class that needs no registration."""
    if issubclass(cls, enum.Enum):
        return EnumAdapter
    if issubclass(cls, tuple):
        return NamedTupleAdapter if hasattr(cls, "_fields") else None
    if _derives_from(cls, "pydantic.main", "BaseModel"):
        return ModelAdapter
    if _derives_from(cls, "scrapy.item", "Item"):
        return ScrapyItemAdapter
    for base in cls.__mro__:
        if "__attrs_attrs__" in vars(base):
            return AttrsAdapter
        if "__dataclass_fields__" in vars(base):
            return DataclassAdapter
    return None


def _derives_from(cls: type, module: str, name: str) -> bool:
    return getattr(sys.modules.get(module), name, None) in cls.__mro__


def _own_slots(base: type) -> dict[str, Any]:
    members = vars(base).items() if "__slots__" in vars(base) else ()
    return {
        name: member
        for name, member in members
        if isinstance(member, MemberDescriptorType)
        and member.__objclass__ is base
        and member.__name__ == name
    }


def _slots(cls: type) -> dict[str, Any]:
    """Each slot's descriptor by name; where bases repeat a name, the one that lookups find."""
    slots: dict[str, Any] = {}
    for base in reversed(cls.__mro__):
        slots.update(_own_slots(base))
    return slots


def _slot_count(cls: type) -> int:
    return sum(len(_own_slots(base)) for base in cls.__mro__)


def _hashes_only_fields(code: CodeType) -> bool:
    """Whether a handwritten `__hash__` is like `hash((self.a, self.b))`."""
    import dis  # Rarely needed, and slow to load.

    for before, step in pairwise(dis.get_instructions(code)):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and before.opname == "LOAD_ATTR":
            return False
        if step.opname == "LOAD_GLOBAL" and step.argval not in ("hash", "type"):
            return False
        if step.opcode in dis.hasjrel or step.opname in ("IS_OP", "COMPARE_OP", "UNARY_NOT"):
            return False
    return True


def _pydantic_default(field: Any) -> Default | None:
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
