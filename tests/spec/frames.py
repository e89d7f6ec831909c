"""Frames, records, tables and runs, as spec/container.md defines them. See reader.py."""

import re
import struct
from collections import namedtuple
from dataclasses import dataclass, field

import msgpack
from xxhash import xxh3_64_intdigest as xxh3

from tests.spec.layouts import Cursor, Invalid, must
from tests.spec.objects import Builder
from tests.spec.tokens import Block

MAGIC = b"\x89GX"
SIGNATURES = (MAGIC + b"\1", MAGIC + b"\2")
SIGNATURE = re.compile(b"|".join(SIGNATURES))
ENDS, CONTINUES, PREFIXED, LINKED, GRAPH, RESTATES, FULL, FINGERPRINTS = (1 << n for n in range(8))

Frame = namedtuple("Frame", "kind offset size record")
Commit = namedtuple(
    "Commit",
    "run origin start flags started stored unchanged page parent slots live"
    " payload table duration notes key classes directory",
    defaults=[None] * 18,
)


class Torn(Invalid):
    """A proper prefix of a frame."""


@dataclass
class Run:
    offset: int
    frames: list = field(default_factory=list)
    closed: bool = False
    finished: bool = False


def read_payload(payload, lone=False, seen=None):
    """Gives the roots and the object of each node. `seen` collects the features that occur."""
    block = Block(payload, lone, (), set() if seen is None else seen)
    builder = Builder(block.nodes)
    return list(map(builder.get, block.roots)), list(map(builder.get, block.nodes))


def read_table(payload, width, seen):
    """A column that is left out is empty."""
    (columns,) = [[]] if payload is None else read_payload(payload, seen=seen)[0]
    must(type(columns) is list and len(columns) <= width, "a table has too many columns")
    must(all(one is None or type(one) is list for one in columns), "a column is a list")
    return [column or [] for column in columns + [None] * (width - len(columns))]


def rows_of(columns, count):
    columns = [column or [None] * count for column in columns]
    must(all(len(column) == count for column in columns), "a column has the wrong length")
    return [list(row) for row in zip(*columns, strict=True)]


def check(data):
    return struct.pack("<I", xxh3(data) & 0xFFFFFFFF)


def read_frame(piece):
    """Gives the kind, content and size of the frame with which `piece` begins."""
    must(any(one.startswith(piece[:4]) for one in SIGNATURES), "no signature")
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


def read_piece(piece):
    try:
        return read_frame(piece)
    except Invalid:
        if piece.endswith(bytes(4)) or not any(piece):
            read_frame(piece.rstrip(b"\0"))
        raise


def read_record(version, kind, content, seen):
    must((version == 2) == (kind == b"C"), "version 2 has commits and values, and no other frames")
    if MAGIC in content:
        seen.add(("escape", True))
    fields = msgpack.unpackb(content.replace(MAGIC + b"\0", MAGIC), unicode_errors="surrogatepass")
    if kind != b"C":
        return fields
    commit = Commit(*fields[: len(Commit._fields)])
    must(all(type(one) is int and one >= 0 for one in commit[:7]), "a commit lacks a field")
    must(commit.flags < 256, "the commit requires an unknown feature")
    must(~commit.flags & (ENDS | CONTINUES), "CONTINUES excludes ENDS")
    return commit


def scan(data, seen):
    """Yields each frame, and None for each torn piece."""
    at = 0
    while at < len(data):
        is_value = data[at + 4 : at + 5] == b"V"
        following = None if is_value else SIGNATURE.search(data, at + 1)
        piece = data[at : following.start() if following else None]
        try:
            kind, content, size = read_piece(piece)
        except Torn:
            must(not is_value, "a value is cut short")
            seen.add(("torn", True))
            yield None
            at += len(piece)
            continue
        seen.add(("frame", kind.decode()))
        record = content if is_value else read_record(piece[3], kind, content, seen)
        yield Frame(kind, at, size, record)
        at += size


def read_runs(data, seen):
    """Gives the runs, and whether the file is cut short."""
    runs, torn = [], False
    for frame in scan(data, seen):
        if frame is None:
            torn = True
            continue
        is_commit = frame.kind == b"C"
        if frame.kind in b"SV" or (is_commit and frame.record.start == 0):
            runs.append(Run(frame.offset))
        else:
            must(not torn, "only the start of a run may follow a torn frame")
            must(runs and not runs[-1].closed, "a frame outside any run")
            must(is_commit == (runs[-1].frames[0].kind == b"C"), "a frame of another version")
        add_frame(runs[-1], frame)
        torn = False
    is_cut = torn or not runs or not runs[-1].closed
    for run in runs:
        while (
            run.frames and run.frames[-1].kind == b"C" and run.frames[-1].record.flags & CONTINUES
        ):
            run.frames.pop()
    return [run for run in runs if run.frames], is_cut


def add_frame(run, frame):
    run.frames.append(frame)
    if frame.kind == b"V":
        run.closed = run.finished = True
    elif frame.kind == b"E":
        run.closed, run.finished = True, frame.record[5] is not None
    elif frame.kind == b"C":
        must(frame.offset - frame.record.start == run.offset, "a commit outside its run")
        run.closed = bool(frame.record.flags & ENDS)
        run.finished = run.closed and frame.record.duration is not None
