import datetime as dt
import decimal
import enum
import json
import uuid
from collections import deque

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphexport import ExportError, FormatError, LimitError, Limits
from graphexport.formats import json_bytes, json_value, read_value
from tests.support.formats import (
    Trickle,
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

documents = trees(small_scalars | st.integers(-(10**30), 10**30) | st.just("\ud800"))


class Colour(enum.Enum):
    RED = "red"


def long_keys():
    key = "k" * 1_000_000
    return [{key: 0} for _ in range(10_000)]


@given(documents, st.sampled_from([None, 1, 2, 4]))
def test_output_is_what_the_standard_library_reads(value, indent):
    assert repr(json.loads(json_bytes(value, indent=indent))) == repr(value)


@pytest.mark.parametrize("indent", [1, 2, 4])
@pytest.mark.parametrize("number", [1, 10**30])
def test_indentation(indent, number):
    items = [{"a": [number, {"b": " \n "}, [], {}]}, 2]
    assert export(items, "json", indent=indent).decode() == json.dumps(items, indent=indent) + "\n"


@given(documents, st.sampled_from([None, 1]), st.integers(1, 9))
def test_a_document_reads_exactly_in_pieces_of_any_size(value, indent, step):
    data = json.dumps(value, indent=indent).encode()
    assert repr(read_value(Trickle(data, step), "json")) == repr(value)


@given(st.text('[]{},:"\\1 a', max_size=12), st.integers(1, 4))
def test_an_array_is_accepted_only_if_it_is_valid(body, step):
    text = f"[1,{body}"
    try:
        expected = json.loads(text)
    except ValueError:
        with pytest.raises(FormatError, match="line 1, column"):
            read_value(Trickle(text.encode(), step), "json")
    else:
        assert read_value(Trickle(text.encode(), step), "json") == expected


@pytest.mark.parametrize("number", [2**64, -(2**63) - 1, 2**64 - 1, 10**40])
@pytest.mark.parametrize("padding", range(20))
def test_big_integers_are_found_at_any_offset(number, padding):
    [[value]] = read(b" " * padding + b"[%d]" % number, "jsonl")
    assert type(value) is int
    assert value == number


def test_integers_past_the_interpreters_limit_on_digits():
    digits = b"7" * 6000
    assert json_bytes(json_value(digits)) == digits
    with pytest.raises(FormatError, match="column 2: an integer has more than 100,000 digits"):
        json_value(b"[" + b"7" * 100_001 + b"]")


def test_a_number_is_never_read_as_infinity():
    with pytest.raises(FormatError, match="line 2, column 2: the number 1e999 is too large"):
        read(b"[1,\n 1e999]", "json")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        (b'\xef\xbb\xbf{"a":1}\r\n\r\n{"a":2}', [{"a": 1}, {"a": 2}]),
        (b"[1,2]\n[3]\n", [[1, 2], [3]]),
        (b'[\n{"a":1}\n][\n{"a":2}\n]\n[\n]', [{"a": 1}, {"a": 2}]),
        (b'\n{"a":1}\n\n', {"a": 1}),
    ],
)
def test_what_people_call_json(data, expected):
    assert read(data, "json") == expected


@pytest.mark.parametrize(
    ("data", "format", "message"),
    [
        (b'{"a":1}\n\n{"a":}\n', "jsonl", "line 3, column 6"),
        (b"1,2\n", "jsonl", "line 1, column 2"),
        (b'[\n{"a":1},\n{"a":2}', "json", "line 3, column 8: .* ends too early"),
        (b"[1,]", "json", "line 1, column 4"),
        (b"[1] 2", "json", "column 5: more follows"),
        (b"", "json", "ends too early"),
        (b'1\n"caf\xe9"\n', "jsonl", "line 2.*--input-encoding"),
        ("[1]".encode("utf-16"), "json", "--input-encoding"),
        (b"[\n1\n]", "jsonl", "--from json"),
        pytest.param(b"[" * 100_000 + b"]" * 100_000, "json", "more than 1024 deep", id="deep"),
    ],
)
def test_faults_name_their_place(data, format, message):
    with pytest.raises(FormatError, match=message):
        read_value(Trickle(data, 1000 if len(data) > 100 else 3), format)


