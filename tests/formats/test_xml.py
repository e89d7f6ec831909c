from xml.etree import ElementTree

import lxml.etree
import pytest
from hypothesis import given
from hypothesis import strategies as st

from graphexport import FormatError
from tests.support.formats import export, read, trees

awkward = ["_x", "0041", "_", "value", "\0", "\r", "<&]]>", ":", " ", "\ud800", "\uffff", "é", "😀"]
texts = st.text() | st.lists(st.sampled_from(awkward), max_size=5).map("".join)


def test_the_layout_is_scrapys():
    data = export([{"name": "a<b", "tags": ["x", 1], "brand": {"id": 2.5}}], "xml")
    assert data == (
        b'<?xml version="1.0" encoding="utf-8"?>\n<items>\n<item><name>a&lt;b</name>'
        b"<tags><value>x</value><value>1</value></tags><brand><id>2.5</id></brand></item>\n</items>\n"
    )


@given(
    st.lists(trees(texts | st.none(), texts), max_size=3),
    st.sampled_from([None, 2]),
    st.sampled_from(["utf-8", "utf-8-sig", "ascii", "latin-1", "cp1252", "utf-16"]),
)
def test_any_key_and_character_is_well_formed_and_comes_back(items, indent, encoding):
    data = export(items, "xml", indent=indent, encoding=encoding)
    assert len(ElementTree.fromstring(data)) == len(lxml.etree.fromstring(data)) == len(items)
    assert read(data, "xml") == items


def test_other_peoples_xml():
    data = b"""<!DOCTYPE rss><rss><channel><title>t</title>
        <item id="1"><tag>a</tag><tag><![CDATA[<b>]]></tag><price unit="EUR">5</price></item>
    </channel></rss>"""
    assert read(data, "xml", item_element="item") == [
        {"@id": "1", "tag": ["a", "<b>"], "price": {"@unit": "EUR", "#text": "5"}}
    ]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b'<!DOCTYPE a [<!ENTITY x "y">]><a><b>&x;</b></a>', "entity 'x' is refused"),
        (b'<!DOCTYPE a [<!ENTITY x SYSTEM "x.txt">]><a><b>&x;</b></a>', "entity 'x' is refused"),
        (b'<!DOCTYPE a SYSTEM "a.dtd"><a><b>&x;</b></a>', "entity 'x' is refused"),
        (b'<!DOCTYPE a SYSTEM "a.dtd"><a><b c="&x;"/></a>', "entity"),
        (b"<a>\n<b></a>", "line 2, column 6: .*mismatched tag"),
        (b"\n\n<a>\n<b></a>", "line 4, column 6"),
        (b"<a><b>1</b>", "ends too early"),
        (b"<a>text</a>", "belongs to no item"),
        (b'<?xml version="1.0" encoding="shift_jis"?><a/>', "--input-encoding"),
        pytest.param(b"<a>" * 100_000, "nested more than 1024 deep", id="deep"),
    ],
)
def test_faults(data, message):
    with pytest.raises(FormatError, match=message):
        read(data, "xml")
