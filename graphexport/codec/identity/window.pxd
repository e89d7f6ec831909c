from graphexport.codec.identity.addresses cimport Addresses, Identity
from graphexport.codec.identity.entries cimport WindowEntries, EntryPointer
from graphexport.cpython.layout cimport Object
from graphexport.codec.encode.nodes cimport NodeExpander

cdef struct Link:
    EntryPointer holder, held

cdef struct LinkArray:
    Link* items
    Py_ssize_t count, capacity, width

cdef class Window(Identity):
    cdef Addresses addresses  # maps each node to the position of its latest entry, or -1
    cdef WindowEntries entries
    cdef NodeExpander expander
    cdef LinkArray links  # from container to part, as found by the current recheck
    cdef long long epoch  # counts writes; those inside one `BlockWriter.snapshot` count as one
    cdef Py_ssize_t block
    cdef list aliases  # of the open block
    cdef Py_ssize_t aged  # how many entries `drop_unheld` has already checked
    cdef Py_ssize_t settled  # how many entries there were before the current write
    cdef list repeated  # the positions of the entries that the current write has stored again
    cdef Py_ssize_t rechecked  # roughly how many parts of earlier items this write has compared
    cdef Object root  # of the current write, if it is an item
    cdef Py_ssize_t root_entry  # its position among the entries, or -1
    cdef list displaced  # the positions of the stale items that the current write has stored anew
    cdef object stubs  # by id, what snapshots have in place of the nodes of a linked graph
    cdef bint met_item  # this write has reached an item that was written before
    cdef dict suspects  # by id, such items: each may lie on a cycle with a later one
    cdef bint has_repeats  # some write has met one of its own nodes again, as a cycle does

    cdef int suspect(self, Object item)
    cdef EntryPointer find(self, Object node) noexcept
    cdef void drop_unheld(self, Py_ssize_t start) noexcept
    cdef int begin_write(self, Object root)
    cdef int undo(self, Py_ssize_t nodes)
