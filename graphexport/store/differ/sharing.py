"""Find what decoded items reach, and which of their nodes they may share."""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.store.differ.values import id_of, is_node, parts_of


def reached(roots: Any, ends: dict[int, Any] | None = None) -> dict[int, Any]:
    """By id, the nodes among `roots` and those that they reach, without entering `ends`."""
    found: dict[int, Any] = {}
    todo: list[Any] = list(roots)
    while todo:
        node = todo.pop()
        if type(node) is not str and is_node(node) and (name := id_of(node)) not in found:
            found[name] = node
            if ends is None or name not in ends:
                todo += parts_of(node)
    return found


def closed(nodes: dict[int, Any], ends: Any = ()) -> dict[int, Any]:
    """Those of `nodes` that reach no other node, but for `ends`. Both are by id."""
    holders: dict[int, list[int]] = {}
    leaving: list[int] = []
    for name, node in nodes.items():
        for part in parts_of(node) if is_node(node) else ():
            if id_of(part) in ends:
                continue
            if id_of(part) in nodes:
                holders.setdefault(id_of(part), []).append(name)
            elif is_node(part):
                leaving.append(name)
    kept = dict(nodes)
    while leaving:
        if kept.pop(name := leaving.pop(), None) is not None:
            leaving += holders.get(name, ())
    return kept


def addresses_in(node: Any, pointers: dict[int, int]) -> list[int]:
    """Those of a node's own parts that are among `pointers`, which are by id."""
    parts: Any = parts_of(node) if is_node(node) else ()
    return [pointers[id_of(part)] for part in parts if id_of(part) in pointers]


def held_twice(nodes: list[Any]) -> list[Any]:
    """Those of a freshly decoded block's nodes that have more than one holder.

    The list of nodes accounts for one reference, and a holder or the list of roots for another.
    """
    found = []
    count: cython.Py_ssize_t
    i: cython.Py_ssize_t
    for i in range(len(nodes)):
        count = py.Py_REFCNT(cython.cast(cython.pointer[py.PyListObject], nodes).ob_item[i])
        if count > 2 and is_node(nodes[i]):
            found.append(nodes[i])
    return found


def is_small(item: Any, most: cython.Py_ssize_t) -> bool:
    """Whether an item and the nodes that it reaches have at most so many parts."""
    found: set[int] = set()
    todo: list[Any] = [item]
    while todo:
        node = todo.pop()
        if type(node) is not str and is_node(node) and (name := id_of(node)) not in found:
            found.add(name)
            parts: Any = parts_of(node)
            most -= len(parts)
            if most < 0:
                return False
            todo += parts
    return True
