cdef object allocate(object cls, tuple tuple_arguments)
cdef object allocate_with_array(object cls)
cdef int set_dict(object instance, object fields) except -1
cdef dict slot_offsets(object adapter)
