"""Find which of a page's items point into a graph."""

from collections.abc import Iterable
from typing import Any

from graphexport.codec.identity.reach import Reach
from graphexport.store.read.replay import PageState, Pointer


def slots_reaching(state: PageState, pointers: list[Pointer]) -> list[int]:
    """The slots whose items are, or reach, any of `pointers`."""
    if not pointers:
        return []
    reach = Reach(leaves=Pointer)
    holders: dict[int, list[Any]] = {}
    for node in reach.spread([item for item in state.items if type(item) is not Pointer], {}):
        for part in reach.parts(node):
            holders.setdefault(id(part), []).append(node)
    found = set(map(id, pointers))
    todo = list(found & holders.keys())
    while todo:
        fresh = set(map(id, holders.get(todo.pop(), ()))) - found
        found |= fresh
        todo += fresh
    return [slot for slot, item in enumerate(state.items) if id(item) in found]


def pointers_in(items: Iterable[Any]) -> list[Pointer]:
    """The pointers that these items are, or reach."""
    return [node for node in Reach(leaves=Pointer).spread(list(items), {}) if type(node) is Pointer]
