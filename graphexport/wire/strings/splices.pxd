from libc.stdint cimport uint64_t

from graphexport.wire.varints cimport Cursor
from graphexport.wire.strings.texts cimport Held, Texts

cdef struct Neighbours:
    size_t count  # of the text tokens so far
    unsigned int entries[16]  # of the last of them

cdef struct SpliceHistory:
    int back  # the neighbour that served a column last
    int failures  # how badly splicing has gone of late
    unsigned int misses  # times that it did not serve

cdef struct Splice:
    Py_ssize_t shared  # bytes; 0 if there is no splice
    int dropped  # the other bytes of the neighbour
    int choice  # what to add to SPLICED

cdef Splice find_splice(Texts texts, Neighbours* neighbours, SpliceHistory* history, Held text) noexcept
cdef object splice(object neighbour, Cursor own)
