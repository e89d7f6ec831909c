"""Draw a comparison as three bar charts: bytes, export time and import time."""

import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from graphexport.files.replace import replacing
from graphexport.files.urls import local_path
from graphexport.report.compare.rows import OURS, Row, milliseconds
from graphexport.report.text import printable

FORMATS = ("svg", "png")

_OUR_COLOUR, _WHOLE_COLOUR, _LOSSY_COLOUR = "#1f6feb", "#57606a", "#c4ccd4"
_INK, _FAINT = "#1f2328", "#6e7781"
_STYLE: Any = {"font.size": 9, "svg.hashsalt": "", "text.parse_math": False, "text.color": _INK}


def picture_format(path: str | os.PathLike[str]) -> str:
    """The format that `path` asks for. Raises unless a plot can be made in it."""
    suffix = Path(local_path(path)).suffix[1:].lower()
    if suffix not in FORMATS:
        raise ValueError(f"a plot's name must end in .svg or .png, unlike {os.fspath(path)!r}")
    try:
        import matplotlib  # noqa: F401
    except ImportError:
        raise ImportError("plots need matplotlib: pip install matplotlib") from None
    return suffix


def plot(
    rows: Sequence[Row], notes: Sequence[str], path: str | os.PathLike[str], title: str
) -> None:
    suffix = picture_format(path)
    import matplotlib

    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(), replacing(path) as file:
        warnings.filterwarnings("ignore", "Glyph .* missing")
        undated = {"Date": None, "Creator": None} if suffix == "svg" else {}
        _figure(rows, notes, title).savefig(file, format=suffix, dpi=150, metadata=undated)


def _figure(rows: Sequence[Row], notes: Sequence[str], title: str) -> Any:
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    groups = [
        [row for row in rows if bool(row.compression) == compressed] for compressed in (False, True)
    ]
    figure: Any = Figure(figsize=(9, 1.7 + 0.27 * len(rows)), layout="constrained")
    figure.get_layout_engine().set(h_pad=0.08, w_pad=0.1)
    grid = figure.subplots(2, len(_CHARTS), sharey="row", height_ratios=list(map(len, groups)))
    for group, charts in zip(groups, grid, strict=True):
        for axes, (field, spell) in zip(charts, _CHARTS.values(), strict=True):
            _bars(axes, group, field, spell)
        charts[0].set_yticks(range(len(group)), [row.name for row in group])
        charts[0].set_ylim(len(group) - 0.4, -0.6)
    for axes, heading in zip(grid[0], _CHARTS, strict=True):
        axes.set_title(heading, loc="left", fontsize=10, fontweight="bold")
    if title:
        figure.suptitle(printable(title, 90), x=0.01, ha="left", fontsize=12, fontweight="bold")
    key = {
        OURS: _OUR_COLOUR,
        "gives the graph back too": _WHOLE_COLOUR,
        "loses types, values or sharing": _LOSSY_COLOUR,
    }
    patches = [Patch(color=colour, label=label) for label, colour in key.items()]
    caption = "\n".join(["Shorter is better; each chart has its own scale.", *notes])
    legend = figure.legend(
        handles=patches,
        loc="outside lower center",
        ncols=3,
        frameon=False,
        fontsize=8,
        title=caption,
    )
    legend.get_title().set(color=_FAINT, fontsize=8, multialignment="center")
    return figure


def _bars(axes: Any, rows: list[Row], field: str, spell: Callable[[Any], str]) -> None:
    values = [getattr(row, field) or 0 for row in rows]
    bars = axes.barh(range(len(rows)), values, height=0.68, color=list(map(_colour, rows)))
    labels = [spell(value) if value else "cannot hold it" for value in values]
    for row, label in zip(rows, axes.bar_label(bars, labels, padding=4), strict=True):
        label.set(color=_FAINT if row.failure else _INK)
        label.set(fontweight="bold" if row.format == OURS else "normal")
    axes.set_xlim(0, 1.45 * max(values) or 1)
    axes.set_xticks([])
    axes.tick_params(left=False, labelcolor=_INK)
    axes.spines[["top", "right", "bottom"]].set_visible(False)
    axes.spines["left"].set_color(_LOSSY_COLOUR)


def _colour(row: Row) -> str:
    if not row.gives_graph_back:
        return _LOSSY_COLOUR
    return _OUR_COLOUR if row.format == OURS else _WHOLE_COLOUR


def _size(size: int) -> str:
    for unit, name in ((10**9, "GB"), (10**6, "MB"), (10**3, "kB")):
        if size >= unit * 0.9995:
            return f"{size / unit:.3g} {name}"
    return f"{size} B"


def _time(seconds: float) -> str:
    return f"{milliseconds(seconds)} ms"


_CHARTS: dict[str, tuple[str, Callable[[Any], str]]] = {
    "Size": ("bytes", _size),
    "Export time": ("export_seconds", _time),
    "Import time": ("import_seconds", _time),
}
