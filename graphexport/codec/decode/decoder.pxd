cpdef tuple decode_block(
    object payload, object classes, object limits, Py_ssize_t count=*, dict known=*,
    object keep=*, object first=*, bint lone=*, object budget=*, Py_ssize_t trap=*
)
