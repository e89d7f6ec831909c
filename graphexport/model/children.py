"""The one way to list a value's children, for all that walks a graph outside the engine."""

from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Iterable, Iterator
from typing import Any

from graphexport.model.kinds import BY_STORED_KIND
from graphexport.model.record import MAPPING, PICKLED, Record, StoredClass
from graphexport.model.views import all_fields, as_record, is_item, kind_of, shown, stand_in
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
    an item gives only what a text format would show of its Record.
    """
    cls = type(value)
    if cls in MAPPINGS:
        return value.items() if SCALARS.issuperset(map(type, value)) else _with_keys(value)
    if cls in COLLECTIONS:
        return enumerate(value)
    if kind_of(value).is_opaque:
        return [("state", stand_in(value))]
    return all_fields(value).items() if hidden else _shown_children(as_record(value))


def is_hidden(value: Any, step: Any) -> bool:
    """Whether `step` leads from `value` to a field that text formats leave out."""
    if type(value) is dict or not is_item(value):
        return False
    record = as_record(value)
    if step in record.fields:
        return hides(record.stored_class, step)
    return step in all_fields(record) and step not in dict(_shown_children(record))


def hides(stored: StoredClass, name: str) -> bool:
    """Whether text formats leave out all that a class stores in the field `name`."""
    if BY_STORED_KIND[stored.kind].is_opaque:
        return False
    return not shown(Record(stored, {name: {"a field in it": None}}))


def _shown_children(record: Record) -> Iterable[Child]:
    content, name = shown(record), record.stored_class.shown_as
    if name in (None, MAPPING) and type(content) is dict:
        return children(content)
    return [] if name in record.stored_class.hidden else [(name or PICKLED, content)]


def _with_keys(mapping: dict[Any, Any]) -> Iterator[Child]:
    for key, child in mapping.items():
        if has_children(key):
            yield KEY, key
        yield key, child
