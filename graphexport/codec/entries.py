"""What a writer remembers of one node: where it is stored, and its parts at that time."""

from typing import Any

import cython
import cython.cimports.graphexport.codec.layout as py
import cython.cimports.graphexport.codec.plans as p
from cython.cimports.cpython.mem import PyMem_Free, PyMem_Malloc
from cython.cimports.graphexport.codec.layout import POINTER, Objects
from cython.cimports.graphexport.codec.nodes import Expander
from cython.cimports.libc.string import memcpy


@cython.final
@cython.no_gc
@cython.cclass
class Entry:
    def __cinit__(self) -> None:
        self.node: Any = None
        self.cls: Any = None
        self.stored: Any = None
        self.parts = cython.cast(Objects, cython.NULL)
        self.size = self.named = 0
        self.constant = False

    def __dealloc__(self) -> None:
        i: cython.Py_ssize_t
        for i in range(self.size + self.named):
            py.Py_DECREF(self.parts[i])
        PyMem_Free(self.parts)

    @cython.cfunc
    @cython.exceptval(-1)
    def take_snapshot(self, expander: Expander, size: cython.Py_ssize_t) -> cython.int:
        """Keep the `size` parts that `expander` has just pushed for this node."""
        self.cls, self.stored = type(self.node), expander.stored
        plan = expander.plan
        if plan is not None and (
            (plan.source == p.ATOM and self.cls is not bytearray)
            or (plan.source == p.OPAQUE and not plan.is_hook)
        ):
            self.constant = True
            return 0
        named: cython.Py_ssize_t = expander.names.count
        self.parts = cython.cast(Objects, PyMem_Malloc((size + named) * POINTER))
        if not self.parts:
            raise MemoryError
        if size:
            memcpy(self.parts, expander.parts.items + expander.parts.count - size, size * POINTER)
        if named:
            memcpy(self.parts + size, expander.names.items, named * POINTER)
        self.size, self.named = size, named
        i: cython.Py_ssize_t
        for i in range(self.size + self.named):
            py.Py_INCREF(self.parts[i])
        return 0
