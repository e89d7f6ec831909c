import gc
import gzip
import io
import os
import subprocess
import sys
import threading
import time

import pytest

import graphexport as gx
from tests.support import version1
from tests.support.isomorphism import assert_isomorphic
from tests.support.item_files import NOON, killed_run, page, read, write_run
from tests.support.items import TYPES, Node


def test_each_item_is_as_it_was_when_written(path):
    item = {"tags": []}
    with gx.open(path, "w") as out:
        for number in range(3):
            item["tags"].append(number)
            out.write(item)
    assert gx.load(path) == [{"tags": [0]}, {"tags": [0, 1]}, {"tags": [0, 1, 2]}]


def test_a_failed_write_leaves_no_trace(path):
    with gx.open(path, "w", key="url") as out:
        out.write(page(1), source="first")
        for bad in ({"source": 5}, {"fetched_at": []}, {"source": {"a": object()}}):
            with pytest.raises(gx.ExportError):
                out.write(page(1, 1), **bad)
        with pytest.raises(gx.ExportError, match=r"at logo"):
            out.write(page(1) | {"logo": object()}, source="bad")
        out.write(page(2), fetched_at=NOON)
    entries = [entry[:4] for entry in gx.open(path).entries()]
    assert entries == [
        (page(1), page(1)["url"], "first", None),
        (page(2), page(2)["url"], None, NOON),
    ]


def test_write_all_takes_a_dense_graph(path):
    nodes = [Node(number) for number in range(10_000)]
    for number, node in enumerate(nodes):
        node.link = [nodes[number - 1], nodes[number * 7 % len(nodes)]]
    with gx.open(path, "w") as out:
        out.write_all(nodes)
    assert_isomorphic(nodes, gx.load(path, TYPES))
    with gx.open(path.with_name("copy"), "w") as out, gx.open(path, unknown="record") as reader:
        out.write_all(reader)
    assert_isomorphic(nodes, gx.load(path.with_name("copy"), TYPES))


def test_write_all_takes_a_generator_write_by_write(path):
    def reused():
        item = {}
        for item["n"] in range(3):
            yield item

    class ProgressBar:
        __len__, __iter__ = lambda self: 3, lambda self: reused()

    with gx.open(path, "w") as out:
        out.write_all(reused())
        out.write_all(ProgressBar())
        with pytest.raises(TypeError, match="use write"):
            out.write_all(page(1))
    assert gx.load(path) == [{"n": 0}, {"n": 1}, {"n": 2}] * 2


def test_write_all_may_be_told_that_nothing_is_shared(path):
    inner = []
    with gx.open(path, "w") as out:
        out.write_all([[inner, inner]] * 2, shared=False)
    first, second = gx.load(path)
    assert first == second == [[], []]
    assert first[0] is first[1] is not second[0]


def test_x_refuses_a_file_that_exists(path):
    write_run(path, [1], mode="x")
    with pytest.raises(FileExistsError):
        gx.open(path, "x")
    assert gx.load(path) == [1]


@pytest.mark.parametrize("options", [{"level": 99}, {"key": 5}, {"flush_after": -1}, {"run": 1}])
def test_a_wrong_option_touches_no_file(path, options):
    with pytest.raises((TypeError, ValueError)):
        gx.open(path, "w", **options)
    assert not path.exists()


@pytest.mark.parametrize("content", [b'{"a": 1}\n', b"x", b"\x89GX\x03later"])
def test_another_kind_of_file_takes_no_run(path, content):
    path.write_bytes(content)
    with pytest.raises(gx.FormatError, match=r"not a graphexport file|version 3"):
        gx.open(path, "a")
    assert path.read_bytes() == content


@pytest.mark.parametrize("first", ["w", "a"])
@pytest.mark.parametrize("exists", [False, True])
def test_a_second_writer_is_refused(path, first, exists):
    if exists:
        write_run(path, [])
    with gx.open(path, first) as out:
        out.write(1)
        for second in (lambda: gx.open(path, "w"), lambda: gx.open(path, "a")):
            with pytest.raises(gx.GraphExportError, match="another writer"):
                second()
        with pytest.raises(gx.GraphExportError, match="another writer"):
            gx.dump(2, path)
    assert gx.load(write_run(path, [3])) == [1, 3]


def test_a_replacement_waits_in_a_partial_file(path):
    write_run(path, ["old"]).chmod(0o600)
    partial = path.with_name("items.gx.partial")
    with gx.open(path, "w") as out:
        out.write("new")
        out.flush()
        assert (gx.load(path), gx.load(partial, partial=True)) == (["old"], ["new"])
    assert (gx.load(path), path.stat().st_mode & 0o777) == (["new"], 0o600)
    assert not partial.exists()


def test_an_interrupted_replacement_keeps_both_files(path):
    write_run(path, ["old"])
    with pytest.raises(KeyError), gx.open(path, "w") as out:
        out.write("new")
        raise KeyError
    with pytest.raises(gx.GraphExportError, match="graphexport recover"):
        gx.open(path, "w")
    assert (gx.load(path), gx.load(f"{path}.partial")) == (["old"], ["new"])


