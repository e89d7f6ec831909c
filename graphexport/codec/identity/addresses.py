"""Tell whether the walk has met a node before."""

import cython
import cython.cimports.graphexport.codec.identity.addresses as a
from cython.cimports.graphexport.codec.cpython.layout import Object
from cython.cimports.graphexport.codec.encode.nodes import Expander
from cython.cimports.graphexport.codec.identity.addresses import Place
from cython.cimports.graphexport.wire.buffer import Buffer, empty, recycle, release, zeroed
from cython.cimports.libc.stdint import uint64_t


@cython.final
@cython.cclass
class Addresses:
    """A number for each address, by open addressing. The caller keeps the nodes alive."""

    def __cinit__(self) -> None:
        self.places = empty()
        self.count = self.mask = self.shift = 0

    def __dealloc__(self) -> None:
        release(cython.address(self.places))

    @cython.cfunc
    @cython.exceptval(check=False)
    def find(self, node: Object) -> cython.pointer[Place]:
        """The place of `node`, or NULL."""
        if not self.count:
            return cython.NULL
        place = _probe(self, node)
        return place if place.node else cython.NULL

    @cython.cfunc
    def add(self, node: Object) -> cython.pointer[Place]:
        """The place of `node`; a new one has the number -1."""
        if self.count * 3 >= self.mask * 2:
            _grow(self)
        place = _probe(self, node)
        if not place.node:
            place[0] = Place(node, -1)
            self.count += 1
        return place

    @cython.cfunc
    @cython.exceptval(check=False)
    def reset(self) -> cython.void:
        recycle(cython.address(self.places))
        self.count = self.mask = 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _probe(table: Addresses, node: Object) -> cython.pointer[Place]:
    places = cython.cast(cython.pointer[Place], table.places.data)
    address: uint64_t = cython.cast(cython.size_t, node)
    # Neighbours in memory tend to be met together, so they are neighbours here too.
    at: cython.size_t = (address >> 9) * cython.cast(uint64_t, 0x9E3779B97F4A7C15) >> table.shift
    at = (at + (address >> 6 & 7)) & table.mask
    while places[at].node and places[at].node != node:
        at = (at + 1) & table.mask
    return places + at


@cython.cfunc
def _grow(table: Addresses) -> cython.int:
    if not table.mask:
        zeroed(cython.address(table.places), 16 * cython.sizeof(Place))
        table.mask, table.shift = 15, 60
        return 0
    bits: cython.int = 2 if table.mask < 1 << 14 else 1
    old: Buffer = table.places
    grown: Buffer = empty()
    zeroed(cython.address(grown), old.size << bits)
    table.places = grown
    table.mask = ((table.mask + 1) << bits) - 1
    table.shift -= bits
    places = cython.cast(cython.pointer[Place], old.data)
    i: cython.size_t
    for i in range(old.size // cython.sizeof(Place)):
        if places[i].node:
            _probe(table, places[i].node)[0] = places[i]
    release(cython.address(old))
    return 0


@cython.cclass
class Identity:
    @cython.cfunc
    @cython.exceptval(-1)
    def meet(self, node: Object, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Return the node's number in this block; or NEW or REPEATED, and it now has `number`."""
        raise NotImplementedError

    @cython.cfunc
    @cython.exceptval(-1)
    def note(self, expander: Expander, size: cython.Py_ssize_t) -> cython.int:
        """Be told the `size` parts of the node that was NEW."""
        return 0


@cython.final
@cython.cclass
class Snapshot(Identity):
    """Identity within one walk, during which nothing is taken to change."""

    def __cinit__(self) -> None:
        self.addresses = Addresses()
        self.held: list[object] = []

    @cython.cfunc
    @cython.exceptval(-1)
    def meet(self, node: Object, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
        place = self.addresses.add(node)
        if place.number >= 0:
            return place.number
        place.number = number
        self.held.append(cython.cast(object, node))
        return a.NEW

    @cython.cfunc
    def clear(self) -> cython.int:
        self.addresses.reset()
        del self.held[:]
        return 0
