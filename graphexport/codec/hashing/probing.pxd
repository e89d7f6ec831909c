from libc.stdint cimport uint64_t

cdef struct SimulatedTable:
    unsigned int* slots  # 1 + a key's position; 0 in a free slot
    size_t mask
    uint64_t* hashes
    Py_ssize_t* weights  # what comparing each key costs, or NULL if that is not to be counted
    long long probes, compared
    long long most  # the count at which to give up

cdef long long crowding(list keys, list weights, bint is_set, long long most)
