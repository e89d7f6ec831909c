"""Plain text for reports. Whatever comes from data passes through `printable`."""

from collections.abc import Sequence


def printable(text: str, width: int = 200) -> str:
    """One line of at most `width` characters, with escapes in place of what could not be seen."""
    shown = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text[: width + 1])
    return shown if len(shown) <= width else shown[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], align: str) -> str:
    """Aligned columns; `align` has a `<` or a `>` for each."""
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    lines = [header, ["-" * width for width in widths], *rows]
    return "\n".join(
        "  ".join(map("{:{}{}}".format, line, align, widths)).rstrip() for line in lines
    )
