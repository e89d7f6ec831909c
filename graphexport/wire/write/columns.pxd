from libc.stdint cimport uint64_t

from graphexport.wire.arrays cimport I32Array
from graphexport.wire.strings.splices cimport SpliceHistory, Neighbours
from graphexport.wire.strings.texts cimport GapArray
from graphexport.wire.write.tape cimport Tape

cdef struct OutputStream:
    unsigned char* start
    unsigned char* at
    unsigned char* end

cdef struct OutputColumn:
    OutputStream tokens, text
    OutputColumn* inner  # the column of its lists' elements; NULL until one is needed
    int number
    int depth  # lists around it, since the nearest field
    size_t strings  # ended or renumbered so far
    int failures  # rises with each failed renumbering, and falls with each success
    SpliceHistory history
    OutputStream numbers[32]  # by tag
    const char* models[32]
    unsigned int outlines[32]  # 0 for a string that cannot be a model

cdef struct ColumnArray:
    OutputColumn** items
    Py_ssize_t count, capacity, width

cdef struct Level:
    Py_ssize_t left  # values still to come in this container
    OutputColumn** column  # of the next one
    Py_ssize_t step  # to the column of the one after: 0 in a sequence

cdef struct LevelArray:
    Level* items
    Py_ssize_t count, capacity, width

cdef class ColumnLayout:
    cdef Tape tape
    cdef ColumnArray columns  # owned
    cdef I32Array name_columns  # by text entry; 0 for text that names no field
    cdef ColumnArray field_columns  # the column of each name of each shape
    cdef LevelArray levels
    cdef OutputStream shared  # the shared text, without the longest texts
    cdef GapArray gaps  # those longest texts
    cdef Neighbours neighbours
    cdef int names

    cdef int lay_out(self)
ctypedef uint64_t* Words
