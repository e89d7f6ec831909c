import json
import os
import re
import resource
from zipfile import ZipFile

import pytest

from graphexport import StoreError
from graphexport.formats import open_exporter
from tests.support.capped import capped


def write(path, items, **options):
    with open_exporter(path, **options) as exporter:
        exporter.export_items(items)


def contents(path):
    with ZipFile(path) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}
        assert len(files) == len(archive.namelist())
    return [*map(json.loads, files.pop("manifest.jsonl").splitlines())], files


def images(count):
    return [{"url": f"https://a.test/{n}.png?s=1", "body": bytes([n])} for n in range(count)]


def test_pages_and_manifests(tmp_path):
    write(tmp_path / "a.zip", images(5), page_limit=2)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-1.zip", "a-2.zip", "a.zip"]
    assert contents(tmp_path / "a-2.zip") == (
        [{"url": "https://a.test/4.png?s=1", "body": "000005-4.png"}],
        {"000005-4.png": b"\4"},
    )


def test_names_are_unique_and_stay_in_the_folder(tmp_path):
    names = ["../../x.txt", "/etc/x", "C:\\x", "..", "a", "A", "a", "\0\n", "é" * 999, "%2e%2e/"]
    items = [{"name": name, "parts": [{"data": name.encode()}]} for name in names]
    write(tmp_path / "a.zip", items)
    manifest, files = contents(tmp_path / "a.zip")
    assert [files[row["parts"][0]["data"]].decode() for row in manifest] == names
    assert all(re.fullmatch(r"\d{6}-[\w-]+\.\w+", name) for name in files)
    assert max(len(name.encode()) for name in files) < 255
    assert items[0]["parts"][0]["data"] == b"../../x.txt"


def test_the_content_type_gives_the_extension(tmp_path):
    write(tmp_path / "a.zip", [{"title": "A cat", "contentType": "image/png; x", "data": b""}])
    assert list(contents(tmp_path / "a.zip")[1]) == ["000001-A-cat.png"]


def test_a_shorter_export_removes_only_its_own_old_pages(tmp_path):
    write(tmp_path / "a.zip", images(3), page_limit=1)
    (tmp_path / "a-3.zip").write_bytes(b"mine")
    write(tmp_path / "a.zip", images(1), page_limit=1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a-3.zip", "a.zip"]


def test_another_file_is_never_overwritten_by_a_page(tmp_path):
    (tmp_path / "a-2.zip").write_bytes(b"mine")
    with pytest.raises(StoreError, match="in the way"):
        write(tmp_path / "a.zip", images(3), page_limit=1, on_error=print)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"mine"]


def test_a_bad_item_leaves_no_file(tmp_path):
    first, last = images(2)
    write(tmp_path / "a.zip", [first, {"a": b"x", "b": object()}, last], on_error=print)
    assert list(contents(tmp_path / "a.zip")[1].values()) == [b"\0", b"\1"]


@pytest.mark.parametrize("by_name", [False, True])
def test_a_handle_that_appends(tmp_path, by_name):
    with open(tmp_path / "a.zip", "ab") as file:
        write(f"/dev/fd/{file.fileno()}" if by_name else file, images(2), format="zip")
    assert contents(tmp_path / "a.zip")[1] == {"000001-0.png": b"\0", "000002-1.png": b"\1"}


def test_there_may_be_more_pages_than_open_files(tmp_path):
    def work():
        resource.setrlimit(resource.RLIMIT_NOFILE, (len(os.listdir("/proc/self/fd")) + 40,) * 2)
        write(tmp_path / "a.zip", images(100), page_limit=1)

    capped(work)
    assert len(os.listdir(tmp_path)) == 100
