"""Real crawls, through Scrapy's command line and at its default log level."""

import datetime as dt
import gzip
import json
import shutil
import signal
from pathlib import Path

import pytest

import graphexport as gx
from tests.integrations import scrapy_shop
from tests.integrations.scrapy_shop import Brand, Product

HOME = "graphexport.integrations.scrapy"
SETTINGS = {
    "FEED_EXPORTERS": {"gx": f"{HOME}.GraphItemExporter"},
    "LOG_FORMATTER": f"{HOME}.GraphLogFormatter",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}
PIPELINE = {f"{HOME}.GraphPipeline": 100}


@pytest.fixture(scope="module")
def crawl(python):
    def run(folder, *arguments, status=0, **settings):
        flags = [
            f"-s{name}={value if type(value) is str else json.dumps(value)}"
            for name, value in (SETTINGS | settings).items()
        ]
        command = ["-m", "scrapy", "runspider", scrapy_shop.__file__, *flags, *arguments]
        return python(folder, *command, status=status)

    return run


def load(source):
    read = gx.loads if type(source) is bytes else gx.load
    return sorted(read(source, types=[scrapy_shop]), key=lambda product: product["url"])


def check_graph(products, numbers=range(6)):
    assert [product["name"] for product in products] == [f"Café {n}" for n in numbers]
    assert [product["price"] for product in products] == [f"${n}" for n in numbers]
    for product in products:
        assert type(product) is Product
        assert product["size"] == (1, 2)
        assert product["variants"][0]["of"] is product
        assert product["brand"] is products[0]["brand"]
    assert type(products[0]["brand"]) is Brand
    assert products[0]["brand"]["name"] == "ACME"


def test_append_overwrite_and_stdout(crawl, tmp_path):
    done = crawl(tmp_path, "-o", "items.gx", "-o", "-:gx")
    assert "ERROR" not in done.log
    assert "DEBUG: Scraped from" in done.log
    check_graph(load(tmp_path / "items.gx"))
    check_graph(load(done.stdout))

    crawl(tmp_path, "-o", "items.gx")
    with gx.open(tmp_path / "items.gx", unknown="record") as items:
        assert [(run.stored, run.finished) for run in items.runs] == [(6, True), (6, True)]

    crawl(tmp_path, "-O", "items.gx", "-a", "shape=empty")
    assert gx.load(tmp_path / "items.gx") == []


@pytest.fixture(scope="module")
def feeds(crawl, tmp_path_factory):
    folder = tmp_path_factory.mktemp("feeds")
    options = {
        "batch-%(batch_id)d.gx": {"batch_item_count": 4},
        "packed.gx.gz": {"postprocessing": ["scrapy.extensions.postprocessing.GzipPlugin"]},
        "chosen.gx": {"fields": ["url", "price", "variants"]},
        "renamed.gx": {"fields": {"url": "url", "price": "cost", "variants": "kinds"}},
        "keyed.gx": {"item_export_kwargs": {"key": "size", "level": 9}},
        "whole.gx": {},
    }
    done = crawl(folder, FEEDS={name: {"format": "gx"} | more for name, more in options.items()})
    assert "ERROR" not in done.log
    return folder


def test_batches(feeds):
    batches = [load(feeds / f"batch-{number}.gx") for number in (1, 2)]
    assert list(map(len, batches)) == [4, 2]
    for batch in batches:
        check_graph(batch, [int(product["url"][-1]) for product in batch])


def test_post_processing(feeds):
    check_graph(load(gzip.decompress((feeds / "packed.gx.gz").read_bytes())))


def test_fields(feeds):
    product = load(feeds / "chosen.gx")[1]
    assert type(product) is Product
    assert (list(product), product["price"]) == (["url", "price", "variants"], "$1")
    assert product["variants"][0]["of"] is product
    row = load(feeds / "renamed.gx")[1]
    assert (type(row), list(row), row["cost"]) == (dict, ["url", "cost", "kinds"], "$1")
    assert row["kinds"][0]["of"] is row


def test_one_feed_leaves_the_items_alone_for_the_next(feeds):
    check_graph(load(feeds / "whole.gx"))


def test_feed_options_reach_the_writer(feeds):
    with gx.open(feeds / "keyed.gx", unknown="record") as items:
        assert (items.key, len(items), items.runs[0].stored) == ("size", 1, 6)


