"""Files of each format version, as its first writer made them, open whole. See README.md."""

from hashlib import sha256
from pathlib import Path

import pytest

import graphexport as gx
from tests.golden import samples
from tests.golden.history_samples import HISTORIES
from tests.golden.item_samples import ITEMS
from tests.golden.samples import TYPES, VALUES
from tests.spec import notation
from tests.spec.frames import read_value
from tests.spec.reader import File
from tests.support.isomorphism import assert_isomorphic

HERE = Path(__file__).parent


@pytest.fixture(autouse=True)
def _registered():
    samples.register()


def expected_value(name):
    return VALUES[name][0]() if name in VALUES else [entry.item for entry in ITEMS[name][0]()]


def notes(entries):
    return [[entry.key, entry.source, entry.fetched_at, entry.run] for entry in entries]


def test_no_file_has_changed():
    sums = dict(line.split()[::-1] for line in (HERE / "SHA256SUMS").read_text().splitlines())
    assert sums == {path.name: sha256(path.read_bytes()).hexdigest() for path in HERE.glob("*.gx")}
    assert set(sums) == {*VALUES, *ITEMS, *HISTORIES}


@pytest.mark.parametrize("name", VALUES | ITEMS)
def test_opens_with_classes(name):
    assert_isomorphic(expected_value(name), gx.load(HERE / name, types=TYPES))


@pytest.mark.parametrize("name", VALUES | ITEMS)
def test_opens_as_records(name):
    data = (HERE / name).read_bytes()
    samples.register("elsewhere.Hidden")
    records = gx.loads(data, unknown="record")
    specified = read_value(data) if name in VALUES else File(data).items
    assert notation.text(records) == notation.text(specified)
    samples.register()
    assert_isomorphic(expected_value(name), gx.loads(gx.dumps(records), types=TYPES))


@pytest.mark.parametrize("name", ITEMS)
def test_keys_provenance_and_runs(name):
    make, finished = ITEMS[name]
    specified = File((HERE / name).read_bytes())
    assert_isomorphic(notes(make()), notes(specified.entries))
    assert [run.finished for run in specified.runs] == finished
    with gx.open(HERE / name, types=TYPES) as items:
        assert_isomorphic(notes(make()), notes(items.entries()))
        assert [run.finished for run in items.runs] == finished
        for position, entry in enumerate(make()):
            assert_isomorphic(entry.item, items[position])
            if entry.key is not None:
                assert_isomorphic(entry.item, items.get(entry.key))


@pytest.mark.parametrize(("run", "prices"), [(1, [1, 1]), (2, [2, 2]), (3, [2, 3])])
def test_earlier_runs(run, prices):
    with gx.open(HERE / "items-crawl.gx", types=TYPES, run=run) as items:
        assert [items.get(key).price for key in ("changed", "changed twice")] == prices


@pytest.mark.parametrize("name", HISTORIES)
def test_history(name):
    for run, items in enumerate(HISTORIES[name](), 1):
        if run < 10 or run % 13 == 0:
            with gx.open(HERE / name, types=TYPES, run=run) as stored:
                assert_isomorphic(items, list(stored))
    assert_isomorphic(items, gx.load(HERE / name, types=TYPES))


def test_the_histories_have_every_flag_and_mention():
    seen = set().union(*(File((HERE / name).read_bytes()).seen for name in HISTORIES))
    wanted = {("flag", 1 << bit) for bit in range(8)} | {("mention", kind) for kind in range(6)}
    assert not wanted - seen
    assert any(what == "checkpoint" for what, _ in seen)


def test_the_files_of_version_1_have_every_feature_that_its_writer_used():
    seen = set().union(*(File((HERE / name).read_bytes()).seen for name in VALUES | ITEMS))
    wanted = {
        "tag": set(range(32)) - {11},
        "short": (5, 8, 9, 11, 13, 14, 15, 18),
        "code": range(23),
        "kind": ("object", "tuple", "enum", "custom", "model", "item"),
        "layout": (1, 2, 3),
        "form": (0, 0x10, 0x20, 0x30, 0x40, 0xC0),
        "width": range(9),
        "frame": "VSBNKE",
        **dict.fromkeys(("padding", "spliced", "escape", "alias", "torn"), (True,)),
    }
    assert seen == {(what, one) for what, among in wanted.items() for one in among}
