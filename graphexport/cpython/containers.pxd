from libc.stdint cimport uint64_t

from graphexport.cpython.layout cimport Object, Objects

cdef bint read_dict(Object fields, Objects names, Objects values) noexcept
cdef Py_ssize_t fill_dict(Object fields, Objects keys, Py_ssize_t first, Objects values, Py_ssize_t count) noexcept
cdef Objects value_place(Object fields, Py_ssize_t position) noexcept
cdef uint64_t sum_of_addresses(Object members) noexcept
cdef int fill_frozenset(object target, list members)
cdef void forget_tuple_hashes(Objects nodes, Py_ssize_t count) noexcept
cdef void drop_references(Object node) noexcept
