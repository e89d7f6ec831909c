"""Tell whether the walk has met a node before."""

import cython
import cython.cimports.graphexport.codec.identity.addresses as a
from cython.cimports.graphexport.codec.encode.nodes import NodeExpander
from cython.cimports.graphexport.codec.identity.addresses import Place, PlaceArray
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.graphexport.wire.arrays import recycle, release, zeroed
from cython.cimports.libc.stdint import uint64_t


@cython.final
@cython.cclass
class Addresses:
    """A hash table from a node's address to a number. The caller keeps the nodes alive."""

    def __cinit__(self) -> None:
        self.places = PlaceArray(cython.NULL, 0, 0, cython.sizeof(Place))
        self.count = self.mask = self.shift = 0

    def __dealloc__(self) -> None:
        release(cython.address(self.places))

    @cython.cfunc
    @cython.exceptval(check=False)
    def find(self, node: Object) -> cython.pointer[Place]:
        """Return the place of `node`, or NULL if it has none."""
        if not self.count:
            return cython.NULL
        place = _probe(self, node)
        return place if place.node else cython.NULL

    @cython.cfunc
    def add(self, node: Object) -> cython.pointer[Place]:
        """Return the place of `node`, adding one with the number -1 if it has none."""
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
    places = table.places.items
    address: uint64_t = cython.cast(cython.size_t, node)
    # Nodes that are close in memory tend to be met together, so keep them close in the table.
    at: cython.size_t = (address >> 9) * cython.cast(uint64_t, 0x9E3779B97F4A7C15) >> table.shift
    at = (at + (address >> 6 & 7)) & table.mask
    while places[at].node and places[at].node != node:
        at = (at + 1) & table.mask
    return places + at


@cython.cfunc
def _grow(table: Addresses) -> cython.int:
    if not table.mask:
        zeroed(cython.address(table.places), 16)
        table.mask, table.shift = 15, 60
        return 0
    bits: cython.int = 2 if table.mask < 1 << 14 else 1
    old: PlaceArray = table.places
    grown = PlaceArray(cython.NULL, 0, 0, old.width)
    zeroed(cython.address(grown), old.count << bits)
    table.places = grown
    table.mask = ((table.mask + 1) << bits) - 1
    table.shift -= bits
    places = old.items
    i: cython.Py_ssize_t
    for i in range(old.count):
        if places[i].node:
            _probe(table, places[i].node)[0] = places[i]
    release(cython.address(old))
    return 0


@cython.cclass
class Identity:
    """Decides which of the nodes that a walk meets are the same."""

    @cython.cfunc
    @cython.exceptval(-1)
    def meet(self, node: Object, number: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Return the node's number in the block, or give it `number` and return NEW or REPEATED."""
        raise NotImplementedError

    @cython.cfunc
    @cython.exceptval(-1)
    def take_snapshot(self, expander: NodeExpander, size: cython.Py_ssize_t) -> cython.int:
        """Snapshot the `size` parts of the new node that `expander` has just taken apart."""
        return 0


@cython.final
@cython.cclass
class WalkIdentity(Identity):
    """Identity within one walk, which assumes that the graph does not change meanwhile."""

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
