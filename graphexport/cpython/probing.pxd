cdef struct Key:
    size_t hash
    long long weight  # the steps that comparing it takes

cdef struct SimulatedTable:
    unsigned int* slots  # 1 + a key's position; 0 in a free slot
    unsigned int* old_slots  # from before the table last grew
    size_t mask
    Key* keys
    bint counts_comparisons  # false while keys are only being moved to a larger table
    long long probes, compared
    long long most  # the count at which to give up

cdef long long crowding(list keys, list weights, bint is_set, long long most)
