"""Many items at a time give what they give one by one."""

import datetime as dt
import io
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphexport import LimitError
from graphexport.formats import open_exporter
from graphexport.formats.json.write import JsonExporter
from tests.support.formats import chain_of, export, graphs, small_scalars, trees

FORMATS = ["json", "jsonl", "msgpack", "cbor"]
SHARED, LONG = ["shared"], "long" * 200
AWKWARD = [
    object(),
    "\ud800",
    "two\nlines",
    2**64,
    math.nan,
    {1: b"bytes", "when": dt.datetime(2024, 1, 2, tzinfo=dt.UTC), "day": dt.date(2024, 1, 2)},
    [SHARED, SHARED],
    SHARED,
    [LONG, LONG, (), ()],
    *map(chain_of, (99, 101, 600, 2000)),
]
awkward = st.integers(0, len(AWKWARD) - 1).map(AWKWARD.__getitem__)


def outcome(items, format, buffer_size):
    """A list is exported whole, and anything else item by item."""
    stream, errors = io.BytesIO(), []
    with open_exporter(stream, format, buffer_size=buffer_size, on_error=errors.append) as exporter:
        if type(items) is list:
            exporter.export_items(items)
        else:
            for item in items:
                exporter.export_item(item)
    return stream.getvalue(), list(map(str, errors)), exporter.exported, exporter.position


@pytest.mark.parametrize("format", FORMATS)
@given(st.lists(trees(small_scalars) | graphs() | awkward, max_size=8), st.integers(1, 5))
def test_bytes_errors_and_counts_are_the_same(format, items, buffer_size):
    assert outcome(items, format, buffer_size) == outcome(iter(items), format, buffer_size)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("count", [23, 24, 256, 70_000])
def test_a_buffer_may_have_any_length(format, count):
    items = [[number] for number in range(count)]
    assert outcome(items, format, count) == outcome(iter(items), format, count)


@pytest.mark.parametrize("format", FORMATS)
def test_the_allowance_holds(format):
    with pytest.raises(LimitError), open_exporter(io.BytesIO(), format) as exporter:
        exporter.lowering.allowance = 10_000
        exporter.export_items([[LONG]] * 100)


def test_cbor_still_refuses_long_text_that_one_item_repeats():
    with pytest.raises(LimitError, match="repeated text"):
        export([["x" * 400_000] * 20_000], "cbor")


def test_a_subclass_sees_each_item():
    class Doubling(JsonExporter):
        def encode_item(self, item):
            return super().encode_item(2 * item)

    with Doubling(stream := io.BytesIO()) as exporter:
        exporter.export_items([1, 2])
    assert stream.getvalue() == b"[\n2,\n4\n]\n"


def test_a_subclass_that_encodes_nothing_itself_keeps_the_fast_way(monkeypatch):
    class Named(JsonExporter):
        def header(self):
            return b"feed = "

    monkeypatch.delattr(JsonExporter, "encode_item")  # The base class's one raises.
    with Named(stream := io.BytesIO()) as exporter:
        exporter.export_items([1, 2])
        exporter.export_item(3)
    assert stream.getvalue() == b"feed = [\n1,\n2,\n3\n]\n"
