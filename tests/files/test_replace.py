import io
import os
import threading

import pytest

from graphexport.errors import StoreError
from graphexport.files.replace import replacing


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "data"
    path.write_bytes(b"old")
    return path


def test_the_old_file_stays_until_the_new_one_is_complete(old):
    with replacing(old) as file:
        file.write(b"new")
        file.flush()
        assert old.read_bytes() == b"old"
    assert old.read_bytes() == b"new"
    assert os.listdir(old.parent) == ["data"]


@pytest.mark.parametrize("name", ["data", "new"])
def test_a_failure_leaves_nothing_behind(old, name):
    with pytest.raises(KeyboardInterrupt), replacing(old.with_name(name)) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert old.read_bytes() == b"old"
    assert os.listdir(old.parent) == ["data"]


def test_the_draft_of_a_killed_writer_is_cleared(old):
    with replacing(old):
        (draft,) = set(old.parent.iterdir()) - {old}
    draft.write_bytes(b"half")
    with replacing(old) as file:
        file.write(b"new")
    assert (old.read_bytes(), os.listdir(old.parent)) == (b"new", ["data"])


def test_a_wrapper_may_close_the_file(old):
    with replacing(old) as file, io.TextIOWrapper(file) as text:
        text.write("new")
    assert old.read_bytes() == b"new"


def test_links_and_permissions_stay(old):
    old.chmod(0o640)
    link = old.with_name("link")
    link.symlink_to(old)
    with replacing(link) as file:
        assert os.fstat(file.fileno()).st_mode & 0o777 == 0o640
        file.write(b"new")
    assert link.is_symlink()
    assert (old.read_bytes(), old.stat().st_mode & 0o777) == (b"new", 0o640)


def test_a_fifo_is_written_directly(tmp_path):
    fifo = tmp_path / "fifo"
    os.mkfifo(fifo)
    received = []
    reader = threading.Thread(target=lambda: received.append(fifo.read_bytes()))
    reader.start()
    with replacing(fifo) as file:
        file.write(b"new")
    reader.join()
    assert received == [b"new"]
    assert fifo.is_fifo()


def test_redirected_stdout_is_not_replaced(capfdbinary):
    with replacing("/dev/stdout") as file:
        file.write(b"new")
    assert capfdbinary.readouterr().out == b"new"


def test_a_second_writer_is_refused(old):
    with replacing(old), pytest.raises(StoreError, match="another writer"), replacing(old):
        pass


def test_a_missing_folder_is_reported_under_the_given_name(tmp_path):
    with pytest.raises(FileNotFoundError, match="nowhere/out"), replacing(tmp_path / "nowhere/out"):
        pass
