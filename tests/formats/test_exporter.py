"""What all formats share."""

import dataclasses
import datetime as dt
import gc
import io
import json
import resource
import signal
import tracemalloc

import attrs
import pytest
import scrapy

import graphexport as gx
from graphexport import ExportError, FormatError, LimitError, Limits
from graphexport.formats import (
    Entry,
    Exporter,
    OptionError,
    Source,
    convert,
    open_exporter,
    read_entries,
    read_value,
)
from tests.support.capped import capped
from tests.support.formats import export, read

FORMATS = ["json", "jsonl", "csv", "tsv", "xml", "msgpack", "cbor", "gx"]
ITEMS = [{"name": "a", "note": "é,\n"}, {"name": "b", "note": "007"}]


class ScrapyProduct(scrapy.Item):
    name = scrapy.Field()
    price = scrapy.Field(serializer="${}".format)
    stock = scrapy.Field()


@attrs.define
class AttrsProduct:
    name: str
    price: int = attrs.field(metadata={"serializer": "${}".format})


@dataclasses.dataclass
class DataProduct:
    name: str
    price: int = dataclasses.field(metadata={"serializer": "${}".format})


def lines(items, **options):
    return [*map(json.loads, export(items, "jsonl", **options).splitlines())]


def write(path, items, **options):
    with open_exporter(path, **options) as exporter:
        exporter.export_items(items)


@pytest.mark.parametrize("target", FORMATS)
@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("count", [0, 1, 2])
def test_any_format_converts_to_any_other(source, target, count):
    output = io.BytesIO()
    data = io.BytesIO(export(ITEMS[:count], source))
    assert convert(data, output, input_format=source, format=target) == (count, 0, 0)
    assert read(output.getvalue(), target) == ITEMS[:count]


@pytest.mark.parametrize("format", FORMATS)
def test_a_bad_item_between_two_good_ones(format):
    stream = io.BytesIO()
    exporter = open_exporter(stream, format)
    exporter.start_exporting()
    exporter.export_item(ITEMS[0])
    with pytest.raises(ExportError, match=r"^at \[1\]\.brand\.logo: "):
        exporter.export_item({"name": "x", "brand": {"logo": object()}})
    exporter.export_item(ITEMS[1])
    exporter.finish_exporting()
    assert read(stream.getvalue(), format) == ITEMS


@pytest.mark.parametrize("format", FORMATS)
def test_bad_items_in_a_list_are_numbered_by_their_place(format):
    errors = []
    data = export([object(), ITEMS[0], [object()], ITEMS[1]], format, on_error=errors.append)
    assert [str(error).split(":")[0] for error in errors] == ["at [0]", "at [2][0]"]
    assert read(data, format) == ITEMS


@pytest.mark.parametrize("format", FORMATS)
def test_an_item_is_written_as_it_was_when_given(format):
    item = {}
    assert read(export((item.update(new) or item for new in ITEMS), format), format) == ITEMS


@pytest.mark.parametrize("format", ["jsonl", "gx", "cbor"])
@pytest.mark.parametrize("cls", [ScrapyProduct, AttrsProduct, DataProduct])
def test_serializers_in_field_metadata(cls, format):
    assert read(export([cls(price=5, name="a")], format), format) == [{"name": "a", "price": "$5"}]


def test_fields():
    items = [{"a": 1, "b": AttrsProduct("x", 2)}, {"c": 3}]
    assert lines(items, fields_to_export=["b.price", "a"]) == [{"b.price": "$2", "a": 1}, {}]
    assert lines(items, fields_to_export={"a": "A"}, serializers={"a": str}) == [{"A": "1"}, {}]
    assert lines(items, fields_to_export=["c"], export_empty_fields=True) == [{"c": None}, {"c": 3}]
    assert lines([ScrapyProduct(name="a")], export_empty_fields=True) == [
        {"name": "a", "price": None, "stock": None}
    ]


def test_rows():
    items = [{"a": 1, "b": None}, {"a": 2.0, "b": 0}, {"a": "1", "b": ""}, {"a": 1}]
    assert lines(items, where={"a": 1}) == [items[0], items[3]]
    assert lines(items, where={"a": "2"}) == [items[1]]
    assert lines(items, where=lambda item: "b" not in item) == items[3:]
    assert lines(items, not_null="b") == items[1:3]
    assert lines(items, unique="a") == items[:3]


def test_a_failed_item_does_not_hide_its_duplicate():
    items = [{"a": 1, "b": object()}, {"b": 1}, {"a": 1}]
    errors = []
    assert lines(items, unique="a", on_error=errors.append) == [{"a": 1}]
    assert len(errors) == 2


