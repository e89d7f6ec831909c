from graphexport.cpython.layout cimport Object

cdef bint is_node(object value)
cdef object parts_of(object value)
cdef bint has_names(dict fields)
cdef bint same_value(object fresh, object old)
cdef bint are_alike(object fresh, object old)


cdef inline object id_of(object value):
    return <size_t><Object>value
