"""The other formats of a comparison, each with the best setting that it has for a value."""

import pickle
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import cbor2
import msgpack
import orjson

from graphexport.errors import GraphExportError
from graphexport.formats import json_bytes, json_value
from graphexport.formats.base.fields import Fields
from graphexport.formats.base.lowering import Lowering
from graphexport.formats.base.notation import Notation
from graphexport.limits import DEFAULT_LIMITS
from graphexport.report.compare.isolation import PeerError


class Codec(NamedTuple):
    dumps: Callable[[Any], bytes]
    loads: Callable[[bytes], Any]
    note: str = ""
    converts: bool = False
    """Whether Python code has to turn the value into dicts and lists first."""


def _tree(value: Any, notation: Notation) -> Any:
    """`value` in dicts and lists, with shared nodes in full; itself, if it is that already."""
    try:
        return Lowering(notation, Fields(), DEFAULT_LIMITS).lower(value)
    except GraphExportError as error:
        raise PeerError(error.reason) from None


def _json(value: Any) -> Codec:
    try:
        tree = _tree(value, Notation(nan="string"))
    except PeerError as error:
        return Codec(
            partial(json_bytes, refs=True, nan="string"),
            partial(json_value, refs=True),
            f"JSON uses $id/$ref for this graph: {error}.",
            converts=True,
        )
    if tree is value:
        with suppress(orjson.JSONEncodeError):
            orjson.dumps(value)
            return Codec(orjson.dumps, orjson.loads)
    return Codec(partial(json_bytes, nan="string"), json_value, converts=True)


def _msgpack(value: Any) -> Codec:
    notation = Notation(keeps=[bytes], keys=[int, bytes], nan="keep", big_integers=False)
    loads = partial(msgpack.unpackb, strict_map_key=False)
    if _tree(value, notation) is value:
        return Codec(msgpack.packb, loads)
    return Codec(lambda value: msgpack.packb(_tree(value, notation)), loads, converts=True)


def _cbor(value: Any) -> Codec:
    dumps = partial(cbor2.dumps, value_sharing=True, string_referencing=True)
    loads = partial(cbor2.loads, max_depth=100_000)
    with suppress(cbor2.CBORError):
        loads(dumps(value))
        return Codec(dumps, loads)
    notation = Notation(keeps=[bytes], keys=[int, bytes], nan="keep", has_references=True)
    return Codec(lambda value: dumps(_tree(value, notation)), loads, converts=True)


def _pickle(_: Any) -> Codec:
    return Codec(partial(pickle.dumps, protocol=5), pickle.loads)


PEERS: dict[str, Callable[[Any], Codec]] = {
    "JSON": _json,
    "msgpack": _msgpack,
    "CBOR": _cbor,
    "pickle": _pickle,
}
