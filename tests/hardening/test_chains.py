"""Small files whose chains of changes would cost a naive reader dearly."""

import functools
import io
from contextlib import suppress
from operator import itemgetter

import pytest

import graphexport as gx
from graphexport.store.changes import DERIVED, EDIT, LABEL, POINTER, STUB
from graphexport.store.container.directory import Page
from graphexport.store.container.records import GRAPH, LINKED, PREFIXED
from graphexport.store.history.rewrite import rewrite
from graphexport.wire.compression import compress_after
from tests.support import assembler as a
from tests.support.capped import capped
from tests.support.crafted import CraftedFile
from tests.support.item_files import read
from tests.support.uses import append, verify_whole

LIMITS = gx.Limits(memory=100_000_000)
"""Lower than the default only so that a refusal comes sooner."""
WIDE = 100_000
EMPTY = a.list_of()

USES = {
    "load": lambda data, path: gx.load(io.BytesIO(data), limits=LIMITS),
    "entries": lambda data, path: sum(1 for _ in read(data, limits=LIMITS).entries()),
    "lookup": lambda data, path: read(data, limits=LIMITS)[-1],
    "verify": lambda data, path: verify_whole(read(data, limits=LIMITS)),
    "rewrite": lambda data, path: rewrite(read(data, limits=LIMITS), io.BytesIO()),
    "append": lambda data, path: append(path, data, key=itemgetter("url"), limits=LIMITS),
}
FILES = {}


def costly(make):
    FILES[make.__name__] = functools.cache(make)
    return make


def wide_list():
    return a.list_of(*[a.NONE] * WIDE)


def wide_dict():
    return a.standard("dict", *[part for n in range(WIDE) for part in (a.text(str(n)), a.NONE)])


def copied_by_each_change(wide, empty):
    file = CraftedFile(True)
    file.start(wide)
    for _ in range(5000):
        file.change(empty, changed=[0])
    return file.end()


@costly
def a_list_that_each_change_copies():
    return copied_by_each_change(wide_list(), EMPTY)


@costly
def a_dict_that_each_change_copies():
    return copied_by_each_change(wide_dict(), a.standard("dict"))


@costly
def a_list_that_one_change_copies_often():
    file = CraftedFile(True)
    file.start(wide_list())
    mentions = [(node, DERIVED, 0, 0) for node in range(1, 20_001)]
    file.change(a.list_of(*[EMPTY] * 20_000), changed=[1], mentions=mentions)
    return file.end()


@costly
def a_graph_s_list_that_each_edit_copies():
    file = CraftedFile(True)
    file.start(a.list_of(*[a.NONE] * 10 * WIDE), flags=GRAPH)
    file.change(*[EMPTY] * 20_000, mentions=[(node, EDIT, 0, 0) for node in range(20_000)])
    file.start(EMPTY, flags=LINKED, mentions=[(0, POINTER, 0, 0)])
    return file.end()


@costly
def a_list_that_each_change_holds_twice():
    file = CraftedFile(True)
    last = file.start(EMPTY)
    for _ in range(200):
        mentions = [(1, STUB, last, 0), (2, STUB, last, 0)]
        last = file.change(a.list_of(EMPTY, EMPTY), changed=[1], mentions=mentions)
    return file.end()


@costly
def a_stub_that_is_copied_often():
    file = CraftedFile(True)
    file.start(a.list_of(*[EMPTY] * WIDE))
    file.change(a.list_of(EMPTY, *[a.copy(1)] * 20_000), changed=[1], mentions=[(1, STUB, 0, 0)])
    return file.end()


@costly
def a_member_that_each_change_doubles():
    file = CraftedFile(True)
    last = file.start(a.tuple_of(a.NONE))
    stub = a.tuple_of(a.NONE)
    for _ in range(100):
        mentions = [(1, STUB, last, 0), (2, STUB, last, 0)]
        last = file.change(a.tuple_of(stub, stub), changed=[1], mentions=mentions)
    file.change(a.standard("set", stub), changed=[1], mentions=[(1, STUB, last, 0)])
    return file.end()


