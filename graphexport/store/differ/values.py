"""Tell nodes, which have an identity, from plain values, among decoded items."""

from functools import lru_cache
from typing import Any

import cython
from cython.cimports.libc.string import memcmp

from graphexport.model import Record
from graphexport.model.standard.types import Container, standard_for

_record = cython.declare(object, Record)
_standard_for = cython.declare(object, lru_cache(standard_for))
_SCALARS = cython.declare(frozenset, frozenset([str, int, float, bool, bytes, type(None)]))


@cython.cfunc
def is_node(value: object) -> cython.bint:
    cls = type(value)
    if cls is dict or cls is list:
        return True
    if cls is _record:
        return value.stored_class.kind != "enum" or not _is_flat(value.fields.values())  # type: ignore[attr-defined]
    if cls in _SCALARS:
        return False
    if cls is tuple:
        return not _is_flat(value)
    return cls is bytearray or isinstance(_standard_for(cls), Container)


@cython.cfunc
def parts_of(value: object) -> object:
    """Those of a node or of a plain value; of a dict with keys that are not text, its keys too."""
    cls = type(value)
    if cls is list or cls is tuple:
        return value
    if cls is _record:
        return list(value.fields.values())  # type: ignore[attr-defined]
    if cls is dict and has_names(cython.cast(dict, value)):
        return list(cython.cast(dict, value).values())
    return _standard_for(cls).parts(value)


@cython.cfunc
def has_names(fields: dict[Any, Any]) -> cython.bint:
    for name in fields:  # noqa: SIM110
        if type(name) is not str:
            return False
    return True


@cython.cfunc
def same_value(fresh: object, old: object) -> cython.bint:
    """Whether `old` would read back exactly as `fresh`, which is no node."""
    cls = type(fresh)
    if cls is not type(old):
        return False
    if cls is float:
        first: cython.double = fresh  # type: ignore[assignment]
        second: cython.double = old  # type: ignore[assignment]
        return memcmp(cython.address(first), cython.address(second), 8) == 0
    if cls in _SCALARS:
        return fresh == old
    if not are_alike(fresh, old):
        return False
    if cls is _record and list(fresh.fields) != list(old.fields):  # type: ignore[attr-defined]
        return False
    if cls is not tuple and cls is not _record and hasattr(fresh, "record"):
        return False  # A time zone without its class may hold nodes.
    ours: Any = parts_of(fresh)
    theirs: Any = parts_of(old)
    if len(ours) != len(theirs):
        return False
    i: cython.Py_ssize_t
    for i in range(len(ours)):  # noqa: SIM110
        if not same_value(ours[i], theirs[i]):
            return False
    return True


@cython.cfunc
def are_alike(fresh: object, old: object) -> cython.bint:
    """Whether they have one class."""
    if type(fresh) is not type(old):
        return False
    return type(fresh) is not _record or fresh.stored_class == old.stored_class  # type: ignore[attr-defined]


@cython.cfunc
def _is_flat(values: Any) -> cython.bint:
    for value in values:  # noqa: SIM110
        if type(value) not in _SCALARS:
            return False
    return True
