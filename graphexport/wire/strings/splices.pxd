from libc.stdint cimport uint64_t

from graphexport.wire.varints cimport Cursor
from graphexport.wire.strings.texts cimport Held, Texts

cdef struct Neighbours:
    size_t count  # of the text tokens so far
    unsigned int entries[16]  # of the last of them

cdef struct SpliceHistory:
    int back  # the neighbour that last gave this column a splice
    int failures  # rises with each failed splice, and falls with each success
    unsigned int misses  # how often that neighbour gave no splice

cdef struct Splice:
    Py_ssize_t shared  # bytes; 0 if there is no splice
    int dropped  # the other bytes of the neighbour
    int choice  # what to add to SPLICED

cdef Splice find_splice(Texts texts, Neighbours* neighbours, SpliceHistory* history, Held text) noexcept
cdef object splice(object neighbour, Cursor own)
