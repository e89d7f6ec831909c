"""The exporter and the log formatter, called as Scrapy calls them."""

import dataclasses
import gc
import io
import json
import warnings
import weakref

import attrs
import pydantic
import pytest
import scrapy
from itemadapter import ItemAdapter
from scrapy.exceptions import DropItem
from scrapy.exporters import JsonLinesItemExporter
from scrapy.logformatter import LogFormatter

import graphexport as gx
from graphexport.integrations.scrapy import GraphItemExporter, GraphLogFormatter, logs, rows
from graphexport.model.children import children

MASKED = {"serializer": lambda secret: "*" * len(secret)}


class Page(scrapy.Item):
    name = scrapy.Field()
    secret = scrapy.Field(**MASKED)
    link = scrapy.Field()


@dataclasses.dataclass(frozen=True, slots=True)
class Frozen:
    name: str
    secret: str = dataclasses.field(metadata=MASKED)
    link: object = None


@attrs.define
class Checked:
    name: str
    secret: str = attrs.field(metadata=MASKED, converter=lambda text: text.strip("*"))
    link: object = None


class Model(pydantic.BaseModel):
    name: str
    secret: str
    link: object = None


class Custom(dict):
    pass


KINDS = [dict, Page, Frozen, Checked, Model]
both_modes = pytest.mark.parametrize("snapshot", [False, True])


def export(items, cls=GraphItemExporter, file=None, **options):
    file = file or io.BytesIO()
    exporter = cls(file, **options)
    exporter.start_exporting()
    try:
        for item in items:
            exporter.export_item(item)
    finally:
        exporter.finish_exporting()
    return file.getvalue()


def through(items, **options):
    return gx.loads(export(items, **options), types=KINDS)


def plain(value):
    if type(value) in KINDS:
        return {name: plain(field) for name, field in ItemAdapter(value).items()}
    return list(map(plain, value)) if type(value) is list else value


@both_modes
@pytest.mark.parametrize("outer", KINDS)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"fields_to_export": ["link", "secret", "absent"]},
        {"fields_to_export": ["link", "secret", "name"]},
        {"fields_to_export": {"secret": "hidden", "link": "to"}},
        {"fields_to_export": ["secret", "absent"], "export_empty_fields": True},
    ],
)
def test_values_are_those_of_scrapys_own_exporter(outer, options, snapshot):
    nested = [cls(name="inner", secret="abc", link=None) for cls in KINDS]
    items = [outer(name="outer", secret="abcde", link={"all": nested})]
    before = plain(items)
    expected = json.loads(export(items, JsonLinesItemExporter, **options))
    assert plain(through(items, snapshot=snapshot, **options)) == [expected]
    assert plain(items) == before


@both_modes
@pytest.mark.parametrize("cls", KINDS)
def test_classes_sharing_and_cycles_survive_serializers(cls, snapshot):
    shared = cls(name="shared", secret="abc", link=[])
    ItemAdapter(shared)["link"].append((shared, {1}))
    items = [cls(name=str(number), secret="x", link=shared) for number in range(5000)]
    loaded = through(items, snapshot=snapshot)
    first, last = (ItemAdapter(loaded[end])["link"] for end in (0, -1))
    assert first is last
    assert {type(first), type(loaded[0])} == {cls}
    ((itself, members),) = ItemAdapter(first)["link"]
    assert itself is first
    assert members == {1}


@both_modes
@pytest.mark.parametrize("cls", KINDS)
def test_a_way_back_to_the_item_shows_no_field_that_was_left_out(cls, snapshot):
    item = cls(name="name", secret="private", link=[])
    links = ItemAdapter(item)["link"]
    links += [item, (item,), Frozen("child", "", item)]
    (row,) = through([item], fields_to_export=["link"], snapshot=snapshot)
    assert list(row) == ["link"]
    direct, (in_tuple,), child = row["link"]
    assert direct is in_tuple is child.link is row
    assert links[0] is links[1][0] is links[2].link is item


def test_in_a_snapshot_a_link_to_another_item_leads_to_its_row():
    flat = {"name": "flat", "secret": "private"}
    first, second = through(
        [flat, {"link": flat}], fields_to_export=["name", "link"], snapshot=True
    )
    assert second["link"] is first


def back_linked(cls, count):
    brands = [{"products": []} for _ in range(3)]
    for number in range(count):
        item = cls(name=str(number), secret="abc", link=brands[number % 3])
        brands[number % 3]["products"].append(item)
        yield item


@pytest.mark.parametrize("cls", KINDS)
@pytest.mark.parametrize(
    "options",
    [{}, {"fields_to_export": ["name", "link"]}, {"fields_to_export": {"link": "link"}}],
)
def test_back_linked_items_are_one_graph(cls, options):
    with warnings.catch_warnings(action="error"):
        loaded = through(back_linked(cls, 6000), **options)
    for number in range(3):
        products = ItemAdapter(loaded[number])["link"]["products"]
        assert list(map(id, products)) == list(map(id, loaded[number::3]))
    assert ("secret" in ItemAdapter(loaded[0])) == (not options)


def test_chosen_fields_do_not_shorten_a_nested_item_that_is_not_linked():
    brand = Page(name="brand", secret="abc", link=[])
    brand["link"].append(brand)
    _, product = through([brand, {"link": brand}], fields_to_export=["link"])
    assert product["link"]["name"] == "brand"


