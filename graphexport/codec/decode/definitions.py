"""Read the classes and shapes that open a block. A class is looked up only when it is needed."""

import sys
from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.tuple import PyTuple_New, PyTuple_SET_ITEM
from cython.cimports.graphexport.codec.decode.builders import Builder, builder_for
from cython.cimports.graphexport.cpython.attributes import sharing_keys
from cython.cimports.graphexport.wire.arrays import extend, recycle, release, u16_array
from cython.cimports.graphexport.wire.read.reader import TokenReader

from graphexport.errors import FormatError
from graphexport.model.record import KINDS, StoredClass

USES_TO_SHARE_KEYS = cython.declare(cython.Py_ssize_t, 256)


@cython.final
@cython.no_gc
@cython.freelist(8)
@cython.cclass
class Shape:
    def __cinit__(self) -> None:
        self.names: tuple[str, ...] = ()
        self.first = self.surcharge = self.memory = self.uses = 0
        self.stored: Any = None
        self.builder: Any = None
        self.template: Any = None

    @cython.cfunc
    def new_dict(self) -> dict[str, Any]:
        """Make a dict with these keys. A template is kept only for a shape that occurs again."""
        self.uses += 1
        if self.uses == USES_TO_SHARE_KEYS:
            self.template = sharing_keys(self.template)
        if self.uses > 2:
            return py.PyDict_Copy(cython.cast(py.Object, self.template))
        fresh: dict[str, Any] = {}
        for name in self.names:
            fresh[name] = None
        if len(fresh) < len(self.names):
            raise FormatError("a shape names a key twice")
        if self.uses == 2:
            self.template = py.PyDict_Copy(cython.cast(py.Object, fresh))
        return fresh


@cython.final
@cython.cclass
class Definitions:
    def __cinit__(self) -> None:
        self.shapes: list[Shape] = []
        self.columns = u16_array()
        self.classes: Any = None

    def __dealloc__(self) -> None:
        release(cython.address(self.columns))

    @cython.cfunc
    def read(self, reader: TokenReader, classes: object) -> cython.int:
        self.classes = classes
        stored: list[StoredClass] = []
        while t.DEFINE_CLASS <= reader.peek() <= t.DEFINE_INSTANCE:
            reader.charge(1)
            reader.read(0)
            tag: cython.int = reader.tag
            reader.claim(reader.operand)
            size: cython.Py_ssize_t = reader.operand
            if tag == t.DEFINE_CLASS:
                stored.append(_read_class(reader, size))
                self.classes.meet(stored[-1][0])
            elif tag == t.DEFINE_INSTANCE:
                _read_shape(self, reader, stored[_read_index(reader, len(stored), "class")], size)
            else:
                _read_shape(self, reader, None, size)
        return 0

    @cython.cfunc
    def resolve(self, shape: Shape) -> Builder:
        adapter = self.classes.resolve(shape.stored[0])
        names = shape.names
        if adapter is not None:
            # CPython finds an attribute fastest under the same string object that the code holds.
            names = tuple([sys.intern(name) for name in names])
        shape.builder = builder_for(shape.stored, names, adapter)
        return shape.builder

    @cython.cfunc
    def clear(self) -> cython.int:
        del self.shapes[:]
        recycle(cython.address(self.columns))
        self.classes = None
        return 0


@cython.cfunc
def _read_class(reader: TokenReader, size: cython.Py_ssize_t) -> Any:
    marks: cython.int = _read_index(reader, 2 * t.SHOWN_AS, "kind of class")
    if marks % t.FROM_STATE >= len(KINDS):
        raise FormatError("a definition names an unknown kind of class")
    name = _read_name(reader)
    if len(name) > t.MAX_CLASS_NAME:
        raise FormatError(f"a class's name has more than {t.MAX_CLASS_NAME} characters")
    declared = tuple([_read_name(reader) for _ in range(size)])
    hidden: tuple[str, ...] = ()
    if marks & t.HAS_HIDDEN:
        size = _read_index(reader, reader.tokens_left + 1, "number of hidden fields")
        reader.claim(size)
        hidden = tuple([_read_name(reader) for _ in range(size)])
    shown_as = _read_name(reader) if marks & t.SHOWN_AS else None
    kind, from_state = KINDS[marks % t.FROM_STATE], marks & t.FROM_STATE != 0
    return tuple.__new__(StoredClass, (name, kind, declared, hidden, shown_as, from_state))


@cython.cfunc
def _shape_memory(stored: Any, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
    if stored is None:
        return t.DICT_MEMORY + t.FIELD_MEMORY * size if size else t.LIST_MEMORY
    if stored[1] == "model":
        return t.OTHER_NODE_MEMORY + t.FIELD_MEMORY * size + t.MEMBER_MEMORY * len(stored[2])
    return t.INSTANCE_MEMORY + t.FIELD_MEMORY * size


@cython.cfunc
def _read_shape(
    definitions: Definitions, reader: TokenReader, stored: Any, size: cython.Py_ssize_t
) -> cython.int:
    shape: Shape = Shape.__new__(Shape)
    shape.stored = stored
    shape.surcharge = 0 if stored is None else len(stored[2]) >> t.DECLARED_BITS
    shape.memory = _shape_memory(stored, size)
    shape.first = extend(cython.address(definitions.columns), size)
    columns = definitions.columns.items + shape.first
    names = PyTuple_New(size)
    i: cython.Py_ssize_t
    for i in range(size):
        name = _read_name(reader)
        py.Py_INCREF(cython.cast(py.Object, name))
        PyTuple_SET_ITEM(names, i, name)
        if reader.streams.serial:
            columns[i] = 0
        elif reader.last_text < reader.streams.name_columns.count:
            columns[i] = reader.streams.name_columns.items[reader.last_text]
        else:
            raise FormatError("a name has no column")
    shape.names = names
    definitions.shapes.append(shape)
    return 0


@cython.cfunc
def _read_name(reader: TokenReader) -> str:
    name = reader.read(0)
    if type(name) is not str:
        raise FormatError("a name in a definition is not a string")
    if len(name) >> t.NAME_BITS:
        reader.charge(len(name) >> t.NAME_BITS)
    return name


@cython.cfunc
def _read_index(reader: TokenReader, count: cython.Py_ssize_t, what: str) -> cython.Py_ssize_t:
    index = reader.read(0)
    if type(index) is not int or not 0 <= index < count:
        raise FormatError(f"a definition names an unknown {what}")
    return index
