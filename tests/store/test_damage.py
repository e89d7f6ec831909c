"""Every cut, and a flip in every byte, of a file with several runs."""

import functools
import io

import pytest

import graphexport as gx
from graphexport.store.history.rewrite import rewrite
from graphexport.store.history.verify import verify
from tests.support.item_files import NOON, flipped, frames_of, killed_run, page, read, write_run

BRAND = ["brand"]
BLOCKS = [
    [page(n, version) | {"brand": BRAND} for n, version in block]
    for block in ([(1, 0), (2, 0)], [(3, 0)], [(1, 1), (4, 0)], [(5, 0)], [(1, 2)], [(2, 1)])
]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Four runs: a plain one, one with a sighting, a killed one, and one through a handle."""
    path = tmp_path_factory.mktemp("damage") / "items.gx"
    write_run(path, *BLOCKS[:2], key="url")
    with gx.open(path, "a") as out:
        out.write(BLOCKS[1][0], "again", NOON)
        out.write_all(BLOCKS[2])
    with path.open("ab") as file:
        file.write(killed_run(BLOCKS[3], key="url"))
        write_run(file, *BLOCKS[4:], key="url")
    return path.read_bytes()


def items_of(data, is_intact):
    frames = [frame for frame in frames_of(data) if frame.name == "block"]
    current = {}
    for frame, block in zip(frames, BLOCKS, strict=True):
        for item in block if is_intact(frame) else ():
            current.pop(item["url"], None)
            current[item["url"]] = item
    return list(current.values())


def recovered(data):
    file = io.BytesIO()
    rewrite(read(data, partial=True), file, history=True)
    return verified(file.getvalue())


@functools.cache
def verified(data):
    reader = read(data)
    verify(reader.catalog)
    assert not read(data, partial=True).faults
    return list(reader)


def test_every_cut_is_an_error_or_an_older_file(data):
    between_runs = {frame.end for frame in frames_of(data) if frame.name == "index"}
    for size in range(len(data) + 1):
        intact = items_of(data, lambda frame: frame.end <= size)  # noqa: B023
        if size in between_runs:
            assert list(read(data[:size])) == intact
        else:
            with pytest.raises(
                gx.FormatError, match=f"{len(intact)} items are intact.*partial=True"
            ):
                read(data[:size])
        assert recovered(data[:size]) == intact


def test_a_run_may_follow_every_cut(data, path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    extra = write_run(io.BytesIO(), [page(9)], key="url").getvalue()
    for size in range(len(data) + 1):
        expected = [*items_of(data, lambda frame: frame.end <= size), page(9)]  # noqa: B023
        assert list(read(data[:size] + extra)) == expected
        path.write_bytes(data[:size])
        with gx.Writer(path, "a", key="url", flush_after=None, clock=lambda: 1, run_id=1) as out:
            out.write(page(9))
        assert verified(path.read_bytes()) == expected


def test_every_flip_is_an_error_and_costs_at_most_its_block(data):
    whole = items_of(data, lambda frame: True)
    for offset in range(len(data)):
        bad = flipped(data, offset, offset % 8)
        intact = items_of(data, lambda frame: not frame.offset <= offset < frame.end)  # noqa: B023
        with pytest.raises(gx.FormatError, match=f"at byte .* {len(intact)} items are intact"):
            gx.load(io.BytesIO(bad))
        assert recovered(bad) == intact
        for look, right in ((len, len(whole)), (lambda r: r.get(page(2)["url"]), whole[-1])):
            try:
                assert look(read(bad)) == right
            except gx.FormatError as error:
                assert "intact" in str(error)


def test_append_never_cuts_a_damaged_frame(path):
    data = killed_run([page(1)], [page(2)])
    for offset in range(len(data)):
        for bit in (0, 7):
            path.write_bytes(bad := flipped(data, offset, bit))
            with pytest.raises(gx.FormatError):
                gx.open(path, "a")
            assert path.read_bytes() == bad


@pytest.mark.parametrize("edit", ["drop", "double", "swap"])
def test_whole_frames_out_of_place_are_noticed(edit):
    data = write_run(io.BytesIO(), [1], [2], [3]).getvalue()
    frames = [data[frame.offset : frame.end] for frame in frames_of(data)]
    middle = {"drop": [frames[1]], "double": frames[1:2] + frames[1:3], "swap": frames[2:0:-1]}
    with pytest.raises(gx.FormatError, match="damaged"):
        gx.loads(b"".join([frames[0], *middle[edit], *frames[3:]]))


def test_a_missing_first_run_is_noticed(data):
    second = [frame for frame in frames_of(data) if frame.name == "start"][1]
    with pytest.raises(gx.FormatError, match="follows 3 items"):
        read(data[second.offset :])


def test_a_file_inside_an_item_is_never_taken_for_a_run():
    inner = write_run(io.BytesIO(), ["inner"]).getvalue()
    outer = killed_run(["first"], [inner], level=0)
    last = write_run(io.BytesIO(), ["last"]).getvalue()
    assert gx.loads(outer + last) == ["first", inner, "last"]
    for size in range(frames_of(outer)[1].end, len(outer)):
        assert gx.loads(outer[:size] + last) == ["first", "last"]
    value = gx.dumps(inner, level=0)
    for size in range(len(value)):
        assert gx.load(io.BytesIO(value[:size]), partial=True) == []


def test_a_finished_run_can_be_read_while_the_next_is_written(path):
    with gx.open(write_run(path, [1]), "a") as out:
        out.write(2)
        out.flush()
        assert list(gx.open(path, run=1)) == [1]
        assert gx.load(path, partial=True) == [1, 2]