@costly
def a_wide_member_that_each_change_hashes():
    file = CraftedFile(True)
    file.start(a.tuple_of(*[a.NONE] * 10 * WIDE))
    for _ in range(10_000):
        file.change(a.standard("set", a.tuple_of(a.NONE)), changed=[1], mentions=[(1, STUB, 0, 0)])
    return file.end()


@costly
def a_body_that_each_change_repeats():
    body, file = a.list_of(*[EMPTY] * WIDE), CraftedFile(True)
    file.start(body)
    payload = bytes([a.SERIAL]) + compress_after(body, body, 3)
    for _ in range(5000):
        file.change(changed=[1], flags=PREFIXED, payload=payload)
    return file.end()


@costly
def many_slots_that_each_change_writes():
    file = CraftedFile(True)
    file.start(*[a.NONE] * WIDE, slots=WIDE)
    for _ in range(10_000):
        file.change()
    return file.end()


@costly
def many_pages_that_claim_many_slots():
    file = CraftedFile(True)
    file.start(a.binary(bytes(WIDE)))
    file.pages += [Page(at, at, 1000 * WIDE, 1000 * WIDE, 1, key=True) for at in range(1, 1000)]
    return file.end()


@costly
def many_pointers_under_one_deep_item():
    file = CraftedFile(True)
    file.start(EMPTY, flags=GRAPH)
    item = a.token(a.LIST, 1) * 20_000 + a.list_of(*[EMPTY] * 20_000)
    mentions = [(node, POINTER, 0, 0) for node in range(20_001, 40_001)]
    file.start(item, flags=LINKED, mentions=mentions)
    return file.end()


@costly
def a_graph_that_each_page_points_into():
    """Few pages, because the time to rewrite it still grows as their number times the graph."""
    file = CraftedFile(True)
    file.start(a.list_of(*[EMPTY] * WIDE), flags=GRAPH)
    for _ in range(500):
        file.start(EMPTY, flags=LINKED, mentions=[(0, POINTER, 0, 0)])
    return file.end()


@costly
def labels_that_form_a_cycle():
    file = CraftedFile(True)
    mentions = [(0, LABEL, 0, 1), (1, LABEL, 0, 0)]
    for _ in range(3):
        file.start(a.list_of(a.list_of(a.ref(0))), flags=LINKED, mentions=mentions)
    return file.end()


@pytest.mark.parametrize("use", USES)
@pytest.mark.parametrize("name", FILES)
def test_it_is_read_or_refused_within_the_limits(name, use, tmp_path):
    data = FILES[name]()
    assert len(data) < 2_000_000

    def check():
        with suppress(gx.LimitError, gx.FormatError):
            USES[use](data, tmp_path / "items.gx")

    capped(check, seconds=10, megabytes=500)


@pytest.mark.parametrize(
    "name",
    [
        "a_list_that_each_change_copies",
        "a_dict_that_each_change_copies",
        "a_list_that_one_change_copies_often",
    ],
)
def test_copies_count_against_the_bound_on_memory(name):
    data = FILES[name]()

    def check():
        with pytest.raises(gx.LimitError, match=r"at byte .*Limits\.memory"):
            list(read(data, limits=LIMITS))

    capped(check)


def test_a_long_chain_takes_linear_time_and_no_stack():
    file = CraftedFile()
    last = file.start(EMPTY)
    for _ in range(30_000):
        last = file.change(a.list_of(EMPTY), changed=[1], mentions=[(1, STUB, last, 0)])
    data = file.end()

    def depth():
        verify_whole(reader := read(data))
        node, count = reader[0], 0
        while node:
            node, count = node[0], count + 1
        return count

    assert capped(depth, 20) == 30_000
