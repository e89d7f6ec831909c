"""The checks on frames of version 1 that have valid checksums."""

import pytest

import graphexport as gx
from graphexport.store.container.records import Block, Index, Keys
from graphexport.store.version1.frames import FRAME_ENTRY
from tests.support import assembler as a
from tests.support import version1
from tests.support.histories import of_version_1
from tests.support.item_files import read
from tests.support.records import edited, pack, records_of, table
from tests.support.uses import verify_whole


def with_count(count):
    index = FRAME_ENTRY.pack(ord("S"), 0, 0) + FRAME_ENTRY.pack(ord("B"), 0, count)
    return edited(edited(version1.run([1, 2]), 1, size=count), 2, frames=index)


def test_a_count_must_be_backed_by_bytes():
    with pytest.raises(gx.LimitError, match=r"Limits\.expansion"):
        read(with_count(2**32 - 1))


@pytest.mark.parametrize("count", [1, 3])
def test_a_count_must_be_right(count):
    with pytest.raises(gx.FormatError, match=f"should hold {count} items"):
        list(read(with_count(count)))


@pytest.mark.parametrize(
    ("cls", "change", "complaint"),
    [
        (Index, {"replaced": b""}, "do not list the items"),
        (Index, {"replaced": table([0, 1, 1])}, "do not list the items"),
        (Keys, {"fingerprints": bytes(6)}, "wrong fingerprints"),
        (Block, {"aliases": table([0], [5], [0])}, "earlier block"),
    ],
)
def test_verify_finds_what_checksums_cannot(cls, change, complaint):
    data = of_version_1()
    at = max(n for n, (_, record) in enumerate(records_of(data)) if type(record) is cls)
    with pytest.raises(gx.FormatError, match=complaint):
        verify_whole(read(edited(data, at, **change)))


def test_later_fields_and_kinds_are_skipped_unless_required():
    start, block, index = (record for _, record in records_of(version1.run([1])))
    frames = [pack(start), a.record(b"B", *block, "new"), a.record(b"Z", start.run, "new")]
    entries = map(FRAME_ENTRY.pack, b"SBZ", map(len, frames), [0, 1, 0])
    later = b"".join(frames) + pack(index._replace(frames=b"".join(entries)))
    assert gx.loads(later) == [1]
    assert read(later, partial=True).faults == []
    with pytest.raises(gx.FormatError, match="upgrade graphexport"):
        read(version1.pack([start._replace(requires=1), block, index._replace(requires=1)]))
