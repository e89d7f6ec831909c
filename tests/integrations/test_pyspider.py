"""The worker on pyspider's real base class, and the source on a database that pyspider wrote."""

import datetime as dt
import math
import multiprocessing
import queue
import signal
import threading

import pytest

import graphexport as gx
from graphexport.formats import read_entries

pytest.importorskip("pyspider.result", reason="pip install --no-deps pyspider")
from pyspider.database.sqlite.resultdb import ResultDB
from pyspider.result import ResultWorker

from graphexport.integrations.pyspider import GraphResultWorker


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("GRAPHEXPORT_RESULTS", str(tmp_path / "out"))
    return tmp_path / "out"


def task(number, project="shop"):
    return {"taskid": f"id{number}", "project": project, "url": f"http://shop.example/{number}"}


def test_the_file_is_complete_after_every_result(folder):
    worker, started = GraphResultWorker(resultdb=None, inqueue=None), dt.datetime.now(dt.UTC)
    assert isinstance(worker, ResultWorker)
    cyclic = {"day": dt.date(2020, 1, 2)}
    cyclic["self"] = cyclic
    for count, result in enumerate([{"a": 1}, "text", [1, (2,)], cyclic], 1):
        worker.on_result(task(count), result)
        assert len(gx.load(folder / "shop.gx")) == count
    worker.on_result(task(1), {"a": 2})
    worker.on_result(task(1, "other"), {"a": 3})
    worker.on_result(task(5), None)
    worker.on_result({"project": "shop"}, {"a": 4})
    assert gx.load(folder / "other.gx") == [{"a": 3}]
    with gx.open(folder / "shop.gx") as items:
        assert (len(items), items.get("id1")) == (4, {"a": 2})
        assert (found := items.get("id4"))["self"] is found
        entry = next(items.entries())
    assert (entry.item, entry.key, entry.source) == ("text", "id2", "http://shop.example/2")
    assert started < entry.fetched_at < dt.datetime.now(dt.UTC)


def test_runs_are_merged_with_their_keys_and_provenance(folder):
    worker = GraphResultWorker(None, None)
    worker.merge_bytes = 2000
    for number in range(300):
        worker.on_result(task(number % 200), {"number": number})
    with gx.open(folder / "shop.gx") as items:
        assert len(items.runs) < 30
        entries = list(items.entries())
    assert [entry.item["number"] for entry in entries] == list(range(100, 300))
    assert [(entry.key, entry.source) for entry in entries] == [
        (task(n % 200)["taskid"], task(n % 200)["url"]) for n in range(100, 300)
    ]
    assert sorted(times := [entry.fetched_at for entry in entries]) == times


def test_a_back_linked_result_is_one_graph_and_reruns_do_not_pile_up(folder):
    def result(number, markup):
        brand = {"name": f"brand {number}", "products": []}
        brand["products"] += ({"price": price + markup, "brand": brand} for price in range(5))
        return brand

    worker, path, sizes = GraphResultWorker(None, None), folder / "shop.gx", []
    worker.merge_bytes = 1
    for markup in range(8):
        for number in range(50):
            worker.on_result(task(number), result(number, markup * (number == 7)))
            sizes.append(path.stat().st_size)
    assert max(sizes[-100:]) < 1.2 * max(sizes[50:150])
    with gx.open(path) as items:
        assert (len(items), items.get("id7")["products"][0]["price"]) == (50, 7)
        assert all(product["brand"] is brand for brand in items for product in brand["products"])


def work(inqueue):
    worker = GraphResultWorker(resultdb=None, inqueue=inqueue)
    worker.merge_bytes = 2000
    worker.run()


def count(path):
    try:
        return len(gx.load(path, partial=True))
    except (FileNotFoundError, gx.FormatError):
        return 0


