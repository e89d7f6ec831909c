from graphexport.codec.decode.built cimport Built
from graphexport.codec.decode.definitions cimport Definitions
from graphexport.cpython.layout cimport Object, Objects
from graphexport.wire.read.reader cimport TokenReader

cdef enum:
    # How a frame takes its parts
    APPEND  # onto the list `target`
    POSITIONS  # into the tuple `target`
    KEYS  # into the dict `fields`, in order
    ATTRIBUTES  # into the array of attributes that `target` has in place of a dict
    PLACES  # into the slots of `target` and the dict `fields`, as a builder says

cdef struct RebuildFrame:
    int mode
    int height  # of a subtree that may be copied; 0 for any other
    int column  # of its parts, unless `columns` is set
    int code  # a standard type's, or -1
    bint aliased  # an existing object takes its place, and the parts are only read past
    Py_ssize_t node, done, size
    Object target, fields  # strong references, or NULL
    Object shape  # this and the next three are kept alive by the definitions
    unsigned short* columns
    Py_ssize_t* places
    Objects keys

cdef struct FrameStack:
    RebuildFrame* items
    Py_ssize_t count, capacity, width

cdef class Rebuild:
    cdef TokenReader reader
    cdef Definitions definitions
    cdef Built built
    cdef FrameStack frames
    cdef object limits, filler
    cdef dict known
    cdef list aliases  # the numbers in `known` still ahead, last first
    cdef Py_ssize_t next_alias, trap
    cdef long long merges_left  # entries that instances may still copy from dicts and sets
    cdef list hook_states
    cdef Py_ssize_t padded  # open instances with a lower number have all their attributes

ctypedef RebuildFrame* FramePointer

cdef object read_root(Rebuild rebuild)
cdef void pop_frame(Rebuild rebuild, FramePointer frame) noexcept
