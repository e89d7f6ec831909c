import gzip
import json
import os
import pickle
import subprocess
import sys
import time
from pathlib import Path

import cbor2
import msgpack
import pytest
import zstandard

import graphexport as gx
from graphexport.report.compare.isolation import PeerError, isolated, step
from tests.report.samples import seven
from tests.support.items import Colour, Model, Node

ROWS = [{"url": f"https://shop.example/{n}", "name": "é", "price": n / 4} for n in range(300)]
needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="peers run in this process")


def verdicts(value):
    return {row.format: row.verdict for row in gx.compare(value).rows if not row.compression}


def test_sizes_are_those_of_the_libraries():
    comparison = gx.compare(ROWS, level=5)
    text = json.dumps(ROWS, separators=(",", ":"), ensure_ascii=False).encode()
    plain = {
        "JSON": text,
        "msgpack": msgpack.packb(ROWS),
        "CBOR": cbor2.dumps(ROWS, value_sharing=True, string_referencing=True),
        "pickle": pickle.dumps(ROWS, 5),
    }
    expected = {
        "graphexport": gx.dumps(ROWS, 0),
        "graphexport + zstd": gx.dumps(ROWS, 5),
        "JSON + gzip": gzip.compress(text, 6),
        **plain,
        **{f"{name} + zstd": zstandard.compress(data, 5) for name, data in plain.items()},
    }
    assert {row.name: row.bytes for row in comparison.rows} == {
        name: len(data) for name, data in expected.items()
    }
    for row in comparison.rows:
        assert row.gives_graph_back
        assert row.times_smaller == len(text) / row.bytes
        assert min(row.export_seconds, row.import_seconds) > 0


def test_trees_lose_sharing():
    shared = ["tag"]
    assert verdicts([shared, shared]) == {
        "graphexport": "yes",
        "JSON": "no: loses sharing",
        "msgpack": "no: loses sharing",
        "CBOR": "yes",
        "pickle": "yes",
    }


def test_a_cycle_makes_json_use_refs_and_msgpack_give_a_reason():
    comparison = gx.compare(seven())
    assert "$id/$ref" in str(comparison)
    assert comparison.row("JSON").lost == comparison.row("CBOR").lost == ("types",)
    assert "cycle" in comparison.row("msgpack", "zstd").failure
    assert comparison.row("graphexport", "zstd").gives_graph_back


def test_classes_are_found_wherever_they_are():
    model = Model(name={Colour.RED: 1})
    model._secret = Node("private")
    assert verdicts(model)["graphexport"] == "yes"


def test_records_are_compared_too():
    found = verdicts(gx.loads(gx.dumps(seven()), unknown="record"))
    assert found["graphexport"] == found["pickle"] == "yes"


def test_odd_values_get_a_verdict_from_everyone():
    found = verdicts([float("nan"), 2**70, "\ud800", {(1, 2): {3}}])
    assert [name for name, verdict in found.items() if verdict == "yes"] == [
        "graphexport",
        "pickle",
    ]


def test_a_graph_that_unfolds_without_end_is_no_trouble():
    top = []
    for _ in range(60):
        top = [top, top]
    found = verdicts(top)
    assert "shared nodes" in found.pop("msgpack")
    assert set(found.values()) == {"yes"}


def test_a_deep_graph_is_no_trouble():
    chain = []
    for _ in range(5000):
        chain = [chain]
    found = verdicts(chain)
    assert found["graphexport"] == found["JSON"] == "yes"
    assert "deep" in found["msgpack"]


def test_our_losses_are_shown():
    text = str(gx.compare(1, level=0))
    assert "larger than JSON" in text
    assert "Smaller than it: JSON, msgpack" in text


def test_what_cannot_be_exported_is_an_error():
    with pytest.raises(gx.ExportError, match=r"\[0\]"):
        gx.compare([object()])


@needs_fork
def test_a_crash_is_a_reason():
    with pytest.raises(PeerError, match="crashed"):
        isolated(lambda: os._exit(9), 10)


@needs_fork
def test_a_hang_is_a_reason():
    with pytest.raises(PeerError, match="not finished"):
        isolated(lambda: time.sleep(60), 0.05)


@needs_fork
def test_a_slow_step_is_a_reason_and_what_lies_between_steps_is_not():
    with pytest.raises(PeerError, match="not finished after 0 s"):
        isolated(lambda: step(time.sleep, 600), 500, 0.05)
    assert isolated(lambda: (step(abs, -1), time.sleep(1.2)), 500, 1) == (1, None)


def test_the_demo_runs(tmp_path):
    demo = [sys.executable, Path(__file__).parents[2] / "examples" / "demo.py"]
    shop = subprocess.check_output(demo, text=True)
    assert "shared among them: 5" in shop
    assert "True" in shop
    (tmp_path / "feed.jsonl").write_text('{"a": 1}\n')
    assert "JSON + gzip" in subprocess.check_output([*demo, tmp_path / "feed.jsonl"], text=True)
