"""Spell sharing and cycles in JSON with `$id`, `$ref` and `$values`, and read them back."""

import re
from typing import Any

from graphexport.errors import FormatError
from graphexport.formats.base.notation import Notation

_is_reserved = re.compile(r"\$+(?:id|ref|values)").fullmatch
"""A user's key of this form is written with one more dollar sign."""


class JsonNotation(Notation):
    def key(self, key: Any) -> Any:
        key = super().key(key)
        return "$" + key if self.has_references and _is_reserved(key) else key

    def definition(self, number: int, node: Any) -> Any:
        return {"$id": str(number + 1), **(node if type(node) is dict else {"$values": node})}

    def reference(self, number: int, node: Any) -> Any:
        return {"$ref": str(number + 1)}


def resolve(tree: Any) -> Any:
    """Turn a parsed tree with `$id`, `$ref` and `$values` into its graph, in place."""
    top = [tree]
    nodes: dict[str, Any] = {}
    references = []
    pending: list[tuple[Any, Any]] = [(top, None)]
    while pending:
        parent, way = pending.pop()
        for step, node in parent.items() if type(parent) is dict else enumerate(parent):
            if type(node) is dict and "$ref" in node:
                references.append((parent, step, way))
            elif type(node) is dict or type(node) is list:
                if type(node) is dict:
                    node = parent[step] = _unwrap(node, nodes, (way, step))
                pending.append((node, (way, step)))
    for parent, step, way in references:
        name = parent[step]["$ref"]
        if len(parent[step]) > 1:
            raise _bad_reference((way, step), "a $ref has other keys beside it")
        if _name(name) not in nodes:
            raise _bad_reference((way, step), f"no node has the $id {_name(name)!r:.80}")
        parent[step] = nodes[_name(name)]
    return top[0]


def _unwrap(node: dict[str, Any], nodes: dict[str, Any], way: Any) -> Any:
    name = _name(node.pop("$id")) if "$id" in node else None
    result: Any = node
    if "$values" in node:
        result = node["$values"]
        if type(result) is not list or len(node) > 1:
            raise _bad_reference(way, "$values must be an array, with only an $id beside it")
    elif any(key.startswith("$$") for key in node):
        result = {key[1:] if _is_reserved(key) else key: value for key, value in node.items()}
    if name is not None:
        if name in nodes or not name:
            raise _bad_reference(way, f"the $id {name!r:.80} is empty or used twice")
        nodes[name] = result
    return result


def _name(value: Any) -> str:
    is_small_number = type(value) is int and value.bit_length() < 64
    return str(value) if type(value) is str or is_small_number else ""


def _bad_reference(way: Any, cause: str) -> FormatError:
    steps = []
    while way[0]:
        way, step = way
        steps.append(step)
    return FormatError(cause, path=tuple(reversed(steps)))
