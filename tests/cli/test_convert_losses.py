"""A conversion loses nothing that it was not asked to."""

import os
import subprocess
import sys

import pytest
from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import main


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for price in (1, 2):
        with gx.open("shop.gx", "a", key="url") as out:
            out.write_all([{"url": name, "seller": name, "price": price} for name in "ab"])
    return tmp_path / "shop.gx"


def convert(arguments, status=0):
    result = CliRunner().invoke(main, ["convert", *arguments.split()], catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result.stderr


@pytest.mark.parametrize("target", ["shop.gx --drop-history", "old.csv", "new.gx", "new.db"])
@pytest.mark.parametrize(
    "flags",
    [
        "--where seller!=eve",
        "--where selr=null",
        "--not-null selr",
        "--unique selr",
        "--fields selr",
    ],
)
def test_a_field_that_no_item_has_is_an_error(tmp_path, target, flags):
    (tmp_path / "old.csv").write_text("a\n1\n")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert "no item has the field 'sel" in convert(f"shop.gx {target} {flags}", status=1)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_one_unknown_column_is_an_error_only_onto_the_input():
    assert "Warning" in convert("shop.gx new.gx --fields url,prise")
    assert "'prise'" in convert("shop.gx shop.gx --fields url,prise --drop-history", status=1)


def test_a_filter_may_match_nothing():
    convert("shop.gx new.gx --where seller=eve")
    assert gx.load("new.gx") == []


@pytest.mark.parametrize("target", ["shop.gx", "soft.gx", "hard.gx"])
@pytest.mark.parametrize("flags", ["--where seller=a", "--key seller", "--run 1", "--format jsonl"])
def test_losing_runs_must_be_asked_for(shop, target, flags):
    os.symlink("shop.gx", "soft.gx")
    os.link("shop.gx", "hard.gx")
    before = shop.read_bytes()
    assert "--drop-history" in convert(f"shop.gx {target} {flags}", status=2)
    assert shop.with_name(target).read_bytes() == before
    convert(f"shop.gx {target} {flags} --drop-history")
    assert shop.with_name(target).read_bytes() != before


def test_so_must_losing_what_is_damaged(shop):
    shop.write_bytes(damaged := shop.read_bytes()[:-9])
    assert "--drop-history" in convert("shop.gx shop.gx --partial", status=2)
    assert shop.read_bytes() == damaged


@pytest.mark.parametrize("flags", ["--level 19", "--run 2", "--partial"])
def test_a_copy_with_all_runs_needs_no_flag(flags):
    convert(f"shop.gx shop.gx {flags}")
    with gx.open("shop.gx", run=1) as items:
        assert [item["price"] for item in items] == [1, 1]


@pytest.mark.parametrize(
    "arguments",
    ["- shop.gx --from gx --where seller=a --mode stream < shop.gx", "shop.gx - >> shop.gx"],
)
def test_a_redirection_does_not_hide_the_input(shop, arguments):
    before = shop.read_bytes()
    command = f"{sys.executable} -m graphexport convert {arguments}"
    assert subprocess.run(command, shell=True, capture_output=True).returncode == 2
    assert shop.read_bytes() == before
