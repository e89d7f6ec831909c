"""Reference counts and memory stay level over 100,000 round trips, failing ones too."""

import gc
import io
import itertools
import random
import sys
import tracemalloc
import weakref
from contextlib import suppress

import pytest

import graphexport as gx
from tests.fuzz import seeds
from tests.fuzz.mutations import mutated
from tests.support import assembler as a
from tests.support.capped import SANITIZED, capped
from tests.support.items import LINKABLE, TYPES, Node, put

TRIPS = 2000 if SANITIZED else 100_000
VALUES = seeds.small_values()


def watched():
    """All that the values reach, and the constants that an import hands out."""
    found, todo = {}, [VALUES]
    while todo:
        node = todo.pop()
        if id(node) not in found:
            found[id(node)] = node
            todo += () if isinstance(node, type) else gc.get_referents(node)
    return [*found.values(), *TYPES, gx.Record, None, True, False, ()]


def assert_level(trip, trips):
    """`trip` is given each number below `trips`. Memory is traced only for a tenth of them."""
    nodes = watched()

    def state():
        gc.collect()
        return [sys.getrefcount(node) for node in nodes], sys.getallocatedblocks()

    def run(numbers):
        for number in numbers:
            trip(number)

    run(range(trips // 10))
    state()
    counts, blocks = state()
    run(range(trips))
    later_counts, later_blocks = state()
    # The lists of counts hold small integers, and the interpreter's caches hold None.
    for node, before, after in zip(nodes, counts, later_counts, strict=True):
        slack = len(nodes) if node is None or type(node) is int else 20
        assert abs(after - before) <= slack, (type(node), before, after)
    assert later_blocks - blocks < 1000
    tracemalloc.start()
    run(range(trips // 100))
    state()
    traced = tracemalloc.get_traced_memory()[0]
    run(range(trips // 10))
    state()
    assert tracemalloc.get_traced_memory()[0] - traced < 100_000


def test_round_trips():
    def trip(number):
        value = VALUES[number % len(VALUES)]
        gx.loads(gx.dumps(value, number & 1), TYPES if number & 2 else (), "record")

    capped(lambda: assert_level(trip, TRIPS), 60)


def test_round_trips_in_columns():
    values = list(seeds.large_values())

    def trip(number):
        gx.loads(gx.dumps(values[number % len(values)]), TYPES)

    # The first tenth must meet every value, and so fill the caches of classes.
    capped(lambda: assert_level(trip, max(TRIPS // 40, 10 * len(values))), 60)


def test_failing_exports():
    def trip(number):
        with suppress(gx.ExportError):
            assert not gx.dumps(Node(VALUES[number % len(VALUES)], {1: [object()]}))

    capped(lambda: assert_level(trip, TRIPS), 60)


def test_failing_imports():
    chance, valid = random.Random(0), seeds.blocks()
    # Few enough that the first trips meet them all, and so fill the caches of classes.
    count = TRIPS // 100
    damaged = [a.frame(b"V", mutated(chance.choice(valid), valid, chance)) for _ in range(count)]
    limits = gx.Limits(values=5000)

    def trip(number):
        with suppress(gx.GraphExportError):
            gx.loads(damaged[number % len(damaged)], TYPES, "record", limits)

    capped(lambda: assert_level(trip, TRIPS), 60)


def test_item_files_with_failing_writes():
    def trip(number):
        file = io.BytesIO()
        key = (lambda _, keys=itertools.count(): next(keys)) if number & 1 else None  # noqa: B008
        with gx.open(file, "w", key=key, flush_after=None) as out:
            for value in VALUES[number % 4 :: 4] * 2:
                out.write(value)
                with suppress(gx.ExportError):
                    out.write([value, object()])
                if value is VALUES[number % 4]:
                    out.flush()
        gx.loads(file.getvalue(), TYPES)

    capped(lambda: assert_level(trip, max(TRIPS // 100, 100)), 60)


def test_a_writer_does_not_keep_the_text_of_failed_writes():
    def check():
        with gx.open(io.BytesIO(), "w") as out:
            out.write("good")
            for number in range(1000):
                with suppress(gx.ExportError):
                    out.write([f"{number:1000000}", f"\ud800{number:200000}", object()])

    capped(check, megabytes=100)


@pytest.mark.parametrize("cls", LINKABLE)
@pytest.mark.parametrize("wrap", [lambda x: x, lambda x: {"a": x}, lambda x: ({"a": [x]},)])
def test_an_imported_cycle_can_be_collected(wrap, cls):
    witness = Node("witness")
    item = cls(name=witness)
    put(item, "link", wrap(item))
    read = gx.loads(gx.dumps([witness, item]), TYPES)
    alive = weakref.ref(read[0])
    del read
    gc.collect(1)
    assert alive() is None