def test_values_that_json_lacks_become_text():
    moment = dt.datetime(2024, 1, 2, 3, 4, 5, 6, dt.UTC)
    values = [moment, dt.timedelta(-1, 0, 500_000), decimal.Decimal("1.10"), uuid.UUID(int=1)]
    values += [b"\xff", Colour.RED, {3, 1, 2}, deque([(1,)]), {1: 0, None: 0}]
    assert json.loads(json_bytes(values)) == [
        *["2024-01-02T03:04:05.000006+00:00", "-P0DT86399.5S", "1.10", str(uuid.UUID(int=1))],
        *["/w==", "red", [1, 2, 3], [[1]], {"1": 0, "null": 0}],
    ]


@pytest.mark.parametrize("refs", [False, True])
@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (float("nan"), "JSON has no NaN"),
        ({1: "a", "1": "b"}, "both be written as '1'"),
        ({(1, 2): 0}, "as a key"),
        (object(), "can't write a builtins.object"),
    ],
)
def test_nothing_changes_silently(bad, message, refs):
    with pytest.raises(ExportError, match=rf"at \[1\]\.a\[0\]: .*{message}"):
        export([{}, {"a": [bad]}], "jsonl", refs=refs)


def test_nan_on_request():
    values = read(b"[NaN, -Infinity]", "json")
    assert json_bytes(values, nan="null") == b"[null,null]"
    assert json_bytes(values, nan="string") == b'["NaN","-Infinity"]'


def test_the_callers_objects_are_not_changed():
    item = {"a": [{"b": (1,), "$id": 2}]}
    item["c"] = item["a"]
    before = repr(item)
    json_bytes(item), json_bytes(item, refs=True)
    assert repr(item) == before


def test_a_cycle_is_an_error_that_points_to_refs():
    item = {"brand": {"products": []}}
    item["brand"]["products"].append(item)
    with pytest.raises(ExportError, match=r"at \[0\]\.brand\.products\[0\]: .*cycle.*--refs"):
        export([item], "json")


def test_sharing_is_written_out_within_limits():
    assert json.loads(json_bytes(doubling(12))) == doubling(12)
    for bomb in (doubling(100), ["x" * 10_000] * 100_000, long_keys()):
        with pytest.raises(LimitError, match=r"limits\.expansion.*--refs"):
            json_bytes(bomb)
    with pytest.raises(LimitError):
        json_bytes(doubling(14), limits=Limits(expansion=2))
    with pytest.raises(LimitError, match="repeated text"):
        json_bytes(["x" * 10_000_000] * 100_000, refs=True)
    with pytest.raises(LimitError, match="repeated text"):
        json_bytes(long_keys(), refs=True)
    assert len(json_bytes(doubling(100), refs=True)) < 5000


def test_depth():
    assert depth_of(json_value(json_bytes(chain_of(1024)))) == 1024
    with pytest.raises(LimitError, match="more than 1024 deep"):
        json_bytes(chain_of(1025))
    assert depth_of(json_value(json_bytes(chain_of(20_000), refs=True), refs=True)) == 20_000


def test_refs_are_spelled_as_in_dotnet():
    tags = ["x"]
    item = {"a": tags, "b": tags}
    item["self"] = item
    assert json.loads(json_bytes(item, refs=True)) == {
        "$id": "1",
        "a": {"$id": "2", "$values": ["x"]},
        "b": {"$ref": "2"},
        "self": {"$ref": "1"},
    }


@given(graphs(), st.sampled_from(["json", "jsonl"]))
def test_refs_give_any_graph_back(graph, format):
    first, second = read(export([graph, graph], format, refs=True), format, refs=True)
    assert not difference(graph, first)
    assert not difference(graph, second)


@pytest.mark.parametrize(
    "text", ['{"$ref":"9"}', '{"$values":1}', '[{"$id":"1"},{"$id":"1"}]', '{"$ref":[]}']
)
def test_broken_refs(text):
    with pytest.raises(FormatError, match="at a"):
        read(b'{"a":%b}' % text.encode(), "json", refs=True)


@pytest.mark.parametrize("encoding", ["ascii", "latin-1", "utf-16"])
def test_encodings_lose_nothing(encoding):
    items = [{"é": "日本😀"}] * 2
    data = export(items, "json", encoding=encoding)
    assert json.loads(data.decode(encoding)) == items == read(data, "json", encoding=encoding)
