from libc.stdint cimport uint8_t

from graphexport.codec.layout cimport Object, Objects

cdef struct Values:
    Objects items  # by position among the class's keys; NULL where an attribute is unset
    uint8_t* count
    uint8_t* order  # the positions as they were set: order[0], order[step], and so on
    int step

cdef bint read_attributes(Object instance, Object names, Objects values) noexcept
