"""Graphs and classes that once cost far more than their size, or were written but not readable."""

import datetime as dt
import io
import random
from contextlib import suppress

import pytest

import graphexport as gx
from graphexport.store.changes import LABEL
from graphexport.store.container.records import LINKED
from tests.hardening import bombs
from tests.support import assembler as a
from tests.support import version1
from tests.support.capped import capped
from tests.support.crafted import CraftedFile
from tests.support.items import TYPES, Page
from tests.support.records import edited, table

LONG = 1_000_000
DEEP = bombs.nested_tuples(300_000)


@gx.register
class Handwritten:
    def __init__(self, key):
        self.key = key

    def __hash__(self):
        return hash((type(self), self.key))


@gx.register
class Relative:
    """Its hash mentions `parent`, but does not hash it."""

    def __init__(self, name, parent):
        self.name, self.parent = name, parent or self

    def __hash__(self):
        return hash((self.name, self.parent.name))


@gx.register
class Zone(dt.tzinfo):
    def utcoffset(self, when):
        return dt.timedelta(0)


def unequal_in_the_middle(middle):
    return "x" * LONG + middle + "x" * LONG


@pytest.mark.parametrize(
    "make",
    [
        lambda: ["x".ljust(LONG) for _ in "ab"],
        lambda: [b"x".ljust(LONG) for _ in "ab"],
        lambda: [unequal_in_the_middle(middle) for middle in "ab"],
        lambda: ["\ud800".ljust(LONG)] * 2,
        lambda: [1 << 8 * LONG] * 2,
        lambda: [{"x".ljust(LONG): None} for _ in "ab"],
    ],
    ids=["equal", "bytes", "same ends", "surrogate", "integer", "key"],
)
def test_a_long_value_is_read_through_once_however_often_it_occurs(make):
    def check():
        first, second = make()
        many = [second.copy() if type(second) is dict else second for _ in range(400_000)]
        read = gx.loads(gx.dumps([first, *many]))
        assert (read[0], read[-1], len(read)) == (first, second, 400_001)

    capped(check, 5)


def test_equal_long_texts_do_not_pile_up_in_a_writer():
    def check():
        with gx.open(io.BytesIO(), "w") as out:
            for number in range(500):
                out.write({"number": number, "body": "error".ljust(LONG)})

    capped(check, megabytes=200)


def test_an_item_past_a_limit_does_not_count_against_the_next():
    file, texts = io.BytesIO(), [str(number) for number in range(500)]
    with gx.open(file, "w", limits=gx.Limits(decoded_bytes=1_000_000)) as out:
        out.write(texts[::2])
        with pytest.raises(gx.LimitError):
            out.write([*texts, "\ud800", "x" * LONG])
        out.write([*texts, "\ud800"])
    assert gx.loads(file.getvalue()) == [texts[::2], [*texts, "\ud800"]]


@pytest.mark.parametrize(
    "value",
    [
        lambda: [None] * 3_000_000,
        lambda: "x" * 30_000_000,
        lambda: [[[None] * 1000 for _ in range(100)] for _ in range(30)],
        lambda: [bytearray(100_000) for _ in range(300)],
        lambda: [{key} for key in [(None,) * 10_000] for _ in range(300)],
        lambda: [{("a", bombs.MODULUS * number) for number in range(500)} for _ in range(5)],
        lambda: [{key: 0, str(number): 0} for key in ["x" * LONG] for number in range(10_000)],
        lambda: [
            gx.Record(stored, {})
            for stored in [gx.model.StoredClass("Wide", "item", tuple(map(str, range(5000))))]
            for _ in range(100_000)
        ],
    ],
    ids=["nones", "text", "copies", "atoms", "members", "collisions", "names", "declared"],
)
def test_what_a_writer_accepts_a_reader_accepts_however_regular(value):
    def check():
        written, file = value(), io.BytesIO()
        with gx.open(file, "w") as out:
            out.write(written)
        assert len(gx.loads(file.getvalue(), unknown="record")[0]) == len(written)
        assert len(gx.loads(gx.dumps(written), unknown="record")) == len(written)

    capped(check, 20)


