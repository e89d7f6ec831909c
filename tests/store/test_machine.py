"""Any sequence of changes, writes, kills and compactions, against a model that knows identity."""

import copy
import io
import tempfile
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import graphexport as gx
from graphexport.store.history.rewrite import rewrite
from graphexport.store.history.verify import verify
from tests.history import nodes
from tests.history.model import Run
from tests.history.nodes import Product, fields, is_item, reached
from tests.history.sizes import shrunk
from tests.support.isomorphism import assert_isomorphic, difference

ITEMS, SHARED = 5, 3
ITEM = st.sampled_from(range(ITEMS))
SOME_ITEMS = st.lists(ITEM, min_size=1, max_size=ITEMS + 1)
NODE = st.sampled_from(range(ITEMS + SHARED))
PLACE = st.sampled_from(range(3))
KIND = st.sampled_from(list(nodes.KINDS))
VALUE = st.sampled_from([0, 1, 1.0, True, "a", None])

writing = precondition(lambda self: self.out)
resting = precondition(lambda self: not self.out and self.views)


class View(NamedTuple):
    """The file as it read when a run had ended. Both dicts are by slot."""

    items: dict
    entries: dict
    written: list
    finished: bool


class ItemFile(RuleBasedStateMachine):
    folder = None

    @initialize(
        key=st.sampled_from(["id", "id", True, None]),
        page=st.sampled_from([None, 1, 2, 3]),
        drains=st.booleans(),
        chain=st.sampled_from([None, 1, 3]),
        kinds=st.lists(KIND, min_size=SHARED, max_size=SHARED),
        start=st.sampled_from(["apart", "shared", "back-linked"]),
    )
    def create(self, key, page, drains, chain, kinds, start):
        self.folder, self.sizes = tempfile.TemporaryDirectory(), shrunk(page, drains, chain)
        self.path = Path(self.folder.name, "items.gx")
        self.path.touch()
        self.key, self.drains, self.out, self.handle = key, drains, None, None
        self.views, self.in_graph = [], set()
        self.reused = {}
        self.items = [{"id": n, "price": 0, "parts": [], "name": "Kettle"} for n in range(ITEMS)]
        self.items[2::2] = [Product(n, 0, []) for n in range(2, ITEMS, 2)]
        self.shared = [nodes.KINDS[kind]() for kind in kinds]
        for item in range(ITEMS) if start != "apart" else ():
            self.link(item, 0, ITEMS + item % 2, back=start == "back-linked")

    def teardown(self):
        if self.folder:
            with self.folder, self.sizes:
                if self.out:
                    self.out.abort()
                self.leave()

    # Changes to the caller's objects

    def node(self, number):
        return [*self.items, *self.shared][number]

    @rule(holder=NODE, place=PLACE, part=NODE, back=st.booleans())
    def link(self, holder, place, part, back):
        nodes.put(self.node(holder), place, self.node(part))
        if back:
            nodes.put(self.node(part), place, self.node(holder))

    @rule(holder=NODE, place=PLACE, value=VALUE)
    def put_value(self, holder, place, value):
        nodes.put(self.node(holder), place, value)

    @rule(holder=NODE, place=PLACE, kind=KIND)
    def put_new_node(self, holder, place, kind):
        nodes.put(self.node(holder), place, nodes.KINDS[kind]())

    @rule(holder=NODE, place=PLACE)
    def drop(self, holder, place):
        nodes.drop(self.node(holder), place)

    @rule(item=ITEM, price=VALUE)
    def set_price(self, item, price):
        fields(self.items[item])["price"] = price

    @rule(item=ITEM)
    def copy_apart(self, item):
        """The item stays equal, but no longer shares anything."""
        self.items[item] = copy.deepcopy(self.items[item])

    @rule(item=ITEM, other=ITEM)
    def share_parts(self, item, other):
        fields(self.items[item])["parts"] = fields(self.items[other])["parts"]

    @resting
    @rule()
    def reload(self):
        loaded = {fields(item)["id"]: item for item in self.read().items.values()}
        self.items = [loaded.get(number, item) for number, item in enumerate(self.items)]
        inner = [part for item in self.items for part in nodes.parts(fields(item)["parts"])]
        self.shared = [*reversed(inner), *self.shared][:SHARED]

    # Writes

    @precondition(lambda self: not self.out)
    @rule(through_handle=st.booleans())
    def open(self, through_handle):
        self.before, self.flushed = self.path.read_bytes(), (0, None)
        self.handle = self.path.open("ab", buffering=0) if through_handle else None
        self.out = gx.open(self.handle or self.path, "a", key=self.key, flush_after=None)
        self.run = Run(set() if through_handle else self.in_graph, self.drains)

    @rule(items=SOME_ITEMS, source=st.sampled_from([None, "a", "b"]))
    def write(self, items, source):
        for item in items:
            self.store(self.items[item], source)

    @precondition(lambda self: self.key is not True)
    @rule(items=SOME_ITEMS)
    def write_all(self, items):
        self.ensure_open()
        self.out.write_all([self.items[item] for item in items])
        for item in items:
            self.note(self.items[item], None)

    @rule(item=ITEM, hub=NODE, links_first=st.booleans())
    def crawl(self, item, hub, links_first):
        """Add a back-link just before the write or just after it."""
        self.link(item, 0, hub, back=links_first)
        self.store(self.items[item], None)
        if not links_first:
            self.link(hub, 0, item, back=False)

    @rule(items=SOME_ITEMS)
    def write_through_one_dict(self, items):
        for item in items:
            self.reused.clear()
            self.reused.update(fields(self.items[item]))
            self.store(self.reused, None)

    @writing
    @rule(item=ITEM)
    def fail_to_write(self, item):
        bad = {**fields(self.items[item]), "bad": object()}
        with pytest.raises(gx.ExportError):
            self.out.write(bad, "bad", key=item if self.key is True else None)

    @rule(items=SOME_ITEMS | st.permutations(range(ITEMS)))
    def write_and_close(self, items):
        self.write(items, None)
        self.close()

    def ensure_open(self):
        if not self.out:
            self.open(through_handle=False)

    def store(self, item, source):
        self.ensure_open()
        self.out.write(item, source, key=fields(item)["id"] if self.key is True else None)
        self.note(item, source)

    def note(self, item, source):
        position = len(self.last.items) + len(self.run.writes)
        self.run.write(fields(item)["id"] if self.key else position, item, source)

    # Whole runs on what the file holds

    @precondition(lambda self: self.key and not self.out and self.last.items)
    @rule(item=ITEM, price=VALUE)
    def load_change_and_write_one(self, item, price):
        loaded = self.read().items
        changed = list(loaded.values())[item % len(loaded)]
        others = [one for one in loaded.values() if one is not changed]
        if len(others) + 1 < len(loaded) or loaded.get(fields(changed)["id"]) is not changed:
            return
        fields(changed)["price"] = price
        self.store(changed, None)
        self.close()
        # The writer finds unwritten items in a graph by their key fields, which must be telling.
        keys = [fields(one)["id"] for one in reached(loaded.values()).values() if is_item(one)]
        are_telling = self.key == "id" and len(keys) == len(set(keys))
        if id(changed) not in reached(others) and (are_telling or not has_cycle(changed)):
            assert_isomorphic(loaded, self.last.items)

    @precondition(lambda self: self.key and not self.out and self.last.items)
    @rule(backwards=st.booleans())
    def load_and_write_again(self, backwards):
        loaded, was_in_graph = self.read().items, self.in_graph
        if all(fields(item)["id"] == slot for slot, item in loaded.items()):
            for item in list(loaded.values())[:: -1 if backwards else 1]:
                self.store(item, None)
            self.close()
            with gx.open(self.path, unknown="record") as reader:
                stored, unchanged = reader.runs[-1][-2:]
            assert stored + unchanged == len(loaded)
            # A snapshot that shares nodes with a linked graph may be stored once more.
            assert stored <= len(self.in_graph | was_in_graph)

    # The ends of runs

    @writing
    @rule()
    def flush(self):
        self.out.flush()
        if self.run.writes:
            self.flushed = self.path.stat().st_size, self.run.outcome()
            self.check_run(self.flushed[1], self.read(partial=True))

    @writing
    @rule()
    def close(self):
        self.out.close()
        self.end_run(self.run.outcome(), finished=True)
        self.check_history()

    @writing
    @rule()
    def leave_by_exception(self):
        if self.run.writes:
            self.out.__exit__(KeyError, KeyError(), None)
            self.end_run(self.run.outcome(), finished=False)
            self.check_history()

    @writing
    @rule(torn=st.sampled_from([0, 1, 7, 12]), lost=st.sampled_from([1, 30, 100, 300]))
    def kill(self, torn, lost):
        size, outcome = self.flushed
        self.out.close()
        data = self.path.read_bytes()
        if outcome:
            self.check_cut(data[: max(len(data) - lost, size)], outcome)
            self.path.write_bytes(data[: size + torn])
            with pytest.raises(gx.FormatError, match="intact"):
                gx.open(self.path)
            self.end_run(outcome, finished=False)
        else:
            self.path.write_bytes(self.before)
        self.leave()
        self.check_history(partial=True)

    @resting
    @rule()
    def compact_or_recover(self):
        file = io.BytesIO()
        with gx.open(self.path, partial=True) as reader:
            rewrite(reader, file)
        self.path.write_bytes(file.getvalue())
        for number, before in enumerate(self.views, 1):
            after = self.read(run=number)._replace(written=before.written)
            written = [slot for view in self.views[:number] for slot in view.written]
            assert list(after.items) == list(dict.fromkeys(written))
            assert after.finished == before.finished
            assert_isomorphic(only(before.items, before.written), only(after.items, before.written))
            for slot, entry in before.entries.items():
                assert_isomorphic(before.items[slot], after.items[slot])
                assert after.entries[slot][:-1] == entry[:-1]
            self.views[number - 1] = after
        self.in_graph |= {slot for slot, item in self.last.items.items() if has_cycle(item)}
        self.check_history()

    def end_run(self, outcome, finished):
        view = self.read(partial=True)._replace(written=list(outcome.writes))
        self.check_run(outcome, view)
        assert view.finished == finished
        self.views.append(view)
        self.in_graph = self.in_graph - outcome.writes.keys() | outcome.in_graph
        self.leave()

    def leave(self):
        if self.handle:
            self.handle.close()
        self.out = self.handle = None

    # Checks

    @property
    def last(self):
        return self.views[-1] if self.views else View({}, {}, [], True)

    def read(self, partial=True, run=None):
        with gx.open(self.path, types=nodes.TYPES, partial=partial, run=run) as reader:
            entries = {e.key if self.key else at: e for at, e in enumerate(reader.entries())}
            assert len(entries) == len(reader)
            assert run in (None, len(reader.runs))
            items = {slot: entry.item for slot, entry in entries.items()}
            entries = {slot: entry._replace(item=None) for slot, entry in entries.items()}
            return View(items, entries, [], reader.runs[-1].finished)

    def check_run(self, outcome, view):
        before, number = self.last, len(self.views) + 1
        assert view.items.keys() == before.items.keys() | outcome.writes.keys()
        assert_isomorphic(outcome.exact, only(view.items, outcome.exact))
        # A handle's run cannot know where a key was, so its items come last until a compaction.
        kept = [slot for slot in before.items if not (self.handle and slot in outcome.writes)]
        assert list(view.items) == list(dict.fromkeys([*kept, *outcome.writes]))
        for slot, write in outcome.writes.items():
            assert view.entries[slot][1:-1] == (self.key and slot, write.source, None, number)
            assert fields(view.items[slot])["id"] == fields(write.snapshot)["id"]
        self.check_unwritten(outcome, view)
        self.check_stored_runs(outcome, view)

    def check_unwritten(self, outcome, view):
        """They read as before, unless they were linked and this run's graph has them too."""
        before, kept = self.last, []
        for slot in before.items.keys() - outcome.writes.keys():
            assert view.entries[slot] == before.entries[slot]
            states = outcome.graph_nodes if slot in self.in_graph and not self.handle else ()
            states = [one for one in states if is_item(one) and fields(one)["id"] == slot]
            if all(difference(state, view.items[slot]) for state in states):
                kept.append(slot)
        assert_isomorphic(only(before.items, kept), only(view.items, kept))

    def check_stored_runs(self, outcome, view):
        before, number = self.last, len(self.views) + 1
        is_as_before = not self.handle and not outcome.repeated and not outcome.in_graph
        is_as_before &= not self.in_graph and outcome.writes.keys() <= before.items.keys()
        if is_as_before and not difference(
            only(before.items, outcome.writes), only(view.items, outcome.writes)
        ):
            for slot in outcome.writes:
                assert view.entries[slot].stored_run == before.entries[slot].stored_run
        for slot in outcome.writes.keys() - outcome.in_graph:
            if self.handle or difference(before.items.get(slot), view.items[slot]):
                assert view.entries[slot].stored_run == number

    def check_cut(self, data, outcome):
        """A kill after the last flush leaves a sound file with every flushed item."""
        with gx.open(io.BytesIO(data), types=nodes.TYPES, partial=True) as reader:
            verify(reader.catalog, reader.layout)
            assert len(reader[:]) >= len(self.last.items | outcome.writes)

    def check_history(self, partial=False):
        for number, view in enumerate(self.views, 1):
            again = self.read(partial, number)
            assert_isomorphic(view.items, again.items)
            assert (again.entries, again.finished) == (view.entries, view.finished)
        if self.views:
            self.check_lookups(partial)

    def check_lookups(self, partial):
        items = list(self.last.items.values())
        with gx.open(self.path, types=nodes.TYPES, partial=partial) as reader:
            assert_isomorphic(items, reader[:])
            assert_isomorphic(items[1::2], reader[1::2])
            for position, item in enumerate(items):
                assert_isomorphic(item, reader[position])
            for key in range(ITEMS) if self.key else ():
                assert_isomorphic(self.last.items.get(key), reader.get(key))
        with gx.open(self.path, partial=True) as reader:
            verify(reader.catalog, reader.layout)


def only(items, slots):
    return {slot: items[slot] for slot in slots}


def has_cycle(item):
    return any(map(nodes.cycle_of, reached([item]).values()))


TestItemFile = ItemFile.TestCase
TestItemFile.settings = settings(
    max_examples=settings.default.max_examples // 2,
    stateful_step_count=30,
    # Shrinking takes minutes, so it is left to the thorough profile.
    phases=[Phase.generate] if settings.default.derandomize else [Phase.generate, Phase.shrink],
)
