"""A small part of what the benchmark suite `kills` does."""

import errno
import io
import os
import resource
from contextlib import contextmanager

import pytest

import graphexport as gx
from tests.support import kills
from tests.support.item_files import page, read, write_run

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")


@pytest.mark.parametrize("fault", ["kill", "full disk"])
@pytest.mark.parametrize("work", kills.WORK)
def test_a_stopped_writer_loses_nothing(work, fault):
    counts = kills.campaign(work, fault, strikes=3, seed=0)
    assert (counts["struck"], counts["failed"]) == (3, 0)


@contextmanager
def room_for(size):
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)


def test_a_flush_succeeds_once_there_is_room_again(path):
    with gx.open(path, "w") as out:
        out.write(os.urandom(5000))
        with room_for(1000), pytest.raises(gx.GraphExportError, match="flushed before") as caught:
            out.flush()
        assert (caught.value.errno, caught.value.filename) == (errno.EFBIG, str(path))
        out.write("later")
    assert [len(item) for item in gx.load(path)] == [5000, 5]


@pytest.mark.parametrize("flushed", [[], [page(2)]])
def test_a_file_reads_normally_after_an_append_fills_the_disk(path, flushed):
    write_run(path, [page(1)])
    with room_for(1000), pytest.raises(OSError):
        write_run(path, flushed, [os.urandom(5000)])
    assert gx.load(path) == [page(1), *flushed]


class Trickle(io.RawIOBase):
    def __init__(self, room=1 << 30):
        self.data, self.room = bytearray(), room

    def write(self, data):
        if len(self.data) >= self.room:
            raise OSError(errno.ENOSPC, "No space left on device")
        self.data += data[:7]
        return min(len(data), 7)


def test_short_writes_are_continued():
    stream, single = Trickle(), Trickle()
    write_run(stream, [page(1)], [page(2)])
    gx.dump(page(1), single)
    assert gx.loads(bytes(stream.data)) == [page(1), page(2)]
    assert gx.loads(bytes(single.data)) == page(1)


def test_nothing_follows_a_failed_write_through_a_handle():
    stream = Trickle(room=1000)
    out = gx.open(stream, "w")
    out.write(page(1))
    out.flush()
    out.write(os.urandom(5000))
    with pytest.raises(OSError, match="No space"):
        out.flush()
    stream.room = 1 << 30
    with pytest.raises(gx.GraphExportError, match="earlier write failed"):
        out.close()
    write_run(stream, [page(2)])
    assert list(read(stream.data)) == [page(1), page(2)]