@pytest.mark.parametrize("left", [b"", version1.pack([version1.START])], ids=["empty", "a start"])
def test_a_partial_file_without_items_is_no_obstacle(path, left):
    write_run(path, ["old"])
    path.with_name("items.gx.partial").write_bytes(left)
    assert gx.load(write_run(path, ["new"], mode="w")) == ["new"]


def test_an_exception_leaves_a_readable_unfinished_run(path):
    with pytest.raises(KeyError), gx.open(path, "w") as out:
        out.write(1)
        raise KeyError
    with gx.open(path) as reader:
        assert (list(reader), reader.runs[0].finished) == ([1], False)


@pytest.mark.parametrize("mode", ["w", "a"])
@pytest.mark.parametrize("exists", [False, True])
def test_abort_takes_the_run_back(path, mode, exists):
    if exists:
        write_run(path, ["old"])
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    with gx.open(path, mode) as out:
        out.write("new")
        out.flush()
        out.abort()
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before
    with pytest.raises(ValueError, match="closed"):
        out.write("late")


def test_a_writer_that_is_dropped_keeps_its_items(path):
    gx.open(path, "w").write(1)
    gc.collect()
    assert gx.load(path) == [1]


def test_a_writer_open_at_exit_keeps_its_items_once(path):
    script = (
        "import os, sys, graphexport as gx\n"
        "out = gx.open(sys.argv[1], 'w', flush_after=None); out.write(1)\n"
        "if os.fork(): os.wait(); out.write(2)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
    assert gx.load(path) == [1, 2]


def test_a_slow_crawl_is_flushed_by_age(path):
    with gx.open(path, "w", flush_after=0.02) as out:
        for count in (1, 2):
            out.write(count)
            deadline = time.monotonic() + 30
            while len(gx.load(path, partial=True)) < count:
                assert time.monotonic() < deadline
                time.sleep(0.005)


def test_flush_reaches_the_disk(path, monkeypatch):
    with gx.open(path, "w") as out:
        synced = []
        monkeypatch.setattr(os, "fsync", lambda _: synced.append(gx.load(path, partial=True)))
        out.write(1)
        out.flush()
        assert synced == [[1]]


def test_threads_may_share_a_writer(path):
    def work(thread):
        for number in range(3000):
            out.write({"id": f"{thread} {number}"}, source=f"from {thread} {number}")

    with gx.open(path, "w", key="id", flush_after=0.001) as out:
        threads = [threading.Thread(target=work, args=(n,)) for n in range(4)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    entries = list(gx.open(path).entries())
    assert len(entries) == 12_000
    assert all(entry.source == f"from {entry.item['id']}" for entry in entries)


def test_a_call_from_inside_a_write_is_refused(path):
    out = gx.open(path, "w", key=lambda item: item or out.close())
    with out:
        with pytest.raises(RuntimeError, match="inside"):
            out.write(0)
        out.write(1)
    assert gx.load(path) == [1]


class WriteOnly:
    def __init__(self):
        self.data = b""

    def write(self, data):
        self.data += data


def test_a_handle_needs_only_write():
    file = WriteOnly()
    write_run(file, [page(1), page(2)], key="url")
    write_run(file, [page(1, 1)], key="url")
    with read(file.data) as reader:
        assert list(reader) == [page(2), page(1, 1)]
        assert reader.get(page(1)["url"]) == page(1, 1)


def test_a_compressed_handle_works_both_ways(path):
    for item in (1, 2):
        with gzip.open(path, "ab") as file:
            write_run(file, [item])
    with gzip.open(path) as file:
        assert gx.load(file) == [1, 2]


def test_a_text_file_is_refused():
    for mode in "rw":
        with pytest.raises(TypeError, match="binary file"):
            gx.open(io.StringIO(), mode)


def test_append_follows_a_killed_run(path):
    whole = killed_run([page(1)], [page(2)], key="url")
    path.write_bytes(whole[:-3])
    write_run(path, [page(1, 1)])
    assert gx.open(path, partial=True).faults == []
    with gx.open(path) as reader:
        assert (list(reader), [run.finished for run in reader.runs]) == (
            [page(1, 1)],
            [False, True],
        )
    assert gx.open(path, run=1).get(page(1)["url"]) == page(1)


@pytest.mark.parametrize(("value", "items"), [([1, 2], [1, 2]), ({"a": 1}, [{"a": 1}]), ([], [])])
def test_a_dumped_value_opens_as_items_and_takes_more(path, value, items):
    gx.dump(value, path)
    with gx.open(path) as reader:
        assert (reader.holds_value, list(reader), list(reader)) == (True, items, items)
    assert gx.load(path) == gx.load(path, partial=True) == value
    write_run(path, ["more"])
    assert gx.load(path) == gx.loads(path.read_bytes()) == [*items, "more"]
