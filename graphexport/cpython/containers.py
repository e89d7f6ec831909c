"""Change immutable containers, which an import must make before their parts to close a cycle."""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.cpython.layout import Object, Objects


@cython.cfunc
def fill_frozenset(target: object, members: list[Any]) -> cython.int:
    # From 3.15 on, the collector ignores a frozenset that was made empty.
    if not py.PyObject_GC_IsTracked(cython.cast(Object, target)):
        py.PyObject_GC_Track(cython.cast(Object, target))
    # set.__init__ empties the table and forgets its hash, and a frozenset has the same layout.
    return py.PySet_Type.tp_init(target, (members,), cython.NULL)


@cython.cfunc
@cython.exceptval(check=False)
def forget_tuple_hashes(nodes: Objects, count: cython.Py_ssize_t) -> cython.void:
    """From 3.14 on, a tuple keeps its first hash, which is wrong if a part was unfinished then."""
    i: cython.Py_ssize_t
    for i in range(count if py.PY_MINOR_VERSION >= 14 else 0):
        if nodes[i] and py.PyTuple_Check(nodes[i]):
            # Its field, `ob_hash`, is just before the items. Older headers do not declare it.
            items = cython.cast(cython.pointer[py.PyTupleObject], nodes[i]).ob_item
            cython.cast(cython.p_Py_ssize_t, items)[-1] = -1
