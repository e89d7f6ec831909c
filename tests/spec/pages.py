"""Changes and their replay, as spec/pages.md defines them. See reader.py."""

from collections import namedtuple
from dataclasses import dataclass, field
from itertools import accumulate

import zstandard

from tests.spec.frames import GRAPH, LINKED, PREFIXED, RESTATES, read_table, rows_of
from tests.spec.keys import key_in
from tests.spec.layouts import ZSTD_MAGIC, decompress, must
from tests.spec.objects import DICT, fields_of
from tests.spec.tokens import LIST, SHAPED, STANDARD, Block, Node, Shape

STUB, LABEL, DERIVED, EDIT, REMOVED, POINTER = range(6)

Mention = namedtuple("Mention", "node kind address")
Pointer = namedtuple("Pointer", "birth slot")


@dataclass
class Change:
    offset: int
    run: int
    slots: int
    payload: bytes | None
    parent: "Change | None" = None
    flags: int = 0
    changed: list = field(default_factory=list)  # a slot, and whether its item is complete
    seen: list = field(default_factory=list)
    mentions: list = field(default_factory=list)
    keys: list = field(default_factory=list)
    dead: list = field(default_factory=list)
    homes: dict = field(default_factory=dict)
    notes: list = field(default_factory=list)  # four columns, whose run numbers are true ones
    is_old: bool = False  # a block or a value
    lone: bool = False

    def chain(self):
        changes = [self]
        while changes[-1].parent:
            changes.append(changes[-1].parent)
        return changes[::-1]


@dataclass
class Page:
    key: object
    changes: dict = field(default_factory=dict)  # by offset
    head: Change | None = None
    live: int = 0
    fingerprints: object = None  # the frame that has them

    def add(self, change, live):
        if self.head and change.slots > self.head.slots:
            self.fingerprints = None
        self.changes[change.offset] = self.head = change
        self.live = live


@dataclass
class Slot:
    item: object
    noted: object = None
    dead: bool = False
    source: object = None
    fetched_at: object = None
    run: int = 0
    stored_run: int = 0

    def key(self, source):
        if source is None:
            return None
        return (
            key_in(self.item, source) if self.noted is None and source is not True else self.noted
        )


