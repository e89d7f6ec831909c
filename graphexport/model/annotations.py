"""Find the classes that a class's field annotations name."""

import sys
import types
import typing
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

from graphexport.model.kinds.base import Adapter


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
    if sys.version_info >= (3, 14):
        import annotationlib

        # Reading `__annotations__` evaluates them all, and fails if any one name is undefined.
        return annotationlib.get_annotations(cls, format=annotationlib.Format.FORWARDREF).values()
    return dict(getattr(cls, "__annotations__", {})).values()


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
            hints += _wrapped_by(hint)


def _wrapped_by(hint: Any) -> list[Any]:
    """What a forward reference, a NewType, a type alias or a type variable stands for."""
    found = [getattr(hint, name, None) for name in ("__forward_arg__", "__supertype__")]
    # From 3.14 on, a forward reference such as `Undefined | Brand` keeps its defined parts here.
    found += (getattr(hint, "__extra_names__", None) or {}).values()
    return [*found, _deferred(hint, "value"), _deferred(hint, "bound")]


def _deferred(hint: Any, name: str) -> Any:
    """An attribute that Python evaluates on first use, as far as its names are defined."""
    try:
        return getattr(hint, f"__{name}__", None)
    except NameError:
        if sys.version_info >= (3, 14):
            import annotationlib

            evaluate = getattr(hint, f"evaluate_{name}")
            return annotationlib.call_evaluate_function(evaluate, annotationlib.Format.FORWARDREF)
        return None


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
        value = _imported(scope.get(first))
        for name in rest:
            value = getattr(value, name, None)
        found.append(type(value) if isinstance(value, Enum) else value)
    return found


def _imported(value: Any) -> Any:
    """From 3.15 on, a module's dict holds a placeholder for each `lazy import` not yet used."""
    if sys.version_info >= (3, 15) and isinstance(value, types.LazyImportType):
        try:
            return value.resolve()
        except ImportError:
            return None
    return value
