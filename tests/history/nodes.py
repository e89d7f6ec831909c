"""Nodes of every kind of container, and one way to follow and change them all."""

import copy
from collections import OrderedDict, defaultdict, deque
from dataclasses import dataclass
from typing import Any, NamedTuple


@dataclass(eq=False)
class Product:
    id: int
    price: Any
    parts: list


@dataclass(eq=False)
class Box:
    first: Any = None
    second: Any = None


class Tagged(NamedTuple):
    tag: str
    parts: list


TYPES = [Product, Box, Tagged]

KINDS = {
    "list": lambda: ["a", 1],
    "empty list": list,
    "dict": lambda: {"name": "Acme", "size": 1, "open": True},
    "empty dict": dict,
    "numbered dict": lambda: {0: "a"},
    "instance": Box,
    "tuple": lambda: ("a", []),
    "named tuple": lambda: Tagged("a", []),
    "deque": deque,
    "ordered dict": OrderedDict,
    "defaultdict": lambda: defaultdict(list),
    "set": set,
    "frozenset": lambda: frozenset([Box()]),
    "bytearray": bytearray,
}


def is_node(value):
    return not isinstance(value, str | int | float | None)


def contents(node):
    """The values in a node, with the names or keys that they have."""
    if isinstance(node, Product | Box):
        node = vars(node)
    return [x for pair in node.items() for x in pair] if isinstance(node, dict) else list(node)


def parts(node):
    return [part for part in contents(node) if is_node(part)]


def reached(roots):
    """By id, the roots and all the nodes that they reach."""
    found, todo = {}, list(roots)
    while todo:
        if id(node := todo.pop()) not in found:
            found[id(node)] = node
            todo += parts(node)
    return found


def cycle_of(node):
    """By id, the nodes that `node` reaches and that reach it."""
    around = reached(parts(node))
    if id(node) not in around:
        return {}
    found = {id(node): node}
    while more := {
        name: one
        for name, one in around.items()
        if name not in found and any(id(part) in found for part in parts(one))
    }:
        found |= more
    return found


def copy_into(copies, nodes):
    """Add a copy of each node to `copies`, which is by id and has all else that they reach.

    `copy.deepcopy` would make two of a named tuple or a frozenset that lies on a cycle.
    """

    def copied(value):
        if is_node(value) and id(value) not in copies:
            members = map(copied, value)
            copies[id(value)] = Tagged(*members) if type(value) is Tagged else type(value)(members)
        return copies[id(value)] if is_node(value) else value

    mutable = [node for node in nodes if not isinstance(node, tuple | frozenset)]
    copies |= {id(node): copy.copy(node) for node in mutable}
    for node in nodes:
        twin = copied(node)
        if isinstance(node, Product | Box | dict):
            fields(twin).update({name: copied(value) for name, value in fields(node).items()})
        elif isinstance(node, list | deque | set):
            twin.clear()
            (twin.update if type(twin) is set else twin.extend)(map(copied, node))


def fields(item):
    return item if isinstance(item, dict) else vars(item)


def is_item(node):
    return type(node) is Product or (type(node) is dict and "id" in node)


def put(node, place, value):
    """Put `value` in a node, or in the nearest part of it that can change."""
    if isinstance(node, tuple | frozenset):
        put(parts(node)[0], place, value)
    elif is_item(node) and (place == 0 or type(node) is Product):
        put(fields(node)["parts"], place, value)
    elif isinstance(node, Box):
        setattr(node, ("first", "second")[place % 2], value)
    elif isinstance(node, dict):
        node[place if 0 in node else f"field {place}"] = value
    elif isinstance(node, set):
        node.add(Box(value) if is_node(value) and not isinstance(value, Product | Box) else value)
    elif isinstance(node, bytearray):
        node.append(place)
    else:
        node.insert(place or len(node), value)


def drop(node, place):
    """Take something out of a node, or out of the nearest part of it that can change."""
    if isinstance(node, tuple | frozenset):
        drop(parts(node)[0], place)
    elif is_item(node) and (type(node) is Product or f"field {place}" not in node):
        drop(fields(node)["parts"], place)
    elif is_item(node):
        del node[f"field {place}"]
    elif isinstance(node, Box):
        put(node, place, None)
    elif isinstance(node, set):
        node.clear()
    elif node:
        del node[list(node)[place % len(node)] if isinstance(node, dict) else place % len(node)]
