"""What every adapter answers, and the answers for a plain class."""

import functools
import struct
import sys
from collections.abc import Callable, Mapping
from types import MemberDescriptorType
from typing import Any, ClassVar, NamedTuple

from graphexport.errors import ExportError
from graphexport.model.kinds.inspection import hashes_only_fields, own_method
from graphexport.model.record import MAPPING, PICKLED, StoredClass

Default = Callable[[Any], Any]
"""Gives a new field's value for an instance whose stored fields are in place."""

Serializer = Callable[[Any], Any]
State = dict[str, Any]
"""The fields that a file stores for one instance, as its Record would have them."""

CACHED_HASH = "_attrs_cached_hash"
_POINTER_SIZE = struct.calcsize("P")
_UNSET: Any = object()


class Options(NamedTuple):
    """What `register` was told of a class."""

    name: str | None = None
    aliases: tuple[str, ...] = ()
    renamed: Mapping[str, str] = {}
    dropped: frozenset[str] = frozenset()
    encode: Callable[[Any], Any] | None = None
    decode: Callable[[Any], Any] | None = None


class Adapter:
    """Knows the fields of one class. This one serves a plain class: its slots and its `__dict__`.

    The methods that end in `_in` read a stored state, so they serve Records too.
    """

    kind: ClassVar[str] = "object"
    bookkeeping: ClassVar[tuple[str, ...]] = ()
    """The stored fields that are the library's own, which no other kind of class can take."""
    is_opaque: ClassVar[bool] = False
    """Whether an instance is made from its finished state, and so cannot be part of it."""
    new_fields_stay_unset: ClassVar[bool] = False

    @classmethod
    def recognises(cls, candidate: type) -> bool:
        return False

    def __init__(self, cls: Any, options: Options) -> None:
        self.cls, self.options = cls, options
        self.name = options.name or f"{cls.__module__}.{cls.__qualname__}"
        self.declared = self._declared()
        self.slots = _slots(cls)
        self.has_dict = cls.__dictoffset__ != 0
        self.caches = self._caches() - set(self.declared)
        self.getstate = None if self.is_opaque else own_method(cls, "__getstate__")
        self.is_mapping = self.kind == "object" and issubclass(cls, Mapping)
        code = getattr(cls.__hash__, "__code__", None)
        self.caches_hash = code is not None and CACHED_HASH in code.co_names
        self.hashed = self._hashed(code.co_names if code else ())
        self.hash_is_plain = code is None or self._has_library_hash() or hashes_only_fields(code)
        """Whether `hash` is known to hash each of the `hashed` fields, whatever they hold."""

    # The class

    @functools.cached_property
    def stored(self) -> StoredClass:
        """The class as files describe it. It may be unfinished until it has an instance."""
        hidden, from_state = tuple(sorted(self._hidden())), self.getstate is not None
        return StoredClass(
            self.name, self.kind, self.declared, hidden, self._shown_as(), from_state
        )

    @functools.cached_property
    def serializers(self) -> dict[str, Serializer]:
        """Each field's `serializer`, as Scrapy looks for it."""
        described = self.metadata().items()
        return {name: about["serializer"] for name, about in described if "serializer" in about}

    @functools.cached_property
    def stored_serialized(self) -> StoredClass:
        """`stored`, for instances that have been through their serializers already."""
        hidden = tuple(name for name in self.stored.hidden if name not in self.serializers)
        return self.stored._replace(hidden=hidden)

    def metadata(self) -> Mapping[str, Mapping[str, Any]]:
        return {}

    def default(self, name: str) -> Default | None:
        return None

    def annotations(self) -> list[Any]:
        """The types that fields are declared to have, as far as they can be resolved."""
        return []

    def holds_hidden_state(self) -> bool:
        """Whether a base written in C, such as `dict`, holds state that no attribute shows."""
        cls = self.cls
        inline = sum(offset > 0 for offset in (cls.__dictoffset__, cls.__weakrefoffset__))
        slots = sum(len(_own_slots(base)) for base in cls.__mro__)
        visible = object.__basicsize__ + _POINTER_SIZE * (slots + inline)
        return bool(cls.__itemsize__ or cls.__basicsize__ != visible)

    def check_storable(self) -> None:
        """Storing the attributes of a class that pickles itself could reveal what it leaves out."""
        for name in self._unsupported_methods():
            if own_method(self.cls, name):
                raise ExportError(
                    f"{self.name} has a {name} of its own, which cannot be followed",
                    hint="use gx.register(cls, encode=..., decode=...)",
                )

    # An instance, as a file stores it

    @property
    def computes_state(self) -> bool:
        """Whether the engine must call `state`, and cannot read the fields in place."""
        return self.is_opaque or self.is_mapping or self.getstate is not None

    def state(self, instance: Any) -> State:
        state = self._own_state(instance) if self.getstate is None else self._pickled(instance)
        if self.is_mapping:
            state[MAPPING] = dict(instance.items())
        return state

    def serialized_state(self, instance: Any) -> State:
        return serialized(self.state(instance), self.serializers)

    def field(self, instance: Any, name: str) -> Any:
        """`field_in` the state of `instance`, never what a property or a class default says."""
        if self.computes_state or name in self.caches:
            return self.field_in(self.state(instance), name)
        return self._own_field(instance, name)

    def restores(self, stored: StoredClass) -> bool:
        """Whether instances of `stored` get their state through `restore`."""
        return stored.from_state and self._has_setstate()

    def restore(self, instance: Any, state: State) -> None:
        pickled = state[PICKLED] if PICKLED in state else self._to_pickled(state)
        if self.caches_hash:
            object.__setattr__(instance, CACHED_HASH, None)
        if pickled is not None:
            self.cls.__setstate__(instance, pickled)

    # An instance, as its user sees it

    def fields(self, instance: Any) -> dict[str, Any]:
        """Every field, hidden or not, in a new dict."""
        return self.fields_in(self.declared, self.state(instance))

    def shown(self, instance: Any) -> Any:
        """What the class's own library would dump: as a rule, a new dict of fields."""
        if self.is_mapping:
            return dict(instance.items())
        if not self.declared:
            return self.shown_in(self.stored, self._own_state(instance))
        fields = {
            name: value
            for name in self.declared
            if (value := getattr(instance, name, _UNSET)) is not _UNSET
        }
        return serialized(fields, self.serializers) if self.serializers else fields

    @classmethod
    def field_in(cls, state: State, name: str) -> Any:
        return state.get(name)

    @classmethod
    def fields_in(cls, declared: tuple[str, ...], state: State) -> dict[str, Any]:
        fields = in_order(declared, state)
        fields.pop(MAPPING, None)
        return fields

    @classmethod
    def shown_in(cls, stored: StoredClass, state: State) -> Any:
        """Without declared fields to go by, a leading underscore marks an attribute as private."""
        if stored.declared:
            return {name: state[name] for name in stored.declared if name in state}
        return {name: value for name, value in state.items() if not name.startswith("_")}

    # What a kind overrides, beside the above

    def _declared(self) -> tuple[str, ...]:
        return ()

    def _hidden(self) -> set[str]:
        """The fields that cannot be shown without the class: it leaves them out or changes them."""
        return set(self.serializers)

    def _shown_as(self) -> str | None:
        return MAPPING if self.is_mapping else None

    def _unsupported_methods(self) -> tuple[str, ...]:
        return ("__reduce__", "__reduce_ex__")

    def _own_state(self, instance: Any) -> State:
        state = {name: _slot(self, instance, name) for name in self.slots}
        if self.has_dict:
            state = state | vars(instance) | state
        return {
            n: value for n, value in state.items() if value is not _UNSET and n not in self.caches
        }

    def _own_field(self, instance: Any, name: str) -> Any:
        if name in self.slots:
            return None if (value := _slot(self, instance, name)) is _UNSET else value
        return instance.__dict__.get(name) if self.has_dict else None

    def _has_setstate(self) -> bool:
        return hasattr(self.cls, "__setstate__")

    def _is_usual(self, pickled: dict[Any, Any]) -> bool:
        """Whether a dict from `__getstate__` is laid out as the instance's own state is."""
        return all(type(name) is str for name in pickled)

    def _from_pickled(self, pickled: dict[str, Any]) -> State:
        """The stored fields for a dict that `__getstate__` gave."""
        return {name: value for name, value in pickled.items() if name not in self.caches}

    def _to_pickled(self, state: State) -> Any:
        return state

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
        if self.declared:
            return tuple(name for name in mentioned if name in self.declared)
        return tuple(
            name for name in mentioned if name in self.slots or not hasattr(self.cls, name)
        )

    def _has_library_hash(self) -> bool:
        return bool(self.cls.__hash__.__code__.co_filename.startswith(("<string>", "<attrs")))

    def _pickled(self, instance: Any) -> State:
        """The state that the class's own `__getstate__` gives, as fields where it has them."""
        assert self.getstate is not None
        pickled, can_restore = self.getstate(instance), self._has_setstate()
        if not can_restore and type(pickled) is tuple and len(pickled) == 2:
            pickled = {**(pickled[0] or {}), **(pickled[1] or {})}  # The attributes and the slots.
        if type(pickled) is dict and self._is_usual(pickled):
            return self._from_pickled(pickled)
        if not can_restore and pickled is not None:
            raise ExportError(
                f"the __getstate__ of {self.name} gives no dict of attributes",
                hint="give the class a __setstate__",
            )
        return {PICKLED: pickled} if can_restore else {}


def serialized(fields: dict[str, Any], serializers: Mapping[str, Serializer]) -> dict[str, Any]:
    """Put `fields` through their serializers, in place."""
    for name, serializer in serializers.items():
        if name in fields:
            try:
                fields[name] = serializer(fields[name])
            except Exception as error:
                raise ExportError(f"the serializer of {name!r} failed: {error!r}") from error
    return fields


def in_order(declared: tuple[str, ...], values: dict[str, Any]) -> dict[str, Any]:
    """A copy of `values` with the declared ones first."""
    if tuple(values) == declared:
        return values.copy()
    return {name: values[name] for name in declared if name in values} | values


def derives_from(cls: type, module: str, name: str) -> bool:
    return getattr(sys.modules.get(module), name, None) in cls.__mro__


def _slot(adapter: Adapter, instance: Any, name: str) -> Any:
    try:
        return adapter.slots[name].__get__(instance)
    except AttributeError:
        return _UNSET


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
