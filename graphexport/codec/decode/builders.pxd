from graphexport.wire.arrays cimport SizeArray

cdef enum:
    # What the dict of an instance's fields becomes
    NO_DICT
    ATTRIBUTES
    ITEM_VALUES
    RECORD_FIELDS
    STATE  # the argument of an enum's or a hook's adapter
    RESTORED  # the argument of the class's own __setstate__

cdef class Builder:
    cdef object cls, adapter, stored
    cdef int dict_role
    cdef dict template
    cdef tuple keys  # of `template`
    cdef tuple blanks  # the arguments of tuple.__new__ for a NamedTuple, else None
    # For each stored field and then each added one: a slot's offset, ~ its place in `keys`, or 0
    cdef SizeArray places
    cdef list added
    cdef bint may_share_keys  # the stored fields are all of `keys`, in order, and nothing else
    cdef bytes positions  # of `keys` among the class's; once known, an instance needs no dict
    cdef bint is_model, is_root_model, needs_finish, completes, caches_hash
    cdef Py_ssize_t model_slots[3]
    cdef list set_names
    cdef dict sets_by_mask

    cdef object make(self, object fields)
    cdef object make_bare(self)
    cdef Py_ssize_t finish(self, object instance, object fields) except? -1

cdef Builder builder_for(object stored, tuple names, object adapter)
