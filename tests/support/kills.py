"""Kill writers at random moments, and fill their disk: no flushed item lost, no old file harmed.

Each writer is a forked process that reports its flushes through a pipe. It dies by SIGKILL, or
meets a limit on file size, which makes the system cut one write short and refuse the next.
"""

import os
import random
import resource
import signal
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import main
from tests.support import version1
from tests.support.histories import checkpoints_after
from tests.support.item_files import small_pages, write_run

# Loaded here, so that a kill meets a writer at work and not in its imports.
COMPACT, VERIFY = (main.get_command(None, name) for name in ("compact", "verify"))

OLD, NEW = 300, 2000
"""Items in the file beforehand, and items that a writer has to write."""

Report = Callable[[int], None]


def item(number: int, version: int) -> dict:
    return {"id": number, "version": version, "text": random.Random(number).randbytes(150).hex()}


OLD_ITEMS = [item(number, 0) for number in range(OLD)]
# The first 100 are unchanged, the next 100 changed, the rest added.
NEW_ITEMS = [item(number, int(number >= 200)) for number in range(100, 100 + NEW)]


def stream(path: Path, mode: str, report: Report) -> None:
    with gx.open(path, mode, key="id") as out:
        for count, one in enumerate(NEW_ITEMS, 1):
            out.write(one, source=f"page/{count}")
            if count % 170 == 0:
                out.flush()
                report(count)
    report(NEW)


ROUNDS, COUNTERS = 40, 60


def counters(round: int) -> list[dict]:
    return [item(number, round) for number in range(COUNTERS)]


def count_up(path: Path, report: Report) -> None:
    """Change three pages again and again, so that their chains get checkpoints."""
    with checkpoints_after(4), small_pages(20), gx.open(path, "a", key="id") as out:
        for round in range(1, ROUNDS + 1):
            out.write_all(counters(round))
            out.flush()
            report(round)


def link(path: Path, version: int, count: int, report: Report) -> None:
    """Write each item as it joins a brand that it refers to."""
    brand: dict = {"products": []}
    with small_pages(100), gx.open(path, "a", key="id") as out:
        for number in range(count):
            brand["products"].append(item(number, version) | {"brand": brand})
            out.write(brand["products"][-1])
            if number % 70 == 69:
                out.flush()
                report(number + 1)
    report(count)


WORK: dict[str, Callable[[Path, Report], None]] = {
    "write": lambda path, report: stream(path, "w", report),
    "append": lambda path, report: stream(path, "a", report),
    "replace": lambda path, report: stream(path, "w", report),
    "adopt": lambda path, report: stream(path, "a", report),
    "checkpoint": count_up,
    "link": lambda path, report: link(path, 1, 2 * OLD, report),
    "dump": lambda path, report: gx.dump(NEW_ITEMS, path),
    "compact": lambda path, report: COMPACT.main([str(path)], standalone_mode=False),
}
APPENDING = ("append", "adopt", "checkpoint", "link")


def upserted(*batches: list[dict]) -> list[dict]:
    return list({one["id"]: one for batch in batches for one in batch}.values())


def prepare(path: Path, name: str) -> bytes:
    if name == "write":
        return b""
    if name == "adopt":
        blocks = [OLD_ITEMS[at : at + 30] for at in range(0, OLD, 30)]
        again = version1.run(OLD_ITEMS[-1:], key="id", base=OLD, replaced=[OLD - 1])
        path.write_bytes(version1.run(*blocks, key="id") + again)
    elif name == "checkpoint":
        with small_pages(20):
            write_run(path, *[counters(0)[at : at + 20] for at in (0, 20, 40)], key="id")
    elif name == "link":
        link(path, 0, OLD, lambda count: None)
    else:
        for batch in [OLD_ITEMS, NEW_ITEMS] if name == "compact" else [OLD_ITEMS]:
            write_run(path, batch, key="id")
    return path.read_bytes()


def run_child(path: Path, name: str, delay: float | None, room: int | None) -> tuple[int, int]:
    """Return the items that the writer reported as flushed, and its exit code."""
    receiver, sender = os.pipe()
    child = os.fork()
    if child == 0:
        status = 2
        try:
            sys.stdout = open(os.devnull, "w")  # noqa: SIM115
            if room is not None:
                resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
            os.write(sender, b"0 ")
            WORK[name](path, lambda count: os.write(sender, b"%d " % count))
            status = 0
        except OSError:
            status = 1
        finally:
            os._exit(status)
    os.close(sender)
    with open(receiver, "rb") as pipe:
        reports = pipe.read(2)
        if delay is not None:
            time.sleep(delay)
            os.kill(child, signal.SIGKILL)
        reports += pipe.read()
    return int(reports.split()[-1]), os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])


