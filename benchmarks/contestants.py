"""The serializers that are compared, each set up as fast as its options allow."""

import marshal
import pickle
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import msgspec
import orjson
import pyfory
import zstandard

import graphexport as gx
from benchmarks.measure import failure_of
from tests.support.isomorphism import difference

OURS = "graphexport"
PEERS = ("pickle", "pyfory")
CONTEXT = ("orjson", "msgspec", "marshal")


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

    def failure(self, value: Any, by_equality: bool = False) -> str | None:
        """Why it does not give the graph back, or None. Some peers crash, so this forks."""
        check = _inequality if by_equality else difference
        return failure_of(lambda: check(value, self.loads(self.dumps(value))))


def _inequality(expected: Any, actual: Any) -> str | None:
    """A quick check, for trees only."""
    return None if expected == actual else "the values differ"


PICKLE = Contestant("pickle", partial(pickle.dumps, protocol=5), pickle.loads)


def ours(classes: list[type], level: int) -> Contestant:
    return Contestant(OURS, partial(gx.dumps, level=level), partial(gx.loads, types=classes))


def _pyfory(classes: list[type], compatible: bool) -> Contestant:
    fory = pyfory.Fory(
        xlang=False,
        ref=True,
        strict=False,
        compatible=compatible,
        max_depth=1_000_000,
        max_graph_memory_bytes=1 << 40,
    )
    for cls in classes:
        fory.register(cls)
    return Contestant("pyfory", fory.dumps, fory.loads)


def peers(classes: list[type]) -> list[Contestant]:
    """pyfory's modes fail on different graphs, so each enters, and its best time counts."""
    entries = [PICKLE, _pyfory([], compatible=False)]
    if classes:
        entries += [_pyfory(classes, compatible) for compatible in (False, True)]
    return entries


def context() -> list[Contestant]:
    """Fast serializers of trees, which hold no class instances."""
    return [
        Contestant("orjson", orjson.dumps, orjson.loads),
        Contestant("msgspec", msgspec.msgpack.Encoder().encode, msgspec.msgpack.Decoder().decode),
        Contestant("marshal", marshal.dumps, marshal.loads),
    ]
