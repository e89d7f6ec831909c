import gzip
import json
import os
import shlex
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import attrs
import cbor2
import pytest
from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import main
from tests.support.formats import doubling
from tests.support.isomorphism import difference

COMMAND = [sys.executable, "-m", "graphexport", "convert"]
FEED = b'{"name":"a","price":5,"brand":{"id":1}}\n{"name":"b","price":null}\n'


@attrs.define(eq=False)
class Product:
    url: str
    brand: dict


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "feed.jsonl").write_bytes(FEED)
    return tmp_path


def convert(*arguments, status=0, input=None):
    result = CliRunner().invoke(
        main, ["convert", *map(str, arguments)], input=input, catch_exceptions=False
    )
    assert result.exit_code == status, result.stderr
    return result


def exactly(data):
    return repr(json.loads(data))


@pytest.mark.parametrize(
    "text",
    [
        '{"z":1,"a":[1.0,-0.0,true,123456789012345678901234567890,"\\ud800"],"$id":{}}',
        *["[]", "[[]]", '[{"a":1}]', "{}", "null", '"text"', "[" * 400 + "]" * 400],
    ],
    ids=lambda text: text[:9],
)
def test_a_document_comes_back(folder, text):
    (folder / "in.json").write_text(text)
    convert("in.json", "a.gx")
    assert repr(gx.load("a.gx")) == exactly(text)
    convert("a.gx", "out.json")
    assert exactly((folder / "out.json").read_bytes()) == exactly(text)


def test_json_test_suite(corpus):
    paths = sorted((corpus / "json-accept").glob("*.json"))
    assert paths
    for path in paths:
        convert(path, "a.gx")
        back = convert("a.gx", "-", "--format", "json").stdout_bytes
        assert exactly(back) == exactly(path.read_bytes()), path.name


def test_corpus_files_come_back(corpus, folder):
    for path in sorted(corpus.glob("*.gz")):
        convert(path, "a.gx")
        convert("a.gx", path.stem)
        split = bytes.splitlines if "jsonl" in path.name else lambda data: [data]
        back, original = (folder / path.stem).read_bytes(), gzip.decompress(path.read_bytes())
        assert [*map(exactly, split(back))] == [*map(exactly, split(original))], path.name


def test_pipes():
    packed = convert("-", "-", "--format", "gx", input=FEED).stdout_bytes
    assert convert("-", "-", "--from", "gx", input=packed).stdout_bytes == FEED


def test_append_by_key_stores_only_what_changed():
    convert("feed.jsonl", "a.gx", "--append", "--key", "name")
    convert("-", "a.gx", "--append", "--key", "name", input=FEED.replace(b"null", b"7"))
    with gx.open("a.gx") as items:
        assert [item["price"] for item in items] == [5, 7]
        assert [(run.stored, run.unchanged) for run in items.runs] == [(2, 0), (1, 1)]
    assert convert("a.gx", "-", "--run", "1").stdout_bytes == FEED
    assert "missing" in convert("-", "a.gx", "--append", input=b"{}", status=1).stderr
    assert "price" in convert("feed.jsonl", "a.gx", "--append", "--key", "price", status=1).stderr


@pytest.mark.parametrize("flags", [[], ["--append"], ["--not-null", "url"], ["--key", "url"]])
def test_gx_to_gx_loses_nothing(flags):
    brand = {"name": "b"}
    brand["self"] = brand
    products = [Product("u1", brand), Product("u2", brand)]
    with gx.open("a.gx", "w", key="url") as out:
        for product in products:
            out.write(product, source=f"https://a.test/{product.url}", fetched_at=1.5)
    convert("a.gx", "b.gx", *flags)
    with gx.open("b.gx", types=[Product]) as items:
        assert not difference(products, list(items))
        assert items.get("u2").url == "u2"
        assert [entry[1:4] for entry in items.entries()] == [
            (url, f"https://a.test/{url}", 1.5) for url in ("u1", "u2")
        ]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("key", ["url", lambda product: product.url])
