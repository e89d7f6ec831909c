import json
import random
from itertools import pairwise

import pytest

import graphexport as gx
from tests.report.samples import MARKUP, SEVEN_SERIAL, run, seven
from tests.support.items import Colour, Loose, Node, Slotted


@pytest.fixture
def shop(tmp_path):
    """Two runs. Nearly all bytes are in the field `link`."""
    path, brand, noise = tmp_path / "shop.gx", Slotted("acme", Colour.RED), random.Random(0)
    items = [Node(n, [brand, noise.randbytes(200)]) for n in range(100)]
    for batch in items[:80], items[60:]:
        with gx.open(path, "a", key="name") as out:
            out.write_all(batch)
    return path


def report_on(*arguments, **options):
    return json.loads(run("inspect", *arguments, "--json", **options).stdout)


def test_the_seven_node_graph(tmp_path):
    gx.dump(seven(), tmp_path / "seven.gx")
    assert run("inspect", "--serial", tmp_path / "seven.gx").stdout == SEVEN_SERIAL + "\n"
    assert report_on("-", "--serial", input=gx.dumps(seven())) == {"serial": [SEVEN_SERIAL]}


def test_serial_has_a_line_for_each_item(shop):
    assert run("inspect", shop, "--serial").stdout.splitlines()[:2] == ["1 2", "3 #2"]
    assert run("inspect", shop, "--serial", "--item", 5).stdout == "1 2\n"
    assert "no item 100" in run("inspect", shop, "--serial", "--item", 100, status=2).stderr


def test_runs_classes_and_sharing(shop):
    report = report_on(shop)
    assert (report["items"], report["key"]) == (100, "name")
    assert [(r["stored"], r["unchanged"]) for r in report["runs"]] == [(80, 0), (20, 20)]
    assert [(c["name"].split(".")[-1], c["objects"], c["fields"]) for c in report["classes"]] == [
        ("Node", 100, {"name": 100, "link": 100}),
        ("Slotted", 1, {"name": 1, "link": 1}),
        ("Colour", 1, {"RED": 1}),
    ]
    assert report["most_shared"][0] == {
        "references": 100,
        "class": "tests.support.items.Slotted",
        "path": "[0].link[0]",
        "summary": "Slotted(name='acme', link=Colour.RED)",
    }


def test_every_byte_is_accounted_for(shop):
    report = report_on(shop)
    assert sum(report["field_bytes"].values()) + report["other_bytes"] == shop.stat().st_size
    assert next(iter(report["field_bytes"])) == "link"
    assert report["field_bytes"]["link"] > 0.8 * shop.stat().st_size
    assert report["other_bytes"] > 0


def test_each_run_has_its_bytes(tmp_path):
    path, sizes = tmp_path / "shop.gx", [0]
    for changed in range(12):
        with gx.open(path, "a", key="id") as out:
            out.write_all({"id": n, "text": f"{n**9:x}", "new": n == changed} for n in range(5000))
        sizes.append(path.stat().st_size)
    report = report_on(path)
    costs = [run["bytes"] for run in report["runs"]]
    assert costs == [after - before for before, after in pairwise(sizes)]
    assert (report["pages"], report["changes"]) == (2, 13)
    lines = run("inspect", path).stdout.splitlines()
    assert lines[0] == (
        f"5,000 items, keyed by id, from 12 runs: {sizes[-1]:,} bytes in 13 changes to 2 pages"
    )
    assert lines[5].split()[3:] == ["2", "4,998", f"{costs[1]:,}", "finished"]


def test_serial_keeps_to_the_limit_on_memory(tmp_path):
    with gx.open(tmp_path / "a.gx", "w") as out:
        out.write_all({"id": number} for number in range(40_000))
    run("cat", tmp_path / "a.gx", "--max-memory", 4_000_000)
    failure = run("inspect", tmp_path / "a.gx", "--serial", "--max-memory", 4_000_000, status=1)
    assert "--max-memory" in failure.stderr


def test_a_sample_says_so(shop):
    assert "first 10 items" in run("inspect", shop, "--sample", 10).stdout
    assert report_on(shop, "--sample", 10)["classes"][0]["objects"] == 10


@pytest.mark.parametrize("value", [None, [], "text", [1, 2], {}])
def test_any_value_is_described(value):
    assert run("inspect", "-", input=gx.dumps(value)).stdout.startswith("One value")


def test_an_empty_item_file_is_described(tmp_path):
    gx.open(tmp_path / "empty.gx", "w").close()
    assert run("inspect", tmp_path / "empty.gx").stdout.startswith("0 items")


def test_text_from_the_file_cannot_steer_the_terminal():
    shared = Loose(**{MARKUP: MARKUP})
    blob = gx.dumps([{MARKUP: shared, "n": n} for n in range(1000)])
    text = run("inspect", "-", input=blob, color=True).stdout
    assert "\\x1b[31m" in text
    assert text.replace("\n", "").isprintable()


def test_damage_is_an_error_unless_the_intact_part_is_asked_for(shop):
    with gx.open(shop, "a") as out:
        out.write(Node(100))
        out.flush()
        cut = shop.read_bytes()
    shop.write_bytes(cut)
    assert "intact" in run("inspect", shop, status=1).stderr
    report = report_on(shop, "--partial")
    assert report["faults"]
    assert [run["finished"] for run in report["runs"]] == [True, True, False]
