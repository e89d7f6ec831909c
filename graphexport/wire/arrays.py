"""Growing arrays of C values, which also serve as stacks.

Each element type has a struct of its own that starts like `ByteArray`, and the functions here take
the address of any of them. Growing may move the items. The array's owner calls `release`.
"""

import cython
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Realloc
from cython.cimports.graphexport.wire.arrays import ByteArray
from cython.cimports.libc.string import memset

KEPT_BYTES = cython.declare(cython.Py_ssize_t, 1 << 16)


@cython.cfunc
@cython.exceptval(-1, check=False)
def reserve(array: cython.p_void, extra: cython.Py_ssize_t) -> cython.int:
    """Make room for `extra` more items. Afterwards `items` is never NULL."""
    head = cython.cast(cython.pointer[ByteArray], array)
    if head.count + extra >= head.capacity:
        needed: cython.Py_ssize_t = head.count + extra + 1 + 64 // head.width
        capacity: cython.Py_ssize_t = max(needed, head.capacity * 3 // 2)
        items = cython.cast(cython.p_uchar, PyMem_Realloc(head.items, capacity * head.width))
        if not items:
            raise MemoryError
        head.items, head.capacity = items, capacity
    return 0


@cython.cfunc
@cython.exceptval(-1, check=False)
def extend(array: cython.p_void, extra: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """Add `extra` items for the caller to fill, and return the position of the first."""
    head = cython.cast(cython.pointer[ByteArray], array)
    reserve(array, extra)
    head.count += extra
    return head.count - extra


@cython.cfunc
@cython.exceptval(-1, check=False)
def zeroed(array: cython.p_void, count: cython.Py_ssize_t) -> cython.int:
    """Replace the contents with `count` items of zeros."""
    head = cython.cast(cython.pointer[ByteArray], array)
    head.count = 0
    extend(array, count)
    memset(head.items, 0, count * head.width)
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def release(array: cython.p_void) -> cython.void:
    """Empty the array, and free its memory."""
    head = cython.cast(cython.pointer[ByteArray], array)
    PyMem_Free(head.items)
    head.items, head.count, head.capacity = cython.NULL, 0, 0


@cython.cfunc
@cython.exceptval(check=False)
def recycle(array: cython.p_void) -> cython.void:
    """Empty the array, and keep its memory for the next use unless it is large."""
    head = cython.cast(cython.pointer[ByteArray], array)
    head.count = 0
    if head.capacity * head.width > KEPT_BYTES:
        release(array)
