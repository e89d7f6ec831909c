"""Any sequence of writes, kills, appends and compactions, against a list of what was written."""

import copy
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule

import graphexport as gx
from graphexport.store.history.rewrite import rewrite
from graphexport.store.history.verify import verify

KEYS = st.integers(0, 4)
writing = precondition(lambda self: self.out)
resting = precondition(lambda self: not self.out)


class ItemFile(RuleBasedStateMachine):
    @initialize(key=st.sampled_from([None, "id"]))
    def create(self, key):
        self.folder = tempfile.TemporaryDirectory()
        self.path = Path(self.folder.name, "items.gx")
        self.key, self.out, self.handle = key, None, None
        self.brand, self.item = [0], {}
        # Each write is (item, source, run, whether its writer could see earlier runs).
        self.writes, self.finished = [], []
        self.oldest_view = 1
        self.open(through_handle=False)

    def teardown(self):
        if hasattr(self, "folder"):
            if self.out:
                self.close()
            self.folder.cleanup()

    @resting
    @rule(through_handle=st.booleans())
    def open(self, through_handle):
        self.handle = self.path.open("ab", buffering=0) if through_handle else None
        self.out = gx.open(self.handle or self.path, "a", key=self.key, flush_after=None)
        self.finished.append(False)
        self.flushed = len(self.writes)

    @writing
    @rule(key=KEYS, price=st.integers(0, 1), source=st.sampled_from([None, "a", "b"]))
    def write(self, key, price, source):
        self.item.update(id=key, price=price, brand=self.brand)
        self.out.write(self.item, source)
        self.writes.append((copy.deepcopy(self.item), source, len(self.finished), not self.handle))

    @rule()
    def change_the_shared_node(self):
        self.brand[0] += 1

    @writing
    @rule(key=KEYS)
    def fail_to_write(self, key):
        with pytest.raises(gx.ExportError):
            self.out.write({"id": key, "brand": self.brand, "bad": object()}, "bad")

    @writing
    @rule()
    def flush(self):
        self.out.flush()
        self.flushed = len(self.writes)
        self.check(partial=True)

    @writing
    @rule()
    def close(self):
        self.out.close()
        self.finished[-1] = True
        self.leave()
        self.check()

    @writing
    @rule(torn=st.integers(0, 20))
    def kill(self, torn):
        size = self.path.stat().st_size
        self.out.close()
        self.leave()
        with self.path.open("r+b") as file:
            file.truncate(size + torn)
        del self.writes[self.flushed :]
        with pytest.raises(gx.FormatError, match="intact"):
            gx.open(self.path)
        self.check(partial=True)

    @resting
    @rule(history=st.booleans())
    def compact_or_recover(self, history):
        file = io.BytesIO()
        with gx.open(self.path, partial=True) as reader:
            rewrite(reader, file, history=history)
        self.path.write_bytes(file.getvalue())
        self.oldest_view = self.oldest_view if history else len(self.finished)
        self.check()

    def leave(self):
        if self.handle:
            self.handle.close()
        self.out = self.handle = None

    def model(self, as_of):
        current = {}
        for number, (item, source, run, sees_file) in enumerate(self.writes):
            if run > as_of:
                break
            key = item["id"] if self.key else number
            old = current.get(key)
            unchanged = old and old.item == item and (sees_file or old.stored_run == run)
            if not unchanged:
                current.pop(key, None)
            stored_run = old.stored_run if unchanged else run
            current[key] = gx.Entry(item, self.key and key, source, None, run, stored_run)
        return list(current.values())

    def check(self, partial=False):
        for as_of in range(self.oldest_view, len(self.finished) + 1):
            expected = self.model(as_of)
            with gx.open(self.path, partial=partial, run=as_of) as reader:
                entries = list(reader.entries())
                assert entries == expected
                assert [reader[n] for n in range(len(reader))] == [e.item for e in expected]
                assert [run.finished for run in reader.runs] == self.finished[:as_of]
                verify(reader.catalog)
                for key in range(5) if self.key else ():
                    assert reader.get(key) == next((e.item for e in expected if e.key == key), None)
            brands = {(e.stored_run, *e.item["brand"]): e.item["brand"] for e in entries}
            assert all(e.item["brand"] is brands[e.stored_run, *e.item["brand"]] for e in entries)


TestItemFile = ItemFile.TestCase
TestItemFile.settings = settings(max_examples=settings.default.max_examples // 2)
