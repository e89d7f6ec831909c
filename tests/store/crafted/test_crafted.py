"""Files with valid checksums and wrong content give a GraphExportError, and nothing worse."""

import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphexport as gx
from graphexport.store.version1.frames import FRAME_ENTRY
from graphexport.wire.frames import SIGNATURE, SIGNATURE_1, pack_frame
from tests.support.histories import HISTORIES
from tests.support.item_files import NOON, read
from tests.support.records import TABLES, columns_of, edited, reassemble, records_of, table
from tests.support.uses import use_in_every_way, verify_whole

pytestmark = pytest.mark.usefixtures("no_sync")

NUMBERS = [-1, 0, 1, 2, 3, 5, 1000, 2**31, 2**32, 2**40, 2**61, 2**63]
CELLS = st.sampled_from([*NUMBERS, 2**200, None, True, False, "url", b"", (1, (2,)), {}, [], NOON])
COLUMNS = st.none() | st.lists(st.integers(0, 5), max_size=3) | st.lists(CELLS, max_size=3)
ENTRIES = st.tuples(
    st.sampled_from(b"SBNKEVz"), st.sampled_from([0, 40, 2**63]), st.sampled_from([0, 1, 2**32 - 1])
)
INDEXES = st.lists(ENTRIES, max_size=6).map(lambda e: b"".join(FRAME_ENTRY.pack(*x) for x in e))
FIELDS = st.sampled_from([*NUMBERS, None, True, False, "price", b"", b"abc", [], 1.5])
PLACES = ("origin", "start", "page", "parent")


@pytest.fixture(scope="module", params=HISTORIES)
def sound(request, tmp_path_factory):
    return HISTORIES[request.param](tmp_path_factory.mktemp("crafted") / "items.gx", level=3)


def test_a_file_whose_frames_have_all_moved_is_still_sound(sound):
    """Or the edits below would go no further than the first check of a place."""
    name = "stored" if sound.startswith(SIGNATURE) else "started"
    moved = edited(edited(sound, 0, **{name: 1 << 40}), 0, **{name: 1})
    assert reassemble(records_of(sound)) == sound
    verify_whole(read(moved))
    assert gx.dumps(gx.loads(moved, unknown="record")) == gx.dumps(gx.loads(sound, (), "record"))


def test_each_field_with_each_awkward_value(sound, path):
    for at, (_, record) in list(enumerate(records_of(sound)))[-3:]:
        for name in record._fields:
            for value in (None, 0, 1, 2**31, 2**61, True, "price", b""):
                use_in_every_way(edited(sound, at, **{name: value}), path)


@st.composite
def tables_like(draw, data):
    """The same table with another cell or column; or any other."""
    try:
        columns = list(columns_of(data))
    except (gx.GraphExportError, TypeError, IndexError):
        columns = draw(st.lists(COLUMNS, max_size=9))
    at = draw(st.integers(0, len(columns)))
    if at < len(columns) and columns[at] and draw(st.booleans()):
        columns[at][draw(st.integers(0, len(columns[at]) - 1))] = draw(st.integers(0, 7) | CELLS)
    else:
        columns[at : at + 1] = [draw(COLUMNS)]
    return table(*columns)


def values_for(name, offset, record, records):
    if name in TABLES:
        return tables_like(getattr(record, name))
    if name in PLACES:
        return st.sampled_from([abs(offset - other) for other, _ in records]) | FIELDS
    if name == "payload":
        return st.sampled_from([getattr(other, name, None) for _, other in records])
    return {"frames": INDEXES, "flags": st.integers(0, 256)}.get(name, FIELDS)


@settings(max_examples=settings.default.max_examples)
@given(st.data())
def test_any_edit_of_the_records(sound, tmp_path_factory, data):
    records = records_of(sound)
    changed = list(records)
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(0, len(changed) - 1))
        offset, record = changed[at]
        tables = [name for name in TABLES if getattr(record, name, None)]
        name = data.draw(st.sampled_from([*tables * 4, *record._fields, "drop", "copy"]))
        if name == "drop":
            del changed[at]
        elif name == "copy":
            changed.insert(at, data.draw(st.sampled_from(records)))
        else:
            value = data.draw(values_for(name, offset, record, records))
            changed[at] = offset, record._replace(**{name: value})
    use_in_every_way(reassemble(changed), tmp_path_factory.getbasetemp() / "edited.gx")


@pytest.mark.parametrize(("kind", "signature"), [("S", SIGNATURE_1), ("C", SIGNATURE)])
@pytest.mark.parametrize(
    "payload",
    [b"", b"\xdd\x7f\xff\xff\xff", b"\x91" * 100_000, b"\xc6\xff\xff\xff\xff", b"\xc1"],
    ids=["empty", "long", "deep", "long bytes", "reserved"],
)
def test_a_record_must_be_a_short_flat_array(kind, signature, payload):
    with pytest.raises(gx.FormatError, match="no valid record"):
        read(pack_frame(ord(kind), payload, prefix=signature))


@pytest.mark.parametrize(("kind", "signature"), [("B", SIGNATURE_1), ("C", SIGNATURE)])
def test_headers_that_claim_the_rest_of_the_file_cost_one_pass(kind, signature):
    class Counting(io.BytesIO):
        total = 0

        def read(self, size):
            self.total += size
            return super().read(size)

    header = pack_frame(ord(kind), bytes(100_000), prefix=signature)[:12]
    file = Counting(header * 20_000)
    assert list(gx.open(file, partial=True)) == []
    assert file.total < 100 * len(file.getvalue())
