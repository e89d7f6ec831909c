from graphexport.cpython.layout cimport Objects

cdef int fill_frozenset(object target, list members)
cdef void forget_tuple_hashes(Objects nodes, Py_ssize_t count) noexcept