@pytest.mark.parametrize(
    ("options", "seen"), [({"mode": "stream"}, [1, 2, 3]), ({"buffer_size": 2}, [0, 2, 2])]
)
def test_modes(tmp_path, options, seen):
    with open_exporter(path := tmp_path / "a.jsonl", **options) as exporter:
        assert [exporter.export_item(n) or len(read_value(path)) for n in range(3)] == seen


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst"])
def test_compression_appends_and_notices_a_cut(tmp_path, suffix):
    path = tmp_path / f"A.JSONL.{suffix}"
    for _ in range(2):
        write(path, ITEMS, append=True)
    assert read_value(path) == ITEMS * 2
    path.write_bytes(path.read_bytes()[:-3])
    with pytest.raises(FormatError, match="cut short"):
        read_value(path)


def test_a_compression_bomb_is_refused(tmp_path):
    write(path := tmp_path / "a.jsonl.zst", ["x" * 3_000_000])
    with pytest.raises(LimitError, match=r"limits\.expansion"):
        read_value(path, limits=Limits(expansion=2))


def test_append_to_a_line_without_its_end(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(b"1")
    write(path, [2], append=True)
    assert path.read_bytes() == b"1\n2\n"


@pytest.mark.parametrize("format", ["json", "xml", "cbor", "zip"])
@pytest.mark.filterwarnings("ignore:no item has a binary")
def test_a_second_run_is_refused_where_it_would_be_invalid(tmp_path, format):
    write(path := tmp_path / f"a.{format}", ITEMS, append=True)
    before = path.read_bytes()
    with pytest.raises(ExportError, match="not empty"):
        write(path, ITEMS, append=True)
    with path.open("ab") as file, pytest.raises(ExportError, match="not empty"):
        write(file, ITEMS)
    assert path.read_bytes() == before


@pytest.mark.parametrize("format", FORMATS)
def test_an_exception_keeps_a_new_files_items_and_an_old_file_whole(tmp_path, format):
    for item in ITEMS:
        with pytest.raises(KeyError), open_exporter(tmp_path / f"a.{format}") as exporter:
            exporter.export_item(item)
            raise KeyError
        assert read_value(tmp_path / f"a.{format}") == ITEMS[:1]


def test_convert_raises_bad_items_after_writing_the_good_ones(tmp_path):
    with pytest.raises(ExportError, match=r"at \[1\]: .*1 item failed; the other 2 were written"):
        convert(io.BytesIO(b"1\nNaN\n3"), tmp_path / "a.json", input_format="jsonl")
    assert read_value(tmp_path / "a.json") == [1, 3]


def test_custom_formats(tmp_path):
    class Shout(Exporter):
        extensions = ("shout",)

        def encode_item(self, item):
            return item["name"].upper() + "\n"

    class Words(Source):
        extensions = ("words",)
        key_field = "word"

        def __init__(self, location, *, site="", **options):
            super().__init__(location, **options)
            self.site = site

        def entries(self):
            for word in self.file.read().decode().split():
                yield Entry({"name": word}, word, self.site, dt.datetime(2024, 1, 2))

    (source := tmp_path / "a.words").write_text("a b")
    convert(source, tmp_path / "a.shout")
    assert (tmp_path / "a.shout").read_text() == "A\nB\n"
    convert(source, tmp_path / "a.gx", site="s")
    assert next(read_entries(tmp_path / "a.gx")) == (
        {"name": "a"},
        "a",
        "s",
        dt.datetime(2024, 1, 2),
        1,
        1,
    )
    convert(tmp_path / "a.gx", tmp_path / "a.csv", provenance=True)
    assert (tmp_path / "a.csv").read_text().splitlines()[:2] == [
        "name,_key,_source,_fetched_at,_run",
        "a,a,s,2024-01-02T00:00:00,1",
    ]


def test_a_custom_sources_sharing_is_kept(tmp_path):
    class Twins(Source):
        extensions = ("twins",)

        def items(self):
            brand = {}
            return iter([{"brand": brand}, {"brand": brand}])

    convert("a.twins", tmp_path / "a.gx")
    first, second = read_value(tmp_path / "a.gx")
    assert first["brand"] is second["brand"]


def test_a_subclass_in_scrapys_style():
    class Pairs(Exporter):
        def export_item(self, item):
            self.file.write(repr(list(self.get_serialized_fields(item))).encode())

    with Pairs(stream := io.BytesIO(), fields_to_export={"price": "p"}) as exporter:
        exporter.export_items([AttrsProduct("a", 1)])
    assert stream.getvalue() == b"[('p', '$1')]"


def test_a_format_from_an_entry_point(tmp_path, monkeypatch):
    (info := tmp_path / "plug-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: plug\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[graphexport.exporters]\nplugged = graphexport.formats:JsonLinesExporter\n"
    )
    monkeypatch.syspath_prepend(tmp_path)
    assert export([1], "plugged") == b"1\n"


@pytest.mark.parametrize(
    "options", [{"mode": "x"}, {"encoding": "rot13"}, {"separator": ";"}, {"format": "x"}]
)
def test_wrong_options(tmp_path, options):
    with pytest.raises(OptionError):
        open_exporter(tmp_path / "a.json", **options)


@pytest.mark.parametrize("format", ["json", "jsonl", "csv", "xml", "msgpack", "cbor"])
def test_memory_stays_flat_both_ways(tmp_path, format):
    def peak(count):
        tracemalloc.start()
        write(tmp_path / f"a.{format}", ({"n": n, "text": "x" * 900} for n in range(count)))
        assert sum(1 for _ in read_entries(tmp_path / f"a.{format}")) == count
        try:
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(1200) * 1.5 > peak(12_000)


def test_a_full_disk_leaves_the_items_that_were_flushed(tmp_path):
    def work():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (950_500,) * 2)
        with pytest.raises(OSError, match=r"too large|earlier write"):
            write(tmp_path / "a.jsonl", ["x" * 997] * 2000, buffer_size=100)

    capped(work)
    assert read_value(tmp_path / "a.jsonl") == ["x" * 997] * 900


