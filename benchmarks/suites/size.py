"""Bytes against compact JSON, pickle and Parquet, each under the same zstd level."""

import io
import json
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any

import pyarrow
import pyarrow.parquet
import zstandard

import graphexport as gx
from benchmarks import peers
from benchmarks.inputs import datasets
from benchmarks.inputs.classes import realise
from benchmarks.inputs.datasets import Dataset
from benchmarks.inputs.generated import GRAPHS, shop
from benchmarks.inputs.items import KEYS, write_each
from benchmarks.measure import OURS
from benchmarks.peers import PICKLE
from benchmarks.settings import Settings
from benchmarks.tables import against, print_table

TARGETS = {3: 1.55, 19: 1.0}
SLICES = (1, 2, 3, 5, 8, 12, 20, 30, 50, 80, 120, 200, 400)


def run(settings: Settings) -> None:
    peers.allow_deep_recursion()
    plain, graphs = datasets.find(settings, ["plain"]), datasets.find(settings, ["attrs"])
    means = [row for level in TARGETS for row in _print_level(plain, level)]
    header = ["data", "geometric mean", "target", "worst file", "above"]
    print_table("Times smaller than compact JSON under the same zstd level", header, means)
    header = ["data", "pickle", OURS, "times smaller"]
    print_table("Bytes of class graphs under zstd -3", header, map(_graph_row, graphs))
    header = ["data", "slices", "larger than JSON", "largest such file", "worst"]
    print_table("Slices of 1 to 400 items, under zstd -3", header, _slice_rows(settings))
    header = ["data", "growth", "at most"]
    print_table("A streamed file, against `dumps` of the same items", header, _streamed(settings))


def plot(path: Path) -> None:
    value, _ = realise(shop(GRAPHS[shop]), "attrs")
    gx.compare(value).plot(path, title=f"shop (attrs): {len(value):,} items")


def _sizes(value: Any, level: int = 3) -> tuple[int, int, int]:
    """Bytes as plain JSON, as JSON under zstd, and by graphexport."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    plain = text.encode(errors="backslashreplace")
    return len(plain), len(zstandard.compress(plain, level)), len(gx.dumps(value, level))


def _print_level(plain: list[Dataset], level: int) -> Iterator[list[str]]:
    """Print each dataset's sizes, then give the row of means for each group."""
    rows, ratios = [], defaultdict(list)
    for dataset in plain:
        value = dataset.source()
        _, packed, ours = sizes = _sizes(value, level)
        parquet = _parquet_size(value, level)
        ratios[dataset.group].append(packed / ours)
        rows.append([dataset.title, *(f"{size:,}" for size in sizes), f"{packed / ours:.3f}x"])
        rows[-1] += [f"{parquet:,}", f"{parquet / ours:.2f}x"] if parquet else ["", ""]
    header = ["data", "plain JSON", "JSON", OURS, "times smaller", "Parquet", "times smaller"]
    print_table(f"Bytes under zstd -{level}", header, rows)
    for group, each in ratios.items():
        mean, target = geometric_mean(each), TARGETS[level]
        cells = [f"{mean:.3f}x", against(f"{target}x", mean >= target), f"{min(each):.3f}x"]
        yield [f"{group}, zstd -{level}", *cells, against("1x", min(each) > 1)]


def _graph_row(dataset: Dataset) -> list[str]:
    value, _ = dataset.build()
    ours = len(gx.dumps(value))
    if PICKLE.failure(value):
        return [dataset.title, "fails", f"{ours:,}", ""]
    pickled = len(PICKLE.under_zstd(3).dumps(value))
    return [dataset.title, f"{pickled:,}", f"{ours:,}", f"{pickled / ours:.2f}x"]


def _slice_rows(settings: Settings) -> Iterator[list[str]]:
    """Slices of each length, from some 25 places in each feed."""
    for dataset, items in datasets.feeds(settings):
        sizes = [
            _sizes(items[start : start + length])
            for length in SLICES
            for start in range(0, len(items) - length + 1, max(length, len(items) // 25))
        ]
        losses = [ours for _, packed, ours in sizes if ours > packed]
        worst = max(ours / packed for _, packed, ours in sizes)
        largest = f"{max(losses):,}" if losses else ""
        yield [dataset.title, str(len(sizes)), str(len(losses)), largest, f"{worst - 1:+.0%}"]


def _streamed(settings: Settings) -> Iterator[list[str]]:
    inputs = [(each.name, items, None) for each, items in datasets.feeds(settings, files_only=True)]
    for make, key in KEYS.items():
        items = list(make(settings.count(100_000)))
        inputs += [(make.__name__, items, None), (f"{make.__name__}, with a key", items, key)]
    for name, items, key in inputs:
        write_each(path := settings.folder / "streamed.gx", items, key=key)
        growth = path.stat().st_size / len(gx.dumps(items)) - 1
        yield [name, f"{growth:+.1%}", against("+15%", growth <= 0.15)]


def _parquet_size(value: Any, level: int) -> int | None:
    """For records that make a table, the smaller of Parquet with and without dictionaries."""
    if type(value) is not list or not value:
        return None
    rows = [dict(enumerate(row)) if type(row) is list else row for row in value]
    if any(type(row) is not dict or row.keys() != rows[0].keys() for row in rows):
        return None
    sizes = []
    try:
        table = pyarrow.table({str(key): [row[key] for row in rows] for key in rows[0]})
        for use_dictionary in (True, False):
            out = io.BytesIO()
            options = {"compression_level": level, "use_dictionary": use_dictionary}
            pyarrow.parquet.write_table(table, out, compression="zstd", **options)
            sizes.append(out.tell())
    except (pyarrow.ArrowException, OverflowError):
        return None
    return min(sizes)
