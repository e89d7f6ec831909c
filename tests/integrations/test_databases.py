"""Crawlers' databases as sources, built here from their schemas."""

import csv
import datetime as dt
import gzip
import io
import json
import sqlite3
import tracemalloc
import zipfile
from contextlib import closing

import pytest
from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import main
from graphexport.formats import OptionError, read_entries, read_value

NOON = dt.datetime(2024, 5, 6, 12, 0, 0, 250_000, dt.UTC)
SELECTORS = [{"contentSelector": "b", "label": "name"}, {"contentSelector": "div.p i"}]


def execute(path, sql, rows=((),)):
    with closing(sqlite3.connect(path, timeout=0)) as database, database:
        database.executemany(sql, rows)
    return path


def pyspider_db(path, **projects):
    for project, results in projects.items():
        table = f"`resultdb_{project}`"
        execute(path, f"CREATE TABLE {table} (taskid PRIMARY KEY, url, result, updatetime)")
        rows = [
            (f"id{number}", f"http://shop.example/{number}", json.dumps(result), NOON.timestamp())
            for number, result in enumerate(results)
        ]
        execute(path, f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows)
    return path


def gsf_db(path, resources, selectors=SELECTORS, number=1, name="shop"):
    execute(
        path,
        "CREATE TABLE IF NOT EXISTS projects "
        "(id integer primary key autoincrement, name varchar(255), pluginOpts varchar(255))",
    )
    plugins = [
        {"name": "ExtractUrlsPlugin", "selectorPairs": [{"urlSelector": "a"}]},
        {"name": "ExtractHtmlContentPlugin", "selectorPairs": selectors},
    ]
    execute(path, "INSERT INTO projects VALUES (?, ?, ?)", [(number, name, json.dumps(plugins))])
    execute(
        path,
        f"CREATE TABLE `{number}-resources` (id integer primary key autoincrement, "
        "url varchar(255), depth integer, scrapedAt datetime, status integer, "
        "contentType varchar(255), content varchar(255), parent varchar(255), "
        "actions varchar(255), data blob)",
    )
    sql = f"INSERT INTO `{number}-resources` VALUES (NULL, ?, 1, ?, 200, ?, ?, ?, NULL, ?)"
    return execute(
        path, sql, [(url, int(NOON.timestamp() * 1000), *rest) for url, *rest in resources]
    )


def page(name, rows):
    return (f"http://shop.example/{name}", "text/html", json.dumps(rows), None, None)


def binary(name, media_type, data, **parent):
    return (f"http://shop.example/{name}", media_type, None, json.dumps(parent), data)


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


@pytest.fixture
def shop(tmp_path):
    resources = [
        page("", []),
        page("cups", [['Café "cup"', "3.50"], ["Tea\ncup", ""]]),
        ("http://shop.example/gone", None, None, None, None),
        binary("m.v2.pdf", "application/pdf", b"\0manual", linkText="Manual / English"),
        binary("a.pdf", "application/pdf", b"\0a", linkText="Download"),
        binary("b.pdf", "application/pdf", b"\0b", linkText="Download"),
        binary("plain.dat", "application/x-unknown", b"", linkText=""),
        binary("logo", "image/png", b"\0logo", imgAlt="Logo", title="../Shop"),
        page("cups", [["More", "1"]]),
    ]
    return gsf_db(tmp_path / "gsf.sqlite", resources)


def test_results_keep_their_keys_and_provenance(tmp_path):
    source = pyspider_db(tmp_path / "result.db", shop=[{"a": 1}, "text"])
    for _ in range(2):
        run("convert", source, tmp_path / "shop.gx", "--append")
    with gx.open(tmp_path / "shop.gx") as items:
        assert [(one.stored, one.unchanged) for one in items.runs] == [(2, 0), (0, 2)]
        assert items.key == "taskid"
        assert [entry[:4] for entry in items.entries()] == [
            ({"a": 1}, "id0", "http://shop.example/0", NOON),
            ("text", "id1", "http://shop.example/1", NOON),
        ]


