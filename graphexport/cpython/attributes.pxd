from libc.stdint cimport uint8_t

from graphexport.cpython.layout cimport Object, Objects, PyDictValues

cdef enum:
    NEWEST_KNOWN = 15  # the last minor version whose headers these layouts were checked against

ctypedef PyDictValues* Array

cdef struct Order:
    uint8_t* count
    uint8_t* positions  # among the keys, as they were set: positions[0], positions[step], and so on
    int step

cdef object attributes_of(object instance)
cdef bytes key_positions(object cls, tuple names)
cdef dict sharing_keys(dict template)
cdef void clear_order(Object instance) noexcept
cdef bint read_shared(Object fields, Objects names, Objects values) noexcept
cdef bint read_attributes(Object instance, Object names, Objects values) noexcept
cdef bint append_attributes(
    Object instance, unsigned char* positions, Py_ssize_t first, Objects values, Py_ssize_t count
) noexcept
