from libc.stdint cimport int64_t, uint32_t

cdef uint32_t outline(const char* text, Py_ssize_t size) noexcept
cdef bint digit_difference(
    const char* model, const char* text, Py_ssize_t size, int64_t* difference
) noexcept
cdef object renumber(object model, int64_t difference)
