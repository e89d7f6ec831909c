"""Apply field serializers throughout a graph, without copying it.

A copy would cost what items share. So serialized values stand in the fields themselves for the
length of one write, and the old ones are then put back.
"""

from collections import deque
from collections.abc import Callable, Iterable, Mapping
from gc import get_referents, is_tracked
from typing import Any, NamedTuple

from scrapy import Item

from graphexport.formats.fields import Fields, serialize
from graphexport.model import field_reader, public_fields

Edit = tuple[Any, Any, Any, Any]
"""A node, a field or position in it, the value that is there, and the one to write."""

_CONTAINERS = (dict, list, tuple, set, frozenset, deque)


class Reach(NamedTuple):
    nodes: dict[int, Any]
    """Containers and items by address, but for containers of scalars alone."""
    serialized: list[Any]
    """The items whose classes have serializers."""
    is_tree: bool
    depth: int


class Serializers:
    def __init__(self) -> None:
        self._of = Fields().serializers
        self._kinds: dict[type, bool | None] = {}
        """Whether each class has serializers; None where its instances are not looked into."""

    def reach(
        self, roots: Iterable[Any], skipped: Iterable[int] = (), whole: bool = False
    ) -> Reach:
        """What `roots` lead to. Unless `whole`, a value with a serializer is left to that.

        The collector lists children, and tells leaves, many times faster than Python could.
        """
        nodes: dict[int, Any] = dict.fromkeys(skipped)
        serialized = []
        is_tree, depth, kinds = True, 0, self._kinds
        while roots:
            parents = []
            for node in filter(is_tracked, roots):
                cls = type(node)
                kind = kinds[cls] if cls in kinds else self._learn(cls)
                if kind is None:
                    continue
                if id(node) in nodes:
                    is_tree = False
                    continue
                nodes[id(node)] = node
                if kind and not whole:
                    serialized.append(node)
                    own = self._of(cls)
                    node = [value for name, value in public_fields(node).items() if name not in own]
                parents.append(node)
            roots = get_referents(*parents)
            depth += 1
        return Reach(nodes, serialized, is_tree, depth)

    def edits(self, roots: Iterable[Any], rows: Mapping[int, Any]) -> list[Edit]:
        """What to change below `roots`. A row takes the place of the item with that address."""
        reach = self.reach(roots, rows)
        edits = []
        if len(rows) > 1 or (rows and not reach.is_tree):
            for node in reach.nodes.values():
                for step, old in _steps(node):
                    if (new := _with_rows(old, rows)) is not old:
                        edits.append((node, step, old, new))
        finished = set(map(id, rows.values())) if rows else ()
        for node in reach.serialized:
            if id(node) not in finished:
                own, before = self._of(type(node)), public_fields(node)
                after = {name: before[name] for name in own if name in before}
                serialize(after, own)
                edits += [(node, name, before[name], value) for name, value in after.items()]
        return edits

    def _learn(self, cls: type) -> bool | None:
        has_children = issubclass(cls, _CONTAINERS) or field_reader(cls) is not None
        kind = self._kinds[cls] = bool(self._of(cls)) if has_children else None
        return kind


def call_edited(edits: list[Edit], write: Callable[..., None], *arguments: Any) -> None:
    try:
        for node, step, _, new in edits:
            put(node, step, new)
        write(*arguments)
    finally:
        for node, step, old, _ in edits:
            put(node, step, old)


def put(node: Any, step: Any, value: Any) -> None:
    """Set a field past validators, and though its class is frozen."""
    if isinstance(node, dict | list | deque):
        node[step] = value
    elif isinstance(node, Item):
        node._values[step] = value
    else:
        object.__setattr__(node, step, value)


def _steps(node: Any) -> Iterable[tuple[Any, Any]]:
    """The places in `node` that `put` can set."""
    if isinstance(node, dict):
        return node.items()
    if isinstance(node, list | deque):
        return enumerate(node)
    return () if node is None or isinstance(node, _CONTAINERS) else public_fields(node).items()


def _with_rows(value: Any, rows: Mapping[int, Any]) -> Any:
    if type(value) is tuple and not rows.keys().isdisjoint(map(id, value)):
        return tuple([rows.get(id(member), member) for member in value])
    return rows.get(id(value), value)
