"""An order for set members that depends on neither the hash seed nor addresses."""

from collections import deque
from collections.abc import Collection, Iterable
from itertools import groupby, islice
from typing import Any

from graphexport.model.children import MAPPINGS, SETS, Child, children, has_children
from graphexport.model.record import Record
from graphexport.model.registry import adapter_for
from graphexport.model.standard.sorting import sorted_rows
from graphexport.model.views import class_name, is_item, stand_in
from graphexport.paths import KEY

_VALUES_COMPARED_FIRST = 3
_VALUES_COMPARED = 64
"""Members that agree this far, breadth first, tie. The bound keeps dense graphs linear."""

_SELF_DESCRIBING = frozenset(["datetime", "decimal", "pathlib", "uuid", "zoneinfo"])


def in_stable_order(members: Collection[Any]) -> list[Any]:
    listed = list(members)
    if (rows := sorted_rows(listed)) is not None:
        return rows
    # The first few values tell most members apart, at a fraction of the cost.
    keys = {id(member): _key(member, _VALUES_COMPARED_FIRST) for member in listed}
    listed.sort(key=lambda member: keys[id(member)])
    ordered = []
    for _, group in groupby(listed, lambda member: keys[id(member)]):
        tied = list(group)
        if len(tied) > 1:
            tied.sort(key=lambda member: _key(member, _VALUES_COMPARED))
        ordered += tied
    return ordered


def stable_children(value: Any, hidden: bool = True) -> Iterable[Child]:
    """`children`, with a set's members in the order in which they are stored."""
    return enumerate(in_stable_order(value)) if type(value) in SETS else children(value, hidden)


def _key(member: Any, budget: int) -> list[tuple[str, Any]]:
    """The first `budget` values of `member`, as pairs that compare with any other member's."""
    key: list[tuple[str, Any]] = []
    queue = deque([member])
    while queue and len(key) < budget:
        value = stand_in(original := queue.popleft())
        if value is not original and (type(original) is Record or adapter_for(type(original))):
            key.append(("class", class_name(original)))
            queue.append(value)
        else:
            key.append(_describe(value, budget))
            queue.extend(_first_values(value, budget - len(key) - len(queue)))
    return key


def _describe(value: Any, budget: int) -> tuple[str, Any]:
    cls = type(value)
    if cls in (str, bytes, int, bool):
        return cls.__name__, value
    if cls in (set, frozenset):
        small = len(value) <= 8 and budget >= 8
        return "set", (len(value), sorted(_key(one, budget // 8) for one in value) if small else [])
    if cls.__module__ == "fractions":
        return "fraction", value.as_integer_ratio()
    if cls in (float, complex) or cls.__module__.partition(".")[0] in _SELF_DESCRIBING:
        return "value", (cls.__name__, str(value))
    if is_item(value):
        return "class", class_name(value)
    return "other", (cls.__name__, len(value) if cls in (tuple, list, dict) else 0)


def _first_values(value: Any, most: int) -> list[Any]:
    if most <= 0 or type(value) in SETS or not has_children(value):
        return []
    first = islice(children(value), most)
    if type(value) in MAPPINGS:
        return [part for step, child in first for part in (step, child) if part is not KEY]
    return [child for _, child in first]
