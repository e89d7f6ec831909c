"""Every cut, and a flip in every byte, of a file with several runs."""

import functools
import io

import pytest

import graphexport as gx
from graphexport.store.container.records import CONTINUES, ENDS, FINGERPRINTS, GRAPH, Commit
from graphexport.store.history.rewrite import rewrite
from tests.support.histories import HISTORIES, OPTIONS
from tests.support.isomorphism import assert_isomorphic, difference
from tests.support.item_files import (
    NOON,
    flipped,
    frames_of,
    killed_run,
    page,
    read,
    small_pages,
    write_run,
)
from tests.support.records import records_of
from tests.support.uses import verify_whole

pytestmark = pytest.mark.usefixtures("no_sync")

SHARED = {"brand": ["brand"]}
CHANGES = [
    [page(n, version) | SHARED for n, version in change]
    for change in ([(1, 0), (2, 0)], [(3, 0)], [(1, 1)], [(3, 0)], [(4, 0)], [(5, 0)], [(1, 2)])
]
CHANGES += [[CHANGES[-1][0] | {"price": 0}]]
BUILDS_ON = {2: 0, 3: 1, 7: 6}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """Four runs: a plain one, one that changes it, a killed one, and one through a handle."""
    path = tmp_path_factory.mktemp("damage") / "items.gx"
    with small_pages():
        write_run(path, *CHANGES[:2], key="url")
        with gx.open(path, "a") as out:
            out.write(CHANGES[3][0], "again", NOON)
            out.write_all(CHANGES[2] + CHANGES[4])
        with path.open("ab") as file:
            file.write(killed_run(CHANGES[5], key="url"))
            write_run(file, *CHANGES[6:], key="url")
    return path.read_bytes()


@functools.cache
def commits_of(data):
    return list(zip(frames_of(data), (record for _, record in records_of(data)), strict=True))


def is_change(commit):
    return commit.page is not None and not commit.flags & FINGERPRINTS


def items_of(data, is_intact):
    frames = [frame for frame, commit in commits_of(data) if is_change(commit)]
    current = {}
    for number, (frame, change) in enumerate(zip(frames, CHANGES, strict=True)):
        if is_intact(frame) and is_intact(frames[BUILDS_ON.get(number, number)]):
            current |= {item["url"]: item for item in change}
    return by_url(current.values())


def by_url(items):
    return sorted(items, key=lambda item: item["url"])


def recovered(data):
    file = io.BytesIO()
    rewrite(read(data, partial=True), file)
    return verified(file.getvalue())


@functools.cache
def verified(data):
    reader = read(data, unknown="record")
    verify_whole(reader)
    assert not read(data, partial=True).faults
    return by_url(reader)


def test_every_cut_is_an_error_or_an_older_file(data):
    between_runs = {frame.end for frame, commit in commits_of(data) if commit.flags & ENDS}
    for size in range(len(data) + 1):
        intact = items_of(data, lambda frame: frame.end <= size)  # noqa: B023
        if size in between_runs:
            assert by_url(read(data[:size])) == intact
        else:
            with pytest.raises(
                gx.FormatError, match=f"{len(intact)} items? (is|are) intact.*partial=True"
            ):
                read(data[:size])
        assert recovered(data[:size]) == intact


def test_a_run_may_follow_every_cut(data, path):
    extra = write_run(io.BytesIO(), [page(9)], key="url").getvalue()
    for size in range(len(data) + 1):
        expected = [*items_of(data, lambda frame: frame.end <= size), page(9)]  # noqa: B023
        assert by_url(read(data[:size] + extra)) == expected
        path.write_bytes(data[:size])
        with gx.Writer(path, "a", **OPTIONS) as out:
            out.write(page(9))
        assert verified(path.read_bytes()) == expected


def test_every_flip_is_an_error_and_costs_at_most_its_page(data):
    """Only `verify` has to read a frame without items. Any answer from a damaged file is right."""
    whole = list(read(data))
    looks = [(list, whole), (len, len(whole)), (lambda r: r.get(page(2)["url"]), page(2) | SHARED)]
    for lost, commit in commits_of(data):
        intact = items_of(data, lost.__ne__)
        for offset in range(lost.offset, lost.end):
            bad = flipped(data, offset, offset % 8)
            assert read(bad, partial=True).faults
            assert recovered(bad) == intact
            if is_change(commit):
                with pytest.raises(gx.FormatError, match=f"at byte .* {len(intact)} items are"):
                    gx.load(io.BytesIO(bad))
            for look, right in looks:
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
def test_whole_frames_out_of_place_are_noticed(edit, either_paging):
    data = write_run(io.BytesIO(), [1], [2], [3], [4], [5], clock=lambda: 1).getvalue()
    frames = [data[frame.offset : frame.end] for frame in frames_of(data)]
    middle = {"drop": [frames[2]], "double": frames[2:3] + frames[2:4], "swap": frames[3:1:-1]}
    with pytest.raises(gx.FormatError, match="damaged"):
        gx.loads(b"".join([*frames[:2], *middle[edit], *frames[4:]]))


