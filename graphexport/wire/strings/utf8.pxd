cdef object decode_utf8(const unsigned char* data, Py_ssize_t size)
