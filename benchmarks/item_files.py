"""Item files: lookup, size, repeated runs and memory.

python -m benchmarks.item_files [PART...] [--scale 0.1] [--corpus FOLDER]
"""

import argparse
import json
import multiprocessing
import random
import tempfile
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from pathlib import Path
from typing import Any

import attrs
import zstandard

import graphexport as gx
from benchmarks.datasets import JSON_FILE, read_json
from benchmarks.generated import START, Faker
from benchmarks.measure import print_table, race, verdict


@attrs.define
class Brand:
    name: str
    country: str


@attrs.define
class Product:
    url: str
    title: str
    price: float
    stock: int
    tags: list[str]
    brand: Brand


@attrs.define
class Reading:
    id: int
    sensor: str
    value: float


def products(count: int) -> Iterator[Product]:
    fake = Faker("products")
    brands = [Brand(fake.text(1, 2), fake.text(1, 1)) for _ in range(200)]
    for number in range(count):
        title = fake.text(2, 6)
        url = f"https://shop.example/p/{title.replace(' ', '-')}-{number}"
        price, tags = fake.randrange(20_000) / 100, fake.text(0, 3).split()
        yield Product(url, title, price, fake.randrange(50), tags, fake.skewed(brands))


def readings(count: int) -> Iterator[Reading]:
    rng = random.Random(0)
    return (Reading(n, f"s{rng.randrange(40)}", round(rng.gauss(20, 5), 2)) for n in range(count))


KINDS = {"products": (products, "url"), "readings": (readings, "id")}
TYPES = [Product, Reading]


def write(path: Path, items: Iterable[Any], mode: str = "w", key: str | None = None) -> int:
    with gx.open(path, mode, key=key) as out:
        for item in items:
            out.write(item)
    return path.stat().st_size


def crawl(path: Path, items: list[Product], day: int) -> int:
    """A run with provenance: the URL, and a time to the microsecond, at 20 items a second."""
    rng, now = random.Random(day), START + timedelta(days=day)
    with gx.open(path, "a", key="url") as out:
        for item in items:
            now += timedelta(seconds=rng.expovariate(20))
            out.write(item, item.url, now)
    return path.stat().st_size


def read(path: Path) -> None:
    with gx.open(path, types=TYPES) as reader:
        for _ in reader:
            pass


def row(name: str, figure: str, target: str, met: bool) -> list[str]:
    return [name, figure, target, verdict(met)]


def lookup(folder: Path, scale: float) -> Iterator[list[str]]:
    """Opening and fetching one item, as the mean over 20 places, against reading all."""
    for name in KINDS:
        yield from _lookup_in(name, folder / name, int(1_000_000 * scale), 1)
    yield from _lookup_in("products", folder / "runs", int(1_000_000 * scale), 1000)


