cdef class Classes:
    cdef object _allowed, _bare_names
    cdef bint _as_records
    cdef list _file_names

    cdef int _allow(self, object types, object unknown, bint records_only)

cdef Classes classes_for(object types, object unknown)