@pytest.mark.parametrize("container", [set, dict.fromkeys])
@pytest.mark.parametrize(
    "key",
    [
        lambda n: n,
        lambda n: -n,
        lambda n: n << 20,
        lambda n: n << 44,
        lambda n: n * 1000,
        lambda n: n / 1024,
        lambda n: (n % 200 - 100, n // 200 - 100),
        lambda n: random.Random(n // 100).getrandbits(30) + n,
    ],
)
def test_ordinary_keys_cost_nothing_of_the_budget(key, container):
    value, frugal = container(map(key, range(6000))), gx.Limits(hash_work=1)
    assert gx.loads(gx.dumps(value, limits=frugal), limits=frugal) == value


def test_aliases_that_crowd_a_table_are_refused():
    shared, numbers = ["shared"], bombs.crowding_integers(16)
    crowded = table(numbers, [0] * len(numbers), numbers)
    crafted = edited(version1.run([shared], [shared], shared=shared), 2, aliases=crowded)
    with pytest.raises(gx.FormatError, match=r"at byte .* collide"):
        gx.loads(crafted)


def test_labels_of_nodes_whose_numbers_would_crowd_a_table_cost_little():
    file, numbers = CraftedFile(), bombs.crowding_integers(16)
    for _ in range(10):
        file.start(a.list_of(), flags=LINKED, mentions=[(n, LABEL, 1, n) for n in numbers])
    data = file.end()

    def read():
        with suppress(gx.FormatError):
            assert gx.loads(data) == [[]] * 10

    capped(read, 20)


def refusal(*tokens):
    def read():
        with pytest.raises(gx.GraphExportError) as caught:
            gx.loads(a.value_file(*tokens), TYPES)
        return str(caught.value)

    return capped(read)


@pytest.mark.parametrize("value", [DEEP, bombs.doubling_tuples(100)], ids=["deep", "doubling"])
def test_a_flag_is_not_asked_to_hash_or_print_any_value(value):
    shape = a.define_class("Access", "enum") + a.instance_shape(0, "name", "value")
    assert "neither names nor an integer" in refusal(shape, a.shaped(0, a.NONE, value))


def test_a_handwritten_hash_of_fields_is_followed_into_other_instances():
    shape = a.define_class("Handwritten", "object") + a.instance_shape(0, "key")
    assert "hash_depth" in refusal(shape, a.standard("set", a.shaped(0, a.shaped(0, DEEP))))


def test_a_hash_that_only_mentions_an_instance_is_not_followed():
    last = None
    for number in range(1000):
        last = Relative(number, last)
    (read,) = gx.loads(gx.dumps({last}))
    assert read.parent.name == 998


@pytest.mark.parametrize(
    ("name", "kind", "field"),
    [("Page", "item", "__dict__"), ("Model", "model", "__pydantic_private__")],
)
def test_one_large_state_is_not_merged_into_many_instances(name, kind, field):
    declared = sorted(["name", "link"], reverse=kind == "model")
    shapes = a.define_class(name, kind, *declared) + a.instance_shape(0, field)
    state = a.standard("dict", *[part for n in range(20_000) for part in (a.text(str(n)), a.NONE)])
    instances = [a.shaped(0, a.ref(1))] * 100_000
    data = a.value_file(shapes, a.list_of(state, *instances))

    def read():
        with pytest.raises(gx.LimitError, match="share one state"):
            gx.loads(data, TYPES, limits=gx.Limits(expansion=10))

    capped(read)


@pytest.mark.parametrize("cls", [dt.time, lambda tzinfo: dt.datetime(2026, 1, 1, tzinfo=tzinfo)])
def test_a_time_that_its_zone_leads_back_to_is_refused_unless_the_zone_comes_first(cls):
    zone = Zone()
    zone.created = cls(tzinfo=zone)
    with pytest.raises(gx.ExportError, match=r"at .*created: .*leads back"):
        gx.dumps([zone.created])
    read = gx.loads(gx.dumps([zone, zone.created]))
    assert read[1].tzinfo is read[0] and read[0].created is read[1]


def test_a_class_name_that_no_reader_takes_is_not_written():
    with pytest.raises(gx.ExportError, match="4096 characters"):
        gx.dumps(gx.Record(gx.model.StoredClass("a" * 4097, "object", ()), {}))


def test_a_value_reached_through_an_item_and_through_its_attributes_is_one_object():
    page = Page(name=["one"])
    page, attributes = gx.loads(gx.dumps([page, vars(page)]), TYPES)
    assert page["name"] is attributes["_values"]["name"]
