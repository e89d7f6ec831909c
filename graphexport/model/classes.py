"""Which classes a reader may build, and which of them a stored name means."""

import sys
import typing
from collections.abc import Iterable, Iterator
from enum import Enum
from types import ModuleType
from typing import Any

from graphexport.errors import ClassError
from graphexport.model.adapters import Adapter
from graphexport.model.registry import adapter_for, class_cache, registered, remember

Types = Iterable[type | ModuleType] | type | ModuleType | None
"""Classes, or modules that hold them."""


class Classes:
    """The classes that one file may be read into."""

    def __init__(
        self,
        types: Types = (),
        unknown: str = "error",
        file_names: Iterable[str] = (),
        records_only: bool = False,
    ) -> None:
        """With `records_only`, not even registered classes are built."""
        if unknown not in ("error", "record"):
            raise ValueError(f'unknown must be "error" or "record", not {unknown!r}')
        self._allowed = None if records_only else _allowed_by(types)
        self._as_records = unknown == "record"
        self._file_names: set[str] = set()
        self._bare_counts: dict[str, int] = {}
        for name in file_names:
            self.meet(name)

    def meet(self, name: str) -> None:
        """Note a class name that the file holds."""
        if name not in self._file_names:
            self._file_names.add(name)
            bare = _bare(name)
            self._bare_counts[bare] = self._bare_counts.get(bare, 0) + 1

    def resolve(self, name: str) -> Adapter | None:
        """The adapter for a stored class, or None where it is to be read as Records."""
        if self._allowed is None:
            return None
        exact = self._allowed.by_name.get(name, [])
        if len(exact) > 1:
            raise ClassError(
                f"{len(exact)} allowed classes are named {name}; give each a name of its own with "
                "gx.register(cls, name=...)"
            )
        similar = self._allowed.by_bare_name.get(_bare(name), [])
        if exact or (len(similar) == 1 and self._bare_counts.get(_bare(name), 0) <= 1):
            return (exact or similar)[0]
        if self._as_records:
            return None
        shown = name[:200] if name.isprintable() else repr(name[:200])
        if similar:
            raise ClassError(
                f"class {shown} is not allowed, and more than one class is called {_bare(shown)}; "
                f"say which it is with gx.register(cls, aliases=[{name[:200]!r}])"
            )
        raise ClassError(
            f"class {shown} is not allowed; pass it in types=[...], register it with "
            'gx.register, or read it as Records with unknown="record"'
        )


class _Allowed:
    """Classes by name. Listed ones hide annotated ones, which hide registered ones."""

    def __init__(self, listed: list[type]) -> None:
        self.by_name: dict[str, list[Adapter]] = {}
        self.by_bare_name: dict[str, list[Adapter]] = {}
        self._seen: set[type] = set()
        self._add_with_annotated(listed)
        # A class that is defined and registered again, as in a notebook, replaces its old self.
        for cls in reversed(list(registered)):
            self._add_with_annotated([cls])
        for adapter in dict.fromkeys(one for named in self.by_name.values() for one in named):
            self.by_bare_name.setdefault(_bare(adapter.stored.name), []).append(adapter)

    def _add_with_annotated(self, classes: list[type]) -> None:
        while classes:
            fresh = [cls for cls in dict.fromkeys(classes) if cls not in self._seen]
            self._seen.update(fresh)
            adapters = [adapter for adapter in map(adapter_for, fresh) if adapter is not None]
            rank: dict[str, list[Adapter]] = {}
            for adapter in adapters:
                for name in {adapter.stored.name, *adapter.options.aliases}:
                    rank.setdefault(name, []).append(adapter)
            self.by_name = rank | self.by_name
            nearby = {cls.__name__: cls for cls in self._seen}
            classes = [cls for adapter in adapters for cls in _annotated(adapter, nearby)]


_allowed_cache = class_cache()


def _allowed_by(types: Types) -> _Allowed:
    listed: list[type] = []
    for entry in [types] if isinstance(types, (type, ModuleType)) else types or ():
        if isinstance(entry, ModuleType):
            listed += [value for value in vars(entry).values() if isinstance(value, type)]
        elif isinstance(cls := typing.get_origin(entry) or entry, type):
            listed.append(cls)
        else:
            raise TypeError(f"types takes classes and modules, not {entry!r}")
    key = tuple(listed)
    allowed: _Allowed = _allowed_cache.get(key) or remember(_allowed_cache, key, _Allowed(listed))
    return allowed


def _bare(name: str) -> str:
    """`shop.Box[shop.Product]` is a `Box[shop.Product]`."""
    outer, bracket, arguments = name.partition("[")
    return outer.rpartition(".")[2] + bracket + arguments


def _annotated(adapter: Adapter, nearby: dict[str, type]) -> Iterator[type]:
    """Every class that the annotations of a class and its bases name."""
    for base in adapter.cls.__mro__:
        if base.__module__.partition(".")[0] in ("pydantic", "scrapy", "enum", "builtins"):
            continue
        module = getattr(sys.modules.get(base.__module__), "__dict__", {})
        nested = {name: value for name, value in vars(base).items() if isinstance(value, type)}
        scope = {**nearby, **module, **nested, base.__name__: base}
        hints = adapter.annotations() if base is adapter.cls else []
        yield from _named_in([*hints, *_own_annotations(base)], scope)


def _own_annotations(cls: type) -> Iterable[Any]:
    try:
        return dict(cls.__annotations__).values()
    except (AttributeError, NameError):
        return ()


def _named_in(hints: list[Any], scope: dict[str, Any]) -> Iterator[type]:
    seen: dict[int, Any] = {}
    while hints:
        hint = hints.pop()
        hint = sys.intern(hint) if type(hint) is str else hint
        if id(hint) in seen:
            continue
        seen[id(hint)] = hint
        origin, arguments = typing.get_origin(hint), typing.get_args(hint)
        if isinstance(hint, str):
            hints += _look_up(hint, scope)
        elif origin is typing.Literal:
            hints += map(type, arguments)
        elif origin is typing.Annotated:
            hints.append(arguments[0])
        elif origin is not None:
            hints += [] if origin is typing.ClassVar else [origin, *arguments]
        elif isinstance(hint, type):
            yield hint
            hints += _own_annotations(hint) if typing.is_typeddict(hint) else ()
        else:
            wrapped = ("__forward_arg__", "__supertype__", "__value__", "__bound__")
            hints += [getattr(hint, name) for name in wrapped if hasattr(hint, name)]


def _look_up(annotation: str, scope: dict[str, Any]) -> list[Any]:
    """What the dotted names in a string annotation refer to.

    Looking each up alone, with no `eval`, finds the rest when one exists only for type checkers.
    """
    spaced = "".join(char if char.isalnum() or char in "._" else " " for char in annotation)
    names = spaced.split()
    if names and names[0].endswith("ClassVar"):
        return []
    found = []
    for dotted in names:
        first, *rest = dotted.split(".")
        value = scope.get(first)
        for name in rest:
            value = getattr(value, name, None)
        found.append(type(value) if isinstance(value, Enum) else value)
    return found
