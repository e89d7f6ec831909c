cdef bytes open_frame(unsigned char kind, Py_ssize_t length, bytes prefix)
cdef int seal_frame(bytes frame, Py_ssize_t length)
cdef object lone_payload(bytes data)
