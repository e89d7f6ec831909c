"""cat, verify, recover, compact and diff."""

import json
import subprocess
import sys
from dataclasses import make_dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import COMMANDS, main
from tests.support.isomorphism import assert_isomorphic
from tests.support.item_files import NOON, flipped, frames_of, killed_run, page, write_run
from tests.support.items import TYPES, Model, Node

URL = [page(n)["url"] for n in range(5)]


def run(*arguments, status=0, stdin=None):
    result = CliRunner().invoke(main, arguments, input=stdin, catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def lines(*arguments, **options):
    return [json.loads(line) for line in run(*arguments, **options).stdout.splitlines()]


def report(*arguments, **options):
    return json.loads(run(*arguments, "--json", **options).stdout)


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_run("shop.gx", [page(1), page(2)], [page(3)], key="url")
    with gx.open("shop.gx", "a") as out:
        for item in (page(4), page(3), page(1, 1)):
            out.write(item, "list", NOON)
    return Path("shop.gx")


CURRENT = [page(1, 1), page(2), page(3), page(4)]


@pytest.mark.parametrize("command", ["cat", "verify", "recover", "compact", "diff"])
def test_help_and_wrong_input(command):
    assert f"  graphexport {command} " in run(command, "--help").stdout
    assert "nothing.gx" in run(command, "nothing.gx", status=2).stderr
    Path("text.gx").write_text("[1, 2]")
    assert "not a graphexport file" in run(command, "text.gx", status=1).stderr
    assert sorted(file.name for file in Path().iterdir()) == ["shop.gx", "text.gx"]


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], CURRENT),
        (["--range", "1:3"], CURRENT[1:3]),
        (["--range", "-1"], CURRENT[-1:]),
        (["--range", "9:"], []),
        (["--key", URL[1], "--key", URL[2]], [page(1, 1), page(2)]),
        (["--run", "1", "--fields", "price"], [{"price": 10}, {"price": 20}, {"price": 30}]),
    ],
)
def test_cat(shop, options, expected):
    assert lines("cat", "shop.gx", *options) == expected
    assert lines("cat", "-", *options, stdin=shop.read_bytes()) == expected


def test_cat_gives_provenance():
    for options in (["--key", URL[3]], ["--range", "2"]):
        (line,) = lines("cat", "shop.gx", "--provenance", *options)
        assert {"list", 2, NOON.isoformat(), 30} <= set(line.values())


def test_cat_finds_a_number_and_names_a_missing_key():
    write_run("ids.gx", [Node(7, "seven")], key="name")
    assert lines("cat", "ids.gx", "--key", "7") == [{"name": 7, "link": "seven"}]
    assert "no item has the key 8" in run("cat", "ids.gx", "--key", "8", status=1).stderr
    run("cat", "ids.gx", "--range", "1-2", status=2)


def test_cat_points_to_refs_for_a_cycle():
    node = Node("a")
    node.link = node
    write_run("cycle.gx", [node])
    assert "--refs" in run("cat", "cycle.gx", status=1).stderr
    assert lines("cat", "cycle.gx", "--refs") == [{"$id": "1", "name": "a", "link": {"$ref": "1"}}]


def test_cat_is_quiet_under_head():
    write_run("long.gx", map(page, range(50_000)))
    script = f"'{sys.executable}' -m graphexport cat long.gx | head -1"
    result = subprocess.run(script, shell=True, capture_output=True, check=True)
    assert (json.loads(result.stdout), result.stderr) == (page(0), b"")


def test_verify_and_recover(shop):
    assert run("verify", "shop.gx").stdout == "shop.gx: ok, 4 items in 2 runs\n"
    assert [one["unchanged"] for one in report("verify", "shop.gx")["runs"]] == [0, 1]
    before, intact = shop.read_bytes(), list(gx.open(shop).entries())
    write_run(shop, [page(5)], [page(2, 1)])
    frame = frames_of(shop.read_bytes())[len(frames_of(before))]
    shop.write_bytes(bad := flipped(shop.read_bytes(), frame.end - 9))
    found = report("verify", "shop.gx", status=1)
    assert (found["ok"], found["items"]) == (False, 4)
    assert f"at byte {frame.offset + 4}" in found["faults"][0]
    for command in ("cat", "compact", "diff"):
        assert "4 items are intact" in run(command, "shop.gx", status=1).stderr
    # The last change is sound, but it builds on the damaged one.
    assert lines("cat", "shop.gx", "--partial") == CURRENT

    run("recover", "shop.gx", "shop.gx", status=2)
    assert report("recover", "shop.gx")["items"] == 4
    run("recover", "shop.gx", status=2)
    assert list(gx.open("shop.recovered.gx").entries()) == intact
    assert shop.read_bytes() == bad


@pytest.mark.parametrize("name", ["shop.gx", "shop.gx.partial"])
def test_recover_reads_an_interrupted_replacement(name):
    Path("shop.gx.partial").write_bytes(killed_run([page(7)], [page(8)])[:-1])
    assert "shop.gx.partial" in run("recover", name, "saved.gx").stdout
    assert gx.load("saved.gx") == [page(7)]


def test_compact_keeps_entries_and_every_run():
    before = list(gx.open("shop.gx").entries())
    assert report("compact", "shop.gx", "--level", "19")["runs"] == 2
    with gx.open("shop.gx") as reader:
        assert list(reader.entries()) == before
        assert [(one.stored, one.unchanged) for one in reader.runs] == [(3, 0), (2, 1)]
    assert lines("cat", "shop.gx", "--run", "1") == [page(1), page(2), page(3)]
    with gx.open("shop.gx", "a"):
        assert "another writer" in run("compact", "shop.gx", status=1).stderr


