"""Take an item file of either version apart, and put it together again with valid checksums."""

import io
from contextlib import suppress

import graphexport as gx
from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.encode.values import encode_value
from graphexport.store.container.pieces import pieces
from graphexport.store.container.records import RECORD_TYPES_1, Commit, Index, Start
from graphexport.store.container.source import Source
from graphexport.store.container.tables import RecordsOnly
from graphexport.store.version1.frames import FRAME_ENTRY
from tests.support import assembler as a

KINDS = {cls: bytes([kind]) for kind, cls in RECORD_TYPES_1.items()}
TABLES = ("classes", "aliases", "notes", "columns", "replaced", "table", "directory")
"""The fields that hold tables."""


def table(*columns):
    return encode_value(list(columns), 0, gx.Limits(), False)


def columns_of(data):
    return decode_block(data, RecordsOnly(), gx.Limits(values=100_000))[0][0]


def pack(record):
    """The frame of a record, whatever its fields hold."""
    if type(record) is not Commit:
        return a.record(KINDS[type(record)], *record)
    fields = list(record)
    while fields and fields[-1] is None:
        fields.pop()
    return a.SIGNATURE[:3] + b"\2" + a.record(b"C", *fields)[4:]


def records_of(data):
    """Each record with its offset."""
    found = pieces(Source(io.BytesIO(data)), 0, len(data))
    return [(frame.offset, record) for frame, record in found]


def edited(data, at, **fields):
    """The file with other values in some fields of one record."""
    records = records_of(data)
    offset, record = records[at]
    records[at] = offset, record._replace(**fields)
    return reassemble(records)


def reassemble(records):
    """A file of (former offset, record). What names a frame that has moved is put right."""
    data, moves, sizes = bytearray(), {}, []
    for former, record in records:
        moves.setdefault(former, len(data))
        if type(record) is Start:
            sizes = []
        elif type(record) is Index:
            record = _with_sizes(record, sizes)
        elif type(record) is Commit and former != len(data):
            record = _moved(record, former, len(data), moves)
        data += (frame := pack(record))
        sizes.append(len(frame))
    return bytes(data)


def _with_sizes(index, sizes):
    if type(index.frames) is not bytes or len(index.frames) != FRAME_ENTRY.size * len(sizes):
        return index
    entries = zip(FRAME_ENTRY.iter_unpack(index.frames), sizes, strict=True)
    return index._replace(
        frames=b"".join(FRAME_ENTRY.pack(kind, size, rows) for (kind, _, rows), size in entries)
    )


def _moved(commit, former, offset, moves):
    def distance(back):
        is_frame = type(back) is int and back and former - back in moves
        return offset - moves[former - back] if is_frame else back

    def move_mentions(columns):
        columns[4] = columns[4] and list(map(distance, columns[4]))
        columns[8][1::2] = map(distance, columns[8][1::2])

    def move_pages(columns):
        backs = list(map(distance, columns[0]))
        for at in (1, 6):  # Heads and fingerprints count from their pages' first frames.
            rows = zip(columns[0], backs, columns[at], strict=True)
            columns[at] = [ahead and new - distance(old - ahead) for old, new, ahead in rows]
        columns[0], columns[4] = backs, list(map(min, columns[4], backs))

    places = ("origin", "start", "page", "parent")
    return commit._replace(
        table=_changed(commit.table, move_mentions),
        directory=_changed(commit.directory, move_pages),
        **{name: distance(getattr(commit, name)) for name in places},
    )


def _changed(data, change):
    """A table that has been spoilt is changed only as far as it can be."""
    unfit = (gx.GraphExportError, LookupError, TypeError, ValueError)
    if type(data) is bytes:
        with suppress(*unfit):
            columns = columns_of(data)
            with suppress(*unfit):
                change(columns)
            return table(*columns)
    return data