def test_the_search_for_linked_rows_holds_only_recent_cyclic_items(monkeypatch):
    monkeypatch.setattr(rows, "_MOST_CANDIDATES", 10)
    linked, alive = rows.LinkedRows({}), []
    for number in range(100):
        item = Page(link=[])
        item["link"].append(item if number < 50 else None)
        alive.append(weakref.ref(item))
        assert not linked.add(item, dict(item))
    del item
    gc.collect()
    assert [number for number in range(100) if alive[number]()] == list(range(40, 50))


def test_a_serializer_is_given_the_value_as_the_spider_made_it():
    class Outer(scrapy.Item):
        page = scrapy.Field(serializer=lambda page: page["secret"][0])

    data = export([Outer(page=Page(secret="abc"))])
    assert gx.loads(data, unknown="record")[0].page == "a"


def test_a_subclass_may_override_serialize_field():
    class Shouting(GraphItemExporter):
        def serialize_field(self, field, name, value):
            return value.upper() if name == "name" else super().serialize_field(field, name, value)

    items = [Frozen("a", "bc"), Page(name="d"), {"name": "e"}]
    assert through(items, cls=Shouting) == [Frozen("A", "**"), Page(name="D"), {"name": "E"}]


def test_empty_fields():
    (page,) = through([Page(name="a")], export_empty_fields=True)
    assert (type(page), dict(page)) == (Page, {"name": "a", "secret": None, "link": None})


def test_an_item_of_a_dict_subclass_is_stored_as_a_dict():
    assert through([Custom(a=1)]) == [{"a": 1}]


def test_a_class_with_hooks_keeps_them_unless_fields_are_chosen():
    @gx.register(encode=lambda money: money.cents, decode=lambda cents: Money(cents, "read"))
    @attrs.define
    class Money:
        cents: int
        note: str

    assert through([Money(5, "made")]) == [Money(5, "read")]
    assert through([Money(5, "made")], fields_to_export=["note"]) == [{"note": "made"}]


def test_a_reused_dict_is_stored_as_it_was_each_time():
    def reusing(item):
        for number in range(3):
            item["seen"].append(number)
            yield item

    assert through(reusing({"seen": []})) == [{"seen": [0]}, {"seen": [0, 1]}, {"seen": [0, 1, 2]}]


@pytest.mark.parametrize(
    ("bad", "message"),
    [(Page(secret="abc", link=object()), "link"), (Page(secret=7), "serializer of 'secret'")],
)
def test_a_failure_leaves_the_item_and_the_others_whole(bad, message):
    before, file = dict(bad), io.BytesIO()
    with pytest.raises(gx.ExportError, match=message):
        export([{"a": 1}, bad, {"a": 2}], file=file, snapshot=True)
    assert gx.loads(file.getvalue()) == [{"a": 1}, {"a": 2}]
    with pytest.raises(gx.ExportError, match=message):
        export([bad])
    assert dict(bad) == before


def test_a_snapshot_takes_dense_links_without_the_warning_about_hubs():
    pages = [Page(secret="ab") for _ in range(3000)]
    for page in pages:
        page["link"] = pages
    with warnings.catch_warnings(action="error"):
        loaded = through(pages, snapshot=True)
    assert all(mine is theirs for mine, theirs in zip(loaded[0]["link"], loaded, strict=True))
    assert loaded[-1]["secret"] == "**"


def test_an_unknown_option_is_refused():
    with pytest.raises(TypeError, match="snapshots"):
        GraphItemExporter(io.BytesIO(), snapshots=True)


def messages(formatter, item):
    spider = scrapy.Spider("shop")
    results = [
        formatter.scraped(item, None, spider),
        formatter.dropped(item, DropItem("why", log_level="INFO"), None, spider),
        formatter.item_error(item, ValueError(), None, spider),
    ]
    return [result["msg"] % result["args"] for result in results]


@pytest.mark.parametrize("cls", KINDS)
def test_a_tree_is_logged_as_usual(cls):
    item = cls(name="x" * 500, secret="", link=[Page(name="inner"), list(range(50))])
    assert messages(GraphLogFormatter(), item) == messages(LogFormatter(), item)


@pytest.mark.parametrize("cls", KINDS)
@pytest.mark.parametrize("shape", ["complete", "ladder", "chain"])
def test_a_graph_is_logged_briefly(cls, shape):
    size = 3000 if shape == "chain" else 60
    items = [cls(name=f"item {number}", secret="", link=[]) for number in range(size)]
    for number, item in enumerate(items, 1):
        following = items[number : number + (2 if shape == "ladder" else 1)]
        ItemAdapter(item)["link"].extend(items if shape == "complete" else following)
    for message in messages(GraphLogFormatter(), items[0]):
        assert "'item 0'" in message
        assert len(message) < 500


def test_logging_a_back_linked_item_does_not_visit_the_others(monkeypatch):
    *_, item = back_linked(Page, 3000)
    visited = []
    monkeypatch.setattr(logs, "children", lambda node: visited.append(node) or children(node))
    assert not logs.is_printable(item)
    assert len(visited) < 10
