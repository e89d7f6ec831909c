"""The table in which each row is one interface, timed at three sizes beside its fastest peer."""

import os
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO, Any, NamedTuple

from benchmarks.measure import OURS, Works, race
from benchmarks.settings import Settings
from benchmarks.tables import print_table

LARGE = 100_000
SLOW = 20_000
"""The large size for rows that would take too long at the usual one."""


class Row(NamedTuple):
    name: str
    prepare: Callable[[int, Path], Works]
    """Sets the job up for so many items, in an empty folder."""
    large: int = LARGE


def print_rows(rows: Iterable[Row], settings: Settings) -> None:
    sizes = {"5 items": 5} | ({} if settings.quick else {"1,000 items": 1000, "large": LARGE})
    print_table(
        "Times as fast as the fastest peer, and graphexport's time",
        ["interface", "fastest peer", *sizes, "items in large"],
        (_cells(row, sizes.values(), settings) for row in rows if settings.wants(row.name)),
    )


def _cells(row: Row, counts: Iterable[int], settings: Settings) -> list[str]:
    cells, fastest = [], {}
    for count in counts:
        with tempfile.TemporaryDirectory(dir=settings.folder) as folder:
            works = row.prepare(min(count, row.large), Path(folder))
            times = race(works, settings.repeats(), looped=True)
        ours = times.pop(OURS).wall
        number, unit = (ours * 1e6, "µs") if ours < 1e-3 else (ours * 1e3, "ms")
        cell = f"{number:,.{number < 10:d}f} {unit}"
        if peer := min(times, key=times.get, default=None):
            ratio = fastest[peer] = times[peer].wall / ours
            cell = f"{ratio:.{2 if ratio >= 0.02 else 3}f}x ({cell})"
        cells.append(cell)
    return [row.name, " or ".join(fastest) or "no peer", *cells, f"{row.large:,}"]


def anew(path: Path) -> Path:
    path.unlink(missing_ok=True)
    return path


def synced(path: Path, fill: Callable[[IO[bytes]], Any]) -> None:
    with path.open("wb") as file:
        fill(file)
        file.flush()
        os.fsync(file.fileno())
