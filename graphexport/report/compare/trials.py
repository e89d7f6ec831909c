"""Measure one format on one value."""

import gc
import gzip
import time
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import zstandard

from graphexport.api import dumps, loads
from graphexport.errors import GraphExportError
from graphexport.limits import Limits
from graphexport.model.pairing import differences
from graphexport.model.registry import adapter_for
from graphexport.report.compare.isolation import step
from graphexport.report.compare.peers import Codec
from graphexport.report.graph import Graph

_ENOUGH_SECONDS = 0.1
_MOST_RUNS = 7
_LOSSES = {"value": "values", "type": "types", "sharing": "sharing"}


class Trial(NamedTuple):
    data: bytes
    export_seconds: float
    import_seconds: float
    lost: list[str]
    note: str
    converts: bool


def try_ours(value: Any, level: int, limits: Limits | None) -> tuple[Trial, Trial]:
    """Measure graphexport without compression, and at `level`."""
    read = partial(loads, types=_classes(value), unknown="record", limits=limits)
    plain = _try(Codec(partial(dumps, level=0, limits=limits), read), value, None)
    if not level:
        return plain, plain
    exact = None if plain.lost else plain.data
    return plain, _try(Codec(partial(dumps, level=level, limits=limits), read), value, exact)


def try_peer(choose: Callable[[Any], Codec], value: Any, exact: bytes) -> Trial:
    return _try(step(choose, value), value, exact)


def _try(codec: Codec, value: Any, exact: bytes | None) -> Trial:
    """`exact` is the value's uncompressed export. A copy that exports alike has lost nothing."""
    data, export_seconds = _timed(codec.dumps, value)
    copy, import_seconds = _timed(codec.loads, data)
    lost = [] if exact and _exports_as(copy, exact) else losses(value, copy)
    return Trial(data, export_seconds, import_seconds, lost, codec.note, codec.converts)


def losses(original: Any, copy: Any) -> list[str]:
    """What `copy` has lost, of "values", "types" and "sharing"."""
    kinds = {difference.kind for difference in differences(original, copy)}
    return [loss for kind, loss in _LOSSES.items() if kind in kinds]


def _exports_as(value: Any, exact: bytes) -> bool:
    try:
        return dumps(value, 0) == exact
    except GraphExportError:
        return False


def under_zstd(trial: Trial, level: int) -> Trial:
    compress = zstandard.ZstdCompressor(level).compress
    return _compressed(trial, compress, zstandard.ZstdDecompressor().decompress)


def under_gzip(trial: Trial) -> Trial:
    return _compressed(trial, partial(gzip.compress, compresslevel=6), gzip.decompress)


def _compressed(trial: Trial, pack: Callable[..., bytes], unpack: Callable[..., bytes]) -> Trial:
    data, packing = _timed(pack, trial.data)
    return trial._replace(
        data=data,
        export_seconds=trial.export_seconds + packing,
        import_seconds=trial.import_seconds + _timed(unpack, data)[1],
    )


def _timed(work: Callable[[Any], Any], argument: Any) -> tuple[Any, float]:
    """The result, and the best time of a few runs."""
    times: list[float] = []
    while len(times) < 2 or (len(times) < _MOST_RUNS and sum(times) < _ENOUGH_SECONDS):
        result = None  # Freeing the last result is not timed.
        start = time.perf_counter()
        result = step(work, argument)
        # Whoever pauses the collector still pays for the collection that it leaves due.
        if gc.isenabled() and gc.get_count()[0] > gc.get_threshold()[0]:
            gc.collect(0)
        times.append(time.perf_counter() - start)
        if times[0] > 10 * _ENOUGH_SECONDS:
            break
    return result, min(times)


def _classes(value: Any) -> list[type]:
    graph = Graph([value], hidden=True)
    return list(filter(adapter_for, set(map(type, [*graph.nodes, *graph.values.values()]))))
