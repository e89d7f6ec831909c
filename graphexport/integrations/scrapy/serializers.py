"""Apply field serializers throughout a graph, without copying it.

A copy would cost what items share. So serialized values stand in the fields themselves for the
length of one write, and the old ones are then put back.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from gc import get_referents, is_tracked
from typing import Any

import cython
from scrapy import Item

from graphexport.formats.base.fields import Fields, serialize
from graphexport.model import field_reader, public_fields

Edit = tuple[Any, Any, Any, Any]
"""A node, a field or position in it, the value that is there, and the one to write."""

_CONTAINERS = (dict, list, tuple, set, frozenset, deque)


@cython.cclass
class Reach:
    nodes: dict[int, Any]
    """Containers and items by address, but for containers of scalars alone."""
    serialized: list[Any]
    """The items whose classes have serializers."""
    repeats: cython.bint
    depth: cython.Py_ssize_t


@cython.final
@cython.cclass
class Serializers:
    _kinds: dict[type, Any]
    """Each class's serializers; None where its instances are not looked into."""

    def __init__(self) -> None:
        self._kinds = {}

    @cython.ccall
    def of(self, cls: Any) -> Any:
        found = self._kinds.get(cls, self)
        if found is self:
            has_children = issubclass(cls, _CONTAINERS) or field_reader(cls) is not None
            found = self._kinds[cls] = Fields().serializers(cls) if has_children else None
        return found

    def is_tree(self, root: Any, most_levels: int) -> bool:
        reach: Reach = self._reach([root], {}, True)
        return not reach.repeats and reach.depth <= most_levels

    def edits(self, roots: list[Any], rows: dict[int, Any]) -> list[Edit]:
        """What to change below `roots`. A row takes the place of the item with that address."""
        reach: Reach = self._reach(roots, rows, False)
        edits = []
        if len(rows) > 1 or (rows and reach.repeats):
            for node in reach.nodes.values():
                for step, old in _steps(node):
                    if (new := _with_rows(old, rows)) is not old:
                        edits.append((node, step, old, new))
        finished = set(map(id, rows.values())) if rows and reach.serialized else ()
        for node in reach.serialized:
            if id(node) not in finished:
                own, before = self.of(type(node)), values_of(node)
                after = {name: before[name] for name in own if name in before}
                serialize(after, own)
                edits += [(node, name, before[name], value) for name, value in after.items()]
        return edits

    @cython.cfunc
    def _reach(self, level: list[Any], skipped: dict[int, Any], whole: cython.bint) -> Reach:
        """What `level` leads to. Unless `whole`, a value with a serializer is left to that.

        The collector knows the children of every kind of node, and which nodes have none.
        """
        reach: Reach = Reach.__new__(Reach)
        reach.nodes, reach.serialized = {}, []
        while level:
            parents = []
            for node in level:
                if type(node) is str or not is_tracked(node):
                    continue
                own = self.of(type(node))
                if own is None:
                    continue
                address = id(node)
                if address in reach.nodes or address in skipped:
                    reach.repeats = True
                    continue
                reach.nodes[address] = node
                if own and not whole:
                    reach.serialized.append(node)
                    node = [value for name, value in values_of(node).items() if name not in own]
                parents.append(node)
            level = get_referents(*parents) if parents else parents
            reach.depth += 1
        return reach


@cython.ccall
def values_of(item: Any) -> dict[str, Any]:
    """The fields of an instance, not to be changed."""
    return item._values if Item in type(item).__mro__ else public_fields(item)


def call_edited(edits: list[Edit], write: Callable[[Any], None], value: Any) -> None:
    try:
        for node, step, _, new in edits:
            put(node, step, new)
        write(value)
    finally:
        for node, step, old, _ in edits:
            put(node, step, old)


def put(node: Any, step: Any, value: Any) -> None:
    """Set a field past validators, and though its class is frozen."""
    if isinstance(node, (dict, list, deque)):
        node[step] = value
    elif Item in type(node).__mro__:
        node._values[step] = value
    else:
        object.__setattr__(node, step, value)


def _steps(node: Any) -> Iterable[tuple[Any, Any]]:
    """The places in `node` that `put` can set."""
    if isinstance(node, dict):
        return node.items()
    if isinstance(node, (list, deque)):
        return enumerate(node)
    return () if isinstance(node, _CONTAINERS) else values_of(node).items()


def _with_rows(value: Any, rows: Mapping[int, Any]) -> Any:
    if type(value) is tuple and not rows.keys().isdisjoint(map(id, value)):
        return tuple([rows.get(id(member), member) for member in value])
    return rows.get(id(value), value)