@pytest.mark.parametrize("flags", [["--append"], ["--not-null", "url"]])
def test_a_dense_graph_is_not_written_item_by_item(key, flags):
    brand = {"products": []}
    brand["products"] += [Product(f"u{n}", brand) for n in range(1100)]
    with gx.open("a.gx", "w", key=key) as out:
        out.write_all(brand["products"])
    assert convert("a.gx", "b.gx", *flags).stderr == ""
    with gx.open("b.gx", types=[Product]) as items:
        assert not difference(list(brand["products"]), list(items))
        assert items.get("u1099").url == "u1099"


def test_a_new_key_replaces_the_old_one():
    convert("feed.jsonl", "a.gx", "--key", "name")
    assert "missing" in convert("a.gx", "b.gx", "--key", "price", status=1).stderr
    with gx.open("b.gx") as items:
        assert [entry.key for entry in items.entries()] == [5]


def test_sharing_across_items_reaches_cbor_and_refs(folder):
    brand = {"products": []}
    brand["products"] += [{"brand": brand}, {"brand": brand}]
    with gx.open("a.gx", "w") as out:
        out.write_all(brand["products"])
    assert "--refs" in convert("a.gx", "a.json", status=1).stderr
    assert not (folder / "a.json").exists()
    convert("a.gx", "a.json", "--refs")
    convert("a.json", "a.cbor", "--refs")
    convert("a.cbor", "b.gx")
    for items in (cbor2.loads((folder / "a.cbor").read_bytes()), gx.load("b.gx")):
        assert items[0]["brand"] is items[1]["brand"]
        assert items[0]["brand"]["products"][1] is items[1]


@pytest.mark.parametrize(("hub", "flags"), [(doubling(9), []), (["x" * 50_000], ["--refs"])])
def test_sharing_across_items_cannot_fill_the_disk(folder, hub, flags):
    gx.dump([hub] * 10_000, "a.gx")
    result = convert("a.gx", "a.jsonl", *flags, "--max-expansion", "64", status=1)
    assert "--max-expansion" in result.stderr
    piped = (folder / "a.gx").read_bytes()
    convert("-", "a.jsonl", *flags, "--from", "gx", "--max-expansion", "64", input=piped, status=1)
    assert not (folder / "a.jsonl").exists()


def test_selection_flags():
    flags = ["--format", "csv", "--separator", "tab", "--line-separator", "lf"]
    result = convert("feed.jsonl", "-", *flags, "--fields", "brand.id=b,name", "--where", "price=5")
    assert result.stdout == "b\tname\n1\ta\n"


def test_sqlite():
    for _ in range(2):
        convert("feed.jsonl", "sqlite:///shop.db", "--table", "products", "--key", "name")
    with closing(sqlite3.connect("shop.db")) as database:
        rows = database.execute("SELECT * FROM products").fetchall()
    assert rows == [("a", 5, '{"id":1}'), ("b", None, None)]


@pytest.mark.parametrize(
    "target", ["a.gx", "a.jsonl", "a.jsonl.gz", "a.json", "a.csv", "a.xml", "a.cbor", "a.zip"]
)
def test_broken_input_leaves_the_output_as_it_was(folder, target):
    (folder / "bad.jsonl").write_bytes(FEED * 5000 + b'{"name":')
    for flags in ([], ["--mode", "stream"]):
        assert "bad.jsonl: line 10001" in convert("bad.jsonl", target, *flags, status=1).stderr
        assert sorted(os.listdir()) == ["bad.jsonl", "feed.jsonl"]
    convert("feed.jsonl", target)
    before = (folder / target).read_bytes()
    for flags in ([], ["--append"]):
        convert("bad.jsonl", target, *flags, status=1)
        assert (folder / target).read_bytes() == before
    assert len(os.listdir()) == 3


