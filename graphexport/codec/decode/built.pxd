from graphexport.cpython.layout cimport Object
from graphexport.wire.arrays cimport ByteArray, ObjectArray
from graphexport.wire.read.reader cimport TokenReader

cdef enum:
    HEIGHT_MASK = 0x3F  # of a finished subtree that may be copied; 0 for any other node
    OWNED = 0x80  # made by this import and mutable in place, so it may be taken apart

cdef class Built:
    cdef ObjectArray objects  # strong references; NULL while a node waits for its parts
    cdef ByteArray flags
    cdef Py_ssize_t count

    cdef Py_ssize_t add(self, Object node, int flags) except? -1
    cdef object get(self, size_t number)
    cdef Object copy(self, size_t number, TokenReader reader)
    cdef void forget_hashes(self, Py_ssize_t first) noexcept
    cdef int disown_reachable(self, list states)
    cdef void take_apart(self) noexcept
    cdef void clear(self) noexcept
