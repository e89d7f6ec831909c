"""Keep a forked child away from the files that its parent is writing."""

import os
import threading
from contextlib import suppress
from typing import Any, Protocol
from weakref import WeakValueDictionary


class Owner(Protocol):
    def mark_inherited(self) -> None:
        """Called in a forked child, where every later use must fail."""


no_fork = threading.RLock()
"""Holds back a fork by another thread, until a new descriptor has been registered."""

_files: "WeakValueDictionary[int, Any]" = WeakValueDictionary()
_owners: "WeakValueDictionary[int, Owner]" = WeakValueDictionary()
_forking: list[Owner] = []


def withhold_from_children(file: Any) -> None:
    """Have a child find the null device at this file's descriptor.

    What it flushes then goes nowhere, and it keeps no lock or connection alive.
    """
    with no_fork:
        _files[id(file)] = file


def freeze_in_children(owner: Owner) -> None:
    """Have a child never finalize `owner`, nor anything that it holds.

    The finalizers of archives and database connections write, roll back and delete journals.
    """
    with no_fork:
        _owners[id(owner)] = owner


def _before_fork() -> None:
    no_fork.acquire()
    # A child frees the other threads' data before it calls any hook.
    _forking[:] = _owners.values()


def _in_parent() -> None:
    _forking.clear()
    no_fork.release()


def _in_child() -> None:
    no_fork.release()
    for file in list(_files.values()):
        # Each library has an error of its own for a file that is closed.
        with suppress(Exception), open(os.devnull, "r+b", buffering=0) as null:
            os.dup2(null.fileno(), file.fileno(), inheritable=False)
    _files.clear()
    _owners.clear()
    while _forking:
        import ctypes

        owner = _forking.pop()
        owner.mark_inherited()
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(owner))  # Even a global is freed at exit.


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_in_parent, after_in_child=_in_child)
