"""The nodes that an import has made so far, by number."""

import gc
from typing import Any

import cython
import cython.cimports.graphexport.codec.decode.built as b
import cython.cimports.graphexport.cpython.layout as py
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.graphexport.cpython.containers import (
    drop_references,
    forget_tuple_hashes,
    value_place,
)
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.graphexport.wire.arrays import (
    byte_array,
    object_array,
    recycle,
    release,
    reserve,
)
from cython.cimports.graphexport.wire.read.reader import TokenReader

from graphexport.errors import FormatError


@cython.final
@cython.cclass
class Built:
    def __cinit__(self) -> None:
        self.objects = object_array()
        self.flags = byte_array()
        self.count = 0

    def __dealloc__(self) -> None:
        self.clear()
        release(cython.address(self.objects))
        release(cython.address(self.flags))

    @cython.cfunc
    @cython.exceptval(-1)
    def add(self, node: Object, flags: cython.int) -> cython.Py_ssize_t:
        if self.count >= self.objects.capacity or self.count >= self.flags.capacity:
            self.flags.count = self.count
            reserve(cython.address(self.objects), 1)
            reserve(cython.address(self.flags), 1)
        if node:
            py.Py_INCREF(node)
        self.objects.items[self.count] = node
        self.flags.items[self.count] = flags
        self.objects.count += 1
        self.count += 1
        return self.count - 1

    @cython.cfunc
    def get(self, number: cython.size_t) -> object:
        """Return a finished node. The caller has checked its number."""
        return cython.cast(object, self.objects.items[number])

    @cython.cfunc
    def copy(self, number: cython.size_t, reader: TokenReader) -> Object:
        """Clone a subtree. Its nodes get numbers, just as if they had been written out."""
        known: cython.bint = number < cython.cast(cython.size_t, self.count)
        height: cython.int = self.flags.items[number] & b.HEIGHT_MASK if known else 0
        if not height:
            raise FormatError("a copy points at something other than a finished plain subtree")
        original: Object = self.objects.items[number]
        return _clone(self, original, self.count - number, height, reader)

    @cython.cfunc
    @cython.exceptval(check=False)
    def forget_hashes(self, first: cython.Py_ssize_t) -> cython.void:
        """Have the nodes from number `first` on compute their hashes anew."""
        forget_tuple_hashes(self.objects.items + first, self.count - first)

    @cython.cfunc
    def disown_reachable(self, states: list[Any]) -> cython.int:
        """Exempt from `take_apart` all that decode hooks were given, as they may have kept it."""
        objects = self.objects.items
        numbers: dict[int, int] = {}
        i: cython.Py_ssize_t
        for i in range(self.count if states else 0):
            if self.flags.items[i] & b.OWNED:
                numbers[id(cython.cast(object, objects[i]))] = i
        seen: set[int] = set()
        while states:
            node = states.pop()
            # A dict that is not a node holds an instance's fields.
            if id(node) not in seen and (id(node) in numbers or type(node) is dict):
                seen.add(id(node))
                states += gc.get_referents(node)
                if id(node) in numbers:
                    i = numbers[id(node)]
                    self.flags.items[i] &= ~b.OWNED
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def take_apart(self) -> cython.void:
        """Empty each node, so that freeing a long chain of them does not recurse."""
        i: cython.Py_ssize_t
        for i in range(self.count):
            if self.flags.items[i] & b.OWNED:
                drop_references(self.objects.items[i])

    @cython.cfunc
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        i: cython.Py_ssize_t
        for i in range(self.count):
            py.Py_XDECREF(self.objects.items[i])
        self.count = 0
        recycle(cython.address(self.objects))
        recycle(cython.address(self.flags))


@cython.cfunc
def _clone(
    built: Built, original: Object, offset: cython.Py_ssize_t, most: cython.int, reader: TokenReader
) -> Object:
    """The clone of node n gets the number n + `offset`. Recursion is bounded by `most`."""
    height: cython.int = min(built.flags.items[built.count - offset] & b.HEIGHT_MASK, most)
    is_dict: cython.bint = py.Py_TYPE(original) == cython.address(py.PyDict_Type)
    size: cython.Py_ssize_t = len(cython.cast(object, original))
    if is_dict and size:
        reader.memory_left -= t.DICT_MEMORY + t.FIELD_MEMORY * size
    else:
        reader.memory_left -= t.LIST_MEMORY + t.ELEMENT_MEMORY * size
    reader.charge(size)
    clone = py.PyDict_Copy(original) if is_dict else py.PyList_GetSlice(original, 0, size)
    node = cython.cast(Object, clone)
    built.add(node, b.OWNED | height)
    i: cython.Py_ssize_t
    for i in range(size if height > 1 else 0):
        place: Objects = value_place(node, i) if is_dict else py.list_items(node) + i
        if not place or not place[0]:
            raise FormatError("the source of a copy was changed during the import")
        _clone_in_place(built, place, offset, height - 1, reader)
    return node


@cython.cfunc
@cython.inline
def _clone_in_place(
    built: Built, place: Objects, offset: cython.Py_ssize_t, most: cython.int, reader: TokenReader
) -> cython.int:
    original: Object = place[0]
    cls = py.Py_TYPE(original)
    if cls == cython.address(py.PyDict_Type) or cls == cython.address(py.PyList_Type):
        place[0] = _clone(built, original, offset, most, reader)
        py.Py_INCREF(place[0])
        py.Py_DECREF(original)
    return 0
