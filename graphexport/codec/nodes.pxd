from graphexport.codec.layout cimport Object
from graphexport.codec.plans cimport Plan
from graphexport.wire.buffer cimport Buffer

cdef class Expander:
    cdef Buffer parts  # a stack of strong references
    cdef Buffer names  # strong references too: those of the last node's parts, if it is SHAPED
    cdef bint trusts_refcounts

    # The node expanded last
    cdef int tag
    cdef Plan plan  # None for a list, a tuple, and a dict with a shape
    cdef object stored  # its StoredClass, or None
    cdef bint usual  # its fields are the usual ones of its plan, so `names` is left empty
    cdef bint temporary  # its parts may have been made for the occasion

    cdef Py_ssize_t expand(self, Object node, Plan plan)
    cdef int push(self, Object value)
    cdef void pop_to(self, Py_ssize_t count) noexcept
    cdef void clear(self) noexcept

cdef Plan find_plan(Object value)