def check_stream(path: Path, before: list[dict], flushed: int) -> None:
    """The file is what some prefix of the writes gives, and takes another run."""
    items = gx.load(path, partial=True) if path.exists() else []
    newest = max((one["id"] - 99 for one in items if one["version"] or not before), default=0)
    assert newest >= flushed, f"{flushed} items were flushed, but {newest} are there"
    assert items == upserted(before, NEW_ITEMS[:newest]), "the items differ"
    with gx.open(path, "a", key="id") as out:
        out.write_all(NEW_ITEMS)
    assert gx.load(path) == upserted(before, NEW_ITEMS), "the next run went wrong"
    check_sound(path)


def check_counters(path: Path, flushed: int) -> None:
    """Each item is from the last flush, or from the one that was under way."""
    items = gx.load(path, partial=True)
    for one, *allowed in zip(items, counters(flushed), counters(flushed + 1), strict=True):
        assert one in allowed, f"round {flushed} was flushed, but an item is from {one['version']}"
    write_run(path, counters(-1))
    assert gx.load(path) == counters(-1), "the next run went wrong"
    assert list(gx.open(path, run=1)) == counters(0), "the first run reads differently"
    check_sound(path)


def check_links(path: Path, flushed: int) -> None:
    """The new items are one whole graph, and the others read as they were written."""
    items = gx.load(path, partial=True)
    count = sum(one["version"] for one in items)
    assert count >= flushed, f"{flushed} items were flushed, but {count} are there"
    assert len(items) == max(count, OLD), "the items differ"
    check_brand(items[:count], 0, 1, count)
    check_brand(items[count:], count, 0, OLD)
    link(path, 2, 2 * OLD, lambda count: None)
    check_brand(gx.load(path), 0, 2, 2 * OLD)
    check_sound(path)


def check_brand(items: list[dict], first: int, version: int, count: int) -> None:
    """These items are the products from `first` on, of one brand that has `count`."""
    for brand in [one["brand"] for one in items[:1]]:
        expected = [item(number, version) | {"brand": id(brand)} for number in range(count)]
        products = [one | {"brand": id(one["brand"])} for one in brand["products"]]
        assert products == expected, "the brand's products differ"
        assert [*map(id, items)] == [*map(id, brand["products"][first:])], "the graph is split"


def check_sound(path: Path) -> None:
    verified = CliRunner().invoke(VERIFY, [str(path)])
    assert verified.exit_code == 0, verified.output or verified.exception


def check(path: Path, name: str, old: bytes, flushed: int) -> None:
    if name in APPENDING:
        assert path.read_bytes().startswith(old), "earlier runs were changed"
    if name in ("write", "append", "adopt"):
        check_stream(path, OLD_ITEMS if old else [], flushed)
    elif name == "checkpoint":
        check_counters(path, flushed)
    elif name == "link":
        check_links(path, flushed)
    elif name == "compact":
        assert gx.load(path) == upserted(OLD_ITEMS, NEW_ITEMS), "compacting changed the items"
        assert list(gx.open(path, run=1)) == OLD_ITEMS, "compacting lost the history"
    elif path.read_bytes() != old:
        assert gx.load(path) == NEW_ITEMS, "the file is neither the old one nor the new"
    elif name == "replace":
        check_stream(path.with_name(f"{path.name}.partial"), [], flushed)


def trial(name: str, fault: str, rng: random.Random, seconds: float, size: int) -> bool:
    """Raise if anything was lost; return whether the fault struck before the writer was done."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "items.gx")
        old = prepare(path, name)
        least = len(old) if name in APPENDING else 0
        delay = rng.uniform(0, seconds) if fault == "kill" else None
        room = rng.randrange(least, size) if fault == "full disk" else None
        flushed, status = run_child(path, name, delay, room)
        assert status in (0, -signal.SIGKILL if fault == "kill" else 1), f"exit code {status}"
        check(path, name, old, flushed)
        return status != 0


def extent(name: str) -> tuple[float, int]:
    """The seconds that the work takes undisturbed, and the size of the file that it leaves."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "items.gx")
        prepare(path, name)
        start = time.perf_counter()
        run_child(path, name, None, None)
        return time.perf_counter() - start, path.stat().st_size


def campaign(name: str, fault: str, strikes: int, seed: int) -> Counter[str]:
    """Run trials until the fault has struck a working writer `strikes` times."""
    rng = random.Random(f"{name} {fault} {seed}")
    seconds, size = extent(name)
    counts: Counter[str] = Counter()
    while counts["struck"] + counts["failed"] < strikes:
        try:
            counts["struck" if trial(name, fault, rng, seconds, size) else "too late"] += 1
        except (AssertionError, gx.GraphExportError) as error:
            print(f"{name}, {fault}: {error!r}", file=sys.stderr)
            counts["failed"] += 1
    return counts
