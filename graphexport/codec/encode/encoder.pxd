from graphexport.codec.identity.addresses cimport Identity, WalkIdentity
from graphexport.codec.encode.walk cimport Walk
from graphexport.wire.write.serial cimport SerialLayout
from graphexport.wire.write.tape cimport Mark

cdef class Encoder(Walk):
    cdef SerialLayout serial
    cdef WalkIdentity walk_identity
    cdef Mark mark  # the tape before the last root
    cdef Py_ssize_t marked_nodes  # the number of nodes before the last root

    cdef int start(self, int level, tuple limits)
    cdef int write(self, object root, Identity identity)
    cdef int write_alone(self, object root)
    cdef int undo(self)
    cdef bytes pack(self, bint lone)
    cdef int clear(self)
