"""Shrink the store's units, so that a few items reach what otherwise takes thousands."""

from contextlib import ExitStack
from functools import partial
from unittest.mock import patch

from graphexport.codec.encode.blocks import BlockWriter

_WRITE = "graphexport.store.write"


class _SmallBlocks:
    """A block writer that is full after a few items. Its own bound is compiled in."""

    def __init__(self, items, *arguments):
        vars(self).update(_most=items, _blocks=BlockWriter(*arguments))

    @property
    def full(self):
        return self._blocks.items >= self._most

    def __getattr__(self, name):
        return getattr(self._blocks, name)

    def __setattr__(self, name, value):
        setattr(self._blocks, name, value)


def shrunk(page=None, drains=False, chain=None):
    """A context with `page` items to a page and a checkpoint after `chain` changes.

    With `drains`, writes are stored as soon as two blocks of them wait.
    """
    values = {}
    if page:
        values["run.BlockWriter"] = partial(_SmallBlocks, page)
        values |= dict.fromkeys(["places.FULL_PAGE", "drain.FULL_PAGE"], page)
        values["updates._PAGE_SLOTS"] = 4 * page
    if drains:
        values |= {"run.WAITING_WEIGHT": 1, "labels._LEAST_TO_PRUNE": 0}
    if chain:
        values |= {"restating._LONG": (0, chain), "restating._TOO_LONG": (0, 2 * chain)}
        values |= {"restating._WORTH": 0, "output._RUNS_BETWEEN_DIRECTORIES": chain + 1}
    with ExitStack() as stack:
        for name, value in values.items():
            stack.enter_context(patch(f"{_WRITE}.{name}", value))
        return stack.pop_all()
