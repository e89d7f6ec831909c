"""The standard library's types, each as a code and a flat run of parts.

A type's module is imported only when a file holds one of its values.
"""

import collections
import datetime as dt
import importlib
import os
import struct
import sys
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

from graphexport.errors import ExportError, FormatError
from graphexport.model.standard import clock
from graphexport.model.standard.ordering import in_stable_order
from graphexport.paths import KEY, MEMBER

_FACTORIES = (
    *(None, list, dict, set, int, float, str, bool, bytes, tuple, frozenset, complex, bytearray),
    *(collections.deque, collections.Counter, collections.OrderedDict, collections.defaultdict),
)
"""What a defaultdict may call. A factory's position here is its number in a file."""


class Standard:
    """A type with a code of its own in the format."""

    def __init__(self, path: str, parts: Callable[[Any], Sequence[Any]]) -> None:
        self.module, _, self.name = path.rpartition(".")
        self.parts = parts
        self.code = 0

    @cached_property
    def cls(self) -> Any:
        return getattr(importlib.import_module(self.module), self.name)

    def steps(self, position: int, before: Any) -> list[Any]:
        """The path from a value to its part at `position`, which follows the part `before`."""
        return []


class Atom(Standard):
    """A value made from its finished parts: `maker(cls)(*parts)`."""

    def __init__(
        self,
        path: str,
        parts: Callable[[Any], Sequence[Any]],
        signature: tuple[type, ...],
        maker: Callable[[Any], Callable[..., Any]] = lambda cls: cls,
        optional: int = 0,
    ) -> None:
        super().__init__(path, parts)
        self.signature = signature
        self.required = len(signature) - optional
        self._maker = maker

    @cached_property
    def build(self) -> Callable[..., Any]:
        return self._maker(self.cls)


class Container(Standard):
    """A container made empty, so that its parts can point back at it, and filled later.

    Its first `header` parts are settings. If it hashes, every `stride`th part after them is a key.
    Sets have no `fill`, since only compiled code can fill a frozenset.
    """

    def __init__(
        self,
        path: str,
        parts: Callable[[Any], Sequence[Any]],
        fill: Callable[[Any, list[Any]], object] | None,
        header: int = 0,
        stride: int = 0,
    ) -> None:
        super().__init__(path, parts)
        self.fill = fill
        self.header = header
        self.stride = stride

    def steps(self, position: int, before: Any) -> list[Any]:
        position -= self.header
        if self.stride == 2:
            return [before if position % 2 else KEY]
        return [MEMBER if self.stride else position]


def _pairs(mapping: Any) -> list[Any]:
    if getattr(mapping, "__dict__", None):
        raise ExportError(f"this {type(mapping).__name__} has attributes, which would be lost")
    return list(chain.from_iterable(mapping.items()))


def _fill_mapping(mapping: Any, parts: list[Any]) -> None:
    mapping.clear()
    stream = iter(parts)
    # Counter.update would count the pairs.
    update = (
        mapping.update if type(mapping) is collections.OrderedDict else dict.update.__get__(mapping)
    )
    update(zip(stream, stream, strict=True))


def _defaultdict_parts(mapping: Any) -> list[Any]:
    for number, factory in enumerate(_FACTORIES):
        if mapping.default_factory is factory:
            return [number, *_pairs(mapping)]
    raise ExportError(
        f"a defaultdict's factory must be a built-in type, not {mapping.default_factory!r}",
        hint="convert it with dict()",
    )


def _fill_defaultdict(mapping: Any, parts: list[Any]) -> None:
    if type(parts[0]) is not int or not 0 <= parts[0] < len(_FACTORIES):
        raise FormatError("a defaultdict has an unknown factory")
    mapping.default_factory = _FACTORIES[parts[0]]
    _fill_mapping(mapping, parts[1:])


def _fill_deque(queue: Any, parts: list[Any]) -> None:
    limit = parts[0]
    if limit is not None and (type(limit) is not int or limit < len(parts) - 1):
        raise FormatError("a deque is longer than its maximum length")
    queue.__init__(parts[1:], limit)


