"""What to store for the sets in which pydantic notes the fields that a model was given.

Sets that were filled alike have the same table, so comparing memory saves a lookup for each field.
"""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.cpython.set import PySet_Contains
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcmp

PLACE_BITS = cython.declare(cython.int, 6)


@cython.final
@cython.cclass
class FieldsSets:
    """Those of one class."""

    def __init__(self, declared: tuple[str, ...]) -> None:
        self.declared = declared
        self.known: list[Any] = [(b"", None, None)] * (1 << PLACE_BITS)

    @cython.cfunc
    def stored(self, names: object) -> object:
        """None if `names` are all the declared fields; a bit for each, if some; else themselves."""
        if type(names) is not set:
            return set(names)  # type: ignore[call-overload]
        known: Object = self.recall(cython.cast(Object, names))
        if known:
            return cython.cast(object, known)
        # User code may change `names` at any later step, so all is taken from this one moment.
        members = frozenset(names)  # Holding them keeps their addresses from being used again.
        table = cython.cast(cython.pointer[py.PySetObject], names)
        place: cython.size_t = _place(table)
        memory: bytes = cython.cast(cython.p_char, table.table)[: _size(table)]
        mask: cython.ulonglong = 0
        found: cython.Py_ssize_t = 0
        i: cython.Py_ssize_t
        for i in range(len(self.declared)):
            if PySet_Contains(members, self.declared[i]):
                mask |= cython.cast(cython.ulonglong, 1) << (i & 63)
                found += 1
        if found < len(members) or found < len(self.declared) >= 64:
            return names
        answer = None if found == len(self.declared) else cython.cast(object, mask)
        self.known[place] = (memory, members, answer)
        return answer

    @cython.cfunc
    @cython.exceptval(check=False)
    def recall(self, names: Object) -> Object:
        """What `stored` gave for a set like this, borrowed; or NULL. This runs no user code."""
        if py.Py_TYPE(names) != cython.address(py.PySet_Type):
            return cython.NULL
        table = cython.cast(cython.pointer[py.PySetObject], names)
        known: tuple[Any, ...] = self.known[_place(table)]
        memory: bytes = known[0]
        if len(memory) != _size(table) or memcmp(
            table.table, PyBytes_AS_STRING(memory), len(memory)
        ):
            return cython.NULL
        return cython.cast(cython.pointer[py.PyTupleObject], known).ob_item[2]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _size(table: cython.pointer[py.PySetObject]) -> cython.Py_ssize_t:
    return (table.mask + 1) * cython.sizeof(py.setentry)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _place(table: cython.pointer[py.PySetObject]) -> cython.size_t:
    total: uint64_t = 0
    i: cython.Py_ssize_t
    for i in range(table.mask + 1):
        total += cython.cast(cython.size_t, table.table[i].key)
    return total * cython.cast(uint64_t, 0x9E3779B97F4A7C15) >> 64 - PLACE_BITS
