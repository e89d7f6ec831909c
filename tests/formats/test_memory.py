"""What is held whole has a bound on its memory; what streams has none."""

import io
import os

import pytest
import zstandard

import graphexport as gx
from graphexport.formats import read_entries, read_value
from tests.support.capped import capped
from tests.support.formats import export

MILLION = 1_000_000
# A start, a million empty containers or short cells, and an end.
BOMBS = {
    "items.json": (b"[", b"{}," * MILLION, b"{}]"),
    "document.json": (b'{"a":[', b"[]," * MILLION, b"[]]}"),
    "items.jsonl": (b"", b"{}\n" * MILLION, b""),
    "line.jsonl": (b"[", b"{}," * MILLION, b"{}]"),
    "items.csv": (b"a\n", b"xy\n" * MILLION, b""),
    "items.xml": (b"<r>", b'<i a=""/>' * MILLION, b"</r>"),
    "items.msgpack": (b"", b"\x80" * MILLION, b""),
    "items.cbor": (b"\x9f", b"\xa0" * MILLION, b"\xff"),
}


def bomb(folder, name, millions=60):
    start, middle, end = BOMBS[name]
    with zstandard.open(path := folder / f"{name}.zst", "wb") as file:
        for data in [start, *[middle] * millions, end]:
            file.write(data)
    return path


def refusal(work):
    with pytest.raises(gx.LimitError) as caught:
        work()
    return caught.value.limits


@pytest.mark.parametrize("name", BOMBS)
def test_a_compressed_bomb_is_refused_before_it_is_built(tmp_path, name):
    path = bomb(tmp_path, name)
    assert capped(lambda: refusal(lambda: read_value(path))) == ("memory",)


@pytest.mark.parametrize("name", ["document.json", "line.jsonl"])
def test_so_is_one_huge_item_in_a_conversion(tmp_path, name):
    path = bomb(tmp_path, name)
    assert capped(lambda: refusal(lambda: gx.convert(path, tmp_path / "a.gx"))) == ("memory",)
    assert os.listdir(tmp_path) == [path.name]


@pytest.mark.parametrize("format", ["json", "jsonl", "csv", "xml", "msgpack", "cbor"])
def test_what_is_too_large_to_hold_still_streams(tmp_path, format):
    items = [{"name": f"item {n}", "text": "x" * 200} for n in range(100_000)]
    (path := tmp_path / f"a.{format}").write_bytes(export(items, format))
    limits = gx.Limits(memory=20 * MILLION)  # The items take 50 MB.
    assert refusal(lambda: read_value(path, limits=limits)) == ("memory",)
    assert read_value(path, limits=gx.Limits(memory=250 * MILLION)) == items
    assert sum(1 for _ in read_entries(path, limits=limits)) == len(items)
    assert gx.convert(path, io.BytesIO(), format="jsonl", limits=limits).items == len(items)


def test_cbor_nodes_that_may_be_shared_stay_counted():
    data = io.BytesIO(b"\x9f" + b"\xd8\x1c\x63abc" * MILLION + b"\xff")
    entries = read_entries(data, "cbor", limits=gx.Limits(memory=20 * MILLION))
    assert refusal(lambda: sum(1 for _ in entries)) == ("memory",)


def test_items_that_are_held_as_one_graph(tmp_path):
    with gx.open(path := tmp_path / "a.gx", "w") as out:
        out.write_all({"parts": [[n], [n]]} for n in range(100_000))

    def convert(**options):
        return gx.convert(
            path, tmp_path / "a.cbor", limits=gx.Limits(memory=30 * MILLION), **options
        )

    assert capped(lambda: refusal(convert), megabytes=100) == ("memory",)
    assert capped(lambda: convert(mode="stream").items, megabytes=100) == 100_000
