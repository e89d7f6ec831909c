"""Make the standard values that are built from their finished parts, such as dates and Decimals."""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.cpython.layout import Objects
from cython.cimports.graphexport.wire.read.reader import TokenReader

from graphexport.errors import FormatError
from graphexport.model.standard.types import STANDARD

# (build, signature, required parts) by code, once a file has held one
_recipes = cython.declare(list, [None] * len(STANDARD))


@cython.cfunc
@cython.exceptval(-1)
def text_cost(parts: Objects, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Return the cost of parsing these parts, in values. One text can be parsed many times."""
    cost: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(size):
        part = cython.cast(object, parts[i])
        if type(part) is str or type(part) is bytes:
            cost += len(part) >> 3
    return cost


@cython.cfunc
def build_atom(code: cython.int, parts: tuple[Any, ...], reader: TokenReader) -> object:
    if code >= len(_recipes):
        raise FormatError(f"no standard type has the code {code}")
    atom: Any = STANDARD[code]
    if _recipes[code] is None:
        _recipes[code] = (atom.build, atom.signature, atom.required)
    signature: tuple[type, ...]
    required: cython.Py_ssize_t
    build, signature, required = _recipes[code]
    if not required <= len(parts) <= len(signature):
        raise FormatError(f"a {atom.name} cannot have {len(parts)} parts")
    i: cython.Py_ssize_t
    for i in range(len(parts)):
        if type(parts[i]) is not signature[i] and signature[i] is not object:
            raise FormatError(f"part {i} of a {atom.name} is not of type {signature[i].__name__}")
    reader.charge(text_cost(py.tuple_items(cython.cast(py.Object, parts)), len(parts)))
    try:
        return build(*parts)
    except MemoryError:
        raise
    except Exception as error:
        cause = f"{type(error).__name__}: {error!s:.200}"
        raise FormatError(f"this {atom.name} cannot be made ({cause})") from None
