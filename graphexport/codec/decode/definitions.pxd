from graphexport.codec.decode.builders cimport Builder
from graphexport.wire.arrays cimport U16Array
from graphexport.wire.read.reader cimport TokenReader

cdef class Shape:
    cdef tuple names
    cdef Py_ssize_t first  # of its names in `Definitions.columns`
    cdef object stored  # a StoredClass, or None for a dict
    cdef Builder builder  # once an instance has been met
    cdef dict template  # once a second dict has been met
    cdef Py_ssize_t uses
    cdef Py_ssize_t surcharge  # the values that an instance counts as, for its declared fields
    cdef Py_ssize_t memory  # the estimate for one value of this shape

    cdef dict new_dict(self)

cdef class Definitions:
    cdef list shapes
    cdef U16Array columns  # the column of each name of each shape
    cdef object classes

    cdef int read(self, TokenReader reader, object classes)
    cdef Builder resolve(self, Shape shape)
    cdef int clear(self)