def test_snapshot_keeps_links_made_after_the_yield(crawl, tmp_path):
    crawl(tmp_path, "-O", "items.gx", "-a", "shape=dense", GRAPHEXPORT_SNAPSHOT=True)
    products = load(tmp_path / "items.gx")
    check_graph(products)
    assert all(product["others"] is products[0]["others"] for product in products)
    assert set(map(id, products[0]["others"])) == set(map(id, products))


def check_catalogue(products, count):
    assert len(products) == count
    brands = {id(product["brand"]): product["brand"] for product in products}.values()
    assert sorted(brand["name"] for brand in brands) == ["BRAND 0", "BRAND 1", "BRAND 2"]
    listed = [product for brand in brands for product in brand["products"]]
    assert sorted(map(id, listed)) == sorted(map(id, products))
    assert all(product["price"].startswith("$") for product in products)


@pytest.fixture(scope="module")
def catalogues(crawl, tmp_path_factory):
    """For each size, a folder: a plain feed, one with chosen fields, and the pipeline's file."""
    feeds = {"feed.gx": {"format": "gx"}}
    feeds["chosen.gx"] = {"format": "gx", "fields": ["url", "price", "brand"]}
    folders = {count: tmp_path_factory.mktemp("catalogue") for count in (300, 1500)}
    for count, folder in folders.items():
        settings = {"FEEDS": feeds, "ITEM_PIPELINES": PIPELINE, "GRAPHEXPORT_KEY": "url"}
        log = crawl(folder, "-a", "shape=catalogue", "-a", f"count={count}", **settings).log
        assert "ERROR" not in log
        assert "large shared node" not in log
    return folders


@pytest.mark.parametrize("name", ["feed.gx", "chosen.gx", "shop.gx"])
def test_back_linked_items_are_one_graph_of_linear_size(catalogues, name):
    for count, folder in catalogues.items():
        check_catalogue(load(folder / name), count)
    small, large = ((folder / name).stat().st_size for folder in catalogues.values())
    assert large < 6 * small
    assert large < 30 * 1500


def test_back_links_show_no_field_that_is_left_out(catalogues):
    folder = catalogues[300]
    assert {tuple(product) for product in load(folder / "chosen.gx")} == {("url", "price", "brand")}
    for name in "feed.gx", "shop.gx":
        with pytest.warns(UserWarning, match="left out token"):
            gx.convert(folder / name, folder / "a.json", refs=True)
        text = (folder / "a.json").read_text()
        assert ("eve" in text, "SECRET" in text) == (True, False)


def test_a_rerun_keeps_one_graph_and_stores_the_new_price(crawl, catalogues, tmp_path):
    path = Path(shutil.copy(catalogues[1500] / "shop.gx", tmp_path))
    before = path.stat().st_size
    arguments = ["-a", "shape=catalogue", "-a", "count=1500", "-a", "markup=10"]
    crawl(tmp_path, *arguments, ITEM_PIPELINES=PIPELINE)
    assert path.stat().st_size - before < 600
    check_catalogue(load(path), 1500)
    with gx.open(path, types=[scrapy_shop]) as items:
        assert [(run.stored, run.unchanged) for run in items.runs] == [(1500, 0), (1, 1499)]
        assert items.get("/7")["price"] == "$17"
    with gx.open(path, types=[scrapy_shop], run=1) as items:
        check_catalogue(items[:], 1500)
        assert items.get("/7")["price"] == "$7"


def test_a_keyed_feed_that_is_crawled_again_keeps_one_graph(crawl, tmp_path):
    feeds = {"a.gx": {"format": "gx", "item_export_kwargs": {"key": "url"}}}
    for markup in 0, 10:
        crawl(tmp_path, "-a", "shape=linked", "-a", f"markup={markup}", FEEDS=feeds)
    products = load(tmp_path / "a.gx")
    assert [product["price"] for product in products] == ["$10", "$1", "$2", "$3", "$4", "$5"]
    assert all(product["brand"] is products[0]["brand"] for product in products)
    assert set(map(id, products[0]["brand"]["products"])) == set(map(id, products))


