from graphexport.wire.arrays cimport ByteArray
from graphexport.wire.write.columns cimport ColumnLayout
from graphexport.wire.write.packing cimport NumberPacker

cdef class Body:
    cdef ColumnLayout layout
    cdef NumberPacker packer
    cdef ByteArray head
    # Views that live as long as this and the tape's texts. A None marks where the kind of data changes.
    cdef list pieces
    cdef Py_ssize_t size
