"""Export the roots of one block, and learn the numbers that chosen nodes got."""

from typing import Any

import cython
import cython.cimports.graphexport.codec.identity.addresses as a
from cython.cimports.graphexport.codec.encode.encoder import Encoder
from cython.cimports.graphexport.codec.identity.addresses import Addresses, Identity
from cython.cimports.graphexport.cpython.layout import Object


@cython.final
@cython.cclass
class _Numbers(Identity):  # type: ignore[misc]
    """The caller keeps every node alive, so this holds only the parts of standard types."""

    addresses: Addresses
    held: list[Any]

    def __cinit__(self) -> None:
        self.addresses, self.held = Addresses(), []

    @cython.cfunc
    @cython.exceptval(-1)
    def meet(self, node: Object, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
        place = self.addresses.add(node)
        if place.number >= 0:
            return place.number
        is_alias: cython.bint = place.number == a.REPEATED
        place.number = number
        self.held.append(cython.cast(object, node))
        return a.REPEATED if is_alias else a.NEW


@cython.final
@cython.cclass
class NumberedBlock:
    """A block of `roots`, in which `stand_ins` take the place of the nodes with their ids.

    A reader may put objects of its own in the place of `aliases`, so no copy includes one.
    """

    payload = cython.declare(bytes, visibility="readonly")
    class_names = cython.declare(list, visibility="readonly")
    _numbers: _Numbers

    def __init__(
        self, roots: list[Any], level: int, limits: Any, stand_ins: Any = None, aliases: Any = ()
    ) -> None:
        self._numbers = _Numbers()
        for node in aliases:
            self._numbers.addresses.add(cython.cast(Object, node)).number = a.REPEATED
        encoder: Encoder = Encoder()
        encoder.start(level, cython.cast(tuple, limits))
        encoder.expander.stand_ins = stand_ins
        for root in roots:
            encoder.write(stand_ins.get(id(root), root) if stand_ins else root, self._numbers)
        self.class_names = [stored.name for stored in encoder.class_numbers]
        self.payload = encoder.pack(False)

    def number_of(self, node: object) -> int:
        """Negative if the block does not have this node."""
        place = self._numbers.addresses.find(cython.cast(Object, node))
        return place.number if place else -1
