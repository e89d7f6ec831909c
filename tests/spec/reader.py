"""A second reader of .gx files, written from spec/values.md and spec/container.md.

It shares no code with graphexport, so where the two agree the specification is enough. It scans
whole files, resolves keys by the definition, builds no classes and recovers nothing. A change to it
must follow from the text of the specification, never from graphexport's source.
"""

import struct
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from itertools import accumulate
from uuid import UUID

import msgpack
from xxhash import xxh3_64_intdigest as xxh3

from tests.spec.layouts import Cursor, Invalid, must
from tests.spec.objects import Builder, Instance
from tests.spec.tokens import Block

MAGIC = b"\x89GX"
SIGNATURE = MAGIC + b"\x01"


class Torn(Invalid):
    """A proper prefix of a frame."""


@dataclass
class Entry:
    item: object
    run: int
    key: object = None
    source: object = None
    fetched_at: object = None
    stored_source: object = None

    def __post_init__(self):
        self.stored_run = self.run


@dataclass
class Run:
    id: int | None
    start: list  # requires, started, key, base
    offset: int  # the true number of items before it
    finished: bool = False
    closed: bool = False
    frames: bytes = b""
    fingerprints: bytes = b""
    blocks: dict = field(default_factory=dict)  # by `first`: the objects, by node number


def read_payload(payload, lone=False, known=None, seen=None):
    """Gives the roots and the object of each node. `seen` collects the features that occur."""
    known = known or {}
    block = Block(payload, lone, known, set() if seen is None else seen)
    must(all(number < len(block.nodes) for number in known), "an alias must name a node")
    builder = Builder(block.nodes, known)
    return list(map(builder.get, block.roots)), list(map(builder.get, block.nodes))


def check(data):
    return struct.pack("<I", xxh3(data) & 0xFFFFFFFF)


def read_frame(piece):
    """Gives the kind, content and size of the frame with which `piece` begins."""
    must(SIGNATURE.startswith(piece[:4]), "no signature")
    cursor = Cursor(piece)
    try:
        kind, length = cursor.take(5)[4:], cursor.varint()
    except Invalid:
        must(len(piece) < 14, "a length has at most 9 bytes")
        raise Torn from None
    must(cursor.at <= 14, "a length has at most 9 bytes")
    header_check = check(piece[4 : cursor.at])
    must(header_check.startswith(cursor.take(min(4, cursor.left))), "wrong header check")
    if cursor.left < length + 4:
        raise Torn
    content = cursor.take(length)
    must(cursor.take(4) == check(content), "wrong check")
    return kind, content, cursor.at


def read_value(data, seen=None):
    """Reads a file that is one value frame."""
    kind, content, size = read_frame(data)
    must(kind == b"V" and size == len(data), "not one value frame")
    return read_payload(content, lone=True, seen=seen)[0][0]


def key_bytes(key):
    if type(key) is str:
        return key.encode("utf-8", "surrogatepass")
    if type(key) is tuple:
        parts = [b"\xffnNone" if part is None else key_bytes(part) for part in key]
        return b"\xfft" + b"".join(struct.pack("<I", len(part)) + part for part in parts)
    if type(key) is float:
        return b"\xfff" + struct.pack("<d", key)
    if type(key) is bytes:
        return b"\xffb" + key
    letters = {int: "i", bool: "l", UUID: "u", date: "d", datetime: "m", Decimal: "c"}
    must(type(key) in letters, "not a key")
    text = f"{key:x}" if type(key) is int else str(key)
    return b"\xff" + (letters[type(key)] + text).encode()


def key_field(item, name):
    fields = item.fields if isinstance(item, Instance) else item
    return fields[name] if name in fields else fields["__pydantic_extra__"][name]


