from libc.stdint cimport uint64_t

from graphexport.wire.arrays cimport ByteArray, U16Array, WordArray

cdef struct Transform:
    int flags  # the stream's first byte
    uint64_t base, factor
    double bits  # an estimate of the size after compression

cdef class NumberPacker:
    cdef WordArray table
    cdef U16Array indices, slots
    cdef Py_ssize_t count, width  # of the last stream packed, whose planes end the output

    cdef int pack(self, uint64_t* values, Py_ssize_t count, ByteArray* out)

ctypedef uint64_t* Numbers