def test_an_exporter_that_is_never_finished_leaves_the_items_that_were_flushed(tmp_path):
    exporter = open_exporter(tmp_path / "a.jsonl", mode="stream")
    exporter.export_item(1)
    with pytest.warns(ResourceWarning):
        del exporter
        gc.collect()
    assert read_value(tmp_path / "a.jsonl") == [1]


def test_append_goes_to_the_end_of_a_handle():
    write(stream := io.BytesIO(b"1\n2\n"), [3], format="jsonl", append=True)
    assert stream.getvalue() == b"1\n2\n3\n"


@pytest.mark.parametrize(
    ("name", "data", "place"),
    [
        ("a.jsonl", b'1\n{"a":}', {"line": 2, "column": 6}),
        ("a.json", b"[1,\n2,x]", {"line": 2, "column": 3}),
        ("a.csv", b"a\n" + b"1\r\n" * 9000 + b"\xe9\n", {"line": 9002}),
        ("a.csv", b"a\r1\r\xe9\r", {"line": 3}),
        ("a.xml", b"<a>\n<b></a>", {"line": 2, "column": 6}),
        ("a.msgpack", b"\x01\x02\xc1", {"offset": 2}),
        ("a.cbor", b"\x9f\x01", {"offset": 2}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_fault_has_its_place_as_data(tmp_path, name, data, place):
    (path := tmp_path / name).write_bytes(data)
    with pytest.raises(FormatError) as caught:
        read_value(path)
    found = {name: getattr(caught.value, name) for name in ("line", "column", "offset")}
    assert found == dict.fromkeys(found) | place
    assert caught.value.file == str(path)
    assert name not in caught.value.reason


def test_the_keyword_parameters_of_a_users_class_are_its_options(tmp_path):
    class Prefixed(Exporter):
        extensions = ("prefixed",)

        def __init__(self, file, prefix="", *, suffix="", **options):
            super().__init__(file, **options)
            self.template = prefix + "{}" + suffix

        def encode_item(self, item):
            return self.template.format(item)

    assert export([1, 2], "prefixed", prefix="<", suffix=">", buffer_size=1) == b"<1><2>"
    with pytest.raises(OptionError, match="no option file, options"):
        open_exporter(tmp_path / "a.prefixed", file=1, options=2)


def test_the_entries_of_an_item_file_can_be_exported(tmp_path):
    write(tmp_path / "a.gx", ITEMS, key="name")
    with gx.open(tmp_path / "a.gx") as items, open_exporter(tmp_path / "b.gx", key=True) as out:
        out.export_entries(items.entries())
    assert gx.Entry is Entry
    assert [entry.key for entry in read_entries(tmp_path / "b.gx")] == ["a", "b"]


@pytest.mark.parametrize("mode", ["buffered", "stream"])
def test_a_bad_value_among_linked_items_does_not_cost_the_gx_file(tmp_path, mode):
    gx.dump("old", path := tmp_path / "a.gx")
    items = []
    with pytest.raises(gx.ExportError, match="left out"), open_exporter(path, mode=mode) as out:
        for number in range(5):
            items.append({"id": number, "all": items})
            items[0]["bad"] = object() if number > 2 else None
            out.export_item(items[-1])
    loaded = gx.load(path)
    assert (out.exported, out.failed) == (5, 1)
    assert list(map(id, loaded[0]["all"])) == list(map(id, loaded))
