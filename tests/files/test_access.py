"""A file that is made from a private one is no more readable than that."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import main

COMMANDS = [
    *(f"convert in.gx out.{suffix}" for suffix in ("gx", "csv", "json.gz", "db")),
    *(f"convert in.gx out.{suffix} --append" for suffix in ("gx", "jsonl")),
    "convert in.gx out.zip --page-limit 1",
    "recover in.gx",
    "compact in.gx out.gx",
    "graph in.gx -o out.dot",
]


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    umask = os.umask(0o022)
    with gx.open("in.gx", "w", key="k") as out:
        out.write_all([{"k": 1, "b": b"x"}, {"k": 2}])
    yield
    os.umask(umask)


def modes_after(command):
    assert CliRunner().invoke(main, command.split(), catch_exceptions=False).exit_code == 0
    return {path.stat().st_mode & 0o777 for path in Path().iterdir() if path.name != "in.gx"}


@pytest.mark.parametrize(
    ("mode", "expected"), [(0o600, 0o600), (0o400, 0o600), (0o640, 0o640), (0o666, 0o644)]
)
@pytest.mark.parametrize("command", COMMANDS)
def test_a_new_file(command, mode, expected):
    os.chmod("in.gx", mode)
    assert modes_after(command) == {expected}


def test_another_group_may_not_read():
    others = [os.getegid() + 1] if os.geteuid() == 0 else {*os.getgroups()} - {os.getegid()}
    os.chown("in.gx", -1, min(others) if others else pytest.skip("the user has one group"))
    os.chmod("in.gx", 0o640)
    assert modes_after("recover in.gx") == {0o600}


def test_a_replaced_file_is_narrowed_but_not_one_that_is_appended_to():
    assert modes_after("convert in.gx out.csv") == {0o644}
    os.chmod("in.gx", 0o600)
    assert modes_after("convert in.gx out.csv --append") == {0o644}
    assert modes_after("convert in.gx out.csv") == {0o600}


@pytest.mark.parametrize("command", ["recover - out", "convert - out.gx --from gx --mode stream"])
def test_redirected_stdin(command):
    os.chmod("in.gx", 0o600)
    with open("in.gx", "rb") as stdin:
        program = [sys.executable, "-m", "graphexport", *command.split()]
        subprocess.run(program, stdin=stdin, check=True)
    assert [path.stat().st_mode & 0o777 for path in Path().glob("out*")] == [0o600]
