from libc.stdint cimport uint64_t

from graphexport.wire.buffer cimport Buffer
from graphexport.wire.packing cimport NumberPacker
from graphexport.wire.tape cimport Tape

cdef struct Column:
    int inner  # the column of its lists' elements; 0 until one is needed
    int depth  # lists around it, since the nearest field
    Buffer tokens, text
    size_t strings  # ended or renumbered so far
    int failures  # how badly renumbering has gone of late
    const char* models[32]
    unsigned int outlines[32]  # 0 for a string that cannot serve
    Buffer numbers[32]  # by tag

cdef struct Level:
    Py_ssize_t left  # values still to come in this container
    int column  # theirs, unless `names` is set
    unsigned int* names

cdef class ColumnLayout:
    cdef Tape tape
    cdef Buffer columns  # pointers to Column
    cdef Buffer name_columns  # by text entry; 0 for text that names no field
    cdef Buffer levels, shared_texts, head
    cdef int count, names
    cdef list pieces
    cdef Py_ssize_t size

    cdef list lay_out(self)

ctypedef Column** Columns

ctypedef uint64_t* Words
