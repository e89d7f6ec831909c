from graphexport.codec.addresses cimport Addresses, Identity
from graphexport.codec.entries cimport Entry
from graphexport.codec.layout cimport Object
from graphexport.codec.nodes cimport Expander

cdef class Window(Identity):
    cdef Addresses addresses  # to positions in `entries`
    cdef list entries
    cdef Entry forgotten  # stale, and stands for each node of a failed write
    cdef Expander expander
    cdef long long epoch  # counts writes; all of one snapshot share one
    cdef Py_ssize_t block
    cdef list aliases  # of the open block
    cdef list placed  # the entries that the current write has put in the block
    cdef Py_ssize_t rechecked  # about how much the current write has met of earlier ones

    cdef Entry find(self, Object node)
    cdef int undo(self, Py_ssize_t nodes)
