"""Files with valid checksums and wrong content give a GraphExportError, and nothing worse."""

import io
from contextlib import suppress

import msgpack
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import graphexport as gx
from graphexport.store.container.records import FRAME_ENTRY, End, Items, Keys, pack_table
from graphexport.store.history.diff import changes
from graphexport.store.history.rewrite import rewrite
from graphexport.store.history.verify import verify
from graphexport.wire.frames import SIGNATURE, pack_frame
from tests.support.item_files import NOON, frames_of, page, read, reassemble, records_of, write_run
from tests.support.items import Node

NUMBERS = [-1, 0, 1, 2, 3, 5, 1000, 2**31, 2**32, 2**40, 2**61, 2**63]
CELLS = st.sampled_from([*NUMBERS, 2**200, None, True, False, "url", b"", (1, (2,)), {}, [], NOON])
COLUMNS = st.none() | st.lists(st.integers(0, 3), max_size=3) | st.lists(CELLS, max_size=3)
TABLES = st.lists(COLUMNS, min_size=1, max_size=3).map(
    lambda table: pack_table([column or [] for column in table], 0)
)
ENTRIES = st.tuples(
    st.sampled_from(b"SBNKEVz"), st.sampled_from([0, 40, 2**63]), st.sampled_from([0, 1, 2**32 - 1])
)
INDEXES = st.lists(ENTRIES, max_size=6).map(lambda e: b"".join(FRAME_ENTRY.pack(*x) for x in e))
FIELDS = st.sampled_from([*NUMBERS, None, True, False, "price", b"", b"abc", [], 1.5])


@pytest.fixture(scope="module")
def records(tmp_path_factory):
    path = tmp_path_factory.mktemp("crafted") / "items.gx"
    brand = Node("brand")
    for version in (0, 1):
        with gx.open(path, "a", key="url") as out:
            for number in (1, 2, 3):
                out.write(page(number, version * (number > 1)) | {"brand": brand}, "source", NOON)
                if number == 2:
                    out.flush()
    return records_of(path.read_bytes())


def append(path, data):
    path.write_bytes(data)
    write_run(path, [page(1), page(2, 5)])


def use_in_every_way(data, path):
    with suppress(gx.GraphExportError):
        append(path, data)
    uses = [
        list,
        lambda reader: list(reader.entries()),
        lambda reader: [reader[-1:], reader[::2], reader.runs, reader.split(1)],
        lambda reader: [reader.get(page(n)["url"]) for n in range(5)],
        lambda reader: verify(reader.catalog),
        lambda reader: rewrite(reader, io.BytesIO()),
        lambda reader: rewrite(reader, io.BytesIO(), history=True),
        lambda reader: list(changes(reader.catalog, reader.catalog, None, True, lambda *_: None)),
    ]
    for partial in (False, True):
        with suppress(gx.GraphExportError), read(data, partial=partial, unknown="record") as reader:
            for use in uses:
                with suppress(gx.GraphExportError):
                    use(reader)


def test_each_field_with_each_awkward_value(records, path, monkeypatch):
    monkeypatch.setattr("os.fsync", lambda descriptor: None)
    for at, record in list(enumerate(records))[-6:]:
        for name in record._fields:
            for value in (None, 0, 1, 2**31, 2**61, True, "price", b""):
                edited = [*records[:at], record._replace(**{name: value}), *records[at + 1 :]]
                use_in_every_way(reassemble(edited), path)


@settings(max_examples=settings.default.max_examples * 2)
@given(st.data())
def test_any_edit_of_the_records(records, tmp_path_factory, data):
    edited = list(records)
    for _ in range(data.draw(st.integers(1, 3))):
        at = data.draw(st.integers(0, len(edited) - 1))
        name = data.draw(st.sampled_from([*edited[at]._fields, "drop", "copy"]))
        if name in ("drop", "copy"):
            edited[at : at + 1] = [edited[at], data.draw(st.sampled_from(records))] * (
                name == "copy"
            )
        else:
            is_table = name in ("classes", "aliases", "notes", "columns", "replaced")
            values = TABLES if is_table else INDEXES if name == "frames" else FIELDS
            edited[at] = edited[at]._replace(**{name: data.draw(values)})
    use_in_every_way(reassemble(edited), tmp_path_factory.getbasetemp() / "edited.gx")


def with_count(count):
    start, block, end = records_of(write_run(io.BytesIO(), [1, 2]).getvalue())
    index = end.frames[: FRAME_ENTRY.size] + FRAME_ENTRY.pack(ord("B"), 0, count)
    return reassemble([start, block._replace(size=count), end._replace(frames=index)])


def test_a_count_must_be_backed_by_bytes():
    with pytest.raises(gx.LimitError, match=r"Limits\.expansion"):
        read(with_count(2**32 - 1))


@pytest.mark.parametrize("count", [1, 3])
def test_a_count_must_be_right(count):
    with pytest.raises(gx.FormatError, match=f"should hold {count} items"):
        list(read(with_count(count)))


@pytest.mark.parametrize(
    "payload", [b"", b"\xdd\x7f\xff\xff\xff", b"\x91" * 100_000, b"\xc6\xff\xff\xff\xff", b"\xc1"]
)
def test_a_record_must_be_a_short_flat_array(payload):
    with pytest.raises(gx.FormatError, match="no valid record"):
        read(pack_frame(ord("S"), payload, prefix=SIGNATURE))


def test_headers_that_claim_the_rest_of_the_file_cost_one_pass():
    class Counting(io.BytesIO):
        total = 0

        def read(self, size):
            self.total += size
            return super().read(size)

    header = pack_frame(ord("B"), bytes(100_000), prefix=SIGNATURE)[:12]
    file = Counting(header * 20_000)
    assert list(gx.open(file, partial=True)) == []
    assert file.total < 100 * len(file.getvalue())


@pytest.mark.parametrize(
    ("cls", "change", "complaint"),
    [
        (End, {"replaced": b""}, "no index lists"),
        (End, {"replaced": pack_table([[0, 1, 1]], 0)}, "current items as superseded"),
        (Keys, {"fingerprints": bytes(6)}, "wrong fingerprints"),
        (Items, {"aliases": pack_table([[0], [5], [0]], 0)}, "earlier block"),
    ],
)
def test_verify_finds_what_checksums_cannot(records, cls, change, complaint):
    at = max(n for n, record in enumerate(records) if type(record) is cls)
    data = reassemble([*records[:at], records[at]._replace(**change), *records[at + 1 :]])
    with pytest.raises(gx.FormatError, match=complaint):
        verify(read(data).catalog)


def test_later_fields_and_kinds_are_skipped_unless_required():
    data = write_run(io.BytesIO(), [1]).getvalue()
    start, block, end = records_of(data)
    head = data[: frames_of(data)[1].offset]
    longer = pack_frame(ord("B"), msgpack.packb([*block, "new"]), prefix=SIGNATURE)
    novel = pack_frame(ord("Z"), msgpack.packb([start.run, "new"]), prefix=SIGNATURE)
    entries = [(ord("S"), len(head), 0), (ord("B"), len(longer), 1), (ord("Z"), len(novel), 0)]
    index = b"".join(FRAME_ENTRY.pack(*entry) for entry in entries)
    later = head + longer + novel + reassemble([end._replace(frames=index)])
    assert gx.loads(later) == [1]
    assert read(later, partial=True).faults == []
    with pytest.raises(gx.FormatError, match="upgrade graphexport"):
        read(reassemble([start._replace(requires=1), block, end._replace(requires=1)]))
