from libc.stdint cimport uint64_t

from graphexport.wire.arrays cimport ByteArray

cdef struct Cursor:
    const unsigned char* at
    const unsigned char* end

cdef int put_varint(ByteArray* target, uint64_t value) except? -1
cdef uint64_t take_varint(Cursor* cursor) except? -1
cdef Py_ssize_t take_count(Cursor* cursor, Py_ssize_t most, str what)
cdef const unsigned char* take(Cursor* cursor, uint64_t size)
