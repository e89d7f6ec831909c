from graphexport.codec.identity.addresses cimport Addresses
from graphexport.codec.cpython.layout cimport Object, Objects
from graphexport.codec.encode.nodes cimport Expander
from graphexport.wire.buffer cimport Buffer

cdef enum:
    # The places among an entry's references. Its parts are followed by their names, if it has any:
    # one by one, or as a tuple if they are the usual ones of its class.
    NODE
    CLASS
    STORED
    PARTS

cdef struct Entry:
    Py_ssize_t first, held  # its stretch of `Entries.references`
    Py_ssize_t size  # the number of its parts
    long long born, seen  # the writes that stored it, and that last found it unchanged
    Py_ssize_t home_block, home_number  # its first place
    Py_ssize_t block, number  # its latest place
    Py_ssize_t outside  # during a sweep: references from outside the window
    bint constant  # it cannot change, and has no snapshot
    bint stale  # it, or something that it reaches, has changed

cdef class Entries:
    cdef Buffer entry_memory, reference_memory
    cdef Entry* items  # in the order in which they were added; they move when one is
    cdef Objects references  # strong ones, entry after entry
    cdef Py_ssize_t count

    cdef int add(self, Object node, long long epoch, Py_ssize_t block, Py_ssize_t number) except? -1
    cdef int take_snapshot(self, Expander expander, Py_ssize_t size) except? -1
    cdef void truncate(self, Py_ssize_t count) noexcept
    cdef void drop_unheld(self, Py_ssize_t start, Addresses addresses) noexcept
