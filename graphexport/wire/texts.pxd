from cpython.ref cimport PyObject
from libc.stdint cimport uint32_t, uint64_t

from graphexport.wire.buffer cimport Buffer

cdef extern from "Python.h":
    bint PyUnicode_IS_COMPACT_ASCII(PyObject*)
    Py_ssize_t PyUnicode_GET_LENGTH(PyObject*)
    void* PyUnicode_DATA(PyObject*)
    Py_ssize_t Py_REFCNT(PyObject*)
    const char* PyUnicode_AsUTF8AndSize(PyObject*, Py_ssize_t*) except NULL

cdef enum:
    COSTLY = 4096  # text of this length is read through once, however often its object occurs

cdef struct Text:
    PyObject* owner  # a strong reference, which keeps `data` alive
    const char* data
    Py_ssize_t size
    int number  # on the wire; -1 until the text is written
    int tag  # STR, BYTES or BIG_INT

cdef struct Slot:
    uint32_t hash
    uint32_t entry  # 1 + a position in `entries`; 0 in a free slot

cdef class Texts:
    cdef Buffer entries, slots
    cdef Py_ssize_t count, total_size
    cdef uint32_t mask
    cdef int written, last_ref
    cdef dict encoded  # each string with lone surrogates, as bytes
    cdef dict by_address  # (entry, object, size) for each costly object that was read through
    cdef Py_ssize_t unpruned  # the size that `by_address` may gain before it is pruned
    cdef Py_ssize_t repeated_size  # of the costly objects that equalled an entry
    cdef bint hashed_whole

    cdef Py_ssize_t add_str(self, PyObject* text)
    cdef Py_ssize_t add_bytes(self, bytes data)
    cdef Py_ssize_t add_big_int(self, object number)
    cdef int rewind(self, Py_ssize_t count, Py_ssize_t encoded)
    cdef uint64_t token(self, Py_ssize_t entry) noexcept
    cdef void unnumber(self) noexcept
    cdef void clear(self) noexcept
