import json
import sys

import pytest

import graphexport as gx
from tests.report.samples import run, seven, svg_texts


@pytest.fixture
def feed(tmp_path):
    path = tmp_path / "$feed$.jsonl"
    path.write_text("".join(f'{{"id":{n},"name":"item {n}"}}\n' for n in range(200)))
    return path


def test_the_table_has_a_row_for_each_format(feed):
    rows = run("compare", feed).stdout.split("\n\n")[0].splitlines()[2:]
    names = ["graphexport", "JSON", "msgpack", "CBOR", "pickle"]
    assert [row.split("  ")[0] for row in rows] == [
        *names,
        *(f"{name} + zstd" for name in names),
        "JSON + gzip",
    ]
    assert all(row.endswith("yes") for row in rows)


def test_json_report_from_a_pipe(feed):
    report = json.loads(run("compare", "-", "--json", "--level", 9, input=feed.read_text()).stdout)
    assert report["level"] == 9
    assert report["rows"][1]["bytes"] == feed.stat().st_size + 1


def test_a_gx_file_is_compared_without_its_classes(tmp_path):
    gx.dump(seven(), tmp_path / "seven.gx")
    assert "$id/$ref" in run("compare", tmp_path / "seven.gx").stdout


def test_plots(feed, tmp_path):
    matplotlib = pytest.importorskip("matplotlib")
    run("compare", feed, "--plot", tmp_path / "sizes.PNG", "--level", 0)
    assert (tmp_path / "sizes.PNG").read_bytes().startswith(b"\x89PNG")
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        run("compare", feed, "--plot", tmp_path / "sizes.svg")
    texts = svg_texts((tmp_path / "sizes.svg").read_bytes())
    assert {"$feed$.jsonl", "pickle + zstd", "Import time"} <= set(texts)


def test_a_plot_that_cannot_be_made_is_refused_before_the_work(monkeypatch):
    assert ".svg or .png" in run("compare", "none.json", "--plot", "a.gif", status=2).stderr
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert (
        "pip install matplotlib" in run("compare", "none.json", "--plot", "a.svg", status=2).stderr
    )


def test_bad_input_names_its_place(feed):
    feed.write_text('{"a": 1}\n{"a": \n')
    assert "line 2" in run("compare", feed, status=1).stderr
    run("compare", feed.with_suffix(".unknown"), status=2)
    run("compare", feed.with_name("missing.json"), status=2)
