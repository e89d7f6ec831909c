"""Which classes an import may build, and how stored ones match today's."""

import dataclasses
import enum
import itertools
import sys
import types
from collections import namedtuple
from typing import Annotated, Any, Optional

import attrs
import pydantic
import pytest
import scrapy

import graphexport as gx
from tests.support import assembler as a
from tests.support.isomorphism import assert_isomorphic
from tests.support.items import LINKABLE, Colour, Loose, Node, Point, Slotted, put, round_trip

REQUIRED = object()
KINDS = ["attrs", "dataclass", "pydantic", "namedtuple"]
_serials = itertools.count()


@pytest.fixture
def define():
    """Makes versions of one class. Its name is new in each test, as registration is global."""
    name = f"Product{next(_serials)}"

    def make(kind="dataclass", module="shop", /, **defaults):
        cls = _make(kind, name, defaults)
        cls.__module__ = module
        return cls

    return make


def _make(kind, name, defaults):
    """A default of `list` is a factory."""
    if kind == "namedtuple":
        given = [[] if d is list else d for d in defaults.values() if d is not REQUIRED]
        return namedtuple(name, defaults, defaults=given)
    if kind == "scrapy":
        return type(name, (scrapy.Item,), {field: scrapy.Field() for field in defaults})
    field, factory = {
        "attrs": (attrs.field, "factory"),
        "dataclass": (dataclasses.field, "default_factory"),
        "pydantic": (pydantic.Field, "default_factory"),
    }[kind]
    body = {
        key: field(**{} if d is REQUIRED else {factory if d is list else "default": d})
        for key, d in defaults.items()
    }
    if kind == "pydantic":
        return pydantic.create_model(name, **{key: (Any, spec) for key, spec in body.items()})
    if kind == "attrs":
        return attrs.make_class(name, body, slots=True)
    return dataclasses.make_dataclass(name, [(key, Any, spec) for key, spec in body.items()])


@pytest.mark.parametrize("value", [Node("a"), Point(1, 2), Colour.RED])
def test_another_class_is_an_error_that_names_it_and_the_cure(value):
    with pytest.raises(gx.ClassError) as raised:
        round_trip([0, {"brand": value}], [Slotted])
    for part in (f"tests.support.items.{type(value).__name__}", "types=", 'unknown="record"'):
        assert part in str(raised.value)
    assert "[1].brand" in str(raised.value)


def test_a_module_that_a_file_names_is_not_imported(define, tmp_path, monkeypatch):
    (tmp_path / "bystander.py").write_text("raise AssertionError('imported')")
    monkeypatch.syspath_prepend(tmp_path)
    blob = gx.dumps(define("dataclass", "bystander")())
    with pytest.raises(gx.ClassError):
        gx.loads(blob)
    assert gx.loads(blob, unknown="record").class_name.startswith("bystander.")
    assert "bystander" not in sys.modules


def test_allowing_a_class_lasts_for_one_call():
    blob = gx.dumps(Node("a"))
    gx.loads(blob, types=[Node])
    with pytest.raises(gx.ClassError):
        gx.loads(blob)


def test_a_subclass_of_an_allowed_class_is_not_allowed():
    class Special(Node):
        pass

    with pytest.raises(gx.ClassError, match="Special"):
        round_trip(Special("a"), [Node])


def test_a_module_allows_its_classes():
    module = types.ModuleType("holder")
    module.Node, module.other = Node, 1
    assert type(round_trip(Node("a"), [module])) is Node


def test_a_registered_class_needs_no_listing():
    assert round_trip(Loose(a=1), []).a == 1


@dataclasses.dataclass
class Leaf:
    colour: Colour


@attrs.define
class Branch:
    leaves: "dict[str, list[Leaf | None]]"


class Trunk(pydantic.BaseModel, arbitrary_types_allowed=True):
    branch: Annotated[Optional[Branch], "a note"]  # noqa: UP045
    anything: Any = None


def test_annotations_allow_the_classes_that_they_name():
    trunk = Trunk(branch=Branch({"a": [Leaf(Colour.RED)]}))
    assert round_trip(trunk, [Trunk]) == trunk
    trunk.anything = Node("not named")
    with pytest.raises(gx.ClassError, match="Node"):
        round_trip(trunk, [Trunk])


def test_records_stand_in_only_for_unknown_classes():
    loaded = gx.loads(gx.dumps(Node("a", Slotted("b", 1))), types=[Node], unknown="record")
    assert (type(loaded), type(loaded.link)) == (Node, gx.Record)
    assert (loaded.link.name, loaded.link["link"]) == ("b", 1)
    assert loaded.link.class_name == "tests.support.items.Slotted"


@pytest.mark.parametrize("cls", LINKABLE)
def test_records_export_as_the_same_bytes(cls):
    item = cls(name=[Colour.BLUE, Point(1, 2)])
    put(item, "link", item)
    blob = gx.dumps([item, item])
    assert gx.dumps(gx.loads(blob, unknown="record")) == blob


def test_records_and_instances_of_one_class_mix():
    record = gx.loads(gx.dumps(Node("old")), unknown="record")
    record["link"] = "edited"
    assert_isomorphic([Node("old", "edited"), Node("new")], round_trip([record, Node("new")]))


def test_a_moved_class_matches_by_its_bare_name(define):
    old, new = define("attrs", "__main__", a=1), define("attrs", "shop", a=1)
    assert round_trip(old(5), [new]) == new(5)


