"""A second reader of .gx files, written from the pages in spec/.

It shares no code with graphexport, so where the two agree the specification is enough. It scans
whole files, resolves keys by the definition, checks each directory against the frames, builds no
classes and recovers nothing. A change to it must follow from the text of the specification, never
from graphexport's source.
"""

from collections import namedtuple

from tests.spec.frames import (
    ENDS,
    FINGERPRINTS,
    FULL,
    GRAPH,
    LINKED,
    read_runs,
    read_table,
    rows_of,
)
from tests.spec.keys import fingerprint, key_bytes
from tests.spec.layouts import must
from tests.spec.objects import build
from tests.spec.pages import Page, Pointer, State, read_change
from tests.spec.tokens import Node
from tests.spec.version1 import Section

Entry = namedtuple("Entry", "item key source fetched_at run stored_run")


class File:
    """Reads a whole file, or the file as of `run`. `seen` collects the features that occur."""

    def __init__(self, data, run=None):
        self.seen, self.pages, self.key = set(), {}, None
        runs, is_cut = read_runs(data, self.seen)
        self.runs = runs[:run]
        if run is not None:
            is_cut = run == len(runs) and not runs[-1].closed
        must(not is_cut, "the file is cut short")
        self.take_in_runs()
        self.states = {birth: self.replay(page) for birth, page in self.pages.items()}
        current = self.current()
        self.items = build([slot.item for _, slot, _ in current], self.sharing(current))
        self.entries = [
            Entry(item, key, key if slot.source is True else slot.source, *provenance(slot))
            for item, (_, slot, key) in zip(self.items, current, strict=True)
        ]

    def name_key(self, key):
        self.key = key if self.key is None else self.key

    def key_for(self, named, is_shifted):
        return self.key if named is None and is_shifted and type(self.key) is str else named

    def take_in_runs(self):
        section = None
        for number, run in enumerate(self.runs, 1):
            kind = run.frames[0].kind
            section = None if kind == b"C" else section or Section(self)
            if kind == b"C":
                self.add_run(run, number)
            elif kind == b"V":
                section.add_value(run.frames[0], number)
            else:
                section.add_run(run, number)

    def add_run(self, run, number):
        unlisted = set()
        for frame in run.frames:
            offset, commit = frame.offset, frame.record
            origin = offset - commit.origin
            must(0 <= origin <= run.offset, "runs are missing")
            shift = sum(earlier.offset < origin for earlier in self.runs)
            must(commit.run + shift == number, "the run has the wrong number")
            self.seen.update(("flag", 1 << bit) for bit in range(8) if commit.flags >> bit & 1)
            listed = self.directory(offset, commit, shift)
            if commit.flags & FULL:
                must(listed == {at for at in self.pages if at >= origin}, "a page is not listed")
            must(not commit.flags & ENDS or unlisted <= listed, "a page is not listed")
            if commit.page is not None:
                self.add_to_page(frame, shift)
                unlisted.add(offset - commit.page)

    def directory(self, offset, commit, shift):
        """Gives the births that it lists."""
        *columns, file_key, _ = read_table(commit.directory, 10, self.seen)
        listed = set()
        for back, head, slots, dead, _, marks, prints, key in rows_of(columns, len(columns[0])):
            birth = offset - back
            must(birth in self.pages and back <= commit.origin, "a directory lists no such page")
            page = self.pages[birth]
            true_marks = page.head.flags & (LINKED | GRAPH) | page.head.chain()[0].is_old
            true_prints = page.fingerprints.offset - birth if page.fingerprints else 0
            truth = page.head.offset - birth, page.head.slots, page.live, true_marks, true_prints
            must((head, slots, slots - dead, marks, prints) == truth, "a directory is wrong")
            page.key = self.key_for(key, shift)
            listed.add(birth)
        self.name_key(*rows_of([file_key], 1)[0])
        return listed

    def add_to_page(self, frame, shift):
        offset, commit = frame.offset, frame.record
        must(None not in (commit.parent, commit.slots, commit.live), "a commit lacks a field")
        must(commit.parent <= commit.page <= commit.origin, "a commit names a frame too far back")
        if commit.page == 0:
            self.pages[offset] = Page(None)
        page = self.pages.get(offset - commit.page)
        must(page is not None, "no such page")
        if commit.flags & FINGERPRINTS:
            must(page.head is not None, "no such page")
            page.fingerprints = frame
            return
        parent = page.changes.get(offset - commit.parent)
        must(parent or not commit.parent, "a parent is a change to the same page")
        if parent is None:
            page.key = self.key_for(commit.key, shift)
            self.name_key(commit.key)
        change = read_change(offset, commit, parent, shift, self.seen)
        if parent and parent.is_old:
            must(parent.homes.items() <= change.homes.items(), "the homes of aliases are missing")
            self.seen.add(("adopted", True))
        if parent is not page.head:
            self.seen.add(("checkpoint", "partial" if parent else "whole"))
        page.add(change, commit.live)

    def replay(self, page):
        state = State(page.head, self.seen)
        must(page.live == sum(not slot.dead for slot in state.slots), "`live` is wrong")
        if page.fingerprints:
            stored = page.fingerprints.record.payload
            must(len(stored) == 3 * len(state.slots), "a fingerprint has 3 bytes")
            for number, slot in enumerate(state.slots):
                if not slot.dead and (key := slot.key(page.key)) is not None:
                    must(stored.startswith(fingerprint(key), 3 * number), "a wrong fingerprint")
        return state

    def current(self):
        """The page's birth, the slot and its key, for each current item."""
        latest = {}
        for birth, page in self.pages.items():
            for slot in self.states[birth].slots:
                if not slot.dead and not page.head.flags & GRAPH:
                    key = slot.key(page.key)
                    identity = id(slot) if key is None else (page.key, key_bytes(key))
                    latest.pop(identity, None)
                    latest[identity] = birth, slot, key
        return list(latest.values())

    def sharing(self, current):
        """Gives the function that takes a pointer to its target, and a copy to the first one."""
        graphs = [birth for birth, page in self.pages.items() if page.head.flags & GRAPH]
        states = [self.states[at] for at in sorted({*(birth for birth, _, _ in current), *graphs})]
        first = {}
        for label in {label for state in states for label in state.labelled}:
            copies = [node for state in states if (node := state.node_at(label)) is not None]
            first |= dict.fromkeys(copies[1:], copies[0])

        def resolve(part):
            if type(part) is Pointer:
                slots = self.states[part.birth].slots if part.birth in graphs else ()
                must(part.slot < len(slots) and not slots[part.slot].dead, "a pointer dangles")
                part = slots[part.slot].item
            while type(part) is Node and part in first:
                part = first[part]
            return part

        return resolve


def provenance(slot):
    return slot.fetched_at, slot.run, slot.stored_run
