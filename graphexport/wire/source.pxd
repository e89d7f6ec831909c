from cpython.ref cimport PyObject
from libc.stdint cimport uint64_t

from graphexport.wire.buffer cimport Buffer
from graphexport.wire.streams cimport Streams

cdef struct Recent:
    uint64_t operand
    Py_ssize_t tag
    PyObject* number  # a strong reference

cdef class Source:
    cdef Streams streams
    cdef object body
    cdef list texts
    cdef Py_ssize_t last_text  # the number of the text read last
    cdef Py_ssize_t last_ref
    cdef Buffer recent
    cdef long long values_left  # that the limits allow, beyond one for each token
    cdef Py_ssize_t tokens_left  # that no container has claimed as its parts
    cdef int tag
    cdef uint64_t operand

    cdef int open(self, object payload, tuple limits, bint lone)
    cdef object read(self, int column)
    cdef int peek(self) noexcept
    cdef int claim(self, uint64_t parts)
    cdef int charge(self, Py_ssize_t values)
    cdef int close(self)

cdef object STRUCTURE