def test_the_qualified_name_comes_first(define):
    ours, theirs = define("attrs", "shop", a=1), define("attrs", "other", a=1)
    assert round_trip([ours(), theirs()], [theirs, ours]) == [ours(), theirs()]


def test_a_bare_name_must_be_unique_among_those_allowed(define):
    old, *new = (define("attrs", module) for module in ("old", "shop", "other"))
    with pytest.raises(gx.ClassError, match=old.__name__):
        round_trip(old(), new)


@pytest.mark.parametrize("modules", [("old", "older"), ("old", "shop"), ("shop", "old")])
def test_a_bare_name_must_be_unique_in_the_file(define, modules):
    stored = [define("attrs", module)() for module in modules]
    with pytest.raises(gx.ClassError, match=r"old\.Product"):
        round_trip(stored, [define("attrs", "shop")])


def test_a_registered_name_is_the_name_in_files(define):
    cls = gx.register(define(a=1), name="catalogue.Thing")
    assert b"catalogue.Thing" in gx.dumps(cls(), level=0)
    assert round_trip(cls(), []) == cls()


def test_an_alias_finds_a_renamed_class(define):
    old = define(a=1)
    new = dataclasses.make_dataclass("Article", ["a"])
    gx.register(new, aliases=[f"shop.{old.__name__}"])
    assert round_trip(old(5), []) == new(5)


@pytest.mark.parametrize("new_kind", [*KINDS, "scrapy"])
@pytest.mark.parametrize("old_kind", [*KINDS, "scrapy"])
def test_fields_match_by_name(define, old_kind, new_kind):
    old, new = define(old_kind, a=0, b=0), define(new_kind, b=0, a=0)
    assert round_trip(old(a=1, b=2), [new]) == new(a=1, b=2)


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_field_takes_its_default_or_factory(define, kind):
    old, new = define(kind, a=0), define(kind, a=0, b=7, c=list)
    first, second = round_trip([old(a=1), old(a=2)], [new])
    assert (first, second) == (new(a=1), new(a=2))
    assert kind == "namedtuple" or first.c is not second.c
    assert kind != "pydantic" or first.model_fields_set == {"a"}


def test_a_new_scrapy_field_stays_unset(define):
    assert dict(round_trip(define("scrapy", a=0)(a=1), [define("scrapy", a=0, b=0)])) == {"a": 1}


@pytest.mark.parametrize("kind", KINDS)
def test_a_new_field_without_a_default_is_an_error(define, kind):
    with pytest.raises(gx.ClassError, match="'price'"):
        round_trip(define(kind, a=0)(a=1), [define(kind, price=REQUIRED, a=0)])


@pytest.mark.parametrize("kind", [*KINDS, "scrapy"])
def test_a_removed_field_is_an_error_until_it_is_dropped(define, kind):
    shared = ["shared"]
    stored, new = [define(kind, sku=0, a=0)(sku=shared, a=1), shared], define(kind, a=0)
    with pytest.raises(gx.ClassError, match="'sku'"):
        round_trip(stored, [new])
    gx.register(new, dropped=["sku"])
    assert round_trip(stored, [new]) == [new(a=1), shared]


@pytest.mark.parametrize("kind", [*KINDS, "scrapy"])
def test_a_renamed_field_reads_old_and_new_files(define, kind):
    old, new = define(kind, title=REQUIRED), define(kind, name=REQUIRED)
    blob = gx.dumps(old(title="kettle"))
    gx.register(new, renamed={"title": "name"})
    assert gx.loads(blob) == round_trip(new(name="kettle"), []) == new(name="kettle")
    assert kind != "pydantic" or gx.loads(blob).model_fields_set == {"name"}


def test_an_unset_field_is_not_taken_for_a_new_one(define):
    item = define("attrs", a=1, b=2)()
    del item.b
    loaded = round_trip(item, [define("attrs", a=1, b=2, c=3)])
    assert (loaded.a, hasattr(loaded, "b"), loaded.c) == (1, False, 3)


def test_an_extra_attribute_is_not_taken_for_a_removed_field(define):
    item = define(a=1)()
    item.note = "extra"
    assert vars(round_trip(item, [define(a=1, b=2)])) == {"a": 1, "b": 2, "note": "extra"}
    assert vars(round_trip(item, [define(a=1, note="")])) == {"a": 1, "note": "extra"}
    with pytest.raises(gx.ClassError, match="'note'"):
        round_trip(item, [define("attrs", a=1)])


def test_a_new_field_is_in_place_before_its_instance_is_hashed():
    old = attrs.make_class("Tag", ["name"], frozen=True)
    new = attrs.make_class("Tag", {"name": attrs.field(), "n": attrs.field(default=1)}, frozen=True)
    assert new("a") in round_trip({old("a")}, [new])


def test_enum_members_match_by_name():
    old, new = enum.Enum("State", "NEW SOLD GONE"), enum.Enum("State", "SOLD NEW")
    assert round_trip(old.NEW, [new]) is new.NEW
    with pytest.raises(gx.GraphExportError, match="GONE"):
        round_trip(old.GONE, [new])


@pytest.mark.parametrize("name", ["__dict__", "__array_interface__", "__pydantic_extra__"])
def test_a_records_special_fields_are_not_its_attributes(name):
    definitions = a.define_class("shop.Page", "object"), a.instance_shape(0, name, "url")
    blob = a.value_file(*definitions, a.shaped(0, a.text("x"), a.text("/")))
    record = gx.loads(blob, unknown="record")
    assert not hasattr(record, name)
    assert record.fields[name] == "x" and record.url == "/"
