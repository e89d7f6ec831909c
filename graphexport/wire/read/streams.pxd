from libc.stdint cimport uint64_t

from graphexport.cpython.layout cimport Object
from graphexport.wire.arrays cimport U16Array
from graphexport.wire.varints cimport Cursor

cdef enum:
    BATCH = 32

cdef struct Stream:
    uint64_t* at  # the numbers from here to `end`, in `batch`, are unpacked and still to be read
    uint64_t* end
    uint64_t batch[32]
    const unsigned char* planes
    Py_ssize_t count, unpacked
    Py_ssize_t step, stride  # from a number to the next, and from a byte of one to its next
    int flags
    uint64_t base, factor  # with DELTA, `base` is the last value unpacked
    uint64_t* table  # owned
    Py_ssize_t table_size, table_done

cdef struct InputColumn:
    Cursor* tokens
    Cursor* text
    Cursor own_tokens, own_text
    int inner
    size_t strings  # ended or renumbered so far
    Object models[32]  # the last of them, borrowed
    Stream* numbers[32]  # by tag; owned

cdef struct ColumnArray:
    InputColumn* items
    Py_ssize_t count, capacity, width

cdef class Streams:
    cdef ColumnArray columns
    cdef U16Array name_columns  # the column of each text that the definitions hold
    cdef Py_ssize_t tokens
    cdef Cursor rest  # the shared text or, in the serial layout, everything
    cdef bint serial

    cdef int open(self, const unsigned char* body, Py_ssize_t size, bint serial)
    cdef bint exhausted(self) noexcept
    cdef void close(self) noexcept

cdef int unpack_batch(Stream* stream) except? -1
