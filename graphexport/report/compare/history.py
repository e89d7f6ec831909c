"""The size of a file with several runs, beside the same runs as compressed JSON Lines."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import zstandard

from graphexport.errors import GraphExportError
from graphexport.formats.base.fields import Fields
from graphexport.formats.base.lowering import Lowering
from graphexport.formats.json.references import JsonNotation
from graphexport.formats.json.write import encode_tree, json_bytes
from graphexport.limits import Limits
from graphexport.report.compare.rows import relative_size
from graphexport.report.text import counted, printable, table
from graphexport.store.history.rewrite import runs_with_writes
from graphexport.store.read.reader import Reader

_WINDOW_LOG = 27
"""That of `zstd --long`: 128 MiB, so that a run can refer to the runs before it."""


@dataclass(frozen=True)
class History:
    """If JSON cannot hold some run, its sizes are None and the note says why."""

    runs: int
    level: int
    bytes: int
    """Of the file as it is, with its keys and provenance."""
    bytes_as_files: int | None = None
    """Of a JSONL.zst for each run."""
    bytes_as_stream: int | None = None
    """Of all runs in one zstd stream."""
    note: str | None = None

    def __str__(self) -> str:
        peers = {
            f"a JSONL.zst for each run (zstd -{self.level})": self.bytes_as_files,
            f"one stream (zstd -{self.level} --long={_WINDOW_LOG})": self.bytes_as_stream,
        }
        rows = [["this file", f"{self.bytes:,}", ""]]
        for name, size in peers.items():
            rows += [[name, f"{size:,}", relative_size(self.bytes, size)]] if size else []
        header = [f"all {counted(self.runs, 'run')} as", "bytes", "this file is"]
        return "\n\n".join(filter(None, [table(header, rows, "<><"), self.note]))


def compare_history(
    reader: Reader, level: int = 3, progress: Callable[[int, int], None] = lambda done, total: None
) -> History:
    """Each run is the items that it wrote, changed or not, as a scraper would have saved them."""
    runs, size = len(reader.runs), reader.catalog.source.size
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level, window_log=_WINDOW_LOG, enable_ldm=True
    )
    stream = zstandard.ZstdCompressor(compression_params=parameters).compressobj()
    as_files, as_stream, note = 0, 0, None
    for number, items in enumerate(_runs(reader), 1):
        try:
            text, why_references = _as_json(items, reader.catalog.limits)
        except GraphExportError as error:
            note = printable(f"JSON cannot hold run {number}: {error.reason}.")
            return History(runs, level, size, note=note)
        if why_references and not note:
            note = printable(f"JSON uses $id/$ref, first for run {number}: {why_references}.")
        as_files += len(zstandard.compress(text, level))
        as_stream += len(stream.compress(text))
        progress(number, runs)
    return History(runs, level, size, as_files, as_stream + len(stream.flush()), note)


def _runs(reader: Reader) -> Iterator[list[Any]]:
    with reader.guard:
        for _, _, writes in runs_with_writes(reader):
            yield [entry.item for _, entries in writes for entry in entries]


def _as_json(items: list[Any], limits: Limits) -> tuple[bytes, str | None]:
    """A line for each item; or else one line with references, and the reason for that."""
    try:
        trees = Lowering(JsonNotation(nan="string"), Fields(), limits).lower(items)
    except GraphExportError as error:
        # With a line for each, every linked item would repeat the whole graph.
        return json_bytes(items, refs=True, nan="string", limits=limits) + b"\n", error.reason
    return b"".join(encode_tree(tree) + b"\n" for tree in trees), None
