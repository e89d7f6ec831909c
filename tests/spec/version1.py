"""Values and runs of version 1, as spec/version1.md defines them. See reader.py."""

import struct
from itertools import accumulate

from tests.spec.frames import LINKED, RESTATES, read_payload, read_table, rows_of
from tests.spec.keys import fingerprint
from tests.spec.layouts import must
from tests.spec.pages import LABEL, Change, Mention, Page, State


class Section:
    """Adds a page to `file` for each block and value. Their changes restate all provenance."""

    def __init__(self, file):
        self.file, self.seen = file, file.seen
        self.stored = []  # by ordinal: the change, the slot, and the source that was stored

    def add_value(self, frame, number):
        (value,), _ = read_payload(frame.record, lone=True, seen=self.seen)
        count = len(value) if type(value) is list else 1
        change = Change(frame.offset, number, count, frame.record, is_old=True, lone=True)
        self.add_page(change, None, [[None, None, None]] * count)

    def add_run(self, run, number):
        run_id, *self.start = run.frames[0].record[:5]
        requires, _, key, base = self.start
        must(requires == 0, "the run requires an unknown feature")
        must(base <= len(self.stored), "runs are missing")
        self.file.name_key(key)
        self.number, self.before = number, len(self.stored)
        self.blocks, self.keys, fingerprints, entries = {}, [], b"", b""
        for kind, offset, size, (frame_id, *fields) in run.frames:
            must(frame_id == run_id, "a frame outside its run")
            if kind == b"B":
                self.block(offset, *fields[:7])
            elif kind == b"N":
                self.sightings(*fields[:2])
            elif kind == b"K":
                must(len(fields[1]) == 3 * fields[0], "a fingerprint has 3 bytes")
                fingerprints += fields[1]
            elif kind == b"E":
                must((fields[:4], fields[5]) == (self.start, entries), "a wrong index")
            entries += kind + struct.pack("<QI", size, fields[0] if kind in b"BNK" else 0)
        if fingerprints:
            wanted = b"".join(map(fingerprint, self.keys))
            must(wanted.startswith(fingerprints), "wrong fingerprints")

    def block(self, offset, count, first, key, classes, aliases, notes, payload):
        must(first == len(self.stored) - self.before, "a block is missing")
        must(key == self.start[2], "a block's key does not fit its run")
        read_table(classes, 1, self.seen)
        change = Change(offset, self.number, count, payload, is_old=True)
        columns = read_table(aliases, 3, self.seen)
        for node, home_block, home_node in rows_of(columns, len(columns[0])):
            home, nodes = self.blocks.get(home_block, (None, 0))
            must(home_node < nodes, "an alias has no home")
            change.mentions.append(Mention(node, LABEL, (home, home_node)))
            change.homes[home_block] = home
            change.flags = LINKED
            self.seen.add(("alias", True))
        self.add_page(change, key, rows_of(read_table(notes, 3, self.seen), count))
        state = State(change, self.seen)
        self.blocks[first] = offset, len(state.frames[offset])
        self.keys += [slot.key(key) for slot in state.slots]

    def add_page(self, change, key, notes):
        change.flags |= RESTATES
        change.keys, sources, times = ([row[column] for row in notes] for column in range(3))
        change.notes = [sources, times, [change.run] * len(notes), [change.run] * len(notes)]
        self.stored += [(change, slot, source) for slot, source in enumerate(sources)]
        if notes:
            page = self.file.pages[change.offset] = Page(self.file.key_for(key, True))
            page.add(change, change.slots)

    def sightings(self, count, table):
        gaps, *columns = read_table(table, 3, self.seen)
        must(len(gaps) == count, "a column has the wrong length")
        for ordinal, (source, time) in zip(accumulate(gaps), rows_of(columns, count), strict=True):
            ordinal += self.before - self.start[3]
            must(ordinal < len(self.stored), "a sighting follows its block")
            change, slot, stored_source = self.stored[ordinal]
            sources, times, runs, _ = change.notes
            sources[slot] = stored_source if source is True else source
            times[slot], runs[slot] = time, self.number
