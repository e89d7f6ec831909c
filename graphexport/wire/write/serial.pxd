from graphexport.wire.arrays cimport ByteArray
from graphexport.wire.strings.texts cimport GapArray
from graphexport.wire.write.tape cimport Tape

cdef class SerialLayout:
    cdef ByteArray out
    cdef GapArray gaps
    cdef Py_ssize_t size

    cdef int lay_out(self, Tape tape)
    cdef void copy_to(self, unsigned char* target) noexcept
