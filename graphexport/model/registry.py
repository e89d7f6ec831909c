"""Registration, and the one adapter that each class has."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, overload

from graphexport.model.kinds import adapter_type
from graphexport.model.kinds.base import Adapter, Options
from graphexport.model.kinds.enums import EnumAdapter
from graphexport.model.kinds.hooks import HookAdapter

T = TypeVar("T", bound=type)

registered: dict[type, Options] = {}

_caches: list[dict[Any, Any]] = []
_CACHE_SIZE = 2048


def class_cache() -> dict[Any, Any]:
    """A dict for facts derived from classes, which each registration empties."""
    _caches.append({})
    return _caches[-1]


def remember(cache: dict[Any, Any], key: Any, fact: Any) -> Any:
    """Keep `fact`, within a bound, so that classes made at run time are not held for ever."""
    if len(cache) >= _CACHE_SIZE:
        cache.clear()
    cache[key] = fact
    return fact


_adapters = class_cache()


def adapter_for(cls: type) -> Adapter | None:
    """The adapter of an item class or a registered one; None for any other."""
    adapter: Adapter | None
    try:
        adapter = _adapters[cls]
    except KeyError:
        adapter = remember(_adapters, cls, _make_adapter(cls, registered.get(cls)))
    return adapter


def _make_adapter(cls: type, options: Options | None) -> Adapter | None:
    if options is not None and options.encode is not None:
        return HookAdapter(cls, options)
    make = adapter_type(cls) or (Adapter if options is not None else None)
    adapter = make(cls, options or Options()) if make else None
    return None if adapter is None or adapter.holds_hidden_state() else adapter


@overload
def register(
    cls: T,
    *,
    name: str | None = None,
    aliases: Iterable[str] = (),
    renamed: Mapping[str, str] | None = None,
    dropped: Iterable[str] = (),
    encode: Callable[[Any], Any] | None = None,
    decode: Callable[[Any], Any] | None = None,
) -> T: ...


@overload
def register(
    cls: None = None,
    *,
    name: str | None = None,
    aliases: Iterable[str] = (),
    renamed: Mapping[str, str] | None = None,
    dropped: Iterable[str] = (),
    encode: Callable[[Any], Any] | None = None,
    decode: Callable[[Any], Any] | None = None,
) -> Callable[[T], T]: ...


def register(
    cls: Any = None,
    *,
    name: str | None = None,
    aliases: Iterable[str] = (),
    renamed: Mapping[str, str] | None = None,
    dropped: Iterable[str] = (),
    encode: Callable[[Any], Any] | None = None,
    decode: Callable[[Any], Any] | None = None,
) -> Any:
    """Let `cls` be exported, and imported without being listed in `types`. Also a decorator.

    `name` is the class's name in files, and `aliases` are other names that files have for it.
    `renamed` maps stored field names to today's; `dropped` lists stored fields to skip.
    `encode(instance)` gives any exportable value, and `decode(value)` gives the instance back.
    Registering a class again replaces its options.
    """
    if (encode is None) != (decode is None):
        raise TypeError("register needs both encode and decode, or neither")
    options = Options(
        name, _names(aliases), dict(renamed or {}), frozenset(_names(dropped)), encode, decode
    )

    def add(cls: T) -> T:
        _check(cls, options)
        registered.pop(cls, None)
        registered[cls] = options
        for cache in _caches:
            cache.clear()
        return cls

    return add if cls is None else add(cls)


def _names(names: Iterable[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)


def _check(cls: Any, options: Options) -> None:
    if not isinstance(cls, type):
        raise TypeError(f"register takes a class, not {cls!r}")
    if cls in (str, int, float, bool, bytes, list, tuple, dict, type(None)):
        raise TypeError(f"{cls.__name__} is built in and cannot be registered")
    adapter = _make_adapter(cls, options)
    if adapter is None:
        raise TypeError(
            f"{cls.__qualname__} keeps state outside its attributes, so register needs "
            "encode= and decode="
        )
    known = adapter.cls.__members__ if type(adapter) is EnumAdapter else adapter.declared
    for old, new in options.renamed.items():
        if known and new not in known:
            raise ValueError(f"{old!r} is renamed to {new!r}, which {cls.__qualname__} lacks")
