"""What one flipped bit does to each format.

Each try reads a copy of the same records with one bit flipped, in a forked process with capped
memory and time, since some readers crash or take a damaged length at its word.
"""

import io
import os
import random
import resource
import signal
from collections import Counter
from typing import Any

import cbor2
import msgpack

import graphexport as gx
from benchmarks import peers
from benchmarks.inputs.items import records
from benchmarks.peers import Contestant
from benchmarks.settings import Settings
from benchmarks.tables import print_table

OUTCOMES = ("error", "right", "wrong, with no error", "crash or hang")
ERROR, RIGHT, WRONG, CRASH = range(4)


def _item_file(items: list[Any]) -> bytes:
    file = io.BytesIO()
    with gx.open(file, "w", key="url") as out:
        out.write_all(items)
    return file.getvalue()


def contestants() -> list[Contestant]:
    return [
        peers.ours([], 3),
        peers.ours([], 0)._replace(name="graphexport, level 0"),
        Contestant("graphexport, item file", _item_file, gx.loads),
        *peers.peers([]),
        Contestant("msgpack", msgpack.packb, msgpack.unpackb),
        Contestant("CBOR", cbor2.dumps, cbor2.loads),
    ]


def outcome_of(contestant: Contestant, data: bytes, expected: str) -> int:
    child = os.fork()
    if child:
        status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        return status if status in (ERROR, RIGHT, WRONG) else CRASH
    status = ERROR
    try:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
        signal.alarm(10)
        value = contestant.loads(data)
        status = WRONG
        status = RIGHT if repr(value) == expected else WRONG
    finally:
        os._exit(status)


def flip_bits(contestant: Contestant, value: Any, tries: int) -> Counter[int]:
    data, expected = contestant.dumps(value), repr(value)
    assert outcome_of(contestant, data, expected) == RIGHT, contestant.name
    counts: Counter[int] = Counter()
    for bit in random.Random(0).sample(range(8 * len(data)), tries):
        damaged = bytearray(data)
        damaged[bit // 8] ^= 1 << bit % 8
        counts[outcome_of(contestant, bytes(damaged), expected)] += 1
    return counts


def run(settings: Settings) -> None:
    tries, rows = settings.count(2000), []
    for contestant in contestants():
        counts = flip_bits(contestant, records(), tries)
        rows.append([contestant.name, *(f"{counts[kind] / tries:.1%}" for kind in range(4))])
    print_table(f"One flipped bit, in {tries:,} tries each", ["format", *OUTCOMES], rows)
