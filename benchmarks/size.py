"""Bytes against compact JSON, pickle and Parquet, each under the same zstd level."""

import argparse
import io
import json
from typing import Any

import zstandard

import graphexport as gx
from benchmarks.contestants import PICKLE
from benchmarks.datasets import Dataset
from benchmarks.measure import mean, print_table, verdict

TARGETS = {3: 1.55, 19: 1.0}


def run(datasets: list[Dataset], options: argparse.Namespace) -> None:
    means = []
    for level in [3] if options.quick else TARGETS:
        rows, ratios = [], {}
        for dataset in (dataset for dataset in datasets if dataset.kind == "plain"):
            row, ratio = _plain_row(dataset, level)
            rows.append(row)
            ratios.setdefault(dataset.group, []).append(ratio)
        header = ["data", "plain JSON", "JSON", "graphexport", "times smaller"]
        print_table(f"Bytes under zstd -{level}", [*header, "Parquet", "times smaller"], rows)
        means += [
            [
                f"{group}, zstd -{level}",
                f"{mean(each):.3f}x",
                f"{TARGETS[level]}x {verdict(mean(each) >= TARGETS[level])}",
                f"{min(each):.3f}x {verdict(min(each) > 1)}",
            ]
            for group, each in ratios.items()
        ]
    header = ["data", "geometric mean", "target", "worst file, above 1x"]
    print_table("Times smaller than compact JSON under the same zstd level", header, means)
    print_table(
        "Bytes of class graphs under zstd -3",
        ["data", "pickle", "graphexport", "times smaller"],
        [_graph_row(dataset) for dataset in datasets if dataset.kind == "attrs"],
    )


def _plain_row(dataset: Dataset, level: int) -> tuple[list[str], float]:
    value, _ = dataset.build()
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    plain = text.encode(errors="backslashreplace")
    packed = len(zstandard.compress(plain, level))
    ours = len(gx.dumps(value, level))
    parquet = _parquet_size(value, level)
    row = [dataset.title, f"{len(plain):,}", f"{packed:,}", f"{ours:,}", f"{packed / ours:.3f}x"]
    row += [f"{parquet:,}", f"{parquet / ours:.2f}x"] if parquet else ["", ""]
    return row, packed / ours


def _graph_row(dataset: Dataset) -> list[str]:
    value, _ = dataset.build()
    ours = len(gx.dumps(value))
    if PICKLE.failure(value):
        return [dataset.title, "fails", f"{ours:,}", ""]
    pickled = len(PICKLE.under_zstd(3).dumps(value))
    return [dataset.title, f"{pickled:,}", f"{ours:,}", f"{pickled / ours:.2f}x"]


def _parquet_size(value: Any, level: int) -> int | None:
    """For records that make a table, the smaller of Parquet with and without dictionaries."""
    import pyarrow
    import pyarrow.parquet

    if type(value) is not list or not value:
        return None
    records = [dict(enumerate(row)) if type(row) is list else row for row in value]
    if any(type(row) is not dict or row.keys() != records[0].keys() for row in records):
        return None
    sizes = []
    try:
        table = pyarrow.table({str(key): [row[key] for row in records] for key in records[0]})
        for use_dictionary in (True, False):
            out = io.BytesIO()
            pyarrow.parquet.write_table(
                table,
                out,
                compression="zstd",
                compression_level=level,
                use_dictionary=use_dictionary,
            )
            sizes.append(out.tell())
    except (pyarrow.ArrowException, OverflowError):
        return None
    return min(sizes)
