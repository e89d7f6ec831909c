from graphexport.codec.layout cimport Object, Objects
from graphexport.codec.nodes cimport Expander

cdef class Entry:
    cdef object node
    cdef object cls, stored
    cdef Objects parts  # strong references: `size` parts, then `named` names
    cdef Py_ssize_t size, named
    cdef bint constant  # it cannot change, and has no snapshot
    cdef bint stale  # it, or something that it reaches, has changed
    cdef long long born, seen  # the writes that stored it, and that last found it unchanged
    cdef Py_ssize_t home_block, home_number  # its first place
    cdef Py_ssize_t block, number  # its latest place
    cdef Py_ssize_t outside  # during a sweep: references from outside the window

    cdef int take_snapshot(self, Expander expander, Py_ssize_t size) except? -1
