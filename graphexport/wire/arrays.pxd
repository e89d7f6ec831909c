from libc.stdint cimport int32_t, uint16_t, uint32_t, uint64_t

from graphexport.cpython.layout cimport Object

# Every array starts with these four fields, so one set of functions serves all element types.
cdef struct ByteArray:
    unsigned char* items
    Py_ssize_t count, capacity
    Py_ssize_t width  # the size of one element

cdef struct U16Array:
    uint16_t* items
    Py_ssize_t count, capacity, width

cdef struct U32Array:
    uint32_t* items
    Py_ssize_t count, capacity, width

cdef struct I32Array:
    int32_t* items
    Py_ssize_t count, capacity, width

cdef struct WordArray:
    uint64_t* items
    Py_ssize_t count, capacity, width

cdef struct SizeArray:
    Py_ssize_t* items
    Py_ssize_t count, capacity, width

cdef struct ObjectArray:
    Object* items
    Py_ssize_t count, capacity, width

cdef inline ByteArray byte_array() noexcept:
    return ByteArray(NULL, 0, 0, sizeof(char))

cdef inline U16Array u16_array() noexcept:
    return U16Array(NULL, 0, 0, sizeof(uint16_t))

cdef inline U32Array u32_array() noexcept:
    return U32Array(NULL, 0, 0, sizeof(uint32_t))

cdef inline I32Array i32_array() noexcept:
    return I32Array(NULL, 0, 0, sizeof(int32_t))

cdef inline WordArray word_array() noexcept:
    return WordArray(NULL, 0, 0, sizeof(uint64_t))

cdef inline SizeArray size_array() noexcept:
    return SizeArray(NULL, 0, 0, sizeof(Py_ssize_t))

cdef inline ObjectArray object_array() noexcept:
    return ObjectArray(NULL, 0, 0, sizeof(Object))

cdef int reserve(void* array, Py_ssize_t extra) except -1
cdef Py_ssize_t extend(void* array, Py_ssize_t extra) except -1
cdef int zeroed(void* array, Py_ssize_t count) except -1
cdef void release(void* array) noexcept
cdef void recycle(void* array) noexcept
