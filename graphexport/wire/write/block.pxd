from graphexport.wire.write.serial cimport SerialLayout
from graphexport.wire.write.tape cimport Tape

cdef struct Allowance:
    long long decoded_bytes, values

cdef bytes pack_block(Tape tape, SerialLayout serial, int level, tuple limits, long long node_memory, bint lone)
cdef Allowance allowance(Py_ssize_t stored, tuple limits, bint lone)
