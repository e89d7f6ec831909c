"""Markdown tables."""

from collections.abc import Iterable, Mapping, Sequence
from statistics import geometric_mean


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    if not (rows := list(rows)):
        return
    widths = [max(4, *map(len, column)) for column in zip(header, *rows, strict=True)]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n### {title}\n")
    for first, *rest in [header, rule, *rows]:
        cells = [first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]
        print(f"| {' | '.join(cells)} |", flush=True)


def against(target: str, met: bool) -> str:
    return f"{target} {'met' if met else '**missed**'}"


def with_means(ratios: Mapping[str, Sequence[float]], target: float) -> list[list[str]]:
    """Rows of speed-ups, then each column's geometric mean and whether it reaches `target`."""
    means = [geometric_mean(column) for column in zip(*ratios.values(), strict=True)]
    rows = [
        [name, *(f"{ratio:.2f}x" for ratio in row)]
        for name, row in [*ratios.items(), ("geometric mean", means)]
    ]
    verdicts = ["target", *(against(f"{target}x", mean >= target) for mean in means)]
    return [*rows, verdicts] if ratios else []
