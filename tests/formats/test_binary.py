"""msgpack and CBOR, each against its own library."""

import datetime as dt
import io
import math
from contextlib import suppress
from decimal import Decimal
from fractions import Fraction
from uuid import UUID

import cbor2
import msgpack
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphexport import ExportError, FormatError, LimitError
from graphexport.formats import read_value
from tests.support.formats import (
    Trickle,
    any_text,
    chain_of,
    depth_of,
    doubling,
    export,
    graphs,
    read,
    small_scalars,
    trees,
)
from tests.support.isomorphism import difference

values = trees(small_scalars | st.binary(), any_text | st.integers(-9, 9) | st.binary())


@given(st.lists(values.filter(lambda value: isinstance(value, dict | list)), max_size=3))
def test_msgpack_is_a_value_for_each_item(items):
    data = export(items, "msgpack")
    assert repr(list(msgpack.Unpacker(io.BytesIO(data), strict_map_key=False))) == repr(items)
    assert repr(read_value(Trickle(data, 3), "msgpack")) == repr(items)


@pytest.mark.parametrize("value", [{"a": 1}, [1, 2], [{"a": n} for n in range(70_000)], "text"])
def test_a_lone_msgpack_value_is_a_document(value):
    assert read_value(Trickle(msgpack.packb(value), 4096), "msgpack") == value


@pytest.mark.parametrize(
    ("bad", "format"), [(2**64, "msgpack"), ("\ud800", "msgpack"), ({"\ud800": 1}, "cbor")]
)
def test_what_a_format_lacks_is_an_error_with_its_path(bad, format):
    with pytest.raises(ExportError, match=r"at \[0\]\.a: "):
        export([{"a": bad}], format)


def test_deep_msgpack_is_an_error():
    with pytest.raises(LimitError):
        export([chain_of(100_000)], "msgpack")


@given(st.lists(values, max_size=3), st.booleans(), st.booleans(), st.booleans())
def test_cbor_agrees_with_cbor2(items, indefinite, canonical, string_referencing):
    assert repr(cbor2.loads(export(items, "cbor"))) == repr(items)
    data = cbor2.dumps(
        items * 2,
        indefinite_containers=indefinite,
        canonical=canonical,
        string_referencing=string_referencing,
    )
    assert repr(read_value(Trickle(data, 3), "cbor")) == repr(cbor2.loads(data))


@given(graphs())
def test_cbor_keeps_sharing_and_cycles(graph):
    data = export([graph, graph], "cbor")
    for first, second in (cbor2.loads(data), read(data, "cbor")):
        assert not difference(graph, first)
        assert not difference(graph, second)
    assert not difference(graph, read(cbor2.dumps(graph, value_sharing=True), "cbor"))


def test_one_graph_shares_across_items_and_survives_a_bad_one():
    brand, errors = {"name": "b"}, []
    items = [{"brand": brand}, {"brand": brand, "new": [object()]}, {"brand": brand}]
    first, last = cbor2.loads(export(items, "cbor", one_graph=True, on_error=errors.append))
    assert first["brand"] is last["brand"]
    assert len(errors) == 1


def test_cbor_types():
    moment = dt.datetime(2024, 1, 2, 3, 4, 5, 6, dt.timezone(dt.timedelta(hours=2)))
    items = [
        moment,
        moment.date(),
        Decimal("1.10"),
        Fraction(1, 3),
        UUID(int=5),
        -(10**30),
        math.inf,
    ]
    assert repr(read(export(items, "cbor"), "cbor")) == repr(items)
    assert read(export([dt.datetime(2024, 1, 2)], "cbor"), "cbor") == ["2024-01-02T00:00:00"]


def test_cbor_has_no_depth_limit_and_does_not_expand_sharing():
    assert depth_of(read(export([chain_of(50_000)], "cbor"), "cbor")[0]) == 50_000
    assert len(export([doubling(100)], "cbor")) < 1000


@pytest.mark.parametrize(
    ("data", "format", "message"),
    [
        (b"\x01" + b"\xdd\x7f\xff\xff\xf0" * 1000, "msgpack", "at byte 1: the file ends"),
        (b"\xdd\xff\xff\xff\xff\x01", "msgpack", "declares 4,294,967,295 values"),
        (b"\x91" * 100_000, "msgpack", "too deep"),
        (b"\x01\xc1", "msgpack", "at byte 1: not valid"),
        (b"\x81\x90\x01", "msgpack", "as a key"),
        (b"\xd4\x05\x00", "msgpack", "extension type 5"),
        (b"\x9b" + b"\xff" * 8, "cbor", "ends inside"),
        (b"\xa1\x01\x5b" + b"\xff" * 8, "cbor", "ends inside"),
        (b"\x81" * 100_000, "cbor", "ends inside"),
        (b"\xa1\x80\x01", "cbor", "a key is neither"),
        (b"\xa2\x01\x00\xf5\x00", "cbor", "twice"),
        (b"\xd8\x1c\xd8\x1d\x00", "cbor", "refers to nothing"),
        (b"\xd8\x24\x60", "cbor", "the tag 36"),
        (b"\x9f\xc2\xff", "cbor", "a break ends nothing"),
        (b"\x80\x01", "cbor", "more follows"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_faults(data, format, message):
    with pytest.raises(FormatError, match=message):
        read(data, format)


@pytest.mark.parametrize("format", ["msgpack", "cbor", "json", "jsonl", "xml", "csv"])
@pytest.mark.filterwarnings("ignore")
def test_no_changed_byte_causes_anything_but_a_format_error(format):
    shared = [Decimal("1.5"), dt.date(2024, 1, 1), Fraction(1, 2), 1.5]
    data = export([{"a": shared, "é": shared}, {"a": b"x"}], format)
    refused = 0
    for at in range(len(data)):
        for byte in b'\x00\x1f",<\x7f\x9f\xbf\xc4\xd8\xdb\xff':
            refused += 1
            with suppress(FormatError):
                read(data[:at] + bytes([byte]) + data[at + 1 :], format)
                refused -= 1
    assert refused
