"""Write the item files in files/, and files/expected.json, which says how each must read.

    python spec/conformance/make_files.py

The expected results are written out here, not read back from the files.
"""

import io
import json
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import make_dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import graphexport as gx
from graphexport.store.container.framing import pack_record
from graphexport.store.container.records import FRAME_ENTRY
from graphexport.store.container.source import Source
from graphexport.wire.frames import SIGNATURE, pack_frame

WHEN = datetime(2026, 5, 1, 12, tzinfo=UTC)
A, B, C = ({"url": name, "price": 1} for name in "abc")
A2 = {"url": "a", "price": 2}
Product = make_dataclass("Product", ["url", "brand"])
Product.__module__ = "shop"

Case = tuple[str, bytes, dict[str, Any]]


def run(*blocks: list, onto: bytes = b"", run_id: int = 1, key: Any = None) -> bytes:
    """`onto` and one more run. A tuple stands for the arguments of `write`."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "items.gx")
        path.write_bytes(onto)
        options = {"level": 0, "flush_after": None, "clock": WHEN.timestamp, "run_id": run_id}
        with gx.Writer(path, "a", key=key, **options) as out:
            for block in blocks:
                for item in block:
                    out.write(*item if isinstance(item, tuple) else [item])
                out.flush()
        return path.read_bytes()


def frames(data: bytes) -> list[bytes]:
    return [SIGNATURE + piece for piece in data.split(SIGNATURE)[1:]]


def edited(frame: bytes, **changes: Any) -> bytes:
    return pack_record(Source(io.BytesIO(frame)).record(0, len(frame))._replace(**changes))


def flipped(frame: bytes, offset: int) -> bytes:
    return frame[:offset] + bytes([frame[offset] ^ 1]) + frame[offset + 1 :]


def valid(about: str, items: list, finished: list[bool], **more: Any) -> dict[str, Any]:
    return {"about": about, "items": items, "finished": finished, **more}


def invalid(about: str, intact: list | None) -> dict[str, Any]:
    return {"about": about, "error": True, "intact": intact}


def plain_cases() -> Iterator[Case]:
    two_blocks = run([A, B], [C])
    start, first, second, index = frames(two_blocks)
    yield "empty", run(), valid("A run without items.", [], [True])
    yield "two-blocks", two_blocks, valid("One run.", [A, B, C], [True])
    data = run([C], onto=gx.dumps([A, B], level=0))
    yield "value-then-run", data, valid("A list's elements are items.", [A, B, C], [True, True])
    yield (
        "magic-in-item",
        run([{"text": "x", "raw": SIGNATURE}]),
        valid("The magic is escaped.", [{"text": "x", "raw": {"$bytes": SIGNATURE.hex()}}], [True]),
    )
    brand = {"name": "Acme"}
    data = run([Product("a", brand)], [Product("b", brand)], [Product("c", brand)], key="url")
    items = [{"$class": "shop.Product", "url": url, "brand": brand} for url in "abc"]
    yield "aliases", data, valid("A node in three blocks.", items, [True], shared="brand")
    later = run([A2], run_id=2)
    killed = start + first + second[:-5]
    yield "torn-then-run", killed + later, valid("Behind a torn frame.", [A, B, A2], [False, True])
    data = run([A2], onto=killed, run_id=2)
    yield "killed-then-indexed", data, valid("The cut is mended.", [A, B, A2], [False, True])
    novel = pack_frame(ord("Z"), b"\x92\x01\xa3new", prefix=SIGNATURE)
    entries = [(ord("S"), len(start), 0), (ord("Z"), len(novel), 0), (ord("B"), len(first), 2)]
    table = b"".join(FRAME_ENTRY.pack(*entry) for entry in entries)
    data = start + novel + first + edited(index, frames=table)
    yield "unknown-kind", data, valid("A frame of a later release is skipped.", [A, B], [True])

    yield "bad-no-index", start + first + second, invalid("Cut between frames.", [A, B, C])
    yield "bad-torn", killed, invalid("Cut inside a frame.", [A, B])
    data = start + flipped(first, 20) + second + index
    yield "bad-content", data, invalid("A flipped bit in a block.", [C])
    data = start + first + flipped(second, 5) + index
    yield "bad-length", data, invalid("A flipped bit in a length.", [A, B])
    data = flipped(start, 0) + first + second + index
    yield "bad-start", data, invalid("Blocks outlast their start.", [A, B, C])
    yield "bad-lost-block", start + second + index, invalid("A whole frame is gone.", [C])
    yield "bad-trailing", two_blocks + b"\n", invalid("A byte behind the index.", [A, B, C])
    data = two_blocks + gx.dumps(A2, level=0)
    yield "run-then-value", data, valid("A value is a run, anywhere.", [A, B, C, A2], [True, True])
    yield "bad-zeros", two_blocks + bytes(9), invalid("Zeros are a torn frame.", [A, B, C])
    data = two_blocks + bytes(9) + gx.dumps(A2, level=0)
    yield "zeros-then-value", data, valid("Behind zeros.", [A, B, C, A2], [True, True])
    data = edited(start, requires=1) + first + second + edited(index, requires=1)
    yield "bad-requires", data, invalid("A feature that version 1 lacks.", None)
    yield "bad-version", two_blocks.replace(SIGNATURE, b"\x89GX\x02"), invalid("Version 2.", None)


def keyed_cases() -> Iterator[Case]:
    first = run([(A, "a", WHEN), (B, "list", WHEN)], key="url")
    both = run([(C, "c"), (B, "list", 5), (A2, {"depth": 1})], onto=first, run_id=2)
    yield (
        "keyed",
        both,
        valid(
            "The second run adds c, sees b and changes a.",
            [B, C, A2],
            [True, True],
            entries=[["b", "list", 5, 2], ["c", "c", None, 2], ["a", {"depth": 1}, None, 2]],
            as_of_first_run=[A, B],
        ),
    )
    data = first + run([C, A2, C], run_id=2, key="url")
    when = {"$datetime": WHEN.isoformat()}
    yield (
        "keyed-unread",
        data,
        valid(
            "The second writer could not read the file, so its ordinals are shifted.",
            [B, C, A2],
            [True, True],
            entries=[["b", "list", when, 1], ["c", None, None, 2], ["a", None, None, 2]],
        ),
    )
    keys = ["1", 1, 1.0, True, ["1", -26]]
    data = run([{"id": key} for key in keys], key=lambda item: item["id"])
    items, entries = [{"id": key} for key in keys], [[key, None, None, 1] for key in keys]
    yield "keyed-types", data, valid("Five distinct keys.", items, [True], entries=entries)

    parts = frames(both)
    parts[5] = flipped(parts[5], 20)
    yield "bad-keyed", b"".join(parts), invalid("The older version of a is intact.", [A, B])
    yield "bad-first-run-gone", both[len(first) :], invalid("The base is too high.", None)


def make(folder: Path) -> None:
    expected = {}
    for name, data, result in (*plain_cases(), *keyed_cases()):
        (folder / f"{name}.gx").write_bytes(data)
        expected[f"{name}.gx"] = result
    rows = [f"  {json.dumps(name)}: {json.dumps(result)}" for name, result in expected.items()]
    (folder / "expected.json").write_text("{\n" + ",\n".join(rows) + "\n}\n", encoding="utf-8")


if __name__ == "__main__":
    make(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).with_name("files"))
