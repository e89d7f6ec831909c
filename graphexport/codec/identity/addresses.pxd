from graphexport.codec.cpython.layout cimport Object
from graphexport.codec.encode.nodes cimport Expander
from graphexport.wire.buffer cimport Buffer

cdef enum:
    NEW = -2  # write the node
    REPEATED = -3  # write it again, as an alias of its first place

cdef struct Place:
    Object node  # NULL in a free place
    Py_ssize_t number

cdef class Addresses:
    cdef Buffer places
    cdef size_t count, mask
    cdef int shift

    cdef Place* find(self, Object node) noexcept
    cdef Place* add(self, Object node)
    cdef void reset(self) noexcept

cdef class Identity:
    cdef Py_ssize_t meet(self, Object node, Py_ssize_t number) except? -1
    cdef int note(self, Expander expander, Py_ssize_t size) except? -1

cdef class Snapshot(Identity):
    cdef Addresses addresses
    cdef list held

    cdef int clear(self)
