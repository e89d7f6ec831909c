from graphexport.codec.identity.addresses cimport Addresses
from graphexport.cpython.layout cimport Object, Objects
from graphexport.codec.encode.nodes cimport NodeExpander
from graphexport.wire.arrays cimport ObjectArray

cdef enum:
    # The positions among an entry's references. If its parts have names, those follow the parts:
    # one by one, or as a single tuple if they are the usual names of its class.
    NODE
    CLASS
    STORED
    PARTS

cdef struct WindowEntry:
    Py_ssize_t first, held  # the start and length of its range in `WindowEntries.references`
    Py_ssize_t size  # the number of its parts
    long long born, seen  # the writes that stored it, and that last found it unchanged
    Py_ssize_t home_block, home_number  # where it was first stored
    Py_ssize_t block, number  # where it was last stored
    long long position  # of the item that it was last written as, or -1
    Py_ssize_t outside  # during a sweep: references from outside the window
    bint constant  # it cannot change, and has no snapshot
    bint stale  # it, or something that it reaches, has changed

ctypedef WindowEntry* EntryPointer

cdef struct EntryArray:
    WindowEntry* items
    Py_ssize_t count, capacity, width

cdef class WindowEntries:
    cdef EntryArray array  # in the order in which they were added
    cdef ObjectArray references  # strong references, entry after entry

    cdef int add(self, Object node, long long epoch, Py_ssize_t block, Py_ssize_t number) except? -1
    cdef int take_snapshot(self, NodeExpander expander, Py_ssize_t size) except? -1
    cdef void truncate(self, Py_ssize_t count) noexcept
    cdef void drop_unheld(self, Py_ssize_t start, Addresses addresses) noexcept
