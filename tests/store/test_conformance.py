import datetime as dt
import json
import runpy
from pathlib import Path

import pytest

import graphexport as gx
from graphexport.store.history.verify import verify

FILES = Path(__file__).parents[2] / "spec/conformance/files"
EXPECTED = json.loads((FILES / "expected.json").read_text())


def as_json(value):
    def plain(other):
        if isinstance(other, gx.Record):
            return {"$class": other.class_name, **other.fields}
        if isinstance(other, dt.datetime):
            return {"$datetime": other.isoformat()}
        return {"$bytes": other.hex()}

    return json.dumps(value, default=plain)


def load(path, **options):
    with gx.open(path, unknown="record", **options) as reader:
        return as_json(list(reader))


@pytest.fixture(scope="module")
def fresh(tmp_path_factory):
    folders = [tmp_path_factory.mktemp("files") for _ in range(2)]
    for folder in folders:
        runpy.run_path(FILES.with_name("make_files.py"))["make"](folder)
    return folders


def test_the_generator_is_deterministic_and_covers_the_folder(fresh):
    first, second = ({file.name: file.read_bytes() for file in f.iterdir()} for f in fresh)
    assert first == second
    assert json.loads(first["expected.json"]) == EXPECTED
    assert {file.name for file in FILES.glob("*.gx")} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
@pytest.mark.parametrize("kept", [True, False], ids=["kept", "fresh"])
def test_each_file_reads_as_expected(fresh, name, kept):
    path, expected = (FILES if kept else fresh[0]) / name, EXPECTED[name]
    if expected.get("error"):
        with pytest.raises(gx.FormatError):
            load(path)
        if expected["intact"] is None:
            with pytest.raises(gx.FormatError):
                load(path, partial=True)
        else:
            assert load(path, partial=True) == as_json(expected["intact"])
        return
    assert load(path) == load(path, partial=True) == as_json(expected["items"])
    if "as_of_first_run" in expected:
        assert load(path, run=1) == as_json(expected["as_of_first_run"])
    with gx.open(path, unknown="record") as reader:
        verify(reader.catalog)
        assert [run.finished for run in reader.runs] == expected["finished"]
        if "shared" in expected:
            assert len({id(item[expected["shared"]]) for item in list(reader)}) == 1
        if "entries" in expected:
            assert as_json([entry[1:5] for entry in reader.entries()]) == as_json(
                expected["entries"]
            )
            found = [reader.get(entry[0]) for entry in expected["entries"]]
            assert as_json(found) == as_json(expected["items"])