def test_bad_items_and_skipped_lines_are_reported(folder):
    arguments = ["-", "a.json", "--skip-bad-input", "--json"]
    report = json.loads(convert(*arguments, input=b"1\nNaN\n{\n2\n", status=1).stdout)
    assert (report["items"], report["failed"], len(report["errors"])) == (2, 2, 2)
    assert json.loads((folder / "a.json").read_text()) == [1, 2]


def test_a_file_converts_onto_itself(folder):
    convert("feed.jsonl", "feed.jsonl", "--fields", "name")
    assert (folder / "feed.jsonl").read_text() == '{"name":"a"}\n{"name":"b"}\n'
    (folder / "feed.jsonl").write_text("1\nNaN\n")
    convert("feed.jsonl", "feed.jsonl", status=1)
    assert (folder / "feed.jsonl").read_text() == "1\nNaN\n"


def test_what_was_streamed_from_a_pipe_outlasts_a_fault(folder):
    convert("-", "a.json", "--mode", "stream", input=b"1\n2\n{", status=1)
    assert json.loads((folder / "a.json").read_text()) == [1, 2]


@pytest.mark.parametrize(
    "arguments",
    [
        ["missing\x1b[2J.jsonl", "a.gx"],
        ["feed.jsonl", "a.unknown"],
        ["feed.jsonl", "no/folder.csv"],
        ["feed.jsonl", "a.json", "--table", "t"],
        ["feed.jsonl", "a.csv", "--separator", "ab"],
        ["feed.jsonl", "a.csv", "--where", "x"],
        ["feed.jsonl", "a.json", "--option", "indent=x"],
        ["feed.jsonl", "a.json", "--option", "on_error=x"],
        ["feed.jsonl", "sqlite:///a.db"],
        ["feed.jsonl", "feed.jsonl", "--append"],
    ],
)
def test_wrong_calls(arguments):
    result = convert(*arguments, status=2)
    assert "Error: " in result.stderr
    assert "\x1b" not in result.stderr
    assert os.listdir() == ["feed.jsonl"]


def test_stdout_may_follow_a_scripts_output_but_not_an_earlier_run(folder):
    command = shlex.join([*COMMAND, "feed.jsonl", "-", "--to", "json"])
    subprocess.run(f"(echo title; {command}) > out", shell=True, check=True)
    before = (folder / "out").read_text()
    assert before.startswith("title\n[")
    assert subprocess.run(f"{command} >> out", shell=True, capture_output=True).returncode == 1
    assert (folder / "out").read_text() == before


def test_a_broken_pipe_is_quiet(folder):
    (folder / "big.jsonl").write_bytes(FEED * 50_000)
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, "big.jsonl", "-"], stdout=pipe, stderr=pipe) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_is_quiet_and_leaves_nothing(number):
    pipe = subprocess.PIPE
    with subprocess.Popen([*COMMAND, "-", "a.json"], stdin=pipe, stderr=pipe) as process:
        process.stdin.write(FEED * 20_000)  # More than a pipe holds, so it is being read.
        process.send_signal(number)
        assert process.stderr.read() == b""
    assert process.returncode == 128 + number
    assert os.listdir() == ["feed.jsonl"]


def on_terminal(*arguments, stream):
    reading, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([*COMMAND, *arguments], env=environment, check=True, **{stream: terminal})
    try:
        return os.read(reading, 1 << 16)
    finally:
        os.close(reading), os.close(terminal)


def test_a_terminal_gets_a_progress_bar_and_no_control_characters(folder):
    assert b"2 items" in on_terminal("feed.jsonl", "a.csv", stream="stderr")
    (folder / "odd.jsonl").write_text('{"a":"\\u001b[2J\\u009b"}')
    assert rb"\u001b[2J\u009b" in on_terminal("odd.jsonl", "-", "--to", "csv", stream="stdout")
