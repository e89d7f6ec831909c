from libc.stdint cimport uint32_t, uint64_t

from graphexport.wire.write.tape cimport Tape

cdef struct Span:
    uint32_t start, end  # a node's words; `end` is 0 unless it stands there and may be copied

cdef struct Candidate:
    uint32_t hash
    uint32_t node  # 1 + its number; 0 in a free place

cdef struct SpanArray:
    Span* items
    Py_ssize_t count, capacity, width

cdef struct CandidateArray:
    Candidate* items
    Py_ssize_t count, capacity, width

cdef class Copies:
    cdef SpanArray spans
    cdef CandidateArray candidates
    cdef uint32_t count, mask

    cdef int collapse(self, Tape tape, Py_ssize_t node, Py_ssize_t nodes, Py_ssize_t start, uint64_t code) except? -1
    cdef void forget_from(self, Py_ssize_t node) noexcept
    cdef void clear(self) noexcept
