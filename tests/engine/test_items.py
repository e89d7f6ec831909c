"""Every kind of item keeps all of its state, and none of its caches."""

import dataclasses
import enum
import functools
import gc
import random
import sys
import weakref
from typing import Any, Generic, NamedTuple, TypeVar

import attrs
import pydantic
import pytest

import graphexport as gx
from tests.support.isomorphism import assert_isomorphic
from tests.support.items import (
    LINKABLE,
    TYPES,
    Access,
    Colour,
    Frozen,
    FrozenData,
    Loose,
    Model,
    Node,
    Page,
    Point,
    Slotted,
    put,
    round_trip,
)

T = TypeVar("T")


def both_ways(value, types=TYPES):
    """Read with the classes, and again after a detour through Records."""
    records = gx.loads(gx.dumps(value), unknown="record")
    for loaded in round_trip(value, types), round_trip(records, types):
        assert_isomorphic(value, loaded)
        yield loaded


@pytest.mark.parametrize("cls", [*LINKABLE, Point])
def test_each_kind_returns(cls):
    items = [cls(name=f"item {n}", link=[n]) for n in range(500)]
    for loaded in both_ways(items):
        assert type(loaded[0]) is cls


@pytest.mark.parametrize("cls", [Node, Slotted, FrozenData, Loose])
def test_unset_fields_stay_unset(cls):
    whole, partial = cls(name="a", link=1), cls(name="a", link=1)
    object.__delattr__(partial, "name")
    for loaded in both_ways([whole, partial, whole, cls.__new__(cls)]):
        assert not hasattr(loaded[1], "name")
        assert not hasattr(loaded[3], "name")


def test_unset_scrapy_fields_stay_unset():
    for loaded in both_ways([Page(name="a"), Page(link=None), Page()]):
        assert [dict(page) for page in loaded] == [{"name": "a"}, {"link": None}, {}]


def test_scrapy_items_keep_private_attributes():
    page = Page(name="a")
    page._response = "kept"
    for loaded in both_ways(page):
        assert loaded._response == "kept"


class WithDict(Slotted):
    pass


class WithMoreSlots(Slotted):
    __slots__ = ("note",)


class WideTuple(Point):
    pass


@pytest.mark.parametrize("cls", [Node, WithDict, WithMoreSlots, WideTuple])
def test_attributes_beyond_the_fields_are_kept(cls):
    plain, noted = cls("a"), cls("b")
    noted.note = [plain]
    for loaded in both_ways([plain, noted], [cls]):
        assert loaded[1].note[0] is loaded[0]
        assert not hasattr(loaded[0], "note")


def test_pydantic_state_is_kept():
    model = Model(name="a", more=[1])
    model._secret = model.more
    for loaded, other in both_ways([model, Model(name="b", link=None)]):
        assert loaded.model_fields_set == {"name", "more"}
        assert other.model_fields_set == {"name", "link"}
        assert loaded._secret is loaded.more
        assert loaded.model_dump(exclude_unset=True) == {"name": "a", "more": [1]}


def test_pydantic_models_do_not_share_their_bookkeeping():
    first, second = round_trip([Model(name=n) for n in range(500)])[-2:]
    first.link, first.more, first._secret = 1, 2, 3
    assert (second.model_fields_set, second.model_extra) == ({"name"}, {})
    assert second._secret == "default"


def test_other_pydantic_classes_return():
    class Box(pydantic.BaseModel, Generic[T], frozen=True):
        content: T = pydantic.Field(alias="Content")

    @pydantic.dataclasses.dataclass
    class Checked:
        count: int

    numbers = pydantic.RootModel[list[int]]
    value = [{Box[int](Content=1)}, numbers([1]), Checked(1), Model.model_construct()]
    for loaded in both_ways(value, [Box[int], numbers, Checked, Model]):
        assert loaded[:3] == value[:3]


class Planet(enum.Enum):
    EARTH = object()


class Size(enum.StrEnum):
    SMALL = "s"


def test_enum_members_are_the_same_objects():
    members = [*Colour, Size.SMALL, Planet.EARTH, Access.READ | Access.WRITE, Access(0), Access(9)]
    for loaded, keyed in both_ways([members, {Size.SMALL: 1}], [*TYPES, Planet, Size]):
        assert all(new is old for new, old in zip(loaded, members, strict=True))
        assert next(iter(keyed)) is Size.SMALL


def test_a_cached_hash_is_reset():
    item = Frozen("before")
    hash(item)
    put(item, "name", "after")
    assert hash(round_trip(item)) == hash(Frozen("after"))


class Doubling:
    __slots__ = ()

    @functools.cached_property
    def double(self):
        return 2 * self.number


@dataclasses.dataclass
class CachingData(Doubling):
    number: int


class CachingModel(pydantic.BaseModel, Doubling):
    number: int


@attrs.define
class CachingSlots:
    number: int

    @functools.cached_property
    def double(self):
        return 2 * self.number


@pytest.mark.parametrize("cls", [CachingData, CachingModel, CachingSlots])
def test_a_cached_property_is_reset(cls):
    item = cls(number=1)
    assert item.double == 2
    item.number = 5
    assert gx.dumps(item) == gx.dumps(cls(number=5))
    assert round_trip(item, [cls]).double == 10


def test_the_alias_of_a_generic_is_dropped():
    @dataclasses.dataclass
    class Box(Generic[T]):
        content: T

    assert vars(round_trip(Box[int](1), [Box])) == {"content": 1}