def read_change(offset, commit, parent, shift, seen):
    columns = read_table(commit.table, 9, seen)
    changed, written, nodes, kinds, distances, numbers, keys, dead, homes = columns
    integers = [number for column in columns if column is not keys for number in column]
    must(all(type(number) is int and number >= 0 for number in integers), "not a number")
    change = Change(offset, commit.run + shift, commit.slots, commit.payload, parent, commit.flags)
    slots = accumulate(gap // 2 for gap in changed)
    change.changed = [(slot, gap % 2) for slot, gap in zip(slots, changed, strict=True)]
    change.seen, change.dead = list(accumulate(written)), list(accumulate(dead))
    must(len({*map(len, (nodes, kinds, distances, numbers))}) == 1, "a mention lacks a column")
    for node, kind, back, number in zip(accumulate(nodes), kinds, distances, numbers, strict=True):
        must(kind <= POINTER and back <= commit.origin, "no such mention")
        change.mentions.append(Mention(node, kind, (offset - back, number)))
        seen.add(("mention", kind))
    change.homes = {
        first: offset - back for first, back in zip(homes[::2], homes[1::2], strict=True)
    }
    sources, times, *runs = read_table(commit.notes, 4, seen)
    change.keys = keys
    change.notes = [sources, times, *([run + shift for run in column] for column in runs)]
    is_linked = any(kind in (LABEL, POINTER) for kind in kinds) or (
        parent and parent.flags & LINKED
    )
    must(commit.flags & LINKED or not is_linked, "the flag LINKED is missing")
    return change


class State:
    """A page as of `head`. Its items are scalars, nodes and pointers."""

    def __init__(self, head, seen):
        self.slots, self.written, self.bodies, self.seen = [], set(), b"", seen
        self.frames, self.labelled = {}, {}
        for change in head.chain():
            self.apply(change)

    def node_at(self, address):
        offset, number = address
        if offset not in self.frames:
            return self.labelled.get(address)
        return self.frames[offset][number] if number < len(self.frames[offset]) else None

    def earlier(self, address):
        node = self.node_at(address)
        must(node is not None, "a mention must name a node that the page has")
        return node

    def apply(self, change):
        old, new = len(self.slots), range(len(self.slots), change.slots)
        must(change.slots >= old, "a page never loses a slot")
        must(all(slot < old for slot, _ in change.changed), "a changed slot must exist")
        must(all(slot < change.slots for slot in change.seen + change.dead), "no such slot")
        roots, nodes = self.decode(change)
        targets = [*(slot for slot, _ in change.changed), *new]
        edits = sum(mention.kind == EDIT for mention in change.mentions)
        must(len(roots) == len(targets) + edits, "the payload has the wrong number of roots")
        removed = next((nodes[one.node] for one in change.mentions if one.kind == REMOVED), None)
        self.carry_out(change, nodes, removed)
        self.frames[change.offset] = nodes
        taken = {id(nodes[one.node]) for one in change.mentions if one.kind != LABEL}
        for (slot, is_complete), item in zip(change.changed, roots, strict=False):
            if not is_complete:
                must(id(item) not in taken, "a node is completed once")
                taken.add(id(item))
                complete(item, self.slots[slot].item, removed, item)
            self.slots[slot].item = item
        self.slots += map(Slot, roots[len(change.changed) : len(targets)])
        for slot, (key,) in zip(targets, rows_of([change.keys], len(targets)), strict=True):
            self.slots[slot].noted = self.slots[slot].noted if key is None else key
        for slot in change.dead:
            self.slots[slot].dead, self.slots[slot].item = True, None
        self.written = self.written.union(new).symmetric_difference(change.seen)
        if not change.flags & GRAPH:
            self.note(change, targets)

    def decode(self, change):
        mentioned = {mention.node for mention in change.mentions}
        others = [mention.node for mention in change.mentions if mention.kind != LABEL]
        must(len({*others}) == len(others), "a node has one mention, apart from labels")
        if change.payload is None:
            must(not mentioned, "a mentioned node must exist")
            return [], []
        payload = self.inflate(change.payload) if change.flags & PREFIXED else change.payload
        block = Block(payload, change.lone, mentioned, self.seen)
        must(max(mentioned, default=-1) < len(block.nodes), "a mentioned node must exist")
        rest = payload.lstrip(b"\0")
        self.bodies += decompress(rest[1:], 2**32) if rest[0] in (2, 3) else rest[1:]
        instead = {
            block.nodes[node]: self.earlier(address) if kind == STUB else Pointer(*address)
            for node, kind, address in change.mentions
            if kind in (STUB, POINTER)
        }

        def replaced(parts):
            return [instead.get(part, part) if type(part) is Node else part for part in parts]

        for node in block.nodes:
            node.parts = replaced(node.parts)
        roots = items_of_value(*block.roots) if change.lone else block.roots
        return replaced(roots), replaced(block.nodes)

    def inflate(self, packed):
        prefix = self.bodies[-131_072:]
        must(prefix and packed[:1] in (b"\1", b"\4"), "this payload cannot have a prefix")
        dictionary = zstandard.ZstdCompressionDict(prefix, zstandard.DICT_TYPE_RAWCONTENT)
        return packed[:1] + decompress(ZSTD_MAGIC + packed[1:], 262_144, dictionary)

    def carry_out(self, change, nodes, removed):
        for node, kind, address in change.mentions:
            must(kind != (POINTER if change.flags & GRAPH else EDIT), "not in this kind of page")
            if kind == LABEL:
                self.labelled[address] = nodes[node]
            elif kind in (DERIVED, EDIT):
                base = self.earlier(address)
                complete(nodes[node], base, removed, base if kind == EDIT else nodes[node])

    def note(self, change, stored):
        if change.flags & RESTATES:
            must(all(len(runs) == change.slots for runs in change.notes[2:]), "runs are missing")
            for slot, row in zip(self.slots, rows_of(change.notes, change.slots), strict=True):
                slot.source, slot.fetched_at, slot.run, slot.stored_run = row
            return
        rows = rows_of(change.notes[:2], len(self.written))
        for number, (source, fetched_at) in zip(sorted(self.written), rows, strict=True):
            slot = self.slots[number]
            slot.source = slot.source if source is False else source
            slot.fetched_at, slot.run = fetched_at, change.run
        for number in stored:
            self.slots[number].stored_run = change.run


def is_list(part):
    return type(part) is Node and part.tag == LIST


def items_of_value(root):
    return root.parts if is_list(root) else [root]


def complete(derived, base, removed, result):
    """Makes `result`, which is one of the two, the base with the differences applied."""
    must(derived is not base, "a node is not its own base")
    if is_list(derived) and is_list(base):
        result.parts = take_steps(derived.parts, base.parts)
        return
    differences, fields = fields_of(derived), fields_of(base)
    must(differences is not None and fields is not None, "these cannot be derived")
    must(is_instance(derived) == is_instance(base), "a dict and an instance do not mix")
    must(
        all(one.tag == SHAPED or one.detail == DICT for one in (derived, base)), "not a plain dict"
    )
    for name, value in differences.items():
        must(type(name) is str, "a derived field's name is a string")
        if removed is not None and value is removed:
            fields.pop(name, None)
        else:
            fields[name] = value
    if is_instance(result):
        result.detail, result.parts = Shape(result.detail.cls, [*fields], []), [*fields.values()]
    else:
        result.tag, result.detail = STANDARD, DICT
        result.parts = [part for pair in fields.items() for part in pair]


def is_instance(node):
    return node.tag == SHAPED and node.detail.cls is not None


def take_steps(steps, base):
    result = []
    while steps:
        counts, steps = steps[:3], steps[3:]
        must(len(counts) == 3 and all(type(n) is int and n >= 0 for n in counts), "not a step")
        keep, drop, add = counts
        must(keep + drop <= len(base) and add <= len(steps), "a step does not fit")
        result += base[:keep] + steps[:add]
        base, steps = base[keep + drop :], steps[add:]
    return result + base
