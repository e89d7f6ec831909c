"""Real crawls, through qCrawl's command line."""

import csv
import datetime as dt
import json
import signal
import sqlite3
from contextlib import closing

import pytest

import graphexport as gx


@pytest.fixture
def crawl(python, tmp_path):
    def run(status=0, **settings):
        flags = [part for pair in settings.items() for part in ("-s", "{}={}".format(*pair))]
        command = ["-c", "from qcrawl.cli import main; main()", "--log-file", "log.txt"]
        spider = "tests.integrations.qcrawl_shop:ShopSpider"
        done = python(tmp_path, *command, spider, *flags, status=status)
        done.log += (tmp_path / "log.txt").read_text()
        return done

    return run


def test_the_default_is_an_item_file_with_provenance(crawl, tmp_path, site):
    started = dt.datetime.now(dt.UTC)
    done = crawl()
    assert "ERROR" not in done.log
    assert len(done.stdout.splitlines()) == 6  # qCrawl's own export still gets the items.
    with gx.open(tmp_path / "shop.gx") as items:
        entries = sorted(items.entries(), key=lambda entry: entry.item["number"])
    assert [entry.item["url"] for entry in entries] == [f"{site}{n}" for n in range(6)]
    for number, entry in enumerate(entries):
        url = entry.item["url"]
        assert entry.source == ({"page": url, "number": number} if number % 2 else url)
        assert started < entry.fetched_at < dt.datetime.now(dt.UTC)
        assert entry.item["brand"] is entries[0].item["brand"]


def test_cycles_keys_and_a_bad_item(crawl, tmp_path, site):
    for _ in range(2):
        done = crawl(shape="cyclic", GRAPHEXPORT_KEY="url", GRAPHEXPORT_ONLY="true")
    assert f"Left out an item from {site}5: at [" in done.log
    with gx.open(tmp_path / "shop.gx") as items:
        assert [(run.stored, run.unchanged) for run in items.runs] == [(5, 0), (0, 5)]
        item = items.get(f"{site}2")
        assert item["variants"][0]["of"] is item


def test_back_linked_items_are_one_graph_and_a_rerun_stores_the_new_price(crawl, tmp_path):
    path, sizes = tmp_path / "shop.gx", []
    settings = {"shape": "catalogue", "GRAPHEXPORT_KEY": "url", "GRAPHEXPORT_ONLY": "true"}
    for markup in 0, 10:
        assert "ERROR" not in crawl(count=3000, markup=markup, **settings).log
        sizes.append(path.stat().st_size)
        products = gx.load(path)
        assert (len(products), products[7]["price"]) == (3000, 7 + markup)
        for number in range(3):
            listed = products[number]["brand"]["products"]
            assert list(map(id, listed)) == list(map(id, products[number::3]))
    assert sizes[0] < 30 * 3000
    assert sizes[1] - sizes[0] < 600
    with gx.open(path) as items:
        assert [(run.stored, run.unchanged) for run in items.runs] == [(3000, 0), (1, 2999)]


def test_another_format_with_provenance_columns(crawl, tmp_path):
    options = json.dumps({"provenance": True})
    done = crawl(GRAPHEXPORT_PATH="out/a.csv", GRAPHEXPORT_OPTIONS=options, GRAPHEXPORT_ONLY="true")
    assert done.stdout == b""
    with open(tmp_path / "out/a.csv", newline="") as file:
        rows = sorted(csv.DictReader(file), key=lambda row: row["number"])
    assert [row["_source.number"] for row in rows] == ["", "1", "", "3", "", "5"]
    assert {row["brand.name"] for row in rows} == {"Acme"}


def test_a_database(crawl, tmp_path):
    options = json.dumps({"table": "items"})
    crawl(GRAPHEXPORT_PATH="a.db", GRAPHEXPORT_KEY="url", GRAPHEXPORT_OPTIONS=options)
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        assert database.execute("SELECT count(*), sum(number) FROM items").fetchone() == (6, 15)


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, -15)])
def test_a_signal_leaves_a_whole_file(crawl, tmp_path, number, status):
    crawl(status, signal=int(number), GRAPHEXPORT_FORMAT="json")
    assert len(json.loads((tmp_path / "shop.json").read_bytes())) == 6


def test_an_output_that_cannot_be_opened_stops_the_crawl(crawl, tmp_path):
    (tmp_path / "shop.json").write_text("[1]")
    done = crawl(1, GRAPHEXPORT_FORMAT="json")
    assert "shop.json: it is not empty" in done.log
    assert done.stdout == b""
    assert (tmp_path / "shop.json").read_text() == "[1]"


def test_a_url_is_no_path(crawl, tmp_path):
    done = crawl(1, GRAPHEXPORT_PATH="memory://u:SECRET@b/shop.gx")
    assert "memory:// URL" in done.log
    assert "SECRET" not in done.log
    assert not (tmp_path / "memory:").exists()


def test_a_row_that_the_database_refuses_is_passed_on(crawl, tmp_path):
    with closing(sqlite3.connect(tmp_path / "a.db")) as database:
        database.execute("CREATE TABLE items (number CHECK (number <> 2))")
    settings = {"PATH": "a.db", "KEY": "url", "OPTIONS": '{"table": "items"}', "ONLY": "true"}
    done = crawl(**{f"GRAPHEXPORT_{name}": value for name, value in settings.items()})
    assert [json.loads(line)["number"] for line in done.stdout.splitlines()] == [2]
