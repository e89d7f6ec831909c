"""The serializers that are compared, each set up as fast as its options allow."""

import gc
import marshal
import multiprocessing
import pickle
import resource
import sys
from collections.abc import Callable, Iterable
from functools import partial
from typing import IO, Any, NamedTuple

import msgspec
import orjson
import pyfory
import zstandard

import graphexport as gx
from benchmarks.measure import OURS, Works
from tests.support.isomorphism import difference

Check = Callable[[Any, Any], str | None]


class Contestant(NamedTuple):
    name: str
    dumps: Callable[[Any], bytes]
    loads: Callable[[bytes], Any]

    def under_zstd(self, level: int) -> "Contestant":
        if not level:
            return self
        compress = zstandard.ZstdCompressor(level).compress
        decompress = zstandard.ZstdDecompressor().decompress
        return Contestant(
            self.name,
            lambda value: compress(self.dumps(value)),
            lambda data: self.loads(decompress(data)),
        )

    def failure(self, value: Any, check: Check = difference, seconds: int = 120) -> str | None:
        """Why it does not give the graph back, or None. Some peers crash, so this forks."""
        receiver, sender = multiprocessing.Pipe(duplex=False)

        def run() -> None:
            gc.disable()  # The child is short-lived, and a check makes many objects.
            try:
                sender.send(check(value, self.loads(self.dumps(value))))
            except Exception as error:
                sender.send(f"{type(error).__name__}: {error}")

        child = multiprocessing.get_context("fork").Process(target=run)
        child.start()
        sender.close()
        try:
            return receiver.recv() if receiver.poll(seconds) else f"not done in {seconds} s"
        except EOFError:
            return "crashes the interpreter"
        finally:
            child.kill()
            child.join()


PICKLE = Contestant("pickle", partial(pickle.dumps, protocol=5), pickle.loads)
# These hold only trees of plain values, so they are shown for context and never count as peers.
CONTEXT = [
    Contestant("orjson", orjson.dumps, orjson.loads),
    Contestant("msgspec", msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode),
    Contestant("marshal", marshal.dumps, marshal.loads),
]


def ours(classes: list[type], level: int) -> Contestant:
    return Contestant(OURS, partial(gx.dumps, level=level), partial(gx.loads, types=classes))


def peers(classes: list[type]) -> list[Contestant]:
    """pyfory's modes fail on different graphs, so each enters, and its best time counts."""
    entries = [PICKLE, _pyfory("pyfory", [], False)]
    if classes:
        entries += [_pyfory("pyfory#1", classes, False), _pyfory("pyfory#2", classes, True)]
    return entries


def _pyfory(name: str, classes: list[type], compatible: bool) -> Contestant:
    limits = {"max_depth": 1_000_000, "max_graph_memory_bytes": 1 << 40}
    fory = pyfory.Fory(xlang=False, ref=True, strict=False, compatible=compatible, **limits)
    for cls in classes:
        fory.register(cls)
    return Contestant(name, fory.dumps, fory.loads)


def exports(entries: Iterable[Contestant], value: Any) -> Works:
    return {entry.name: partial(entry.dumps, value) for entry in entries}


def imports(entries: Iterable[Contestant], value: Any) -> Works:
    return {entry.name: partial(entry.loads, entry.dumps(value)) for entry in entries}


def pickle_each(file: IO[bytes], items: list[Any]) -> None:
    for item in items:
        pickle.dump(item, file, 5)


def allow_deep_recursion() -> None:
    """Give recursive peers the stack that a deep graph needs."""
    most = resource.getrlimit(resource.RLIMIT_STACK)[1]
    resource.setrlimit(resource.RLIMIT_STACK, (most, most))
    sys.setrecursionlimit(1_000_000)
