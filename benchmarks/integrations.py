"""The integrations against their targets.

    python -m benchmarks.integrations [-s scrapy dask] [--items N] [-r REPEATS]

Scrapy: a .gx feed takes at most half the exporter time of Scrapy's JSON Lines.
Dask: two workers are at least 1.6x one on a CPU-bound pass, and the memory of each stays flat.
"""

import argparse
import dataclasses
import gc
import os
import random
import resource
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import graphexport as gx
from benchmarks.measure import Timing, print_table, race, verdict

WORDS = [f"{stem}{end}" for stem in ("kettle", "café", "blue", "steel") for end in range(300)]


def products(count: int, words: int = 12) -> Iterator[dict[str, Any]]:
    """Fresh dicts that share nothing, as a parser gives them."""
    pick = random.Random(count)
    for number in range(count):
        yield {
            "url": f"https://shop.example/p/{number}-{pick.choice(WORDS)}",
            "name": " ".join(pick.choices(WORDS, k=3)),
            "price": pick.randrange(100_000) / 100,
            "text": " ".join(pick.choices(WORDS, k=words)),
            "tags": pick.choices(WORDS[:40], k=3),
            "brand": {"name": pick.choice(WORDS[:50]), "rating": pick.randrange(5)},
        }


def scrapy_feeds(count: int) -> dict[str, tuple[list[Any], dict[str, Any]]]:
    """Each feed's items and options."""
    import scrapy

    rows = list(products(count))
    fields = {name: scrapy.Field() for name in rows[0]}
    item = type(scrapy.Item)("Product", (scrapy.Item,), dict(fields))
    fields["price"] = scrapy.Field(serializer=str)
    serialized = type(scrapy.Item)("Priced", (scrapy.Item,), fields)
    data = dataclasses.make_dataclass("Data", list(rows[0]))
    brands = [{"name": word, "rating": 3} for word in WORDS[:50]]
    return {
        "flat dicts": (
            [{name: row[name] for name in ("url", "name", "price")} for row in rows],
            {},
        ),
        "nested dicts": (rows, {}),
        "dicts with 8 kB of text": (list(products(count // 10, 1000)), {}),
        "Items": (list(map(item, rows)), {}),
        "Items that share brands": (
            [item(row, brand=brands[n % 50]) for n, row in enumerate(rows)],
            {},
        ),
        "Items with a serializer": (list(map(serialized, rows)), {}),
        "Items with `fields`": (list(map(item, rows)), {"fields_to_export": ["url", "price"]}),
        "dataclasses": ([data(**row) for row in rows], {}),
        "100 nested dicts": (rows[:100], {}),
    }


def export(cls: type, items: list[Any], options: dict[str, Any], path: Path) -> None:
    with path.open("wb") as file:
        exporter = cls(file, encoding="utf-8", indent=0, **options)
        exporter.start_exporting()
        for item in items:
            exporter.export_item(item)
        exporter.finish_exporting()


def run_scrapy(folder: Path, options: argparse.Namespace) -> None:
    from scrapy.exporters import JsonLinesItemExporter

    from graphexport.integrations.scrapy import GraphItemExporter

    exporters = {"gx": GraphItemExporter, "jsonl": JsonLinesItemExporter}
    table = []
    for title, (items, settings) in scrapy_feeds(max(options.items // 50, 100)).items():
        works = {
            name: partial(export, cls, items, settings, folder / name)
            for name, cls in exporters.items()
        }
        ours, theirs = race(works, options.repeats).values()
        assert len(gx.load(folder / "gx", unknown="record")) == len(items)
        sizes = [(folder / name).stat().st_size for name in exporters]
        ratio = ours.wall / theirs.wall
        times = [f"{timing.wall / len(items) * 1e6:.1f}" for timing in (ours, theirs)]
        ratios = [f"{ratio:.2f}", f"{ours.cpu / theirs.cpu:.2f}", f"{sizes[0] / sizes[1]:.2f}"]
        table.append([title, *times, *ratios, verdict(ratio <= 0.5)])
    header = ["feed", ".gx µs/item", "JSON Lines µs/item", "time", "CPU", "size", "time <= 0.5"]
    print_table("Scrapy: exporter time, .gx over JSON Lines", header, table)


def score(product: dict[str, Any]) -> int:
    """Stands for a user's own work on an item."""
    return sum(len(word) * ord(word[0]) for word in sorted(set(product["text"].split())))


def peak_megabytes() -> float:
    """Linux's own figure, where there is one: `ru_maxrss` starts from that of the parent."""
    if os.path.exists("/proc/self/status"):
        return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 << 20)


def run_dask(folder: Path, options: argparse.Namespace) -> None:
    from distributed import Client, LocalCluster

    from graphexport.integrations.dask import read_bag

    def start(workers: int) -> Any:
        addresses = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        return LocalCluster(n_workers=workers, threads_per_worker=1, **addresses)

    def timed_pass(client: Any, count: int) -> Timing:
        """The CPU time is the busiest worker's, which other load on the machine affects less."""
        used, began = client.run(time.process_time), time.perf_counter()
        total = read_bag(folder / f"{count}.gx").map(score).sum().compute(scheduler=client)
        wall = time.perf_counter() - began
        assert total == totals[count]
        return Timing(wall, max(now - used[w] for w, now in client.run(time.process_time).items()))

    small, large = options.items // 4, options.items
    totals = {}
    for count in (small, large):
        with gx.open(folder / f"{count}.gx", "w") as out:
            out.write_all(products(count, 30))
        with gx.open(folder / f"{count}.gx") as items:
            totals[count] = sum(map(score, items))
    with start(1) as one, start(2) as two, Client(one) as single, Client(two) as double:
        clients = (single, double)
        for client in clients:
            timed_pass(client, small)
        before = [max(client.run(peak_megabytes).values()) for client in clients]
        rounds = [[timed_pass(client, large) for client in clients] for _ in range(options.repeats)]
        after = [max(client.run(peak_megabytes).values()) for client in clients]
    best = [min(timings) for timings in zip(*rounds, strict=True)]
    speed = [best[0].wall / timing.wall for timing in best]
    table = [
        [str(n + 1), f"{best[n].wall:.2f}", f"{speed[n]:.2f}x", f"{best[n].cpu:.2f}"]
        + [f"{peaks[n]:.0f}" for peaks in (before, after)]
        for n in (0, 1)
    ]
    header = ["workers", "seconds", "speed", "busiest worker's CPU s"]
    header += [f"peak MB, {count:,} items" for count in (small, large)]
    print_table(f"Dask: a CPU-bound pass over {large:,} items", header, table)
    is_flat = all(high <= 1.2 * low for low, high in zip(before, after, strict=True))
    print(f"\nAt least 1.6x: {verdict(speed[1] >= 1.6)}.", end=" ")
    print(f"Within 20% of the memory on four times the items: {verdict(is_flat)}.")


SECTIONS = {"scrapy": run_scrapy, "dask": run_dask}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("-s", "--section", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--items", type=int, default=1_000_000, help="for Dask; Scrapy scales")
    parser.add_argument("-r", "--repeats", type=int, default=3)
    options = parser.parse_args()
    for name in options.section:
        gc.collect()
        with tempfile.TemporaryDirectory() as folder:
            SECTIONS[name](Path(folder), options)


if __name__ == "__main__":
    main()
