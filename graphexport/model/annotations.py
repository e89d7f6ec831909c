"""Find the classes that a class's field annotations name."""

import sys
import typing
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

from graphexport.model.adapters import Adapter


def annotated_classes(adapter: Adapter, nearby: dict[str, type]) -> Iterator[type]:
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
