"""Files that several writers have added to, without seeing each other's work."""

import gzip
import io
import os

import pytest
from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import main
from tests.support.item_files import page, read, write_run


def blind_run(path, items, **options):
    with open(path, "ab") as file, gx.open(file, "w", **options) as out:
        out.write_all(items)


def command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output


def by_repr(items):
    return sorted(items, key=repr)


def test_keys_of_different_fields_never_meet(tmp_path):
    path = write_run(tmp_path / "a.gx", [{"sku": 1}], key="sku")
    blind_run(path, [{"id": 1}, {"id": 2}], key="id")
    blind_run(path, [{"made": 1}], key=lambda item: 1)
    expected = [{"sku": 1}, {"id": 1}, {"id": 2}, {"made": 1}]
    assert gx.load(path) == expected
    with gx.open(path) as items:
        assert (items.key, items.get(1), items.get(2)) == ("sku", {"sku": 1}, {"id": 2})
    write_run(path, [{"sku": 2}, {"sku": 1, "new": True}])
    expected = by_repr([*expected[1:], {"sku": 2}, {"sku": 1, "new": True}])
    assert by_repr(gx.load(path)) == expected
    command("verify", path)
    command("compact", path)
    assert by_repr(gx.load(path)) == expected


@pytest.mark.parametrize("others", [[], [{"no": "key"}, {"url": None}, {"url": {}}, 7]])
def test_a_keyless_run_takes_the_file_s_key_field(tmp_path, others):
    path = write_run(tmp_path / "a.gx", [page(1), page(2)], key="url")
    blind_run(path, [page(1, 1), *others])
    for expected in page(1, 1), page(1, 1), page(1, 2):
        with gx.open(path) as items:
            assert items.get(page(1)["url"]) == expected
            assert by_repr(items) == by_repr([expected, page(2), *others])
        command("verify", path)
        if len(items.runs) == 2 and not (tmp_path / "compacted").exists():
            (tmp_path / "compacted").touch()
            command("compact", path)
        else:
            write_run(path, [page(1, 2)])


VALUES = [{"a": 1}, [1, 2], "x" * 300, gx.dumps("a file in a file"), []]


class Unseekable(io.RawIOBase):
    def __init__(self, data):
        self._file = io.BytesIO(data)

    def readable(self):
        return True

    def readinto(self, buffer):
        return self._file.readinto(memoryview(buffer)[:3])


def gzipped(data):
    return gzip.GzipFile(fileobj=io.BytesIO(gzip.compress(data)))


@pytest.mark.parametrize("handle", [io.BytesIO, Unseekable, gzipped])
def test_each_load_from_a_handle_gives_the_next_value(handle):
    written = io.BytesIO()
    for value in VALUES:
        gx.dump(value, written, 0)
    file = handle(written.getvalue())
    assert [gx.load(file) for _ in VALUES] == VALUES
    with pytest.raises(EOFError):
        gx.load(file)


def test_a_handle_that_was_rewound_starts_again():
    file = gzipped(gx.dumps(1) + gx.dumps(2))
    assert gx.load(file) == 1
    file.seek(0)
    assert [gx.load(file), gx.load(file)] == [1, 2]


@pytest.mark.parametrize("handle", [io.BytesIO, Unseekable])
def test_a_value_that_a_run_follows_is_part_of_that_item_file(tmp_path, handle):
    gx.dump([page(1)], tmp_path / "a.gx")
    data = write_run(tmp_path / "a.gx", [page(2)]).read_bytes()
    assert gx.load(handle(data)) == [page(1), page(2)]


def test_by_path_every_value_is_reachable_and_recoverable(tmp_path):
    path = tmp_path / "a.gx"
    with path.open("wb") as file:
        for value in VALUES:
            gx.dump(value, file, 0)
    assert gx.load(path) == [VALUES[0], 1, 2, *VALUES[2:4]]
    with path.open("ab") as file:
        file.write(gx.dumps("torn")[:-2])
    command("recover", path, tmp_path / "saved.gx")
    with (tmp_path / "saved.gx").open("rb") as file:
        assert [gx.load(file) for _ in VALUES] == VALUES


def test_a_value_may_follow_a_run_and_hold_another_file(tmp_path):
    path = write_run(tmp_path / "a.gx", [page(1)])
    inner = path.read_bytes()
    with path.open("ab") as file:
        gx.dump({"inner": inner}, file, 0)
    write_run(path, [page(2)])
    assert gx.load(path) == [page(1), {"inner": inner}, page(2)]


@pytest.mark.parametrize("zeros", [1, 5, 4096, 700_000])
@pytest.mark.parametrize("torn", [0, 3, 40])
def test_zeros_after_the_last_frame_are_a_torn_tail(tmp_path, zeros, torn):
    path = write_run(tmp_path / "a.gx", [page(1)], key="url")
    size = path.stat().st_size
    write_run(path, [page(number) for number in range(2, 50)])
    os.truncate(path, size + torn)
    os.truncate(path, size + torn + zeros + 4 * bool(torn))
    with pytest.raises(gx.FormatError, match="1 item is intact"):
        gx.load(path)
    assert list(read(path.read_bytes(), run=1)) == [page(1)]
    write_run(path, [page(3)])
    assert gx.load(path) == [page(1), page(3)]
    command("verify", path)
