import csv
import gzip
import io
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphexport import ExportError, FormatError
from graphexport.formats import open_exporter, read_value
from tests.support.formats import any_text, export, read

CLEAN = [{"sku": "007", "name": "a, b"}, {"sku": "8", "name": "é"}]


def cells(data, **dialect):
    return list(csv.reader(io.StringIO(data.decode(), newline=""), **dialect))


@given(
    st.lists(any_text.filter(str.strip), min_size=1, max_size=3, unique=True).flatmap(
        lambda names: st.lists(st.fixed_dictionaries(dict.fromkeys(names, any_text)), max_size=4)
    ),
    st.sampled_from(["csv", "tsv"]),
    st.sampled_from([None, ";"]),
)
def test_text_comes_back(rows, format, separator):
    rows = [{name.replace("\0", "0"): cell for name, cell in row.items()} for row in rows]
    assert read(export(rows, format, separator=separator), format) == rows


def test_late_nested_and_list_fields():
    items = [{"a": 1, "b": {"c": None, "d": {}}}, {"a": True, "late": ["x", (1.5,)]}]
    assert cells(export(items, "csv", buffer_size=1)) == [
        ["a", "b.c", "b.d", "late"],
        ["1", "", "{}", ""],
        ["true", "", "", '["x",[1.5]]'],
    ]


def test_named_fields_keep_their_order():
    items = [{"a": 1}, {"a": 2, "b": {"x": 3}, "other": 0}]
    with pytest.warns(UserWarning, match="no item has the field 'c'"):
        data = export(items, "csv", fields_to_export=["b", "c", "a"])
    assert data == b"b.x,c,a\r\n,,1\r\n3,,2\r\n"


def test_stream_mode_with_named_fields_writes_each_row_at_once():
    stream = io.BytesIO()
    with open_exporter(stream, "csv", mode="stream", fields_to_export=["a", "b"]) as exporter:
        exporter.export_item({"b": {"c": 1}, "a": 2})
        assert cells(stream.getvalue()) == [["a", "b"], ["2", '{"c":1}']]


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(1)", "\tx", "\rx", " =1", "'=1"])
def test_formulas_are_escaped(text):
    assert cells(export([{text: text}], "csv")) == [["'" + text]] * 2
    assert cells(export([{text: text}], "csv", escape_formulas=False)) == [[text]] * 2


@pytest.mark.parametrize("value", [-5, "-5", "-1.5e3", "+49", -0.25, "a=b", "'quoted'"])
def test_numbers_and_plain_text_are_not_escaped(value):
    assert cells(export([{"a": value}], "csv"))[1] == [str(value)]


@pytest.mark.parametrize(
    ("bad", "message"),
    [({"x.y": 1, "x": {"y": 2}}, "both be the column 'x.y'"), ({"x": "日"}, "has no character")],
)
def test_a_bad_item_leaves_no_column(bad, message):
    errors = []
    data = export([{"a": "é"}, bad, {"a": 2}], "csv", encoding="latin-1", on_error=errors.append)
    assert data == b"a\r\n\xe9\r\n2\r\n"
    assert message in str(errors[0])


def test_separators_both_ways():
    rows = [{"a": "1|~", "b": "x\ny"}, {"a": "~", "b": ":"}]
    data = export(rows, "csv", separator=":", line_separator="~")
    assert data == b'a:b~"1|~":"x\ny"~"~":":"~'
    assert read(data, "csv", separator=":", line_separator="~") == rows


