"""Run another library's code where a crash or a hang cannot reach the caller."""

import faulthandler
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable
from contextlib import suppress
from multiprocessing import Pipe
from pathlib import Path
from typing import Any, NoReturn, TypeVar

T = TypeVar("T")

_STACK_BYTES = 512 << 20
_RECURSION_LIMIT = 200_000
_SPARE_BYTES = 2 << 30


_step_seconds = 0.0
"""In a child, how long one step may take; zero for any time."""


class PeerError(Exception):
    """Why a format cannot hold a value, in words for the report."""


def isolated(work: Callable[[], T], seconds: float, step_seconds: float = 0) -> T:
    """Return `work()` from a forked child that has room to recurse, or raise `PeerError`.

    It may take `seconds` in all, and `step_seconds` for each `step` in it. Windows cannot fork,
    so there the work runs in this process, within Python's own limits.
    """
    can_fork = hasattr(os, "fork")
    outcome: T | PeerError = _in_child(work, seconds, step_seconds) if can_fork else _attempt(work)
    if isinstance(outcome, PeerError):
        raise outcome
    return outcome


def step(work: Callable[[Any], T], argument: Any) -> T:
    """Call a peer's code. An alarm ends a child that takes too long in it, even in C."""
    if not _step_seconds:
        return work(argument)
    signal.setitimer(signal.ITIMER_REAL, _step_seconds)
    try:
        return work(argument)
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def _attempt(work: Callable[[], T]) -> T | PeerError:
    try:
        return work()
    except PeerError as error:
        return error
    except RecursionError:
        return PeerError("the graph is too deep for it")
    except MemoryError:
        return PeerError("it needs too much memory for this graph")
    except Exception as error:
        return PeerError(str(error) or type(error).__name__)


def _in_child(work: Callable[[], Any], seconds: float, step_seconds: float) -> Any:
    receiver, sender = Pipe(duplex=False)
    with warnings.catch_warnings(action="ignore"):  # Of other threads: a deadlock only times out.
        child = os.fork()
    if not child:
        _serve(lambda: sender.send(_attempt(work)), step_seconds)
    sender.close()
    try:
        with suppress(EOFError):
            if receiver.poll(seconds):
                return receiver.recv()
            return PeerError(f"not finished after {seconds:.0f} s")
    finally:
        receiver.close()
        os.kill(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
    if os.waitstatus_to_exitcode(status) == -signal.SIGALRM:
        return PeerError(f"not finished after {step_seconds:.0f} s")
    return PeerError("it crashed")


def _serve(work: Callable[[], None], step_seconds: float) -> NoReturn:
    global _step_seconds
    try:
        _step_seconds = step_seconds
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        faulthandler.disable()
        _cap_memory()
        sys.setrecursionlimit(_RECURSION_LIMIT)
        threading.stack_size(_STACK_BYTES)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    finally:
        os._exit(0)  # Without the caller's exit handlers, or flushing its buffers again.


def _cap_memory() -> None:
    """A format without references can unfold a small graph until the machine has no memory left."""
    if sys.platform == "linux":
        import resource

        mapped, resident = map(int, Path("/proc/self/statm").read_text().split()[:2])
        cap = (mapped + 8 * resident) * resource.getpagesize() + _STACK_BYTES + _SPARE_BYTES
        soft, hard = resource.getrlimit(resource.RLIMIT_AS)
        if soft == resource.RLIM_INFINITY or cap < soft:
            resource.setrlimit(resource.RLIMIT_AS, (cap, hard))
