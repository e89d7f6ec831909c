"""Whatever a forked child does, the parent's export is the same as without it."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import uuid
import zipfile
from contextlib import closing

import pytest
import sqlalchemy

import graphexport as gx
from graphexport.formats import read_value

NAMES = ["a.jsonl", "a.json.gz", "a.csv", "a.xml.zst", "a.cbor", "a.gx", "a.gx.xz", "a.zip", "a.db"]
START = """
import gc, multiprocessing, os, sys, warnings
import graphexport as gx
from graphexport.formats import open_exporter

# From 3.12 on, Python warns of any fork beside a thread, such as a writer's flush timer.
warnings.filterwarnings("ignore", "This process .* is multi-threaded", DeprecationWarning)

def fork(work):
    if not (child := os.fork()):
        work()
        sys.exit()
    assert os.waitpid(child, 0)[1] == 0

def items(start):
    return [{"n": str(n), "data": b"x"} for n in range(start, start + 1000)]

target, options = sys.argv[1], eval(sys.argv[2])
"""


def run(script, target, **options):
    if str(target).endswith(".db"):
        options |= {"table": "t", "key": "n"}
    if str(target).endswith(".zip"):
        options.setdefault("page_limit", 700)
    command = [sys.executable, "-c", START + script, str(target), repr(options)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def numbers(path):
    if path.suffix == ".db":
        with closing(sqlite3.connect(path)) as database:
            assert database.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return [int(n) for (n,) in database.execute("SELECT n FROM t ORDER BY rowid")]
    if path.suffix == ".zip":
        found = []
        for page in [path, *sorted(path.parent.glob("a-*.zip"))]:
            with zipfile.ZipFile(page) as archive:
                assert archive.testzip() is None
                found += archive.read("manifest.jsonl").splitlines()
        return [int(json.loads(line)["n"]) for line in found]
    return [int(item["n"]) for item in read_value(path)]


EXITS = """
with open_exporter(target, **options) as exporter:
    exporter.export_items(items(0))
    exporter.export_item({"n": "1000"})
    fork(gc.collect)
    exporter.export_items(items(1001))
"""


@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_a_child_that_exits_changes_nothing(tmp_path, name, atomic):
    for _ in range(2):  # A new file, and then over an old one.
        run(EXITS, tmp_path / name, atomic=atomic)
        assert numbers(tmp_path / name) == list(range(2001))
        assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize("name", ["a.json", "a.csv", "a.gx", "a.zip"])
def test_a_child_has_nothing_of_ours_to_flush_into_a_handle(tmp_path, name):
    script = EXITS.replace("with open", "target = open(target, 'wb')\nwith open")
    run(script, tmp_path / name, **({"page_limit": 9999} if name == "a.zip" else {}))
    assert numbers(tmp_path / name) == list(range(2001))


def test_a_child_does_not_repeat_a_dump(tmp_path):
    script = "with open(target, 'wb') as file:\n gx.dump([1], file)\n fork(int)"
    run(script, tmp_path / "a.gx")
    assert (tmp_path / "a.gx").read_bytes() == gx.dumps([1])


def test_a_child_leaves_a_draft_and_its_lock_alone(tmp_path):
    script = """
from graphexport.files.replace import replacing
with replacing(target) as file:
    file.write(b"new")
    fork(int)
    try:
        gx.dump(1, target)
    except gx.StoreError:
        print("locked")
"""
    assert run(script, tmp_path / "a") == "locked\n"
    assert (tmp_path / "a").read_bytes() == b"new"


@pytest.mark.parametrize("name", NAMES)
def test_every_use_in_a_pool_is_an_error(tmp_path, name):
    script = """
def use(call):
    try:
        eval("exporter." + call)
    except gx.StoreError as error:
        return "parent process" in str(error)

calls = ["export_item({'n': '5'})", "export_items(items(5))", "export_entries([])", "flush()",
         "export_document({'n': '5'})", "finish_exporting()", "start_exporting()", "file"]
with open_exporter(target, **options) as exporter:
    exporter.export_items(items(0))
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.map(use, calls) == [True] * len(calls)
"""
    run(script, tmp_path / name)
    assert numbers(tmp_path / name) == list(range(1000))


ORPHAN = """
exporter = open_exporter(target, **options)
exporter.export_items(items(0))
started, starting = os.pipe()
if child := os.fork():
    os.read(started, 1)
    print(child, flush=True)
else:
    os.write(starting, b".")
    os.closerange(1, 3)
    __import__("time").sleep(100)
os._exit(0)
"""


@pytest.mark.parametrize("name", ["a.jsonl", "a.gx"])
def test_a_child_keeps_no_lock_after_its_parent(tmp_path, name):
    child = int(run(ORPHAN, tmp_path / name))
    try:
        gx.dump([1], tmp_path / name)
    finally:
        os.kill(child, signal.SIGKILL)
    assert gx.load(tmp_path / name) == [1]


def test_a_child_neither_ends_nor_prolongs_a_postgresql_transaction():
    url = os.environ.get("GRAPHEXPORT_TEST_POSTGRES") or pytest.skip("it needs PostgreSQL")
    options = {"table": f"t{uuid.uuid4().hex}", "key": "n", "atomic": True}
    run(EXITS, url, **options)
    child = int(run(ORPHAN, url, **options))
    engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    try:
        with engine.begin() as connection:
            execute = connection.exec_driver_sql
            assert execute(f"SELECT count(*) FROM {options['table']}").scalar() == 2001
            execute("SET lock_timeout = '20s'")
            execute(f"DROP TABLE {options['table']}")
    finally:
        os.kill(child, signal.SIGKILL)
        engine.dispose()
