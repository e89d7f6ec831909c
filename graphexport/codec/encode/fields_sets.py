"""What to store for the sets in which pydantic notes the fields that a model was given.

Sets that were filled alike have the same table, so comparing memory saves a lookup for each field.
"""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.cpython.set import PySet_Contains
from cython.cimports.graphexport.cpython.containers import sum_of_addresses
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.libc.stdint import uint64_t
from cython.cimports.libc.string import memcmp

PLACE_BITS = cython.declare(cython.int, 6)


@cython.final
@cython.cclass
class FieldsSets:
    """A cache of the stored forms of one model class's fields-sets."""

    def __init__(self, declared: tuple[str, ...]) -> None:
        self.declared = declared
        self.known: list[Any] = [(b"", None, None)] * (1 << PLACE_BITS)

    @cython.cfunc
    def stored(self, names: object) -> object:
        """Return None for all the declared fields, a bit mask for some, and otherwise the set."""
        if type(names) is not set:
            return set(names)  # type: ignore[call-overload]
        known: Object = self.recall(cython.cast(Object, names))
        if known:
            return cython.cast(object, known)
        # User code may change `names` at any later step, so read everything from it now.
        members = frozenset(names)  # Holding them keeps their addresses from being used again.
        original = cython.cast(Object, names)
        place: cython.size_t = _place(original)
        memory: bytes = py.set_table(original)[: py.set_table_size(original)]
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
        """Borrow what `stored` returned for such a set, or return NULL. This runs no user code."""
        if py.Py_TYPE(names) != cython.address(py.PySet_Type):
            return cython.NULL
        known: tuple[Any, ...] = self.known[_place(names)]
        memory: bytes = known[0]
        size: cython.Py_ssize_t = py.set_table_size(names)
        if len(memory) != size or memcmp(py.set_table(names), PyBytes_AS_STRING(memory), size):
            return cython.NULL
        return py.tuple_items(cython.cast(Object, known))[2]


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _place(names: Object) -> cython.size_t:
    return sum_of_addresses(names) * cython.cast(uint64_t, 0x9E3779B97F4A7C15) >> 64 - PLACE_BITS
