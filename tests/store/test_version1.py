"""Every file of version 1 opens whole, takes a new run, and keeps its history when compacted."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import main
from tests.golden import samples
from tests.golden.item_samples import ITEMS
from tests.spec import notation
from tests.spec.reader import File

ROOT = Path(__file__).parents[2]
CONFORMANCE = ROOT / "spec/conformance/files"
EXPECTED = json.loads((CONFORMANCE / "expected.json").read_text())
PATHS = [CONFORMANCE / name for name, expected in EXPECTED.items() if "items" in expected]
PATHS += [ROOT / "tests/golden" / name for name in (*ITEMS, *samples.VALUES)]
NEW = {"url": "a new item", "price": 1}


@pytest.fixture(autouse=True)
def _as_records():
    samples.register("elsewhere.Hidden")
    yield
    samples.register()


@pytest.fixture(params=PATHS, ids=lambda path: path.name)
def path(request, tmp_path):
    copy = tmp_path / "items.gx"
    copy.write_bytes(request.param.read_bytes())
    return copy


def read(path, run=None):
    with gx.open(path, unknown="record", run=run) as reader:
        return list(reader.entries()), reader.runs, reader.key


def described(entries):
    """Values, provenance and sharing, with a line for each entry."""
    entries, met = [list(entry) for entry in entries], {}
    return [json.dumps(notation.describe(entry, met)) for entry in entries]


def history(path, runs):
    return [
        (described(entries), *rest) for entries, *rest in (read(path, run.number) for run in runs)
    ]


def command(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)))
    assert result.exit_code == 0, result.output


def add_item(path, key):
    with gx.open(path, "a") as out:
        out.write(NEW, "feed", 7, key=None if key is None else NEW["url"])


def test_it_reads_as_the_specification_says(path):
    for run in read(path)[1]:
        specified = File(path.read_bytes(), run.number)
        assert described(read(path, run.number)[0]) == described(specified.entries)


def test_it_takes_a_new_run(path):
    data, (entries, runs, key) = path.read_bytes(), read(path)
    before = history(path, runs)
    add_item(path, key)
    assert path.read_bytes().startswith(data)
    assert history(path, runs) == before
    number = len(runs) + 1
    wanted = described([*entries, (NEW, key and NEW["url"], "feed", 7, number, number)])
    now, later_runs, _ = read(path)
    assert described(now) == described(File(path.read_bytes()).entries) == wanted
    assert later_runs[:-1] == runs
    command("verify", path)


def test_it_takes_a_run_through_a_handle(path):
    entries, runs, key = read(path)
    with path.open("ab") as file, gx.open(file, "w", key=key) as out:
        out.write(NEW, key=key and NEW["url"])
    number = len(runs) + 1
    wanted = described([*entries, (NEW, key and NEW["url"], None, None, number, number)])
    assert described(read(path)[0]) == wanted
    gx.open(path, "a").close()
    assert described(read(path)[0]) == wanted


@pytest.mark.parametrize("name", ["aliases.gx", "keyed.gx", "keyed-unread.gx", "items-crawl.gx"])
def test_a_new_run_changes_old_items(tmp_path, name):
    path = tmp_path / name
    path.write_bytes(next(one for one in PATHS if one.name == name).read_bytes())
    entries, runs, _ = read(path)
    before = history(path, runs)
    entries[-1].item["price"] = 99
    with gx.open(path, "a") as out:
        for entry in entries:
            out.write(entry.item, key=entry.key)
    now, later_runs, _ = read(path)
    assert notation.text([one.item for one in now]) == notation.text([one.item for one in entries])
    assert (later_runs[-1].stored, later_runs[-1].unchanged) == (1, len(entries) - 1)
    assert history(path, runs) == before


@pytest.mark.parametrize("before", [gx.dumps([1]), b"\x89GX\1S\x12"], ids=["value", "torn"])
@pytest.mark.parametrize("is_adopted", [False, True], ids=["as it is", "adopted"])
def test_it_is_adopted_behind_other_bytes(tmp_path, before, is_adopted):
    path = tmp_path / "items.gx"
    path.write_bytes((CONFORMANCE / "keyed.gx").read_bytes())
    if is_adopted:
        gx.open(path, "a").close()
    path.write_bytes(before + path.read_bytes())
    wanted = described(File(path.read_bytes()).entries)
    for _ in range(2):
        assert described(read(path)[0]) == wanted
        command("verify", path)
        gx.open(path, "a").close()


def unordered(entries):
    """Compacting puts items in the order of their first write. Those without keys keep theirs."""
    return sorted(entries, key=lambda entry: repr(entry.key))


@pytest.mark.parametrize("grown", [False, True], ids=["as it is", "with a new run"])
def test_compact_keeps_every_run(path, grown):
    if grown:
        add_item(path, read(path)[2])
    before = [read(path, run.number) for run in read(path)[1]]
    command("compact", path)
    command("verify", path)
    assert len(read(path)[1]) == len(before)
    for number, (entries, runs, key) in enumerate(before, 1):
        now, later_runs, later_key = read(path, number)
        assert (later_runs, later_key) == (runs, key)
        assert described(unordered(now)) == described(unordered(entries))
