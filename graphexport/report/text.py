"""Plain text for reports. Whatever comes from data passes through `printable` or `brief`."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

from graphexport.model import Record, class_name
from graphexport.report.nodes import is_node, parts


def printable(text: str, width: int = 200) -> str:
    """One line of at most `width` characters, with escapes in place of what could not be seen."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: width + 1])
    return shown if len(shown) <= width else shown[: width - 1] + "…"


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
        inner = ", ".join(brief(child, width) for _, child in islice(parts(value), width))
        text = f"({inner})" if type(value) is tuple else f"{{{inner}}}"
    else:
        try:
            text = str(value)
        except ValueError:  # A fraction of more digits than Python will print.
            text = f"<{type_name(value)}>"
    return printable(text, width)


def summary(node: Any, width: int = 60) -> str:
    """A node by its class and its first few plain values."""
    plain = ((step, child) for step, child in islice(parts(node), 50) if not is_node(child))
    shown = [
        f"{printable(step, 30)}={brief(child)}" if type(step) is str else brief(child)
        for step, child in islice(plain, 3)
    ]
    return printable(f"{type_name(node)}({', '.join(shown) or '…'})", width)


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> str:
    """Aligned columns; `align` has a `<` or a `>` for each."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(
        "  ".join(map("{:{}{}}".format, line, align, widths)).rstrip() for line in lines
    )
