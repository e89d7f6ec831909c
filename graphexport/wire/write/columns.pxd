from libc.stdint cimport uint64_t

from graphexport.wire.buffer cimport Buffer
from graphexport.wire.strings.splices cimport Habit, Neighbours
from graphexport.wire.write.tape cimport Tape

cdef struct Output:
    unsigned char* start
    unsigned char* at
    unsigned char* end

cdef struct Column:
    Output tokens, text
    Column* inner  # the column of its lists' elements; NULL until one is needed
    int number
    int depth  # lists around it, since the nearest field
    size_t strings  # ended or renumbered so far
    int failures  # how badly renumbering has gone of late
    Habit habit
    Output numbers[32]  # by tag
    const char* models[32]
    unsigned int outlines[32]  # 0 for a string that cannot serve

cdef struct View:
    Py_ssize_t offset  # in the shared text, of a text that is too long to be worth copying
    const char* data
    Py_ssize_t size

cdef struct Level:
    Py_ssize_t left  # values still to come in this container
    Column** column  # of the next one
    Py_ssize_t step  # to the column of the one after: 0 in a sequence

cdef class ColumnLayout:
    cdef Tape tape
    cdef Buffer columns  # pointers to Column
    cdef Buffer name_columns  # by text entry; 0 for text that names no field
    cdef Buffer field_columns  # a pointer to Column for each name of each shape
    cdef Buffer levels
    cdef Output shared  # the shared text, less the views
    cdef Buffer views
    cdef Neighbours neighbours
    cdef int count, names

    cdef int lay_out(self)

ctypedef Column** Columns

ctypedef uint64_t* Words