def test_several_workers_share_a_file_and_need_no_close(folder, wait_for):
    context = multiprocessing.get_context("spawn")
    inqueue = context.Queue()
    workers = [context.Process(target=work, args=[inqueue], daemon=True) for _ in range(2)]
    for worker in workers:
        worker.start()
    try:
        for number in range(600):
            inqueue.put((task(number), {"number": number}))
        wait_for(lambda: count(folder / "shop.gx") == 600)
    finally:
        workers[0].terminate()
        workers[1].kill()
    for worker in workers:
        worker.join()
    assert [worker.exitcode for worker in workers] == [-signal.SIGTERM, -signal.SIGKILL]
    assert sorted(item["number"] for item in gx.load(folder / "shop.gx")) == list(range(600))


def test_a_result_follows_one_that_a_kill_tore(folder):
    worker, path = GraphResultWorker(None, None), folder / "shop.gx"
    worker.on_result(task(1), "first")
    first = path.read_bytes()
    worker.on_result(task(2), "second")
    both = path.read_bytes()
    for size in range(len(first), len(both)):
        path.write_bytes(both[:size])
        GraphResultWorker(None, None).on_result(task(3), "third")
        assert gx.load(path) in (["first", "third"], ["first", "second", "third"])


def test_what_cannot_be_stored_goes_to_pyspiders_database(folder, tmp_path, caplog, wait_for):
    database, inqueue = ResultDB(str(tmp_path / "result.db")), queue.Queue()
    worker = GraphResultWorker(resultdb=database, inqueue=inqueue)
    (folder / "blocked.gx").symlink_to(folder / "no/such/folder")
    inqueue.put((task(1, "blocked"), {"a": 1}))
    inqueue.put((task(2), {"a": 2}))
    thread = threading.Thread(target=worker.run, daemon=True)
    thread.start()
    wait_for(lambda: count(folder / "shop.gx") == 1)
    worker.quit()
    inqueue.put((task(3), None))
    thread.join()
    assert "blocked.gx" in caplog.text
    assert database.get("blocked", "id1")["result"] == {"a": 1}
    assert database.count("shop") == 0


def test_a_projects_name_cannot_leave_the_folder(tmp_path):
    with pytest.raises(gx.ExportError, match="no name for a file"):
        GraphResultWorker(None, None).on_result(task(1, "../up"), {"a": 1})
    assert not list(tmp_path.rglob("*.gx"))


def test_a_database_of_pyspiders_converts_and_the_worker_carries_on(folder, tmp_path):
    database = ResultDB(str(tmp_path / "result.db"))
    results = [{"big": 1 << 70, "text": "☃\ud800"}, [1, None], 4.5, {"x": math.inf}]
    for number, result in enumerate(results):
        database.save(result=result, **task(number))
    entries = list(read_entries(tmp_path / "result.db"))
    assert [entry.item for entry in entries] == results
    for entry in entries:
        saved = database.get("shop", entry.key)
        assert entry.source == saved["url"]
        assert entry.fetched_at.timestamp() == pytest.approx(saved["updatetime"], abs=1e-5)

    worker = GraphResultWorker(None, None)
    gx.convert(tmp_path / "result.db", folder / "shop.gx")
    worker.on_result(task(0), "newer")
    assert gx.load(folder / "shop.gx") == [*results[1:], "newer"]


def test_a_login_stays_out_of_the_provenance(folder):
    GraphResultWorker(None, None).on_result(task(1) | {"url": "http://u:pw@shop.example/"}, 1)
    assert next(read_entries(folder / "shop.gx")).source == "http://shop.example/"


def test_a_file_with_another_key_is_not_merged(folder):
    worker = GraphResultWorker(None, None)
    worker.merge_bytes = 1
    with gx.open(folder / "shop.gx", "w", key="sku") as out:
        out.write({"sku": "mine"})
    before = (folder / "shop.gx").read_bytes()
    for number in range(20):
        worker.on_result(task(number), 1)
    assert (folder / "shop.gx").read_bytes().startswith(before)


def test_a_url_is_no_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GRAPHEXPORT_RESULTS", "memory://b/results")
    with pytest.raises(ValueError, match="memory:// URL"):
        GraphResultWorker(None, None)
    assert not list(tmp_path.iterdir())
