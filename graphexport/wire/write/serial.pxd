from graphexport.wire.buffer cimport Buffer
from graphexport.wire.write.tape cimport Tape

cdef struct Gap:
    Py_ssize_t offset  # in `SerialLayout.out`
    const char* data
    Py_ssize_t size

cdef class SerialLayout:
    cdef Buffer out, gaps
    cdef Py_ssize_t size

    cdef int lay_out(self, Tape tape)
    cdef void copy_to(self, unsigned char* target) noexcept