class File:
    """Reads a whole file: `entries` has the current items, and `stored` all of them."""

    def __init__(self, data):
        self.runs, self.stored, self.seen = [], [], set()
        must(data, "the file is empty")
        self.scan(data)
        keys = [self.identity(ordinal, entry) for ordinal, entry in enumerate(self.stored)]
        latest = {key: ordinal for ordinal, key in enumerate(keys)}
        self.entries = [self.stored[ordinal] for ordinal in sorted(latest.values())]
        self.items = [entry.item for entry in self.entries]

    def identity(self, ordinal, entry):
        """Two items are versions of one if this is equal."""
        named = [run.start[2] if run.start else None for run in self.runs[: entry.stored_run]]
        field = named[-1]
        if field is None:
            field = next((key for key in named if key is not None), None)
            with suppress(LookupError, TypeError, Invalid):
                entry.key = key_field(entry.item, field) if type(field) is str else None
        return ordinal if entry.key is None else (field, key_bytes(entry.key))

    def scan(self, data):
        torn = False
        while data:
            end = data.find(SIGNATURE, 1)
            piece = data if end < 0 or data[4:5] == b"V" else data[:end]
            try:
                kind, content, size = self.piece(piece)
            except Torn:
                must(piece[4:5] != b"V", "a value is cut short")
                torn, data = True, data[len(piece) :]
                self.seen.add(("torn", True))
                continue
            must(not torn or kind in b"SV", "only a start or a value may follow a torn frame")
            if kind == b"V":
                self.value(read_value(piece[:size], self.seen))
            else:
                self.frame(kind, content, size)
            torn, data = False, data[size:]
        must(not torn and self.runs[-1].closed, "the file is cut short")

    def piece(self, piece):
        try:
            return read_frame(piece)
        except Invalid:
            if piece.endswith(bytes(4)) or not any(piece):
                read_frame(piece.rstrip(b"\0"))
            raise

    def value(self, value):
        self.runs.append(Run(None, [], len(self.stored), finished=True, closed=True))
        items = value if type(value) is list else [value]
        self.stored += [Entry(item, len(self.runs)) for item in items]
        self.seen.add(("frame", "V"))

    def frame(self, kind, content, size):
        self.seen.add(("frame", kind.decode()))
        if MAGIC in content:
            self.seen.add(("escape", True))
        content = content.replace(MAGIC + b"\0", MAGIC)
        run_id, *fields = msgpack.unpackb(content, unicode_errors="surrogatepass")
        if kind == b"S":
            must(fields[0] == 0, "the run requires an unknown feature")
            must(fields[3] <= len(self.stored), "runs are missing")
            self.runs.append(Run(run_id, fields[:4], len(self.stored)))
        must(self.runs, "a frame before any start")
        run = self.runs[-1]
        must(run.id == run_id and not run.closed, "a frame outside its run")
        if kind == b"B":
            self.block(run, *fields[:7])
        elif kind == b"N":
            self.sightings(run, *fields[:2])
        elif kind == b"K":
            must(len(fields[1]) == 3 * fields[0], "a fingerprint has 3 bytes")
            run.fingerprints += fields[1]
        elif kind == b"E":
            self.index(run, fields[:4], *fields[4:6])
        run.frames += kind + struct.pack("<QI", size, fields[0] if kind in b"BNK" else 0)

    def table(self, payload, width, rows=None):
        columns = [None] * width
        if payload is not None:
            (columns,), _ = read_payload(payload, seen=self.seen)
        if rows is None:
            rows = max(len(column or ()) for column in columns)
        columns = [[None] * rows if column is None else column for column in columns]
        must([len(column) for column in columns] == [rows] * width, "a table has the wrong size")
        return columns

    def block(self, run, count, first, key_name, classes, aliases, notes, payload):
        must(first == len(self.stored) - run.offset, "a block is missing")
        must(key_name == run.start[2], "a block's key does not fit its run")
        self.table(classes, 1)
        known = {}
        for node, home_block, home_node in zip(*self.table(aliases, 3), strict=True):
            must(home_node < len(run.blocks.get(home_block, ())), "an alias has no home")
            known[node] = run.blocks[home_block][home_node]
            self.seen.add(("alias", True))
        items, run.blocks[first] = read_payload(payload, known=known, seen=self.seen)
        must(len(items) == count, "a block's count is wrong")
        for item, key, source, fetched_at in zip(items, *self.table(notes, 3, count), strict=True):
            if key is None and type(key_name) is str:
                key = key_field(item, key_name)
            source = key if source is True else source
            self.stored.append(Entry(item, len(self.runs), key, source, fetched_at, source))

    def sightings(self, run, count, table):
        gaps, sources, times = self.table(table, 3, count)
        for ordinal, source, fetched_at in zip(accumulate(gaps), sources, times, strict=True):
            ordinal += run.offset - run.start[3]
            must(ordinal < len(self.stored), "a sighting follows its block")
            entry = self.stored[ordinal]
            entry.source = entry.stored_source if source is True else source
            entry.fetched_at, entry.run = fetched_at, len(self.runs)

    def index(self, run, start, ended, frames):
        must(start == run.start and frames == run.frames, "an index does not match its run")
        keys = [entry.key for entry in self.stored[run.offset :] if entry.key is not None]
        fingerprints = b"".join(check(key_bytes(key))[:3] for key in keys)
        must(fingerprints.startswith(run.fingerprints), "wrong fingerprints")
        run.closed, run.finished = True, ended is not None
