from libc.stdint cimport uint64_t

from graphexport.cpython.layout cimport Object
from graphexport.wire.arrays cimport ObjectArray
from graphexport.wire.read.streams cimport Streams

cdef enum:
    MAX_RUN = 64
    RECENT_BITS = 12

cdef struct Recent:
    uint64_t operand
    Py_ssize_t tag
    Object number  # a strong reference

cdef struct RecentArray:
    Recent* items
    Py_ssize_t count, capacity, width

cdef class TokenReader:
    cdef Streams streams
    cdef object body
    cdef ObjectArray texts  # strong references
    cdef Py_ssize_t last_text  # the number of the text read last
    cdef Py_ssize_t last_ref
    cdef Object latest[16]  # the texts of the last text tokens, borrowed
    cdef size_t text_tokens
    cdef RecentArray recent
    cdef long long values_left  # how many more the limits allow, beyond one for each token
    cdef long long memory_left, memory_bound  # by the estimate in tokens.pxd
    cdef Py_ssize_t tokens_left  # how many no container has yet claimed as its parts
    cdef ObjectArray* nodes  # the objects that references stand for; if NULL, they are structure

    # The last run: strong references to `count` values, and the token of structure that ended it
    cdef Object run[64]
    cdef Py_ssize_t count
    cdef bint referred  # some of the values are nodes
    cdef int tag  # or -1
    cdef uint64_t operand

    cdef int open(self, object payload, tuple limits, bint lone)
    cdef int read_run(self, Py_ssize_t most, int column, unsigned short* columns) except? -1
    cdef object read(self, int column)
    cdef int peek(self) noexcept
    cdef int claim(self, uint64_t parts) except? -1
    cdef int charge(self, Py_ssize_t values) except? -1
    cdef int close(self)

cdef object STRUCTURE
