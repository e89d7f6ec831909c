"""A value's size and speed in graphexport, beside JSON, msgpack, CBOR and pickle."""

import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

from graphexport.api import dumps
from graphexport.errors import GraphExportError
from graphexport.limits import Limits
from graphexport.report.compare.isolation import PeerError, isolated
from graphexport.report.compare.peers import PEERS
from graphexport.report.compare.rows import OURS, Row, milliseconds, relative_size
from graphexport.report.compare.trials import Trial, try_ours, try_peer, under_gzip, under_zstd
from graphexport.report.text import printable, table

_SECONDS_FOR_A_TRIAL = 20.0
_SECONDS_FOR_A_STEP = 5.0
"""A step is one export or import. Both limits grow with the time that our own export takes."""


@dataclass(frozen=True, repr=False)
class Comparison:
    """What `compare` found. Printing it gives a table."""

    rows: tuple[Row, ...]
    level: int
    notes: tuple[str, ...]

    def row(self, format: str, compression: str | None = None) -> Row:
        """Such as `row("JSON", "gzip")`."""
        return {(row.format, row.compression): row for row in self.rows}[format, compression]

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def plot(self, path: str | os.PathLike[str], title: str = "") -> None:
        """Draw sizes and times to an .svg or .png file. Needs matplotlib."""
        from graphexport.report.compare.plot import plot

        plot(self.rows, self.notes, path, title)

    def __repr__(self) -> str:
        header = ["format", "bytes", "vs JSON", "export ms", "import ms", "gives the graph back"]
        rows = table(header, [_cells(row) for row in self.rows], "<>>>><")
        return "\n".join([rows, "", *self._ranking(), *self.notes]).rstrip()

    def _ranking(self) -> list[str]:
        """Our size against JSON's under the same compression, and the formats that do better."""
        packing = "zstd" if self.level else None
        ours, json = self.row(OURS, packing), self.row("JSON", packing)
        lines = []
        if ours.bytes and json.bytes:
            size = relative_size(ours.bytes, json.bytes)
            level = f" (level {self.level})" if self.level else ""
            lines.append(f"{ours.name} is {size} than {json.name}{level}.")
        rivals = [row for row in self.rows if row.bytes and bool(row.compression) == bool(packing)]
        for field, claim in _CLAIMS.items():
            if winners := [r.name for r in rivals if getattr(r, field) < getattr(ours, field)]:
                lines.append(f"{claim}: {', '.join(winners)}.")
        return lines


_CLAIMS = {
    "bytes": "Smaller than it",
    "export_seconds": "Faster to export",
    "import_seconds": "Faster to import",
}


def _cells(row: Row) -> list[str]:
    if row.export_seconds is None or row.import_seconds is None:
        return [row.name, "-", "-", "-", "-", row.verdict]
    ratio = f"{row.times_smaller:.2f}x" if row.times_smaller else "-"
    times = map(milliseconds, (row.export_seconds, row.import_seconds))
    return [row.name, f"{row.bytes:,}", ratio, *times, row.verdict]


def compare(
    value: Any,
    level: int = 3,
    *,
    limits: Limits | None = None,
    progress: Callable[[int, int], None] | None = None,
) -> Comparison:
    """Export and import `value` in each format, plain and under zstd at `level`.

    Each format runs in a child process: a peer that crashes or hangs only gets a row that says
    so. `progress(done, total)` is called between formats.
    """
    start = time.perf_counter()
    # A value that cannot be exported is the caller's error, not a row.
    dumps(value, level, limits=limits)
    ours = time.perf_counter() - start
    for_a_trial, for_a_step = _SECONDS_FOR_A_TRIAL + 500 * ours, _SECONDS_FOR_A_STEP + 100 * ours
    try:
        # In a child as well, so that all are timed alike.
        plain, packed = isolated(partial(try_ours, value, level, limits), for_a_trial)
    except PeerError as error:
        raise GraphExportError(f"graphexport could not import this value again: {error}") from None
    outcomes: dict[str, Trial | str] = {OURS: plain}
    for name, choose in PEERS.items():
        if progress:
            progress(len(outcomes), 1 + len(PEERS))
        try:
            trial = partial(try_peer, choose, value, plain.data)
            outcomes[name] = isolated(trial, for_a_trial, for_a_step)
        except PeerError as error:
            outcomes[name] = printable(str(error), 90)
    return Comparison(tuple(_rows(outcomes, packed, level)), level, tuple(_notes(outcomes)))


def _rows(outcomes: dict[str, Trial | str], ours_packed: Trial, level: int) -> list[Row]:
    rows = [_row(name, None, outcome) for name, outcome in outcomes.items()]
    for name, outcome in outcomes.items() if level else ():
        if isinstance(outcome, Trial):
            outcome = ours_packed if name == OURS else under_zstd(outcome, level)
        rows.append(_row(name, "zstd", outcome))
    json = outcomes["JSON"]
    if isinstance(json, str):
        return [*rows, _row("JSON", "gzip", json)]
    rows.append(_row("JSON", "gzip", under_gzip(json)))
    return [replace(r, times_smaller=len(json.data) / r.bytes) if r.bytes else r for r in rows]


def _notes(outcomes: dict[str, Trial | str]) -> list[str]:
    trials = {name: trial for name, trial in outcomes.items() if isinstance(trial, Trial)}
    notes = [printable(trial.note) for trial in trials.values() if trial.note]
    if converting := ", ".join(name for name, trial in trials.items() if trial.converts):
        notes.append(f"Times of {converting} include turning the value into dicts and lists.")
    return notes


def _row(name: str, compression: str | None, outcome: Trial | str) -> Row:
    if isinstance(outcome, str):
        return Row(name, compression, failure=outcome)
    return Row(
        name,
        compression,
        len(outcome.data),
        export_seconds=outcome.export_seconds,
        import_seconds=outcome.import_seconds,
        gives_graph_back=not outcome.lost,
        lost=tuple(outcome.lost),
    )
