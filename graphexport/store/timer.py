"""Call a function later, in a thread of its own."""

import _thread
from collections.abc import Callable
from contextlib import suppress


def call_later(seconds: float, function: Callable[[], None]) -> Callable[[], None]:
    """Return what cancels the call, and may be called once.

    `threading.Timer` waits for its thread to start, which takes longer than writing a small file.
    """
    gate = _thread.allocate_lock()
    gate.acquire()

    def wait() -> None:
        if not gate.acquire(timeout=seconds):
            function()

    with suppress(RuntimeError):  # No thread can start while Python shuts down.
        _thread.start_new_thread(wait, ())
    return gate.release