def test_several_projects(tmp_path):
    source = pyspider_db(tmp_path / "result.db", shop=[1], **{"2024": [2]})
    assert "several projects" in run("convert", source, "-", status=2).stderr
    assert "2024, shop" in run("convert", source, "-", "--project", "x", status=2).stderr
    assert run("convert", source, "-", "--project", "2024").stdout == "2\n"
    run("convert", source, tmp_path / "all.gx", "--project", "*")
    entries = read_entries(tmp_path / "all.gx")
    assert [(entry.key, entry.item) for entry in entries] == [("2024:id0", 2), ("shop:id0", 1)]


def test_compare(tmp_path, shop):
    source = pyspider_db(tmp_path / "result.db", shop=[{"a": 1}], other=[])
    assert "JSON" in run("compare", source, "--project", "shop").stdout
    assert "JSON" in run("compare", shop, "--from", "get-set-fetch").stdout


def test_a_database_without_results_is_empty(tmp_path):
    (tmp_path / "result.db").touch()
    assert read_value(tmp_path / "result.db", "pyspider") == []
    assert read_value(pyspider_db(tmp_path / "result.db", shop=[])) == []


def test_the_crawler_can_write_while_its_database_is_read(tmp_path):
    source = pyspider_db(tmp_path / "result.db", shop=range(2500))
    entries = read_entries(source)
    first = next(entries)
    execute(source, "REPLACE INTO resultdb_shop VALUES ('id2000', 'url', '\"newer\"', 0)")
    expected = [*range(2000), *range(2001, 2500), "newer"]
    assert [first.item, *(entry.item for entry in entries)] == expected


def test_an_odd_name_a_pipe_and_a_compressed_file(tmp_path):
    source = pyspider_db(tmp_path / "a b?mode=rw#%41.DB", shop=[1])
    before = source.read_bytes()
    (tmp_path / "result.db.gz").write_bytes(gzip.compress(before))
    assert read_value(source) == read_value(tmp_path / "result.db.gz") == [1]
    assert read_value(io.BytesIO(before), "pyspider") == [1]
    assert source.read_bytes() == before
    assert len(list(tmp_path.iterdir())) == 2


def test_reading_neither_creates_nor_changes_a_file(tmp_path):
    with pytest.raises(FileNotFoundError):
        read_value(tmp_path / "result.db")
    assert not list(tmp_path.iterdir())
    # The last connection that may write would fold this log into the database.
    source = pyspider_db(tmp_path / "live.db", shop=[1])
    with closing(sqlite3.connect(source, isolation_level=None)) as crawler:
        crawler.execute("PRAGMA journal_mode = WAL")
        crawler.execute("UPDATE resultdb_shop SET result = '2'")
        copies = {end: (tmp_path / f"live.db{end}").read_bytes() for end in ("", "-wal")}
    for end, data in copies.items():
        (tmp_path / f"copy.db{end}").write_bytes(data)
    assert read_value(tmp_path / "copy.db") == [2]
    assert (tmp_path / "copy.db").read_bytes() == copies[""]


@pytest.mark.parametrize("format", ["pyspider", "get-set-fetch", None])
def test_what_is_not_the_crawlers_database(tmp_path, format):
    (tmp_path / "text.db").write_text("url,name\n" * 50)
    with pytest.raises(gx.FormatError, match=r"text\.db.*not a database"):
        read_value(tmp_path / "text.db", format)
    other = execute(tmp_path / "task.db", "CREATE TABLE projects (name)")
    with pytest.raises(gx.FormatError, match=r"task\.db: this is not .*its tables: projects"):
        read_value(other, format)
    with pytest.raises(OptionError, match="not from a URL"):
        read_value(f"sqlite:///{other}", format or "db")


def test_a_damaged_database_is_no_shorter_list(tmp_path):
    source = pyspider_db(tmp_path / "result.db", shop=["x" * 100] * 2000)
    source.write_bytes(source.read_bytes()[:-20_000])
    assert "malformed" in run("convert", source, tmp_path / "out.gx", status=1).stderr
    assert not (tmp_path / "out.gx").exists()


def test_a_table_without_the_columns(tmp_path):
    source = execute(tmp_path / "result.db", "CREATE TABLE resultdb_shop (taskid, url)")
    with pytest.raises(gx.FormatError, match="resultdb_shop: it lacks the columns updatetime, res"):
        read_value(source)


