"""Build items from the events of an XML parser."""

from collections.abc import Callable
from typing import Any

import cython

from graphexport.formats.base.notation import MAX_DEPTH
from graphexport.formats.xml.names import unescaped

_SPACE = " \t\r\n"
_MOST_OPEN = cython.declare(cython.Py_ssize_t, MAX_DEPTH + 1)


@cython.final
@cython.cclass
class ItemBuilder:
    """`start`, `text` and `end` are expat's handlers. `fail` raises an error with its place."""

    _item_element: Any
    _fail: Any
    _items: list[Any]
    _outer_depth: cython.Py_ssize_t
    _open: list[Any]
    """For each open element of an item: its attributes, and where its children and text start."""
    _children: list[tuple[str, Any]]
    _pieces: list[str]

    def __init__(self, item_element: Any, fail: Callable[..., Any]) -> None:
        self._item_element, self._fail = item_element, fail
        self._items, self._open, self._children, self._pieces = [], [], [], []

    def take(self) -> list[Any]:
        """The items that have ended since the last call."""
        items, self._items = self._items, []
        return items

    def start(self, name: str, attributes: dict[str, str]) -> None:
        if len(self._open) + self._outer_depth > _MOST_OPEN:
            self._fail(f"nested more than {MAX_DEPTH} deep")
        wanted = self._item_element
        if self._open or (name == wanted if wanted else self._outer_depth == 1):
            self._open.append((attributes, len(self._children), len(self._pieces)))
        else:
            self._outer_depth += 1

    def text(self, text: str) -> None:
        if self._open:
            self._pieces.append(text)
        elif not self._item_element and text.strip(_SPACE):
            self._fail("text directly in the root belongs to no item", "see --item-element")

    def end(self, name: str) -> None:
        if not self._open:
            self._outer_depth -= 1
            return
        first_child: cython.Py_ssize_t
        first_piece: cython.Py_ssize_t
        attributes, first_child, first_piece = self._open.pop()
        is_whole: cython.bint = len(self._pieces) == first_piece + 1
        value: Any = self._pieces.pop() if is_whole else "".join(_cut(self._pieces, first_piece))
        if attributes or len(self._children) > first_child:
            value = _value(attributes, _cut(self._children, first_child), value)
        if self._open:
            self._children.append((unescaped(name) if "_x" in name else name, value))
        else:
            self._items.append(value)


@cython.cfunc
def _cut(stack: list[Any], start: cython.Py_ssize_t) -> list[Any]:
    top = stack[start:]
    del stack[start:]
    return top


def _value(attributes: dict[str, str], children: list[tuple[str, Any]], text: str) -> Any:
    kind = attributes.pop("gx-type", None)
    if kind == "escaped":
        text = unescaped(text)
    if not attributes and not children and (text or kind not in ("null", "list", "object")):
        return text
    has_text = bool(text.strip(_SPACE))
    if not attributes and not has_text and kind != "object":
        if kind == "null" and not children:
            return None
        if all(name == "value" for name, _ in children):
            return [value for _, value in children]
    fields = [(f"@{name}", value) for name, value in attributes.items()] + children
    if has_text:
        fields.append(("#text", text))
    unique = dict(fields)
    if len(unique) == len(fields):
        return unique
    groups: dict[str, list[Any]] = {}
    for name, value in fields:
        groups.setdefault(name, []).append(value)
    return {name: values if len(values) > 1 else values[0] for name, values in groups.items()}
