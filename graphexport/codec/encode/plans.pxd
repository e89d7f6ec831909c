from graphexport.codec.encode.fields_sets cimport FieldsSets
from graphexport.wire.arrays cimport SizeArray

cdef enum:
    # Where the parts of a node are
    ATTRIBUTES  # in slots and __dict__
    MODEL  # the same, with pydantic's state beside them
    SCRAPY_ITEM
    RECORD
    COMPUTED  # in the dict that `parts` makes of it
    ATOM
    CONTAINER
    SCALAR  # nowhere: bytes, a big integer, or a subclass of str, int or float

cdef class Plan:
    cdef int storage
    cdef object cls, adapter, standard, stored, parts
    cdef int code
    cdef bint has_dict, is_tuple
    cdef bint is_constant  # an instance never changes
    cdef Plan serialized  # the plan that applies the class's serializers, if it has any
    cdef tuple slot_names, expected
    cdef frozenset skipped
    cdef tuple usual_names  # slot_names + expected: the fields when nothing is unset or added
    cdef bint awaits_example  # `expected` is not known yet, so no instance with a dict is usual
    cdef Py_ssize_t usual_shape  # their shape on the tape whose stamp is `stamp`
    cdef long long stamp
    cdef Py_ssize_t class_number  # on the tape whose stamp is `class_stamp`
    cdef long long class_stamp
    cdef FieldsSets fields_sets  # None unless it is a model
    cdef SizeArray offsets  # of `slot_names`; a model's three own slots follow

cdef Plan plan_for(object cls)
cdef int expect_like(Plan plan, dict attributes)
cdef object generation()
