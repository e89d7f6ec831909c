import dataclasses
import gc
import io
import os
import pickle
import weakref

import pytest

import graphexport as gx
from graphexport.store.container.source import Source
from tests.support.item_files import NOON, page, read, write_run
from tests.support.items import TYPES, Node


@pytest.fixture
def expected(path, page_per_flush):
    write_run(path, *([page(n) for n in range(k, k + 4)] for k in (0, 4, 8)), key="url")
    changed = (1, 4, 5, 6, 7)
    write_run(path, [page(n, 1) for n in changed])
    return [page(n, n in changed) for n in range(12)]


def test_positions_and_slices_are_those_of_a_list(path, expected):
    with gx.open(path) as reader:
        assert (len(reader), list(reversed(reader))) == (12, expected[::-1])
        assert [reader[n] for n in range(-12, 12)] == expected * 2
        ends = (None, -20, -3, 0, 2, 5, 12, 20)
        for cut in (slice(a, b, step) for a in ends for b in ends for step in (None, 3, -2)):
            assert reader[cut] == expected[cut]
        assert reader.take([7, 0, 7]) == [expected[7], expected[0], expected[7]]
        for position in (12, -13):
            with pytest.raises(IndexError):
                reader[position]
    with pytest.raises(ValueError, match="closed"):
        reader[0]


def test_a_pipe_and_a_file_at_an_offset(path, expected):
    receiver, sender = os.pipe()
    os.write(sender, path.read_bytes())
    os.close(sender)
    file = io.BytesIO(b"prefix" + path.read_bytes())
    file.seek(6)
    with open(receiver, "rb") as pipe:
        assert gx.open(pipe)[:] == gx.load(file) == expected
    assert not file.closed


def test_parts_pickle_and_cover_the_file(path, expected):
    parts = pickle.loads(pickle.dumps(gx.open(path).split(5)))
    assert [len(part) for part in parts] == [8, 4]
    assert [item for part in parts for item in part.read(path)] == expected


def test_runs_tell_times_and_counts(path):
    times = iter(NOON.timestamp() + n for n in range(4))
    for items in ([page(1), page(2)], [page(2), page(3)]):
        with gx.Writer(path, "a", key="url", clock=lambda: next(times)) as out:
            out.write_all(items)
    second = [NOON.replace(second=n) for n in range(4)]
    assert gx.open(path).runs == [(1, *second[:2], True, 2, 0), (2, *second[2:], True, 1, 1)]
    assert gx.open(path, run=1)[:] == gx.open(path, run=-2)[:] == [page(1), page(2)]
    for number in (0, 3):
        with pytest.raises(gx.GraphExportError, match=f"no run {number}"):
            gx.open(path, run=number)


def test_sharing_crosses_flushes_within_one_pass_only(path, either_paging):
    brand = Node("brand", [])
    write_run(path, *([Node(n, brand)] for n in range(4)))
    with gx.open(path, types=TYPES) as reader:
        entries = [entry.item for entry in reader.entries()]
        passes = [list(reader), reader[1:], reader[::2], reader[:0:-1], entries, [reader[2]]]
    assert [len({id(item.link) for item in items}) for items in passes] == [1] * 6
    assert len({id(items[0].link) for items in passes}) == 6


def test_sharing_outlasts_the_superseded_item_where_it_began(path, either_paging):
    brand = ["brand"]
    blocks = [[{"id": n % 3, "n": n, "brand": brand}] for n in range(4)]
    items = gx.load(write_run(path, *blocks, key="id"))
    assert [item["n"] for item in items] == [3, 1, 2]
    assert items[0]["brand"] is items[1]["brand"] is items[2]["brand"]


def test_a_shared_node_is_let_go_after_its_last_use(path, page_per_flush):
    brand = Node("brand")
    write_run(path, [Node(0, brand)], [Node(1, brand)], [Node(2)], [Node(3)])
    items = iter(gx.open(path, types=TYPES))
    shared = weakref.ref(next(items).link)
    assert next(items).link is shared()
    assert [next(items).name, next(items).name] == [2, 3]
    gc.collect()
    assert shared() is None


def test_cyclic_items_do_not_pile_up(path, page_per_flush):
    def cyclic():
        node = Node("item")
        node.link = node
        return node

    write_run(path, *([cyclic() for _ in range(1000)] for _ in range(9)))
    alive = weakref.WeakSet()
    gc.collect()
    assert max(alive.add(item) or len(alive) for item in gx.open(path, types=TYPES)) < 3000


def test_a_lookup_reads_a_small_part_of_the_file(path, monkeypatch):
    with gx.open(path, "w", key="id") as out:
        out.write_all({"id": n, "noise": os.urandom(50)} for n in range(100_000))
    sizes, read_range = [], Source.read
    monkeypatch.setattr(
        Source, "read", lambda self, a, b: sizes.append(b - a) or read_range(self, a, b)
    )
    assert gx.open(path)[77_777]["id"] == gx.open(path).get(77_777)["id"] == 77_777
    assert sum(sizes) < path.stat().st_size / 5


def test_repeated_lookups_in_a_page_stay_right_and_fresh(path):
    brand = ["brand"]
    write_run(path, [Node(n % 30, [n, brand, brand]) for n in range(40)], key="name")
    expected = [[n, brand, brand] for n in (*range(30, 40), *range(10, 30))]
    with gx.open(path, types=TYPES) as reader:
        for _ in range(2):
            found = [reader[n] for n in range(30)] + [reader.get(n) for n in range(30)]
            assert [item.link for item in found] == expected * 2
            for item in found:
                assert item.link[1] is item.link[2]
                item.link[1].clear()


def test_repeated_lookups_share_nothing_and_mind_no_later_item(path):
    brand = ["brand"]
    write_run(path, [*([number, brand] for number in range(11)), Node("not allowed")])
    with gx.open(path) as reader:
        found = [reader[number % 11] for number in range(33)]
        assert found == [[number % 11, brand] for number in range(33)]
        assert len({id(item[1]) for item in found}) == 33
        with pytest.raises(gx.ClassError, match=r"at byte \d+.*\[11\]"):
            reader[11]


def test_a_bare_name_must_be_unique_in_the_whole_file():
    def named(module):
        cls = dataclasses.make_dataclass("Product", ["name"])
        cls.__module__ = module
        return cls

    file = io.BytesIO()
    write_run(file, [named("a")(1)])
    mine = named("mine")
    assert read(file.getvalue(), types=[mine])[0] == mine(1)
    write_run(file, [named("b")(2)])
    with pytest.raises(gx.ClassError, match=r"at byte \d+.*more than one class"):
        read(file.getvalue(), types=[mine])[0]