def test_no_code_of_the_class_runs():
    calls = []

    def spy(name):
        return lambda *_: calls.append(name)

    @dataclasses.dataclass
    class Watched:
        name: str

    @attrs.define
    class Converted:
        name: str = attrs.field(converter=lambda name: name + "!")

    class Validated(pydantic.BaseModel):
        name: str

    class Pair(NamedTuple):
        name: str

    items = [Watched("a"), Converted("a"), Validated(name="a"), Pair("a")]
    for cls in map(type, items):
        for name in ("__init__", "__setattr__", "__setstate__"):
            type.__setattr__(cls, name, spy(name))
    loaded = round_trip(items, list(map(type, items)))
    assert [item.name for item in loaded] == ["a", "a!", "a", "a"]
    assert calls == []


class Money:
    def __init__(self, cents, history):
        self.cents, self.history = cents, history


gx.register(Money, encode=lambda m: [m.cents, m.history], decode=lambda state: Money(*state))


def test_hooked_instances_keep_identity_and_what_they_share():
    history = ["paid"]
    price = Money(5, history)
    for loaded in both_ways([price, price, Money(5, history), history]):
        assert loaded[0] is loaded[1] is not loaded[2]
        assert loaded[0].history is loaded[3]


def test_short_lived_states_are_not_taken_for_one_another():
    prices = round_trip([Money(n, [n]) for n in range(2000)])
    assert [(price.cents, price.history) for price in prices] == [(n, [n]) for n in range(2000)]


def test_a_decode_hook_sees_finished_sets():
    @gx.register(encode=lambda bag: bag.members, decode=lambda members: len(members))
    class Bag:
        def __init__(self):
            self.members = {Frozen("a"), Frozen("b")}

    assert round_trip([Bag()]) == [2]


def test_a_hooked_instance_inside_its_own_state_is_an_error():
    price = Money(5, [])
    price.history.append(price)
    with pytest.raises(gx.GraphExportError, match="Money"):
        round_trip(price)


def test_a_failing_hook_gives_the_path_and_its_exception():
    @gx.register(encode=lambda item: 1 / item.number, decode=lambda state: state.missing)
    @dataclasses.dataclass
    class Fragile:
        number: Any

    with pytest.raises(gx.ExportError, match=r"\[1\]\.price") as raised:
        gx.dumps([0, {"price": Fragile(0)}])
    assert isinstance(raised.value.__cause__, ZeroDivisionError)
    with pytest.raises(gx.GraphExportError, match=r"\[1\]\.price") as raised:
        round_trip([0, {"price": Fragile(1)}])
    assert isinstance(raised.value.__cause__, AttributeError)


@pytest.mark.parametrize("make", [list, lambda parts: dict(zip("abc", parts, strict=True))])
def test_a_hook_that_empties_its_holder_gives_an_error_or_a_readable_file(make):
    @gx.register(encode=lambda _: holder.clear(), decode=lambda _: "hooked")
    class Meddler:
        pass

    holder = make([[Meddler(), ["x" * 50]], ["y" * 50], ["z" * 50]])
    try:
        blob = gx.dumps([holder])
    except gx.ExportError:
        return
    assert "hooked" in repr(gx.loads(blob))


def test_a_hook_may_use_the_library():
    @gx.register(encode=lambda box: gx.dumps(box.content), decode=gx.loads)
    @dataclasses.dataclass
    class Sealed:
        content: Any

    assert round_trip(["before", Sealed({"a": 1}), "after"]) == ["before", {"a": 1}, "after"]


@pytest.mark.parametrize("cls", [*LINKABLE, Point])
def test_no_references_leak(cls):
    shared = Node("shared")
    items = [cls(name=shared, link={"k": (shared,), 1: {shared}}) for _ in range(3)]
    round_trip(items)
    before = sys.getrefcount(shared), sys.getrefcount(items[0])
    loaded = round_trip(items)[0]
    with pytest.raises(gx.ExportError):
        gx.dumps([items, object()])
    watched = weakref.ref(loaded["name"] if cls is Page else loaded.name)
    del loaded
    gc.collect()
    after = sys.getrefcount(shared), sys.getrefcount(items[0])
    assert after == before
    assert watched() is None


@pytest.mark.parametrize(
    "wrap", [lambda x: {"a": x}, lambda x: (x,), lambda x: [x], Slotted, Point]
)
def test_an_imported_cycle_can_be_collected(wrap):
    node = Node("in a cycle")
    node.link = [wrap(None), wrap(node), wrap(node)]
    watched = weakref.ref(round_trip(node))
    gc.collect()
    assert watched() is None


@pytest.mark.parametrize("enabled", [True, False])
def test_the_collector_is_left_as_it_was(enabled):
    blob = gx.dumps([[[n] for n in range(2000)], Node("a")])
    (gc.enable if enabled else gc.disable)()
    try:
        gx.loads(blob, types=[Node])
        assert gc.isenabled() == enabled
        with pytest.raises(gx.ClassError):
            gx.loads(blob)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()


@pytest.mark.parametrize("width", [3, 20, 63, 64])
def test_each_of_many_models_keeps_its_own_fields_set(width):
    chance, names = random.Random(0), [f"f{number}" for number in range(width)]
    cls = pydantic.create_model("Wide", **dict.fromkeys(names, (int, 0)))
    given = [names, *(chance.sample(names, chance.randrange(width)) for _ in range(150))]
    models = [cls(**dict.fromkeys(chance.choice(given), 1)) for _ in range(600)]
    for _ in range(2):
        loaded = round_trip(models, [cls])
        assert [one.model_fields_set for one in loaded] == [one.model_fields_set for one in models]
        for one in models:
            one.model_fields_set.symmetric_difference_update(chance.sample([*names, "other"], 1))
