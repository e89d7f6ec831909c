from libc.stdint cimport uint8_t

from graphexport.codec.layout cimport Object, Objects

cdef struct Values:
    Objects items  # by position among the class's keys; NULL where an attribute is unset
    uint8_t* count
    uint8_t* order  # the positions as they were set: order[0], order[step], and so on
    int step

cdef object attributes_of(object instance)
cdef bint read_attributes(Object instance, Object names, Objects values) noexcept
cdef bint has_shared_keys(Object cls, Object names) noexcept
cdef bint append_attributes(Object instance, Py_ssize_t first, Objects values, Py_ssize_t count) noexcept
