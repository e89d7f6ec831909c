from graphexport.codec.identity.addresses cimport Addresses, Identity
from graphexport.codec.identity.entries cimport Entries, Entry
from graphexport.codec.cpython.layout cimport Object
from graphexport.codec.encode.nodes cimport Expander
from graphexport.wire.buffer cimport Buffer

ctypedef Entry* Known

cdef struct Link:
    Known holder, held

cdef class Window(Identity):
    cdef Addresses addresses  # to the position of each node's latest entry, or -1
    cdef Entries entries
    cdef Expander expander
    cdef Buffer links  # those found by the current recheck
    cdef long long epoch  # counts writes; all of one snapshot share one
    cdef Py_ssize_t block
    cdef list aliases  # of the open block
    cdef Py_ssize_t aged  # the entries that have been looked at since their write
    cdef Py_ssize_t settled  # the entries from before the current write
    cdef list repeated  # positions of those that the current write has put in the block again
    cdef Py_ssize_t rechecked  # about how much the current write has met of earlier ones

    cdef Known find(self, Object node) noexcept
    cdef void drop_unheld(self, Py_ssize_t start) noexcept
    cdef int begin_write(self)
    cdef int undo(self, Py_ssize_t nodes)
