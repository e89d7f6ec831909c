"""Assemble files of version 2, valid or not, without graphexport and without a compressor."""

from itertools import pairwise
from typing import Any, NamedTuple

import msgpack

from tests.support import assembler as a

MAGIC = b"\x89GX"
ENDS, CONTINUES, PREFIXED, LINKED, GRAPH, RESTATES, FULL, FINGERPRINTS = (1 << n for n in range(8))
STUB, LABEL, DERIVED, EDIT, REMOVED, POINTER = range(6)
STARTED = 1_777_636_800_000_000
FIELDS = (
    *("run", "origin", "start", "flags", "started", "stored", "unchanged", "page", "parent"),
    *("slots", "live", "payload", "table", "duration", "notes", "key", "classes", "directory"),
)


class Mention(NamedTuple):
    """In a change's roots, a node and what is said of it."""

    kind: int
    frame: int
    number: int
    node: Any = None


GONE = Mention(REMOVED, 0, 0)


class Payload:
    """Roots in the serial layout. An object that occurs twice is one node."""

    def __init__(self, roots):
        self.shapes, self.numbers, self.mentions = [], {}, []
        values = b"".join(map(self.tokens, roots))
        self.body = b"".join(a.dict_shape(*names) for names in self.shapes) + values

    def tokens(self, value):
        if value is None or type(value) is bool:
            return {None: a.NONE, False: a.FALSE, True: a.TRUE}[value]
        if type(value) in (int, str, bytes):
            return {int: a.integer, str: a.text, bytes: a.binary}[type(value)](value)
        if id(value) in self.numbers:
            return a.ref(self.numbers[id(value)])
        number = self.numbers[id(value)] = len(self.numbers)
        if type(value) is Mention:
            self.mentions.append((number, *value[:3]))
            value = (0,) if value.node is None else value.node
        if type(value) is not dict:
            return (a.list_of if type(value) is list else a.tuple_of)(*map(self.tokens, value))
        if tuple(value) not in self.shapes:
            self.shapes.append(tuple(value))
        return a.shaped(self.shapes.index(tuple(value)), *map(self.tokens, value.values()))


def table(*columns):
    columns = [list(column) or None for column in columns]
    while columns and columns[-1] is None:
        columns.pop()
    return bytes([a.SERIAL]) + Payload([columns]).body if columns else None


def gaps(numbers):
    return [later - earlier for earlier, later in pairwise([0, *numbers])]


def frame(kind, fields, version=2):
    content = msgpack.packb(fields).replace(MAGIC, MAGIC + b"\0")
    return MAGIC + bytes([version]) + a.frame(kind, content)[4:]


class Page(NamedTuple):
    head: int
    slots: int
    live: int
    size: int
    marks: int
    fingerprints: int
    key: Any


class File:
    """Each method adds a commit. Its keyword arguments replace fields of that commit."""

    def __init__(self, key="url", data=b"", runs=0):
        self.key, self.data, self.run = key, data, runs
        self.pages, self.offsets, self.start, self.stored = {}, [], None, 0

    def change(self, birth=None, *, changed=None, derived=None, new=(), edits=(), **more):
        """`changed` and `derived` give roots by slot. Returns the commit's offset."""
        offset, by_slot = (
            len(self.data),
            dict(sorted({**(changed or {}), **(derived or {})}.items())),
        )
        birth = offset if birth is None else birth
        page = self.pages.get(birth) or Page(offset, 0, 0, 0, 0, 0, self.key)
        parent = offset if more.pop("whole", False) else more.pop("onto", page.head)
        payload, dead = Payload([*by_slot.values(), *new, *edits]), more.pop("dead", ())
        marked = zip(by_slot, gaps(by_slot), strict=True)
        nodes, kinds, frames, numbers = list(zip(*payload.mentions, strict=True)) or [()] * 4
        columns = [
            [2 * gap + (slot in (changed or ())) for slot, gap in marked],
            *(gaps(more.pop("seen", ())), gaps(nodes), kinds),
            *([offset - at for at in frames], numbers, more.pop("keys", ()), gaps(dead)),
            more.pop("homes", ()),
        ]
        flags = more.pop("flags", 0) | page.marks & (LINKED | GRAPH)
        slots = more.pop("slots", page.slots + len(new))
        fields = {
            "flags": flags | LINKED * (LABEL in kinds or POINTER in kinds),
            "page": offset - birth,
            "parent": offset - parent,
            "slots": slots,
            "live": slots - (page.slots - page.live) - len(dead),
            "payload": bytes([a.SERIAL]) + payload.body if payload.body else None,
            "table": table(*columns),
            "notes": table(*more.pop("notes", ())),
            "key": page.key if parent == offset else None,
        } | more
        self.stored += len(by_slot) + len(new)
        self.commit(**fields)
        size = len(self.data) - offset if parent == offset else page.size
        marks = fields["flags"] & (LINKED | GRAPH) | page.marks & 1
        self.pages[birth] = Page(offset, slots, fields["live"], size, marks, 0, page.key)
        return offset

    def commit(self, extra=(), version=2, kind=b"C", **fields):
        offset = len(self.data)
        if self.start is None:
            self.start, self.run = offset, self.run + 1
        usual = (self.run, offset, offset - self.start, 0, STARTED, self.stored, 0)
        fields = dict(zip(FIELDS, usual, strict=False)) | fields
        record = [*map(fields.get, FIELDS), *extra]
        while record[-1] is None:
            record.pop()
        self.offsets.append(offset)
        self.data += frame(kind, record, version)
        if fields["flags"] & ENDS:
            self.kill()
        return self

    def fingerprints(self, birth, data):
        page, back = self.pages[birth], len(self.data) - birth
        self.pages[birth] = page._replace(fingerprints=back)
        counts = {"slots": page.slots, "live": page.live}
        return self.commit(flags=FINGERPRINTS, page=back, parent=0, payload=data, **counts)

    def directory(self, full=False):
        rows = [
            (len(self.data) - birth, one.head - birth, one.slots, one.slots - one.live, *one[3:])
            for birth, one in self.pages.items()
            if full or (self.start is not None and one.head >= self.start)
        ]
        return table(*(list(zip(*rows, strict=True)) or [()] * 8), [self.key])

    def end(self, full=False, **fields):
        usual = {"flags": ENDS | FULL * full, "duration": 1000, "directory": self.directory(full)}
        return self.commit(**usual | fields)

    def kill(self):
        """Leave the run as it is, so that the next commit starts another."""
        self.start, self.stored = None, 0
        return self
