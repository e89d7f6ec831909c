from graphexport.cpython.layout cimport Object, Objects
from graphexport.codec.encode.plans cimport Plan

cdef struct PartStack:
    Objects items
    Py_ssize_t count, capacity, width
    Py_ssize_t pinned  # how many, from the bottom, are strong references; the rest are borrowed

cdef class NodeExpander:
    cdef PartStack parts
    cdef PartStack names  # the names of the last node's parts, if it is SHAPED
    cdef bint trusts_refcounts
    cdef dict stand_ins  # by id, what to write in place of an object; unless None, serializers apply
    cdef dict linked  # by id, the nodes of a linked graph, which are stored apart
    cdef object stubs  # by id, what to write in place of those

    # The node expanded last
    cdef int tag
    cdef Plan plan  # None for a list, a tuple, and a dict with a shape
    cdef object stored  # its StoredClass, or None
    cdef bint usual  # its fields are the usual ones of its plan, so `names` is left empty
    cdef bint temporary  # its parts may have been created just for this write
    cdef bint lends_state  # on import, its class's own code is given its parts

    cdef Py_ssize_t expand(self, Object node, Plan plan) except? -1
    cdef int push(self, Object value)
    cdef void pin(self) noexcept
    cdef void pop_to(self, Py_ssize_t count) noexcept
    cdef void clear(self) noexcept

cdef Plan find_plan(Object value)