@pytest.mark.parametrize("command", ["compact", "recover"])
def test_classes_and_sharing_survive(command):
    brand = Model(name="brand", extra=1)
    nodes = [Node(n, brand) for n in range(3)]
    brand.link = nodes[0]
    write_run("nodes.gx", *([node] for node in nodes), key=lambda node: (node.name, "x"))
    gx.dump({"all": nodes}, "value.gx")
    run(command, "nodes.gx", "out.gx")
    assert_isomorphic(nodes, gx.load("out.gx", TYPES))
    assert (2, "x") in gx.open("out.gx")
    assert_isomorphic({"all": nodes}, gx.loads(run(command, "value.gx", "-").stdout_bytes, TYPES))


def test_diff_of_two_runs():
    assert run("diff", "shop.gx").stdout.splitlines() == [
        f"+ {URL[4]}",
        f"~ {URL[1]}: price",
        f"- {URL[2]}",
        "1 added, 1 changed, 1 not seen, 1 unchanged",
    ]
    write_run("shop.gx", [page(2)])
    found = report("diff", "shop.gx", "--runs", "2", "3")
    assert found == {
        "added": [],
        "changed": [],
        "not_seen": [URL[n] for n in (1, 3, 4)],
        "unchanged": 1,
    }
    assert "no run 9" in run("diff", "shop.gx", "--runs", "1", "9", status=1).stderr


def test_diff_of_files_and_runs_without_keys():
    write_run("plain.gx", [page(3, 9), page(2), page(3), page(0)])
    found = report("diff", "shop.gx", "plain.gx")
    assert found == {"added": [URL[0]], "changed": [], "not_seen": [URL[1], URL[4]], "unchanged": 2}
    write_run("plain.gx", [page(3), page(2, 1)])
    found = report("diff", "plain.gx", "--key", "url")
    assert found["changed"] == [{"key": URL[2], "paths": ["price"]}]
    assert (found["not_seen"], found["unchanged"]) == ([URL[0]], 1)


def test_diff_may_go_back_in_time():
    found = report("diff", "shop.gx", "--runs", "2", "1")
    assert found["changed"] == [{"key": URL[1], "paths": ["price"]}]
    assert (found["added"], found["not_seen"]) == ([], [URL[4]])


def cycle(name):
    node = Node(name)
    node.link = [node]
    return node


@pytest.mark.parametrize(
    ("old", "new", "paths"),
    [
        (Node(1, {"tags": [1, 2]}), Node(1, {"tags": [1, 3, 4]}), ["link.tags[1]", "link.tags[2]"]),
        ({"a": 1, "b": 0.0}, {"a": True, "b": -0.0}, ["a", "b"]),
        ({"a": 1}, {"b": 1}, ["a", "b"]),
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, ["(item)"]),
        ({"a": [[]] * 2}, {"a": [[], []]}, ["a[1]"]),
        ({"a": {1, 2}, "b": float("nan")}, {"a": {1, 3}, "b": float("nan")}, ["a"]),
        ({1.5: "x"}, {1.5: "y"}, ["[1.5]"]),
        (Node(1), Model(name=1), ["(item)", "_secret"]),
        (make_dataclass("P", "a")(1), make_dataclass("P", "ab")(1, 2), ["b"]),
        (make_dataclass("P", "ab")(1, 2), make_dataclass("P", "ba")(2, 1), ["(item)"]),
        ({Node("a", 1), Node("b", 1)}, {Node("a", 1), Node("b", 2)}, ["[1].link"]),
        (cycle("a"), cycle("b"), ["name"]),
    ],
)
def test_diff_names_the_fields(old, new, paths):
    write_run("old.gx", [old])
    write_run("new.gx", [new])
    (change,) = report("diff", "old.gx", "new.gx")["changed"]
    assert change["paths"] == paths


def test_diff_keeps_keys_from_steering_the_terminal():
    write_run("shop.gx", [{"url": "\x1b[2J"}])
    assert "+ \\x1b[2J" in run("diff", "shop.gx").stdout


def test_a_killed_run_is_explained_in_the_terms_of_the_shell(shop):
    write_run("other.gx", [page(1)], key="url")
    with gx.open(shop, "a") as out:
        out.write(page(9))
        out.flush()
        Path("cut.gx").write_bytes(shop.read_bytes())
    message = run("diff", "other.gx", "cut.gx", status=1).stderr
    assert message.startswith("Error: cut.gx: ") and "5 items are intact" in message
    assert "--partial" in message and "partial=True" not in message
    assert lines("convert", "cut.gx", "-", "--partial") == [*CURRENT, page(9)]
    run("recover", "cut.gx", "saved.gx")
    assert "run 3 did not finish" in run("diff", "saved.gx").stderr
    assert not run("diff", "shop.gx").stderr


@pytest.mark.parametrize("command", COMMANDS)
def test_help_has_an_example(command):
    assert f"  graphexport {command} " in run(command, "--help").stdout.partition("Example")[2]


@pytest.mark.parametrize("value", ["0", "many", str(2**63)])
def test_a_limit_out_of_range_is_a_wrong_call(value):
    assert "--max-values" in run("cat", "shop.gx", "--max-values", value, status=2).stderr