def test_a_missing_first_run_is_noticed(data):
    second = next(frame for frame, commit in commits_of(data) if commit.run == 2)
    with pytest.raises(gx.FormatError, match="lost some of what came before"):
        read(data[second.offset :])
    assert recovered(data[second.offset :]) == items_of(
        data, lambda frame: frame.end > second.offset
    )


def test_a_missing_first_run_of_version_1_is_noticed():
    data = HISTORIES["of_version_1"]()
    second = [frame for frame in frames_of(data) if frame.name == "start"][1]
    with pytest.raises(gx.FormatError, match="follows 3 items"):
        read(data[second.offset :])


@pytest.fixture(scope="module", params=HISTORIES)
def history(request, tmp_path_factory):
    return HISTORIES[request.param](tmp_path_factory.mktemp("damage") / "items.gx", level=3)


def intact_in(data):
    return by_url(read(data, partial=True, unknown="record"))


def settled_ends(data):
    """The sizes at which the file had no incomplete frame or group."""
    waits = [type(one) is Commit and one.flags & CONTINUES for _, one in commits_of(data)]
    return [0, *(frame.end for frame, wait in zip(frames_of(data), waits, strict=True) if not wait)]


def test_a_cut_takes_back_its_whole_group_and_no_more(history, path):
    ends = settled_ends(history)
    for size in (frame.end - less for frame in frames_of(history) for less in (0, 1, 20)):
        expected = intact_in(history[: max(end for end in ends if end <= size)])
        assert_isomorphic(expected, intact_in(history[:size]))
        assert_isomorphic(expected, recovered(history[:size]))
        path.write_bytes(history[:size])
        with gx.open(path, "a", **OPTIONS) as out:
            out.write({"url": "later"})
        assert_isomorphic(by_url([*expected, {"url": "later"}]), verified(path.read_bytes()))


@pytest.mark.parametrize("use", [intact_in, recovered])
def test_a_damaged_frame_never_gives_an_item_that_was_not_written(history, use):
    versions = [item for end in settled_ends(history) for item in intact_in(history[:end])]
    for frame in frames_of(history):
        for item in use(flipped(history, frame.end - 6)):
            assert any(difference(item, one) is None for one in versions), (frame, item["url"])


@pytest.mark.parametrize("use", [intact_in, recovered])
def test_a_damaged_frame_costs_no_item_that_was_there_before_it(history, use):
    """Only `recover` goes back to an earlier run for an item whose part of a graph is lost."""
    for frame, record in commits_of(history):
        if use is intact_in and type(record) is Commit and record.flags & GRAPH:
            continue
        before = {item["url"] for item in intact_in(history[: frame.offset])}
        assert before <= {item["url"] for item in use(flipped(history, frame.end - 6))}, frame


def test_recover_saves_all_that_a_partial_read_gives(history):
    for frame in frames_of(history):
        bad = flipped(history, frame.end - 6)
        saved = {item["url"]: item for item in recovered(bad)}
        for item in intact_in(bad):
            assert_isomorphic(item, saved.get(item["url"]))


def test_a_damaged_frame_is_an_error_or_changes_nothing(history):
    """A frame that a checkpoint has replaced is read only by `verify`."""
    whole = gx.loads(history, unknown="record")
    for frame in frames_of(history):
        bad = flipped(history, frame.end - 6)
        assert read(bad, partial=True).layout.damage
        try:
            assert_isomorphic(whole, gx.loads(bad, unknown="record"))
        except gx.FormatError as error:
            assert "intact" in str(error)


@pytest.mark.parametrize("use", [intact_in, recovered])
def test_a_damaged_page_is_at_its_newest_change_whose_chain_is_intact(path, use):
    data = HISTORIES["changing"](path, level=3)
    runs = {run: by_url(read(data, run=run, unknown="record")) for run in range(1, 5)}
    changes = [(frame.offset, commit) for frame, commit in commits_of(data) if is_change(commit)]
    births = sorted({offset - commit.page for offset, commit in changes})
    for lost in frames_of(data):
        intact, newest = set(), {}
        for offset, commit in changes:
            if offset != lost.offset and (not commit.parent or offset - commit.parent in intact):
                intact.add(offset)
                newest[births.index(offset - commit.page)] = commit.run
        expected = [item for at in sorted(newest) for item in runs[newest[at]][2 * at : 2 * at + 2]]
        assert_isomorphic(expected, use(flipped(data, lost.end - 6)))


def test_a_checkpoint_brings_back_a_graph_whose_earlier_change_is_damaged(path):
    data = HISTORIES["linked"](path, level=3)
    graph = [(frame, commit) for frame, commit in commits_of(data) if commit.flags & GRAPH]
    assert not graph[-2][1].parent
    assert_isomorphic(intact_in(data), recovered(flipped(data, graph[-3][0].end - 6)))


def test_a_file_inside_an_item_is_never_taken_for_a_run():
    inner = write_run(io.BytesIO(), ["inner"]).getvalue()
    outer = killed_run(["first"], [inner], level=0)
    last = write_run(io.BytesIO(), ["last"]).getvalue()
    assert gx.loads(outer + last) == ["first", inner, "last"]
    for size in range(frames_of(outer)[0].end, len(outer)):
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
