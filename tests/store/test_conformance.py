"""Hold graphexport and the reader of the specification to the item files in spec/conformance."""

import datetime as dt
import json
from hashlib import sha256
from pathlib import Path

import pytest

import graphexport as gx
from graphexport.store.history.verify import verify
from spec.conformance import make_files
from tests.spec.layouts import Invalid
from tests.spec.objects import Instance
from tests.spec.reader import File

CONFORMANCE = Path(__file__).parents[2] / "spec/conformance"
EXPECTED = {
    f"{folder}/{name}": expected
    for folder in ("files", "files-2")
    for name, expected in json.loads((CONFORMANCE / folder / "expected.json").read_text()).items()
}
VALID = [name for name, expected in EXPECTED.items() if "error" not in expected]
INVALID = [name for name in EXPECTED if name not in VALID]


def as_json(items):
    """The notation of the folders' README.md."""
    positions = {id(item): at for at, item in enumerate(items) if type(item) is dict}

    def plain(value, is_item=False):
        if id(value) in positions and not is_item:
            return {"$item": positions[id(value)]}
        if isinstance(value, gx.Record | Instance):
            return {"$class": value.stored_class.name, **plain(value.fields)}
        if type(value) is dict:
            return {name: plain(part) for name, part in value.items()}
        if type(value) in (list, tuple):
            return [plain(part) for part in value]
        if type(value) is dt.datetime:
            return {"$datetime": value.isoformat()}
        return {"$bytes": value.hex()} if type(value) is bytes else value

    return json.dumps([plain(item, True) for item in items])


def read_by_graphexport(path, run=None, partial=False):
    with gx.open(path, unknown="record", run=run, partial=partial) as reader:
        return list(reader.entries()), reader.runs


def read_by_scan(path, run=None):
    return read_by_graphexport(path, run, partial=True)


def read_by_specification(path, run=None):
    file = File(path.read_bytes(), run)
    return file.entries, file.runs


def items_of(entries):
    return [entry.item for entry in entries]


@pytest.mark.parametrize("read", [read_by_graphexport, read_by_scan, read_by_specification])
@pytest.mark.parametrize("name", VALID)
def test_valid_file(name, read):
    path, expected = CONFORMANCE / name, EXPECTED[name]
    entries, runs = read(path)
    items = items_of(entries)
    assert as_json(items) == json.dumps(expected["items"])
    assert [run.finished for run in runs] == expected["finished"]
    if "entries" in expected:
        width = len(expected["entries"][0])
        assert as_json([one[1 : 1 + width] for one in entries]) == json.dumps(expected["entries"])
    earlier = [expected["as_of_first_run"]] if "as_of_first_run" in expected else []
    for run, as_of in enumerate(expected.get("as_of", earlier), 1):
        assert as_json(items_of(read(path, run)[0])) == json.dumps(as_of)
    everywhere = (
        [[(at, expected["shared"]) for at in range(len(items))]] if "shared" in expected else []
    )
    for places in expected.get("same", everywhere):
        assert (
            len({id(getattr(items[at], "fields", items[at])[field]) for at, field in places}) == 1
        )


@pytest.mark.parametrize("name", VALID)
def test_a_valid_file_verifies_and_finds_its_items(name):
    with gx.open(CONFORMANCE / name, unknown="record", partial=True) as reader:
        verify(reader.catalog, reader.layout)
    with gx.open(CONFORMANCE / name, unknown="record") as reader:
        items = [gx.dumps(item) for item in reader]
        assert [gx.dumps(reader[at]) for at in range(len(reader))] == items
        for entry, item in zip(EXPECTED[name].get("entries", ()), items, strict=False):
            assert gx.dumps(reader.get(entry[0])) == item


@pytest.mark.parametrize("name", INVALID)
def test_invalid_file(name):
    with pytest.raises(Invalid):
        read_by_specification(CONFORMANCE / name)
    with pytest.raises(gx.FormatError):
        read_by_graphexport(CONFORMANCE / name)


@pytest.mark.parametrize("name", [name for name in INVALID if "intact" in EXPECTED[name]])
def test_recovery(name):
    if (intact := EXPECTED[name]["intact"]) is None:
        with pytest.raises(gx.FormatError):
            read_by_scan(CONFORMANCE / name)
    else:
        assert as_json(items_of(read_by_scan(CONFORMANCE / name)[0])) == json.dumps(intact)


def test_no_file_of_version_1_has_changed():
    folder = CONFORMANCE / "files"
    sums = dict(line.split()[::-1] for line in (folder / "SHA256SUMS").read_text().splitlines())
    assert sums == {
        path.name: sha256(path.read_bytes()).hexdigest() for path in folder.glob("*.gx")
    }
    assert {f"files/{name}" for name in sums} == {name for name in EXPECTED if "files/" in name}


def test_the_files_of_version_2_are_what_the_generator_gives():
    paths = (path for path in (CONFORMANCE / "files-2").iterdir() if path.suffix != ".md")
    assert {path.name: path.read_bytes() for path in paths} == make_files.files()


def test_the_valid_files_have_every_feature():
    seen = set().union(*(File((CONFORMANCE / name).read_bytes()).seen for name in VALID))
    wanted = {("flag", 1 << bit) for bit in range(8)} | {("mention", kind) for kind in range(6)}
    wanted |= {("checkpoint", "whole"), ("checkpoint", "partial"), ("adopted", True)}
    assert not wanted - seen
