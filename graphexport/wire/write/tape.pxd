from libc.stdint cimport uint32_t, uint64_t

from graphexport.cpython.layout cimport Objects
from graphexport.wire.arrays cimport ObjectArray, U32Array, WordArray
from graphexport.wire.strings.texts cimport Texts

cdef struct TapeShape:
    Py_ssize_t owner  # a class's number, or -1 for a dict
    Py_ssize_t first  # where its names start in `Tape.names`
    Py_ssize_t size

cdef struct ShapeArray:
    TapeShape* items
    Py_ssize_t count, capacity, width

cdef struct Mark:
    Py_ssize_t words, definitions, classes, shapes, names, implied_values, texts, encoded

cdef class Tape:
    cdef WordArray words, definitions
    cdef ShapeArray shapes
    cdef U32Array names  # the text entry of each name of each shape
    cdef ObjectArray name_objects  # a strong reference to each of those names
    cdef Texts texts
    cdef Texts shape_keys  # entry n holds the entries of shape n's names, and then its owner
    cdef Py_ssize_t class_count
    cdef Py_ssize_t implied_values  # values that a reader builds, beyond one for each word
    cdef bint has_marks  # some class has one of the marks that version 2 added
    cdef uint32_t guesses[1024]

    cdef Py_ssize_t define_class(self, str name, int kind, tuple declared, tuple hidden, str shown_as, bint from_state)
    cdef Py_ssize_t shape(self, Py_ssize_t owner, Objects names, Py_ssize_t size) except? -1
    cdef str name(self, Py_ssize_t shape, Py_ssize_t position)
    cdef Mark mark(self) noexcept
    cdef int rewind(self, Mark mark)
    cdef int clear(self)
