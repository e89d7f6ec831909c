"""A small valid file cannot make a call that reads it whole take memory without bound."""

import collections
import io
import tracemalloc

import pydantic
import pytest

import graphexport as gx
from tests.support.capped import SANITIZED, capped


@pytest.fixture(scope="module")
def bomb():
    """Under 200 kB, and 40 million objects."""
    file = io.BytesIO()
    with gx.open(file, "w") as out:
        out.write_all([[{"a": []} for _ in range(50_000)] for _ in range(2)])
    return file.getvalue() * 200


def refusal(read):
    with pytest.raises(gx.LimitError) as caught:
        read()
    return caught.value.limits


@pytest.mark.skipif(SANITIZED, reason="the sanitizer allows no cap on memory")
def test_the_default_bound_holds_under_a_cap(bomb):
    assert len(bomb) < 200_000
    limits = capped(lambda: refusal(lambda: gx.loads(bomb)), seconds=20, megabytes=2300)
    assert limits == ("memory",)
    assert capped(lambda: sum(1 for _ in gx.open(io.BytesIO(bomb))), 30, 300) == 400


@pytest.mark.parametrize(
    "read",
    [
        lambda items: items[:],
        lambda items: items.take(range(400)),
        reversed,
        lambda items: items.value(),
    ],
)
def test_every_way_to_read_it_whole_is_bounded(bomb, read):
    items = gx.open(io.BytesIO(bomb), limits=gx.Limits(memory=50_000_000))
    assert refusal(lambda: read(items)) == ("memory",)


def test_a_block_of_copies_stays_small_enough_to_stream():
    file = io.BytesIO()
    with gx.open(file, "w") as out:
        out.write_all([[[] for _ in range(50_000)] for _ in range(100)])
    file.seek(0)
    assert sum(1 for _ in gx.open(file, limits=gx.Limits(memory=250_000_000))) == 100


class Row(pydantic.BaseModel):
    a: int = 1
    b: str = "x"


SHAPES = {
    "lists": lambda n: [],
    "dicts": lambda n: {"a": n, "b": n + 0.5},
    "sets": lambda n: {n, n + 1},
    "deques": lambda n: collections.deque(),
    "strings": lambda n: f"{'x' * 200}{n}",
    "wide strings": lambda n: f"{'x' * 100}\N{GRINNING FACE}{n}",
    "numbers": lambda n: n,
    "models": lambda n: Row(a=n),
}


@pytest.mark.parametrize("make", SHAPES.values(), ids=SHAPES)
def test_the_estimate_is_near_what_the_objects_take(make):
    data = gx.dumps([make(number) for number in range(20_000)])
    tracemalloc.start()
    value = gx.loads(data, types=[Row])
    taken = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert gx.loads(data, types=[Row], limits=gx.Limits(memory=5 * taken)) == value
    tight = gx.Limits(memory=taken * 9 // 10)
    assert refusal(lambda: gx.loads(data, types=[Row], limits=tight)) == ("memory",)


@pytest.mark.skipif(SANITIZED, reason="slow, and no memory is at stake")
def test_a_value_is_written_large_enough_for_the_default_bound():
    count = 3_000_000
    assert 2000 * len(gx.dumps([set() for _ in range(count)])) > 800 * count


@pytest.mark.skipif(SANITIZED, reason="the sanitizer allows no cap on memory")
def test_a_run_that_changes_a_large_file_holds_little_of_it(tmp_path):
    """The items would take 600 MB together."""
    path, count = tmp_path / "items.gx", 60_000

    def write(version, numbers):
        with gx.open(path, "a", key="id", level=1) as out:
            for number in numbers:
                out.write({"id": number, "version": version, "text": f"{number:10000}"})

    capped(lambda: write(0, range(count)), 60, megabytes=300)
    capped(lambda: write(1, range(count)[::-1]), 60, megabytes=400)
    assert capped(lambda: sum(item["version"] for item in gx.open(path)), 60, 300) == count
