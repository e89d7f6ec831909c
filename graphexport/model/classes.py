"""Which classes a reader may build, and which of them a stored name means."""

import typing
from collections.abc import Iterable
from types import ModuleType
from typing import Any

import cython

from graphexport.errors import ClassError
from graphexport.model.annotations import annotated_classes
from graphexport.model.kinds.base import Adapter
from graphexport.model.registry import adapter_for, class_cache, registered, remember

Types = Iterable[type | ModuleType] | type | ModuleType | None
"""Classes, or modules that hold them."""


@cython.cclass
class Classes:
    """The classes that one file may be read into."""

    def __init__(
        self,
        types: Any = (),
        unknown: Any = "error",
        file_names: Iterable[str] = (),
        records_only: Any = False,
    ) -> None:
        """With `records_only`, not even registered classes are built."""
        self._allow(types, unknown, records_only)
        self._file_names += file_names

    @cython.cfunc
    def _allow(self, types: object, unknown: object, records_only: cython.bint) -> cython.int:
        self._as_records = unknown != "error"
        if self._as_records and unknown != "record":
            raise ValueError(f'unknown must be "error" or "record", not {unknown!r}')
        self._allowed: Any = None if records_only else _allowed_by(types)
        self._file_names: list[str] = []
        self._bare_names: Any = None
        return 0

    def meet(self, name: str) -> None:
        """Note a class name that the file holds."""
        self._file_names.append(name)
        if len(self._file_names) > 64:
            self._namesakes(name)

    def _namesakes(self, name: str) -> int:
        """How many classes in the file have the same bare name. Most reads never need to know."""
        self._bare_names = self._bare_names or {}
        while self._file_names:
            met = self._file_names.pop()
            self._bare_names.setdefault(_bare(met), set()).add(met)
        return len(self._bare_names.get(_bare(name), ()))

    def resolve(self, name: str) -> Adapter | None:
        """The adapter for a stored class, or None where it is to be read as Records."""
        if self._allowed is None:
            return None
        exact = self._allowed.by_name.get(name, [])
        if len(exact) == 1:
            return exact[0]
        if exact:
            raise ClassError(
                f"{len(exact)} allowed classes are named {name}",
                hint="give each a name of its own with gx.register(cls, name=...)",
            )
        similar = self._allowed.by_bare_name.get(_bare(name), [])
        if len(similar) == 1 and self._namesakes(name) <= 1:
            return similar[0]
        if self._as_records:
            return None
        shown = name[:200] if name.isprintable() else repr(name[:200])
        if similar:
            raise ClassError(
                f"class {shown} is not allowed, and more than one class is called {_bare(shown)}",
                hint=f"say which it is with gx.register(cls, aliases=[{name[:200]!r}])",
            )
        raise ClassError(
            f"class {shown} is not allowed",
            hint="pass it in types=[...], register it with gx.register, "
            'or read it as Records with unknown="record"',
        )


@cython.cfunc
def classes_for(types: object, unknown: object) -> Classes:
    """`Classes(types, unknown)`, without the cost of a call through Python."""
    classes: Classes = Classes.__new__(Classes)
    classes._allow(types, unknown, False)
    return classes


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
            self.by_bare_name.setdefault(_bare(adapter.name), []).append(adapter)

    def _add_with_annotated(self, classes: list[type]) -> None:
        while classes:
            fresh = [cls for cls in dict.fromkeys(classes) if cls not in self._seen]
            self._seen.update(fresh)
            adapters = [adapter for adapter in map(adapter_for, fresh) if adapter is not None]
            rank: dict[str, list[Adapter]] = {}
            for adapter in adapters:
                for name in {adapter.name, *adapter.options.aliases}:
                    rank.setdefault(name, []).append(adapter)
            self.by_name = rank | self.by_name
            nearby = {cls.__name__: cls for cls in self._seen}
            classes = [cls for adapter in adapters for cls in annotated_classes(adapter, nearby)]


_allowed_cache = cython.declare(dict, class_cache())


@cython.cfunc
def _allowed_by(types: Any) -> Any:
    # Keys hold classes only, so this finds nothing for a module, whose contents may have changed.
    if type(types) is list or type(types) is tuple:
        try:
            return _allowed_cache[tuple(types)]
        except (KeyError, TypeError):
            pass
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
