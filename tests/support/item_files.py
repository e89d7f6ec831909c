"""Small item files, and ways to take them apart."""

import datetime as dt
import functools
import io

import graphexport as gx
from graphexport.store.container.framing import pack_record
from graphexport.store.container.records import FRAME_ENTRY, End, Start
from graphexport.store.container.source import Source

NOON = dt.datetime(2026, 5, 1, 12, tzinfo=dt.UTC)


def page(number, version=0):
    return {"url": f"https://shop.test/{number}", "price": 10 * number + version}


def write_run(path, *blocks, mode="a", **options):
    """One run, with a block for each list of items."""
    with gx.open(path, mode, **options) as out:
        for items in blocks:
            for item in items:
                out.write(item)
            out.flush()
    return path


def killed_run(*blocks, **options):
    """The bytes that a writer leaves when it is killed after flushing these blocks."""
    file = io.BytesIO()
    out = gx.open(file, "w", **options)
    for items in blocks:
        out.write_all(items)
        out.flush()
    out.abort()
    return file.getvalue()


def read(data, **options):
    return gx.open(io.BytesIO(data), **options)


@functools.lru_cache(4)
def frames_of(data):
    return list(read(data, partial=True).frames())


def records_of(data):
    source = Source(io.BytesIO(data))
    return [source.record(frame.offset, frame.end) for frame in frames_of(data)]


def reassemble(records):
    """A file of these records, with valid checksums and with each index's sizes put right."""
    frames, sizes = [], []
    for record in records:
        if isinstance(record, Start):
            sizes = []
        if isinstance(record, End) and _lists(record.frames, len(sizes)):
            entries = zip(FRAME_ENTRY.iter_unpack(record.frames), sizes, strict=True)
            index = b"".join(FRAME_ENTRY.pack(kind, size, n) for (kind, _, n), size in entries)
            record = record._replace(frames=index)
        frames.append(pack_record(record))
        sizes.append(len(frames[-1]))
    return b"".join(frames)


def flipped(data, offset, bit=0):
    return data[:offset] + bytes([data[offset] ^ 1 << bit]) + data[offset + 1 :]


def _lists(index, count):
    return type(index) is bytes and len(index) == FRAME_ENTRY.size * count
