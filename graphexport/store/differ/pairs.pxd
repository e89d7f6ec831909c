cimport cython


@cython.final
@cython.no_gc
cdef class Pair:
    cdef readonly object node
    cdef readonly object old
    cdef readonly bint owns  # no other node may take the place of `old`
    cdef readonly bint has_changed  # in its own parts
    cdef readonly bint is_edited  # `old` itself is to change
    cdef readonly int level
    cdef Py_ssize_t number
    cdef Py_ssize_t root  # the first root that reaches it
    cdef readonly Py_ssize_t holder
    cdef readonly list other_holders


@cython.final
cdef class Pairing:
    cdef readonly list pairs
    cdef readonly dict by_id
    cdef readonly dict pointers
    cdef readonly dict bound
    cdef readonly set edited_roots
    cdef readonly list at_pointers  # the new nodes that met a pointer, each with that pointer
    cdef set taken
    cdef Py_ssize_t done
    cdef bint is_settled

    cpdef bint add_root(self, object node, object old)
    cpdef bint stays(self, object node, object old)
    cpdef bint differs(self, object node, object old)
    cdef bint meet(self, object node, object old, Pair holder)
    cdef object address_of(self, object node)
    cdef object anchor(self, object node)
    cdef list steps(self, list node, list old, Pair holder)


cdef bint can_derive(object node, object old)
