"""Fail each allocation in turn: a call gives its right result or an error, and does no harm."""

import gc
import io
import itertools
import sys
from contextlib import suppress
from types import CodeType, FunctionType
from unittest import mock

import pytest

import graphexport as gx
from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.encode.blocks import BlockWriter
from graphexport.model import Classes
from tests.fuzz import seeds
from tests.support.capped import capped
from tests.support.histories import HISTORIES, OPTIONS
from tests.support.isomorphism import assert_isomorphic, difference
from tests.support.item_files import page
from tests.support.items import TYPES, Frozen, Node

_testcapi = pytest.importorskip("_testcapi")


VALUES = seeds.small_values()
COLUMNS = [{"id": n * 1000, "tags": ["a", n % 3 << 40], "text": "x" * 300} for n in range(120)]


class Handle(list):
    """A BytesIO that fails to grow loses its content."""

    def write(self, data):
        size = len(data)
        self.append(bytes(data))
        return size

    def flush(self):
        pass

    def getvalue(self):
        return b"".join(self)


SPARE_REFERENCES = []


def protect_nested_code():
    """CPython 3.12 and 3.13 release a lambda's or inner function's code twice if they cannot
    allocate the function. Spare references keep that fault of theirs from crashing these tests."""
    gc.unfreeze()
    codes = [found.__code__ for found in gc.get_objects() if type(found) is FunctionType]
    gc.freeze()
    for code in codes:
        nested = [constant for constant in code.co_consts if type(constant) is CodeType]
        codes += nested
        SPARE_REFERENCES.extend(nested * 100)


def keep_calls_unspecialized():
    """CPython 3.15's specialized `list.append` releases its argument twice if the list cannot
    grow. A call that is monitored is never specialized."""
    if sys.version_info >= (3, 15) and not sys.monitoring.get_tool(4):
        sys.monitoring.use_tool_id(4, __name__)
        sys.monitoring.set_events(4, sys.monitoring.events.CALL)


def attempts(call, prepare, lasting=False):
    """Yield (what `prepare` gave, result or error), failing a later allocation each time."""
    sys.unraisablehook = lambda _: None
    keep_calls_unspecialized()
    call(*prepare())  # Plans and imports are made once.
    protect_nested_code()
    successes = 0
    for first in itertools.count():
        arguments = prepare()
        _testcapi.set_nomemory(first, first + (3 if lasting else 1))
        try:
            try:
                outcome = call(*arguments)
            finally:
                _testcapi.remove_mem_hooks()
        except Exception as error:
            outcome = error
        assert gc.isenabled()
        yield arguments, outcome
        successes = 0 if isinstance(outcome, Exception) else successes + 1
        if successes == 30:
            assert first > 30, "no allocation failed"
            return


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize(("value", "level"), [(VALUES, 0), (VALUES[:8], 3), (COLUMNS, 3)])
def test_dumps(value, level, lasting):
    def check():
        expected = gx.dumps(value, level)
        for _, outcome in attempts(gx.dumps, lambda: (value, level), lasting):
            assert isinstance(outcome, Exception) or outcome == expected
            assert gx.dumps(value, level) == expected

    capped(check, 30)


@pytest.mark.parametrize("lasting", [False, True])
@pytest.mark.parametrize("types", [TYPES, []], ids=["classes", "records"])
@pytest.mark.parametrize("value", [VALUES, COLUMNS], ids=["serial", "columns"])
def test_loads(value, types, lasting):
    def check():
        data = gx.dumps(value)
        expected = gx.dumps(gx.loads(data, types, "record"))
        for _, outcome in attempts(gx.loads, lambda: (data, types, "record"), lasting):
            assert isinstance(outcome, Exception) or gx.dumps(outcome) == expected

    capped(check, 30)


def sample_items():
    shared, changing = Node("shared", {Frozen((1,))}), ["before"]
    return [[shared, changing], {"url": [shared, changing, "\ud800", {(1,): 2}], "new": Node(1)}]


@pytest.mark.parametrize("between", [list, BlockWriter.finish])
def test_an_add_that_fails_leaves_no_trace(between):
    def prepare():
        writer, (first, second) = BlockWriter(), sample_items()
        writer.add(first)
        if between is not list:
            between(writer)
        first[1][0] = "after"
        return writer, second

    def check():
        for (writer, item), outcome in attempts(BlockWriter.add, prepare):
            before = between is list
            assert writer.items == before + (outcome is None), outcome
            writer.add(item)
            items = decode_block(writer.finish().payload, Classes(TYPES), gx.Limits())[0]
            assert len(items) == before + (outcome is None) + 1
            assert_isomorphic(item, items[-1])

    capped(check, 30)


@pytest.mark.parametrize("key", [None, len])
@pytest.mark.parametrize("call", ["write", "flush"])
def test_an_item_file_has_exactly_the_writes_that_succeeded(call, key):
    def prepare():
        file = Handle()
        out, (first, second) = gx.open(file, "w", key=key, flush_after=None), sample_items()
        out.write(first)
        return file, out, first, [second, 2, 3]

    def act(file, out, first, second):
        return out.write(second) if call == "write" else out.flush()

    def check():
        for (file, out, first, second), outcome in attempts(act, prepare):
            expected = [first, *[second] * (call == "write" and outcome is None), [first]]
            try:
                out.write(expected[-1])
                out.close()
            except gx.GraphExportError:
                # A writer may give up, and then leaves what a kill would.
                with suppress(gx.GraphExportError):
                    out.close()
                reader = gx.open(io.BytesIO(file.getvalue()), types=TYPES, partial=True)
                assert list(map(gx.dumps, reader)) in ([], [gx.dumps(first)])
                assert not any(run.finished for run in reader.runs) and not reader.layout.damage
            else:
                items = gx.loads(file.getvalue(), TYPES)
                assert list(map(gx.dumps, items)) == list(map(gx.dumps, expected)), outcome

    capped(check, 30)


@pytest.mark.parametrize("history", ["changing", "linked", "of_version_1"])
def test_a_flush_that_changes_earlier_runs_stores_its_items_or_leaves_the_old(history, tmp_path):
    path = tmp_path / "items.gx"
    old, writers = HISTORIES[history](path), []

    def prepare():
        while writers:
            writers.pop().close()
        path.write_bytes(old)
        out, brand = gx.open(path, "a", **OPTIONS), {"products": []}
        if history == "linked":
            brand["products"] += [page(number, 7) | {"brand": brand} for number in range(2)]
        out.write_all(brand["products"] or [page(1, 7), page(5)])
        writers.append(out)
        return (out,)

    def loaded():
        return gx.load(path, unknown="record", partial=True)

    def check():
        before = gx.loads(old, unknown="record")
        prepare()[0].close()
        after = loaded()
        for (out,), outcome in attempts(gx.Writer.flush, prepare):
            try:
                out.close()
            except gx.StoreError:
                assert outcome is not None
                for item in loaded():
                    assert any(difference(item, one) is None for one in before + after), outcome
            else:
                assert_isomorphic(after, loaded())

    with mock.patch("os.fsync", int):
        capped(check, 60)


@pytest.mark.parametrize("history", HISTORIES)
def test_reading_an_item_file(history, tmp_path):
    def check():
        data = HISTORIES[history](tmp_path / "items.gx")
        expected = gx.dumps(gx.loads(data, TYPES))
        for _, outcome in attempts(gx.loads, lambda: (data, TYPES)):
            assert isinstance(outcome, Exception) or gx.dumps(outcome) == expected

    capped(check, 30)
