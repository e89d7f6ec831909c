from libc.stdint cimport uint64_t

from graphexport.codec.identity.addresses cimport Identity
from graphexport.codec.encode.copies cimport Copies
from graphexport.cpython.layout cimport Object
from graphexport.codec.encode.nodes cimport NodeExpander
from graphexport.wire.write.tape cimport Tape

cdef enum:
    RECENT_PLANS = 64

cdef struct WalkFrame:
    Py_ssize_t base, next, end  # its parts on the expander's stack
    Py_ssize_t node, start  # its number, and its first word
    uint64_t word  # its token
    uint64_t hash  # of the subtree so far
    Py_ssize_t weight  # what a copy would save: 1 for a number, more for text
    int height  # of a subtree that may be copied; 0 for any other
    int hooks  # the instances around it, itself included, that lend their state to their class
    bint is_hook

cdef struct FrameStack:
    WalkFrame* items
    Py_ssize_t count, capacity, width

cdef class Walk:
    cdef Tape tape
    cdef NodeExpander expander
    cdef Identity identity  # of the root being written
    cdef Copies copies
    cdef FrameStack frames
    cdef Py_ssize_t nodes, repeated_words, most_words
    cdef long long stamp  # unique to this tape, for as long as its shapes keep their numbers
    cdef int level
    cdef tuple limits
    cdef object hash_budget
    cdef dict class_numbers, classes_by_name
    cdef list plans  # those used lately, each at a place that its class's address gives
    cdef object generation  # of `plans`
    cdef object last_record  # the StoredClass that the Records' plan has the number of
    cdef dict open_hooks
    cdef long long hash_spent  # by the current root
    cdef long long memory  # at most what a reader counts for instances and standard types

ctypedef WalkFrame* FramePointer

cdef int write_root(Walk walk, Object root)
