from graphexport.cpython.layout cimport Object

cdef class FieldsSets:
    cdef tuple declared
    cdef list known  # (a set's table as bytes, its members, what is stored), by `_place`

    cdef object stored(self, object names)
    cdef Object recall(self, Object names) noexcept
