from libc.stdint cimport uint64_t

cdef struct Buffer:
    unsigned char* data
    Py_ssize_t size
    Py_ssize_t capacity

cdef struct Cursor:
    const unsigned char* at
    const unsigned char* end

cdef Buffer empty() noexcept
cdef unsigned char* reserve(Buffer* buffer, Py_ssize_t extra)
cdef unsigned char* extend(Buffer* buffer, Py_ssize_t extra)
cdef unsigned char* zeroed(Buffer* buffer, Py_ssize_t size)
cdef void release(Buffer* buffer) noexcept
cdef void recycle(Buffer* buffer) noexcept
cdef int put_varint(Buffer* buffer, uint64_t value) except? -1
cdef uint64_t take_varint(Cursor* cursor) except? -1
cdef Py_ssize_t take_count(Cursor* cursor, Py_ssize_t most, str what)
cdef const unsigned char* take(Cursor* cursor, uint64_t size)
