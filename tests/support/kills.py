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


WORK: dict[str, Callable[[Path, Report], None]] = {
    "write": lambda path, report: stream(path, "w", report),
    "append": lambda path, report: stream(path, "a", report),
    "replace": lambda path, report: stream(path, "w", report),
    "dump": lambda path, report: gx.dump(NEW_ITEMS, path),
    "compact": lambda path, report: COMPACT.main([str(path)], standalone_mode=False),
}


def upserted(*batches: list[dict]) -> list[dict]:
    current: dict[int, dict] = {}
    for one in (one for batch in batches for one in batch):
        if current.get(one["id"]) != one:
            current.pop(one["id"], None)
            current[one["id"]] = one
    return list(current.values())


def prepare(path: Path, name: str) -> bytes:
    if name == "write":
        return b""
    for batch in [OLD_ITEMS, NEW_ITEMS] if name == "compact" else [OLD_ITEMS]:
        with gx.open(path, "a", key="id") as out:
            out.write_all(batch)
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
    verified = CliRunner().invoke(VERIFY, [str(path)])
    assert verified.exit_code == 0, verified.output or verified.exception


def check(path: Path, name: str, old: bytes, flushed: int) -> None:
    if name in ("write", "append"):
        assert not old or path.read_bytes().startswith(old), "earlier runs were changed"
        check_stream(path, OLD_ITEMS if old else [], flushed)
    elif name == "compact":
        assert gx.load(path) == upserted(OLD_ITEMS, NEW_ITEMS), "compacting changed the items"
    elif path.read_bytes() != old:
        assert gx.load(path) == NEW_ITEMS, "the file is neither the old one nor the new"
    elif name == "replace":
        check_stream(path.with_name(f"{path.name}.partial"), [], flushed)


def trial(name: str, fault: str, rng: random.Random, seconds: float) -> bool:
    """Raise if anything was lost; return whether the fault struck before the writer was done."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "items.gx")
        old = prepare(path, name)
        delay = rng.uniform(0, seconds) if fault == "kill" else None
        room = rng.randrange(330_000) if fault == "full disk" else None
        flushed, status = run_child(path, name, delay, room)
        assert status in (0, -signal.SIGKILL if fault == "kill" else 1), f"exit code {status}"
        check(path, name, old, flushed)
        return status != 0


def duration(name: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "items.gx")
        prepare(path, name)
        start = time.perf_counter()
        run_child(path, name, None, None)
        return time.perf_counter() - start


def campaign(name: str, fault: str, strikes: int, seed: int) -> Counter[str]:
    """Run trials until the fault has struck a working writer `strikes` times."""
    rng = random.Random(f"{name} {fault} {seed}")
    seconds = duration(name)
    counts: Counter[str] = Counter()
    while counts["struck"] + counts["failed"] < strikes:
        try:
            counts["struck" if trial(name, fault, rng, seconds) else "too late"] += 1
        except (AssertionError, gx.GraphExportError) as error:
            print(f"{name}, {fault}: {error!r}", file=sys.stderr)
            counts["failed"] += 1
    return counts
