from libc.stdint cimport uint32_t, uint64_t

from graphexport.cpython.layout cimport Object
from graphexport.wire.arrays cimport U32Array

cdef enum:
    CHUNK = 32  # text is hashed in pieces of this size, and one piece fits into an entry
    HELD = 0xFF
    COSTLY = 4096  # text this long is hashed only once, however often its object occurs

cdef struct Held:
    Object owner  # a strong reference, which keeps `data` alive
    const char* data
    Py_ssize_t size

cdef union Content:
    uint64_t words[4]
    char chunk[32]  # zeros, then the text
    Held held

cdef struct Text:
    int number  # on the wire; -1 until the text is written
    unsigned char tag  # STR, BYTES or BIG_INT
    unsigned char size  # of the text in `content.chunk`, or HELD
    Content content

cdef struct TextArray:
    Text* items
    Py_ssize_t count, capacity, width

# A long text that is left out of a layout's output, and copied straight to its final place.
cdef struct Gap:
    Py_ssize_t offset  # where it belongs in that output
    const char* data
    Py_ssize_t size

cdef struct GapArray:
    Gap* items
    Py_ssize_t count, capacity, width

cdef class Texts:
    cdef TextArray entries  # with room for one more, so a CHUNK can be read from the start of any text
    cdef U32Array hashes  # one for each entry
    # 0 if free; else 1 + an entry's position within `mask`, and the rest of its hash above that.
    # Entries are always inserted in order, so the latest can be taken out by freeing their slots.
    cdef U32Array slots
    cdef Py_ssize_t count, total_size
    cdef uint32_t mask
    cdef int written, last_ref
    cdef dict encoded  # each string with lone surrogates, as bytes
    cdef dict by_address  # (entry, object, size) for each costly object that was read through
    cdef Py_ssize_t unpruned  # the size that `by_address` may gain before it is pruned
    cdef Py_ssize_t repeated_size  # of the costly objects that equalled an entry
    cdef bint hashed_whole

    cdef Py_ssize_t add_str(self, Object text) except? -1
    cdef Py_ssize_t add_bytes(self, bytes data)
    cdef Py_ssize_t add_raw(self, const char* data, Py_ssize_t size)
    cdef Py_ssize_t add_big_int(self, object number)
    cdef Held find(self, Py_ssize_t entry) noexcept
    cdef int rewind(self, Py_ssize_t count, Py_ssize_t encoded)
    cdef uint64_t token(self, Py_ssize_t entry) noexcept
    cdef void close(self) noexcept
    cdef void reset_numbers(self) noexcept
    cdef void clear(self) noexcept
