"""Ctrl-C and failed writes, at each point of a flush where they can strike."""

import errno
import inspect
import itertools
import sys
from pathlib import Path
from unittest import mock

import pytest

import graphexport as gx
from graphexport.store.container import sinks
from tests.support.histories import HISTORIES, OPTIONS, checkpoints_after
from tests.support.isomorphism import assert_isomorphic
from tests.support.item_files import page, small_pages
from tests.support.uses import verify_whole

pytestmark = pytest.mark.usefixtures("no_sync")

STORE = str(Path(gx.__file__).with_name("store"))


def ctrl_c(call, after):
    """Python looks for signals on entering a function and on leaving one in C."""
    countdown = itertools.count(after, -1)

    def strike(frame, event, argument):
        is_ours = frame.f_code.co_filename.startswith(STORE) and frame.f_code.co_name != "__del__"
        is_generator = frame.f_code.co_flags & inspect.CO_GENERATOR  # It may be being closed.
        if event in ("call", "c_return") and is_ours and not is_generator and not next(countdown):
            raise KeyboardInterrupt

    sys.setprofile(strike)
    try:
        call()
    except KeyboardInterrupt:
        return True
    finally:
        sys.setprofile(None)
    return False


def full_disk(call, after):
    countdown, write = itertools.count(after, -1), sinks.write_through

    def write_half(file, data):
        if next(countdown):
            return write(file, data)
        write(file, data[: len(data) // 2])
        raise OSError(errno.ENOSPC, "No space left on device")

    with mock.patch.object(sinks, "write_through", write_half):
        try:
            call()
        except gx.StoreError:
            return True
    return False


def plain_items():
    shared = ["shared"]
    return [page(number, 7) | {"shared": shared} for number in range(6)]


def linked_items():
    brand = {"name": "brand", "products": []}
    brand["products"] += [page(number, 7) | {"brand": brand} for number in range(5)]
    return [*brand["products"], page(9) | {"about": [brand]}]


def outcome(path):
    with gx.open(path, unknown="record") as reader:
        verify_whole(reader)
        entries = list(reader.entries())
    return [[entry.item, entry.key, entry.source, entry.run, entry.stored_run] for entry in entries]


WORK = [
    (None, plain_items),
    (None, linked_items),
    ("changing", plain_items),
    ("linked", linked_items),
    ("linked", plain_items),
    ("of_version_1", plain_items),
]


@pytest.mark.parametrize(("fault", "step"), [(ctrl_c, 7), (full_disk, 1)])
@pytest.mark.parametrize(("history", "make"), WORK)
def test_a_flush_that_is_stopped_anywhere_loses_nothing(path, history, make, fault, step):
    old = HISTORIES[history](path) if history else b""

    def write(after):
        path.write_bytes(old)
        with small_pages(2), checkpoints_after(2), gx.open(path, "a", **OPTIONS) as out:
            for item in make():
                out.write(item, "source")
            has_struck = fault(out.flush, after)
            out.write(page(20))
        return has_struck

    write(-1)
    expected = outcome(path)
    for after in itertools.count(0, step):
        if not write(after):
            break
        found = outcome(path)
        if fault is ctrl_c and make is linked_items:
            # The flush that follows may store an unchanged item again, so its last run stored it.
            for row, usual in zip(found, expected, strict=True):
                row[-1] = usual[-1] if row[-1] == row[-2] else row[-1]
        assert_isomorphic(expected, found)
    assert after


@pytest.mark.parametrize(("fault", "step"), [(ctrl_c, 7), (full_disk, 1)])
@pytest.mark.parametrize(("history", "make"), WORK)
def test_a_close_that_is_stopped_anywhere_keeps_what_was_flushed(path, history, make, fault, step):
    old = HISTORIES[history](path) if history else b""

    def write(after, last):
        path.write_bytes(old)
        with small_pages(2), checkpoints_after(2), gx.open(path, "a", **OPTIONS) as out:
            out.write_all(make())
            out.flush()
            out.write_all(last)
            return fault(out.close, after)

    write(-1, [])
    expected = outcome(path)
    for after in itertools.count(0, step):
        if not write(after, [page(20)]):
            break
        assert_isomorphic(expected, [row for row in outcome(path) if row[1] != page(20)["url"]])
    assert after
