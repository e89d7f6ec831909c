"""Short labels for the values and nodes of a graph."""

from itertools import islice
from typing import Any

from graphexport.errors import ClassError
from graphexport.model import Record, class_name
from graphexport.model.standard.ordering import stable_children
from graphexport.report.graph import Graph, is_node
from graphexport.report.text import printable


def type_name(value: Any) -> str:
    """The name of the class of `value`, without its module."""
    outer, bracket, arguments = class_name(value).partition("[")
    return printable(outer.rpartition(".")[2] + bracket + arguments, 40)


def brief(value: Any, width: int = 40) -> str:
    """A value as Python would show it, cut to `width`, and never looking inside a node."""
    if is_node(value):
        return type_name(value)
    if type(value) is str or type(value) is bytes or type(value) is bytearray:
        text = repr(value[:width])
    elif type(value) is int and value.bit_length() > 256:
        text = f"<{value.bit_length():,} bits>"
    elif type(value) is Record:
        member = value.fields.get("name")
        text = f"{type_name(value)}.{member if type(member) is str else '?'}"
    elif type(value) is tuple or type(value) is frozenset:
        inner = ", ".join(brief(child, width) for _, child in islice(stable_children(value), width))
        text = f"({inner})" if type(value) is tuple else f"{{{inner}}}"
    else:
        try:
            text = str(value)
        except (ValueError, ClassError):  # Too many digits, or a time zone without its class.
            text = f"<{type_name(value)}>"
    return printable(text, width)


def summary(graph: Graph, node: Any, width: int = 60) -> str:
    """A node by its class and its first few plain values."""
    first = islice(graph.children(node), 50)
    plain = ((step, child) for step, child in first if not is_node(child))
    shown = [
        f"{printable(step, 30)}={brief(child)}" if type(step) is str else brief(child)
        for step, child in islice(plain, 3)
    ]
    return printable(f"{type_name(node)}({', '.join(shown) or '…'})", width)
