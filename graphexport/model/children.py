"""The one way to list a value's children, for all that walks a graph outside the engine."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from graphexport.model.record import Record
from graphexport.model.views import all_fields, kind_of, shown, stand_in
from graphexport.paths import KEY

SCALARS = frozenset([str, int, float, bool, bytes, type(None)])
MAPPINGS = frozenset([dict, OrderedDict, Counter, defaultdict])
SETS = frozenset([set, frozenset])
COLLECTIONS = frozenset([list, tuple, deque, *SETS])

Child = tuple[Any, Any]
"""A step, and the value that it leads to."""


def has_children(value: Any) -> bool:
    cls = type(value)
    if cls in MAPPINGS or cls in COLLECTIONS:
        return True
    return cls not in SCALARS and (kind := kind_of(value)) is not None and kind.kind != "enum"


def children(value: Any, hidden: bool = True) -> Iterable[Child]:
    """Those of a value that `has_children`. A set's come in no fixed order: see `ordering`.

    A dict's key is a child too, under the step `KEY`, if it has children itself. Unless `hidden`,
    a Record gives only what a text format would show of it.
    """
    cls = type(value)
    if cls in MAPPINGS:
        return value.items() if SCALARS.issuperset(map(type, value)) else _with_keys(value)
    if cls in COLLECTIONS:
        return enumerate(value)
    if kind_of(value).is_opaque:
        return [("state", stand_in(value))]
    if hidden or cls is not Record:
        return all_fields(value).items()
    fields = shown(value)
    is_wrapped = value.stored_class.shown_as is not None or type(fields) is not dict
    return [(value.stored_class.shown_as or "state", fields)] if is_wrapped else fields.items()


def _with_keys(mapping: dict[Any, Any]) -> Iterator[Child]:
    for key, child in mapping.items():
        if has_children(key):
            yield KEY, key
        yield key, child
