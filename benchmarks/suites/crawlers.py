"""Exporters beside Scrapy's own, and a CPU-bound pass by Dask on one worker and on two."""

import dataclasses
import io
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import scrapy
from distributed import Client, LocalCluster
from scrapy import exporters

import graphexport as gx
from benchmarks.inputs import datasets
from benchmarks.inputs.items import WORDS, score, scraped
from benchmarks.measure import OURS, megabytes, race, speed_ups
from benchmarks.settings import Settings
from benchmarks.tables import against, print_table, with_means
from graphexport.formats import open_exporter
from graphexport.integrations.dask import read_bag
from graphexport.integrations.scrapy import GraphItemExporter

SCRAPY = {
    "jsonl": exporters.JsonLinesItemExporter,
    "csv": exporters.CsvItemExporter,
    "xml": exporters.XmlItemExporter,
}
MOST_ITEMS = 20_000


def run(settings: Settings) -> None:
    logging.getLogger("scrapy.exporters").disabled = True  # It warns of the fields that it drops.
    ratios = dict(_text_formats(settings))
    print_table("Export, times as fast as Scrapy's", ["items", *SCRAPY], with_means(ratios, 2))
    header = ["feed", ".gx µs/item", "JSON Lines µs/item", "time", "CPU", "size", "time at most"]
    print_table("Scrapy: exporter time, .gx over JSON Lines", header, _gx_feeds(settings))
    if settings.wants("Dask"):
        _print_dask(settings)


def _export(make: Callable, items: list[Any], path: Path | None = None, **options: Any) -> None:
    with path.open("wb") if path else io.BytesIO() as file:
        exporter = make(file, encoding="utf-8", **options)
        exporter.start_exporting()
        for item in items:
            exporter.export_item(item)
        exporter.finish_exporting()


def _item_class(name: str, rows: list[dict], **special: scrapy.Field) -> type:
    fields = {field: scrapy.Field() for row in rows for field in row} | special
    return type(scrapy.Item)(name, (scrapy.Item,), {"fields": fields})


def _text_formats(settings: Settings) -> Iterator[tuple[str, list[float]]]:
    for dataset, dicts in datasets.feeds(settings):
        del dicts[MOST_ITEMS:]
        instances = list(map(_item_class("Item", dicts), dicts))
        for kind, items in (("dicts", dicts), ("Items", instances)):
            ratios = []
            for format, peer in SCRAPY.items():
                makers = {OURS: partial(open_exporter, format=format), "Scrapy": peer}
                works = {name: partial(_export, make, items) for name, make in makers.items()}
                ratios += speed_ups(works, settings.repeats())
            yield f"{dataset.name} ({kind})", ratios


def _scrapy_feeds(count: int) -> dict[str, tuple[list[Any], dict[str, Any]]]:
    """Each feed's items and options."""
    rows = list(scraped(count))
    item = _item_class("Product", rows)
    serialized = _item_class("Priced", rows, price=scrapy.Field(serializer=str))
    data = dataclasses.make_dataclass("Data", list(rows[0]))
    brands = itertools.cycle([{"name": word, "rating": 3} for word in WORDS[:50]])
    return {
        "flat dicts": ([{key: row[key] for key in ("url", "name", "price")} for row in rows], {}),
        "nested dicts": (rows, {}),
        "dicts with 8 kB of text": (list(scraped(count // 10, 1000)), {}),
        "Items": (list(map(item, rows)), {}),
        "Items that share brands": ([item(row, brand=next(brands)) for row in rows], {}),
        "Items with a serializer": (list(map(serialized, rows)), {}),
        "Items with `fields`": (list(map(item, rows)), {"fields_to_export": ["url", "price"]}),
        "dataclasses": ([data(**row) for row in rows], {}),
        "100 nested dicts": (rows[:100], {}),
    }


def _gx_feeds(settings: Settings) -> Iterator[list[str]]:
    makers = {OURS: GraphItemExporter, "Scrapy": SCRAPY["jsonl"]}
    paths = {name: settings.folder / name for name in makers}
    for title, (items, options) in _scrapy_feeds(settings.count(MOST_ITEMS)).items():
        if not settings.wants(title):
            continue
        works = {
            name: partial(_export, make, items, paths[name], indent=0, **options)
            for name, make in makers.items()
        }
        ours, theirs = race(works, settings.repeats()).values()
        assert len(gx.load(paths[OURS], unknown="record")) == len(items)
        sizes = [path.stat().st_size for path in paths.values()]
        times = [f"{timing.wall / len(items) * 1e6:.1f}" for timing in (ours, theirs)]
        ratios = [ours.wall / theirs.wall, ours.cpu / theirs.cpu, sizes[0] / sizes[1]]
        yield [title, *times, *(f"{x:.2f}" for x in ratios), against("0.5", ratios[0] <= 0.5)]


def _write_scraped(path: Path, count: int) -> int:
    """Return the total that a pass over the file must give."""
    with gx.open(path, "w") as out:
        out.write_all(scraped(count, 30))
    with gx.open(path) as items:
        return sum(map(score, items))


def _pass(client: Client, path: Path, total: int, busiest: list[float]) -> None:
    """Note the busiest worker's CPU time, which other load on the machine affects less."""
    used = client.run(time.process_time)
    assert read_bag(path).map(score).sum().compute(scheduler=client) == total
    busiest.append(max(now - used[name] for name, now in client.run(time.process_time).items()))


def _print_dask(settings: Settings) -> None:
    counts = settings.count(250_000), settings.count(1_000_000)
    addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    start = partial(LocalCluster, threads_per_worker=1, **addresses)
    with start(n_workers=1) as one, start(n_workers=2) as two, Client(one) as a, Client(two) as b:
        clients, peaks = {"1": a, "2": b}, defaultdict(list)
        for count in counts:
            total = _write_scraped(path := settings.folder / f"{count}.gx", count)
            busiest = {name: [] for name in clients}
            works = {
                n: partial(_pass, each, path, total, busiest[n]) for n, each in clients.items()
            }
            if count == counts[0]:
                for work in works.values():
                    work()
            else:
                times = race(works, settings.repeats())
            for name, client in clients.items():
                peaks[name].append(max(client.run(megabytes).values()))
    rows = []
    for name, (low, high) in peaks.items():
        speed = times["1"].wall / times[name].wall
        target = against("1.6x", speed >= 1.6) if name == "2" else ""
        cells = [f"{times[name].wall:.2f}", f"{speed:.2f}x", target, f"{min(busiest[name]):.2f}"]
        rows.append([name, *cells, f"{low:.0f}", f"{high:.0f}", against("+20%", high <= 1.2 * low)])
    header = ["workers", "seconds", "speed", "at least", "busiest worker's CPU s"]
    header += [*(f"peak MB, {count:,} items" for count in counts), "at most"]
    print_table(f"Dask: a CPU-bound pass over {counts[1]:,} items", header, rows)
