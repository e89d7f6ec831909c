"""A graph as reports see it: which values are nodes, and what each node holds."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from enum import Enum
from typing import Any

from graphexport.model import Record, is_item, public_fields, stand_in
from graphexport.model.record import PRIVATE
from graphexport.model.registry import adapter_for
from graphexport.model.standard.ordering import in_stable_order

SCALARS = frozenset([str, int, float, bool, bytes, type(None)])
MAPPINGS = frozenset([dict, OrderedDict, Counter, defaultdict])
SETS = frozenset([set, frozenset])
COLLECTIONS = frozenset([list, tuple, deque, *SETS])

KEY = "(key)"
"""The step to a dict's key, where that is a node."""


def has_parts(value: Any) -> bool:
    cls = type(value)
    if cls in MAPPINGS or cls in COLLECTIONS:
        return True
    if cls is Record:
        return bool(value.kind != "enum")
    return cls not in SCALARS and not isinstance(value, Enum) and adapter_for(cls) is not None


def is_node(value: Any) -> bool:
    """Whether `value` has an identity worth showing: a tuple of scalars, like a scalar, has not."""
    if type(value) is tuple or type(value) is frozenset:
        return any(map(has_parts, value))
    return has_parts(value)


def parts(value: Any) -> Iterable[tuple[Any, Any]]:
    """Each step and child of a value that `has_parts`, in the order in which they are stored."""
    cls = type(value)
    if cls in MAPPINGS:
        if SCALARS.issuperset(map(type, value)):
            return list(value.items())
        return list(_entries(value))
    if cls in COLLECTIONS:
        return enumerate(in_stable_order(value) if cls in SETS else value)
    if not is_item(value):
        return [("state", stand_in(value))]
    private = getattr(value, PRIVATE, None)
    return (public_fields(value) | (private if type(private) is dict else {})).items()


def _entries(mapping: dict[Any, Any]) -> Iterator[tuple[Any, Any]]:
    for key, child in mapping.items():
        if is_node(key):
            yield KEY, key
        yield key, child