@pytest.mark.parametrize("fault", ["result = '{'", "result = NULL", "updatetime = 'noon'"])
def test_a_bad_row_is_named_and_can_be_skipped(tmp_path, fault):
    source = pyspider_db(tmp_path / "result.db", shop=[0, 1, 2])
    execute(source, f"UPDATE resultdb_shop SET {fault} WHERE taskid = 'id1'")
    with pytest.raises(gx.FormatError, match=f"resultdb_shop, task 'id1': {fault.split()[0]}"):
        read_value(source)
    assert run("convert", source, "-", "--skip-bad-input", status=1).stdout == "0\n2\n"


def test_content_rows_under_their_labels(shop, tmp_path):
    run("convert", shop, tmp_path / "rows.csv")
    with open(tmp_path / "rows.csv", newline="", encoding="utf-8") as file:
        assert list(csv.reader(file)) == [
            ["url", "name", "div.p i"],
            ["http://shop.example/", "", ""],
            ["http://shop.example/cups", 'Café "cup"', "3.50"],
            ["http://shop.example/cups", "Tea\ncup", ""],
            ["http://shop.example/cups", "More", "1"],
        ]


def test_every_row_has_a_key_of_its_own(shop, tmp_path):
    gsf_db(shop, [page("", [["Other", "2"]])], number=2, name="other")
    for project in ("shop", "other", "*"):
        gx.convert(shop, tmp_path / "rows.gx", project=project, append=True)
        gx.convert(shop, f"sqlite:///{tmp_path}/rows.db", project=project)
    entries = list(read_entries(tmp_path / "rows.gx"))
    assert len(entries) == 5
    assert all((one.source, one.fetched_at) == (one.item["url"], NOON) for one in entries)
    with closing(sqlite3.connect(tmp_path / "rows.db")) as database:
        assert database.execute("SELECT count(*) FROM gsf").fetchone() == (5,)


def test_no_cell_is_lost_to_a_repeated_or_missing_label(tmp_path):
    selectors = [{"contentSelector": "a", "label": label} for label in ("url", "", "a")]
    (row,) = read_value(gsf_db(tmp_path / "a.db", [page("", [["1", "2", "3", "4"]])], selectors))
    assert list(row.items())[1:] == [("url_2", "1"), ("a", "2"), ("a_2", "3"), ("column_4", "4")]


def test_binary_resources_go_to_zip(shop, tmp_path):
    run("convert", shop, tmp_path / "files.zip", "--page-limit", 4)
    found = {}
    for name in ("files.zip", "files-1.zip"):
        with zipfile.ZipFile(tmp_path / name) as archive:
            for row in map(json.loads, archive.read("manifest.jsonl").splitlines()):
                found[row["url"].rpartition("/")[2]] = (row["data"], archive.read(row["data"]))
    assert found == {
        "m.v2.pdf": ("000001-Manual-English.pdf", b"\0manual"),
        "a.pdf": ("000002-Download.pdf", b"\0a"),
        "b.pdf": ("000003-Download.pdf", b"\0b"),
        "plain.dat": ("000004-plain.dat", b""),
        "logo": ("000005-Shop-Logo.png", b"\0logo"),
    }


def test_binary_resources_are_read_a_page_at_a_time(tmp_path):
    source = gsf_db(tmp_path / "a.db", [binary("a", None, bytes(1 << 20))] * 40)
    tracemalloc.start()
    try:
        assert sum(len(one.item["data"]) for one in read_entries(source, binary=True)) == 40 << 20
        assert tracemalloc.get_traced_memory()[1] < 12 << 20
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("sql", "message"),
    [
        ("UPDATE `1-resources` SET content = '[1]'", "1-resources, id 1: content is not a list"),
        ("UPDATE projects SET pluginOpts = '[1]'", "project shop: pluginOpts is not a list"),
        ("UPDATE projects SET pluginOpts = '['", "project shop: pluginOpts: line 1"),
        ("DROP TABLE `1-resources`", "project shop: its table 1-resources is missing"),
    ],
)
def test_faults_in_get_set_fetchs_storage(shop, sql, message):
    with pytest.raises(gx.FormatError, match=message):
        read_value(execute(shop, sql))