@pytest.mark.parametrize(
    ("old", "item", "new"),
    [
        (b"a,b\r\n1,2\r\n", {"b": 4, "a": 3}, b"a,b\r\n1,2\r\n3,4\r\n"),
        (b"a,b\n1,2", {"b": 4}, b"a,b\n1,2\n,4\n"),
        (b'\xef\xbb\xbfa;b\n"x\ny";2\n', {"c": 5}, b'\xef\xbb\xbfa;b;c\n"x\ny";2;\n;;5\n'),
        (b"", {"a": 1}, b"a\r\n1\r\n"),
    ],
)
@pytest.mark.parametrize("zipped", [False, True])
def test_append_keeps_one_header_and_aligns(tmp_path, old, item, new, zipped):
    path = tmp_path / ("a.csv.gz" if zipped else "a.csv")
    path.write_bytes(gzip.compress(old) if zipped else old)
    with open_exporter(path, append=True) as exporter:
        exporter.export_item(item)
    assert (gzip.decompress if zipped else bytes)(path.read_bytes()) == new


def test_a_stream_that_has_a_header_already_is_refused(tmp_path):
    (path := tmp_path / "a.csv").write_bytes(b"a\r\n1\r\n")
    with path.open("ab") as file, pytest.raises(ExportError, match="not empty"):
        open_exporter(file).start_exporting()


@pytest.mark.parametrize(
    "text",
    [
        '\ufeff"sku",name\r\n007,"a, b"\r\n8,é',
        'sku,name\r007,"a, b"\r8,é\r',
        "sku;name\n007;a, b\n8;é\n",
        "sep=|\nsku|name\n007|a, b\n8|é\n",
        "sku\tname\n007\ta, b\n8\té\n",
        '\n,\nsku,name\n\n007,"a, b"\n,\n"",""\n  \n8,é\n\n',
        'sku, name\n007, "a, b"\n8, é\n',
        'sku, name\n007,"a, b"\n8, é\n',
        'sku ,name ,,\n007,"a, b",,\n8,é,,\n',
    ],
)
def test_files_as_people_save_them(text):
    assert read(text.encode(), "csv") == CLEAN


@pytest.mark.parametrize("title", ["Prices\n", "Prices;\n;\n", "Prices, March\nBy: me\n\n"])
def test_a_title_is_skipped_aloud(title):
    with pytest.warns(UserWarning, match="--header-line"):
        assert read(f"{title}sku;name\n007;a, b\n8;é\n".encode(), "csv") == CLEAN


def test_commas_in_a_title_and_in_numbers_are_not_the_separator():
    with pytest.warns(UserWarning, match="--header-line"):
        assert read(b"Prices, March\na;b\nx;1,5\n", "csv") == [{"a": "x", "b": "1,5"}]


def test_ragged_rows():
    assert read(b"a,b,c\n1,x|y\n2,x|y,z\n3,x|y\n", "csv")[0] == {"a": "1", "b": "x|y"}


def test_one_column_may_hold_other_separators():
    assert read(b"a\nx;y\nz\nw\n", "csv") == [{"a": "x;y"}, {"a": "z"}, {"a": "w"}]


def test_a_space_in_one_cell_is_kept():
    assert read(b"a,b\n1, 2\n", "csv") == [{"a": "1", "b": " 2"}]


def test_a_large_cell():
    assert read(b"a,b\n1," + b"x" * 2**20, "csv") == [{"a": "1", "b": "x" * 2**20}]


def test_a_repeated_name_loses_no_cell():
    with pytest.warns(UserWarning, match="repeats"):
        assert read(b"a,a\n1,2\n", "csv") == [{"a": "1", "a_2": "2"}]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"a,b\n1,2\n1,2,3\n", "line 3: 3 cells, but the header has 2"),
        (b'a,b\n1,2\n1,"2\n3,4\n', "line 3: .*never closed"),
        (b"a,b\n1,2\n1,\xe9\n", "line 3: .*--input-encoding"),
        ("a,b\n".encode("utf-16-le"), "line 1: .*--input-encoding"),
    ],
)
def test_faults_name_their_line(data, message):
    with pytest.raises(FormatError, match=message):
        read(data, "csv")


def test_csv_spectrum(corpus):
    paths = sorted((corpus / "csv-spectrum" / "csvs").glob("*.csv"))
    assert paths
    for path in paths:
        expected = path.parents[1] / "json" / f"{path.stem}.json"
        assert read_value(path) == json.loads(expected.read_bytes()), path.name