def test_a_bad_value_among_linked_items_costs_only_itself(crawl, tmp_path):
    settings = {"ITEM_PIPELINES": PIPELINE, "CONCURRENT_REQUESTS": 1}
    done = crawl(tmp_path, "-O", "a.gx", "-a", "shape=linked and bad", **settings)
    assert "Stored gx feed (6 items)" in done.log
    assert "'graphexport/failed_count': 2" in done.log
    for name in "a.gx", "shop.gx":
        check_graph(products := load(tmp_path / name))
        assert "not stored" in products[0]["brand"]["products"][-1]


def test_a_run_follows_a_killed_one(crawl, tmp_path):
    path = tmp_path / "items.gx"
    feed = {"items.gx": {"format": "gx", "item_export_kwargs": {"flush_after": 0.01}}}
    options = {"FEEDS": feed, "CONCURRENT_REQUESTS": 1}
    crawl(tmp_path, "-a", "shape=killed", status=-signal.SIGKILL, **options)
    with pytest.raises(gx.FormatError, match="6 items are intact"):
        load(path)
    killed = path.read_bytes()
    path.write_bytes(killed + killed[:20])  # As if the kill had come in the middle of a write.
    crawl(tmp_path, "-o", "items.gx")
    with gx.open(path, types=[scrapy_shop]) as items:
        assert [(run.stored, run.finished) for run in items.runs] == [(6, False), (6, True)]
        for run in (items[:6], items[6:]):
            check_graph(sorted(run, key=lambda product: product["url"]))


def test_a_bad_item_costs_only_itself(crawl, tmp_path):
    feeds = {"a.gx": {"format": "gx"}}
    feeds["b.gx"] = {"format": "gx", "item_export_kwargs": {"snapshot": True}}
    done = crawl(tmp_path, "-a", "shape=bad", FEEDS=feeds, ITEM_PIPELINES=PIPELINE)
    for name in ("a.gx", "b.gx", "shop.gx"):
        check_graph(load(tmp_path / name), [0, 1, 3, 4, 5])
    assert done.log.count("others[0]") == 3
    assert "'graphexport/failed_count': 3" in done.log
    assert "RecursionError" not in done.log


def test_pipeline_upserts_with_provenance(crawl, tmp_path, site):
    settings = {
        "ITEM_PIPELINES": PIPELINE | {"tests.integrations.scrapy_shop.DropThree": 900},
        "GRAPHEXPORT_PATH": "out/%(name)s.gx",
        "GRAPHEXPORT_KEY": "url",
        "HTTPCACHE_ENABLED": True,
    }
    path, started = tmp_path / "out/shop.gx", dt.datetime.now(dt.UTC)
    assert "ERROR" not in crawl(tmp_path, **settings).log
    check_graph(load(path), [0, 1, 2, 4, 5])
    between = dt.datetime.now(dt.UTC)
    crawl(tmp_path, "-a", "markup=10", **settings)
    with gx.open(path, types=[scrapy_shop]) as items:
        assert [(run.stored, run.unchanged) for run in items.runs] == [(5, 0), (1, 4)]
        assert items.get(f"{site}0")["price"] == "$10"
        for entry in items.entries():
            assert entry.source == entry.key == entry.item["url"]
            assert started < entry.fetched_at < between  # The second crawl read from the cache.


def test_pipeline_keyed_by_the_response(crawl, tmp_path, site):
    done = crawl(tmp_path, "-a", "shape=early", ITEM_PIPELINES=PIPELINE, GRAPHEXPORT_KEY="_source")
    assert "this item has no response" in done.log
    with gx.open(tmp_path / "shop.gx", unknown="record") as items:
        assert len(items) == 6
        assert items.get(f"{site}4").name == "Café 4"


def test_pipeline_stops_a_crawl_that_it_could_not_store(crawl, tmp_path):
    with gx.open(tmp_path / "shop.gx", "a"):
        done = crawl(tmp_path, status=1, ITEM_PIPELINES=PIPELINE)
    assert "another writer has this file open" in done.log
    assert "Crawled (200)" not in done.log


def test_pipeline_takes_no_url_for_a_path(crawl, tmp_path):
    url = "memory://u:SECRET@b/shop.gx"
    done = crawl(tmp_path, status=1, ITEM_PIPELINES=PIPELINE, GRAPHEXPORT_PATH=url)
    assert "memory:// URL" in done.log
    assert "SECRET" not in done.log
    assert not (tmp_path / "memory:").exists()
