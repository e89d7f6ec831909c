from graphexport.cpython.layout cimport Object
from graphexport.codec.encode.nodes cimport NodeExpander

cdef enum:
    NEW = -2  # write the node
    REPEATED = -3  # write it again, as an alias of its first place

cdef struct Place:
    Object node  # NULL in a free place
    Py_ssize_t number

cdef struct PlaceArray:
    Place* items
    Py_ssize_t count, capacity, width

cdef class Addresses:
    cdef PlaceArray places
    cdef size_t count, mask
    cdef int shift

    cdef Place* find(self, Object node) noexcept
    cdef Place* add(self, Object node)
    cdef void reset(self) noexcept

cdef class Identity:
    cdef Py_ssize_t meet(self, Object node, Py_ssize_t number) except? -1
    cdef int take_snapshot(self, NodeExpander expander, Py_ssize_t size) except? -1

cdef class WalkIdentity(Identity):
    cdef Addresses addresses
    cdef list held

    cdef int clear(self)