def _lookup_in(name: str, path: Path, count: int, runs: int) -> Iterator[list[str]]:
    make, key = KINDS[name]
    items = make(count)
    for _ in range(runs):
        write(path, (next(items) for _ in range(count // runs)), "a", key)
    positions = random.Random(0).sample(range(count // runs * runs), 20)
    keys = [getattr(item, key) for item in gx.open(path, types=TYPES).take(positions)]

    def fetch(how: Callable[[gx.Reader, Any], Any], wanted: list[Any]) -> None:
        for one in wanted:
            with gx.open(path, types=TYPES) as reader:
                assert how(reader, one) is not None

    works = {
        "position": lambda: fetch(gx.Reader.__getitem__, positions),
        "key": lambda: fetch(gx.Reader.get, keys),
        "all": lambda: read(path),
    }
    times = race(works, 2)
    for way in ("position", "key"):
        seconds = times[way].wall / len(positions)
        ratio = times["all"].wall / seconds
        title = f"{count:,} {name} in {runs:,} run{'s' * (runs > 1)}: by {way}"
        cells = row(title, f"{ratio:.0f}x ({seconds * 1000:.1f} ms)", "100x", ratio >= 100)
        yield cells if runs == 1 else [*cells[:2], "", ""]


def size(folder: Path, scale: float, corpus: Path | None = None) -> Iterator[list[str]]:
    """A streamed file, against `dumps` of the same items."""
    inputs = {name: (list(make(int(100_000 * scale))), key) for name, (make, key) in KINDS.items()}
    for path in sorted(corpus.iterdir()) if corpus else ():
        if JSON_FILE.fullmatch(path.name) and isinstance(items := read_json(path), list):
            inputs[path.name] = items, None
    for name, (items, key) in inputs.items():
        for field in dict.fromkeys([None, key]):
            ratio = write(folder / "size.gx", items, key=field) / len(gx.dumps(items))
            title = f"{name}, with a key" if field else name
            yield row(title, f"{ratio - 1:+.1%}", "+15%", ratio <= 1.15)


def reruns(folder: Path, scale: float) -> Iterator[list[str]]:
    """Thirty runs, each in another order and with 1% of its items changed."""
    items, rng = list(products(int(50_000 * scale))), random.Random(0)
    sizes: dict[str, list[int]] = {"": [], ", with provenance": []}
    peers = dict.fromkeys(sizes, 0)
    for day in range(30):
        sizes[""].append(write(folder / "plain.gx", items, "a", "url"))
        sizes[", with provenance"].append(crawl(folder / "noted.gx", items, day))
        rows = [attrs.asdict(item) for item in items]
        peers[""] += _jsonl_size(rows)
        times = {e.key: e.fetched_at for e in gx.open(folder / "noted.gx", types=TYPES).entries()}
        noted = (one | {"fetched_at": times[one["url"]].isoformat()} for one in rows)
        peers[", with provenance"] += _jsonl_size(noted)
        for item in rng.sample(items, len(items) // 100):
            item.price = round(item.price + 1, 2)
        rng.shuffle(items)
    for name, each in sizes.items():
        growth, ratio = each[1] / each[0] - 1, peers[name] / each[-1]
        yield row(f"the second run{name}", f"{growth:+.1%}", "+10%", growth < 0.1)
        yield row(f"30 runs against JSONL+zstd{name}", f"{ratio:.1f}x smaller", "10x", ratio >= 10)


def _jsonl_size(rows: Iterable[dict]) -> int:
    text = "".join(json.dumps(one, separators=(",", ":")) + "\n" for one in rows)
    return len(zstandard.compress(text.encode(), 3))


def cyclic_items(count: int) -> Iterator[dict]:
    brands = [{"name": f"brand {number}"} for number in range(500)]
    for number in range(count):
        if number % 100 == 0:
            listing = {"page": number // 100}
        item = {"id": number, "brand": brands[number * 7 % 500], "listing": listing}
        item["offers"] = [{"price": number % 997, "item": item}]
        yield item


def peak_of(path: Path, count: int | None) -> int:
    """Write `count` items, or read the file; return this process's peak memory in kB."""
    if count is None:
        read(path)
    else:
        write(path, cyclic_items(count))
    # ru_maxrss would include the peak of the process that started this one.
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0])


def memory(folder: Path, scale: float) -> Iterator[list[str]]:
    """Peak memory of a process at ten times the items, each with shared nodes and a cycle."""
    counts = int(200_000 * scale), int(2_000_000 * scale)
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for work in ("write", "read"):
            few, many = (
                pool.apply(peak_of, (folder / f"{count}.gx", count if work == "write" else None))
                for count in counts
            )
            figure = f"{many / few:.2f}x ({few // 1024} MB, {many // 1024} MB)"
            yield row(
                f"{work} {counts[1]:,} against {counts[0]:,}", figure, "1.5x", many <= 1.5 * few
            )


def main() -> None:
    parts = {part.__name__: part for part in (lookup, size, reruns, memory)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--scale", type=float, default=1, help="of the numbers of items")
    parser.add_argument("--corpus", type=Path, help="JSON files to add to the part on size")
    options = parser.parse_args()
    for name in options.parts or parts:
        with tempfile.TemporaryDirectory() as folder:
            more = [options.corpus] if name == "size" else []
            rows = list(parts[name](Path(folder), options.scale, *more))
        print_table(parts[name].__doc__.rstrip("."), ["", "Measured", "Target", ""], rows)


if __name__ == "__main__":
    main()