def _timezone_parts(zone: dt.tzinfo) -> tuple[Any, ...]:
    offset = zone.utcoffset(None)
    if offset is None:
        raise ExportError(
            f"{type(zone).__qualname__} is a time zone with rules that cannot be stored",
            hint="use zoneinfo.ZoneInfo, or gx.register(cls, encode=..., decode=...)",
        )
    names = zone.__getinitargs__()[1:] if type(zone) is dt.timezone else (zone.tzname(None),)  # type: ignore[attr-defined]
    return (offset // dt.timedelta(microseconds=1), *(name for name in names if name is not None))


def _zone_key(zone: Any) -> tuple[str]:
    if zone.key is None:
        raise ExportError("this ZoneInfo was read from a file, and has no key to store")
    return (zone.key,)


def _fraction_maker(cls: Any) -> Callable[[int, int], Any]:
    def build(numerator: int, denominator: int) -> Any:
        # The constructor's gcd is quadratic in the digits, and the terms are lowest already.
        if denominator <= 0:
            raise ValueError("the denominator is not positive")
        fraction = cls()
        fraction._numerator, fraction._denominator = numerator, denominator
        return fraction

    return build


def _uuid_parts(value: Any) -> tuple[Any, ...]:
    safe = value.is_safe.value
    return (value.bytes,) if safe is None else (value.bytes, safe)


def _uuid_maker(cls: Any) -> Callable[..., Any]:
    safety = {member.value: member for member in sys.modules["uuid"].SafeUUID}
    return lambda raw, safe=None: cls(bytes=raw, is_safe=safety[safe])


def _path(name: str, native_on: str | None = None) -> Atom:
    """A concrete path of another system can only be read as a pure one."""

    def maker(cls: Any) -> Any:
        foreign = native_on not in (None, os.name)
        return getattr(sys.modules["pathlib"], f"Pure{name}") if foreign else cls

    return Atom(f"pathlib.{name}", lambda path: (str(path),), (str,), maker)


def _packed(path: str, layout: str, fields: Callable[[Any], tuple[float, ...]]) -> Atom:
    """Floats as their bits, which keeps every NaN exact."""
    packer = struct.Struct(layout)
    return Atom(
        path,
        lambda value: (packer.pack(*fields(value)),),
        (bytes,),
        lambda cls: lambda raw: cls(*packer.unpack(raw)),
    )


MAP = Container("builtins.dict", _pairs, _fill_mapping, stride=2)
SET = Container("builtins.set", in_stable_order, None, stride=1)
FROZENSET = Container("builtins.frozenset", in_stable_order, None, stride=1)
BYTEARRAY = Atom("builtins.bytearray", lambda value: (bytes(value),), (bytes,))
NAN = _packed("builtins.float", "<d", lambda value: (value,))
TIMEZONE = Atom(
    "datetime.timezone",
    _timezone_parts,
    (int, str),
    lambda cls: lambda offset, *name: cls(dt.timedelta(microseconds=offset), *name),
    optional=1,
)

STANDARD: tuple[Standard, ...] = (
    MAP,
    SET,
    FROZENSET,
    Container("collections.OrderedDict", _pairs, _fill_mapping, stride=2),
    Container("collections.Counter", _pairs, _fill_mapping, stride=2),
    Container("collections.defaultdict", _defaultdict_parts, _fill_defaultdict, 1, 2),
    Container("collections.deque", lambda queue: [queue.maxlen, *queue], _fill_deque, header=1),
    BYTEARRAY,
    NAN,
    _packed("builtins.complex", "<dd", lambda value: (value.real, value.imag)),
    Atom("decimal.Decimal", lambda value: (str(value),), (str,)),
    Atom("fractions.Fraction", lambda value: value.as_integer_ratio(), (int, int), _fraction_maker),
    Atom("uuid.UUID", _uuid_parts, (bytes, int), _uuid_maker, optional=1),
    Atom("datetime.date", clock.date_parts, (int,), lambda _: clock.build_date),
    Atom("datetime.time", clock.time_parts, (int, object, int), lambda _: clock.build_time, 2),
    Atom(
        "datetime.datetime",
        clock.datetime_parts,
        (int, object, int),
        lambda _: clock.build_datetime,
        optional=2,
    ),
    Atom(
        "datetime.timedelta",
        lambda value: (value // dt.timedelta(microseconds=1),),
        (int,),
        lambda cls: lambda microseconds: cls(0, 0, microseconds),
    ),
    TIMEZONE,
    Atom("zoneinfo.ZoneInfo", _zone_key, (str,)),
    _path("PurePosixPath"),
    _path("PureWindowsPath"),
    _path("PosixPath", "posix"),
    _path("WindowsPath", "nt"),
)
"""A type's position here is its code in a file."""

CONTAINERS = sum(isinstance(standard, Container) for standard in STANDARD)
"""The containers have the lowest codes."""

for _code, _standard in enumerate(STANDARD):
    _standard.code = _code


def standard_for(cls: type) -> Standard | None:
    for standard in STANDARD:
        if getattr(sys.modules.get(standard.module), standard.name, None) is cls:
            return standard
    # Parsers bring fixed-offset zones of their own: pydantic, dateutil and pytz all do.
    return TIMEZONE if issubclass(cls, dt.tzinfo) else None
