"""Small item files, and ways to take them apart."""

import datetime as dt
import functools
import io
from contextlib import contextmanager
from unittest import mock

import graphexport as gx
from graphexport.store.write import drain, places

NOON = dt.datetime(2026, 5, 1, 12, tzinfo=dt.UTC)


def page(number, version=0):
    return {"url": f"https://shop.test/{number}", "price": 10 * number + version}


@contextmanager
def small_pages(slots=1):
    """Writers take a page of this many slots to be full, so that a few items span several."""
    with (
        mock.patch.object(places, "FULL_PAGE", slots),
        mock.patch.object(drain, "FULL_PAGE", slots),
    ):
        yield


def write_run(path, *blocks, mode="a", **options):
    """One run, with a flush after each list of items."""
    with gx.open(path, mode, **options) as out:
        for items in blocks:
            for item in items:
                out.write(item)
            out.flush()
    return path


def killed_run(*blocks, **options):
    """The bytes that a writer leaves when it is killed after flushing these blocks."""
    file = io.BytesIO()
    out = gx.open(file, "w", **options)
    for items in blocks:
        out.write_all(items)
        out.flush()
    out.abort()
    return file.getvalue()


def read(data, **options):
    return gx.open(io.BytesIO(data), **options)


@functools.lru_cache(4)
def frames_of(data):
    return list(read(data, partial=True).frames())


def flipped(data, offset, bit=0):
    return data[:offset] + bytes([data[offset] ^ 1 << bit]) + data[offset + 1 :]
