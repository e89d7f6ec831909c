"""Run work in a forked process under caps, where a crash or a hang is a failure like any other."""

import faulthandler
import gc
import os
import pickle
import resource
import signal
import traceback
import warnings
from pathlib import Path

import pytest

SANITIZED = "libasan" in os.environ.get("LD_PRELOAD", "")
"""AddressSanitizer is several times slower, and reserves more addresses than any cap allows."""


def capped(work, seconds=10, megabytes=500):
    """Return `work()`, which may use this much CPU time and this much more memory."""
    if not hasattr(os, "fork") or not Path("/proc/self/statm").exists():
        pytest.skip("the caps need Linux")
    reading, writing = os.pipe()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", DeprecationWarning)  # of threads left by other tests
        child = os.fork()
    if not child:
        try:
            _run(work, seconds * (10 if SANITIZED else 1), megabytes, writing)
        finally:
            os._exit(0)
    os.close(writing)
    with open(reading, "rb") as pipe:
        message = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status not in (-signal.SIGXCPU, -signal.SIGALRM), f"not done in {seconds} s"
    assert status == 0, f"the process crashed with status {status}"
    failure, result = pickle.loads(message)
    assert failure is None, failure
    return result


def _run(work, seconds, megabytes, pipe):
    faulthandler.enable(2)
    gc.freeze()
    gc.callbacks.clear()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_FSIZE, (megabytes << 20,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds + 1))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(20 * seconds)  # A deadlock uses no CPU time.
    if not SANITIZED:
        used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (megabytes << 20),) * 2)
    try:
        outcome = None, work()
    except BaseException:
        outcome = traceback.format_exc()[-4000:], None
    with open(pipe, "wb") as out:
        pickle.dump(outcome, out)
