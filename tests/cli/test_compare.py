import json
import sys

import pytest
import zstandard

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


def write_runs(path, runs):
    for items in runs:
        with gx.open(path, "a", key="id") as out:
            out.write_all(items)
    return path


def history_of(path):
    return json.loads(run("compare", path, "--json").stdout)["history"]


def test_a_history_is_compared_with_the_items_that_each_run_wrote(tmp_path):
    runs = [
        [{"id": n, "text": f"{n**9:x}", "price": turn * (n % 50 == 0)} for n in ids]
        for turn, ids in enumerate([range(5000), range(5000), range(100, 4500), []])
    ]
    path = write_runs(tmp_path / "shop.gx", runs)
    texts = [
        "".join(json.dumps(item, separators=(",", ":")) + "\n" for item in items).encode()
        for items in runs
    ]
    long = zstandard.ZstdCompressionParameters.from_level(3, window_log=27, enable_ldm=True)
    stream = zstandard.ZstdCompressor(compression_params=long).compressobj()
    history = history_of(path)
    assert history == {
        "runs": 4,
        "level": 3,
        "bytes": path.stat().st_size,
        "bytes_as_files": sum(len(zstandard.compress(text, 3)) for text in texts),
        "bytes_as_stream": len(stream.compress(b"".join(texts)) + stream.flush()),
        "note": None,
    }
    *_, files, one = run("compare", path).stdout.splitlines()
    assert files.endswith(f"{history['bytes_as_files'] / history['bytes']:.2f}x smaller")
    assert one.startswith("one stream (zstd -3 --long=27)")


def test_one_run_has_no_history(feed, tmp_path):
    assert history_of(feed) is history_of(write_runs(tmp_path / "a.gx", [[{"id": 1}]])) is None


def test_a_history_of_linked_items_is_one_graph_for_each_run(tmp_path):
    items = [{"id": number} for number in range(5000)]
    for item in items:
        item["all"] = items
    history = history_of(write_runs(tmp_path / "a.gx", [items, items]))
    assert "$id/$ref" in history["note"]
    assert history["bytes"] < history["bytes_as_files"] < 2 * 20 * 5000


def test_a_history_that_json_cannot_hold_says_why(tmp_path):
    path = write_runs(tmp_path / "a.gx", [[{"id": 1, "a": {1: 1, "1": 2}}], [{"id": 1}]])
    assert history_of(path)["bytes_as_stream"] is None
    assert "JSON cannot hold run 1" in run("compare", path).stdout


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
