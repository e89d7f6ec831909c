from graphexport.cpython.layout cimport Objects
from graphexport.wire.read.reader cimport TokenReader

cdef Py_ssize_t text_cost(Objects parts, Py_ssize_t size) except? -1
cdef object build_atom(int code, tuple parts, TokenReader reader)
