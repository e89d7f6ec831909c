"""Find which of a page's items point into a graph."""

from collections.abc import Iterator
from typing import Any

from graphexport.codec.identity.reach import Reach
from graphexport.store.read.replay import PageState, Pointer


def pointers_of(state: PageState) -> Iterator[tuple[int, Pointer]]:
    """Each slot with each pointer that its item is, or reaches."""
    if not state.pointers:
        return
    yield from ((slot, item) for slot, item in enumerate(state.items) if type(item) is Pointer)
    roots = {slot: item for slot, item in enumerate(state.items) if type(item) is not Pointer}
    reach = Reach(leaves=Pointer)
    holders: dict[int, list[Any]] = {}
    for node in reach.spread(list(roots.values()), {}):
        for part in reach.parts(node):
            holders.setdefault(id(part), []).append(node)
    slots_of: dict[int, list[int]] = {}
    for slot, item in roots.items():
        slots_of.setdefault(id(item), []).append(slot)
    for pointer in state.pointers:
        found, seen = [pointer], {id(pointer)}
        for node in found:
            yield from ((slot, pointer) for slot in slots_of.get(id(node), ()))
            fresh = {id(one): one for one in holders.get(id(node), ()) if id(one) not in seen}
            seen.update(fresh)
            found += fresh.values()
