"""A block's tokens as the walk produces them, before they are laid out as bytes.

A token is one 64-bit word (see tokens.pxd), and all text is a STR word holding an entry of
`texts`. Undoing a failed item, or a subtree that turns out to be a copy, is a truncation.
"""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.graphexport.wire.arrays import (
    extend,
    object_array,
    recycle,
    release,
    reserve,
    u32_array,
    word_array,
)
from cython.cimports.graphexport.wire.strings.texts import COSTLY, Texts
from cython.cimports.graphexport.wire.write.tape import (
    Mark,
    ShapeArray,
    TapeShape,
)
from cython.cimports.libc.stdint import uint32_t, uint64_t


@cython.final
@cython.cclass
class Tape:
    def __cinit__(self) -> None:
        self.words = word_array()
        self.definitions = word_array()
        self.shapes = ShapeArray(cython.NULL, 0, 0, cython.sizeof(TapeShape))
        self.names = u32_array()
        self.name_objects = object_array()
        self.texts = Texts()
        self.shape_keys = Texts()
        self.class_count = self.implied_values = 0

    def __dealloc__(self) -> None:
        release(cython.address(self.words))
        release(cython.address(self.definitions))
        release(cython.address(self.shapes))
        _drop_names(self, 0)
        release(cython.address(self.names))
        release(cython.address(self.name_objects))

    @cython.cfunc
    def define_class(
        self,
        name: str,
        kind: cython.int,
        declared: tuple[Any, ...],
        hidden: tuple[Any, ...],
        shown_as: str | None,
        from_state: cython.bint,
    ) -> cython.Py_ssize_t:
        marks: cython.int = t.FROM_STATE if from_state else 0
        marks |= (t.HAS_HIDDEN if hidden else 0) | (t.SHOWN_AS if shown_as is not None else 0)
        if marks:
            self.has_marks = True
        _define(self, t.DEFINE_CLASS, len(declared))
        _define(self, t.UINT, kind | marks)
        _define_names(self, (name, *declared))
        if hidden:
            _define(self, t.UINT, len(hidden))
            _define_names(self, hidden)
        if shown_as is not None:
            _define_names(self, (shown_as,))
        self.class_count += 1
        return self.class_count - 1

    @cython.cfunc
    @cython.exceptval(-1)
    def shape(
        self, owner: cython.Py_ssize_t, names: Objects, size: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        """Return the number of the shape with these exact `str` names, defining it if new.

        Like adding a string, this runs no user code.
        """
        code: uint64_t = owner + 2
        i: cython.Py_ssize_t
        for i in range(size):
            code = code * 3 + py.cached_hash(names[i])
        # A guess is checked in full, so a stale one, even from another block, does no harm.
        guess = self.guesses + (code & 1023)  # type: ignore[attr-defined]
        if guess[0] >= self.shapes.count or not _is_shape(self, guess[0], owner, names, size):
            guess[0] = _look_up(self, owner, names, size)
        return guess[0]

    @cython.cfunc
    def name(self, shape: cython.Py_ssize_t, position: cython.Py_ssize_t) -> str:
        first: cython.Py_ssize_t = self.shapes.items[shape].first
        return cython.cast(str, self.name_objects.items[first + position])

    @cython.cfunc
    @cython.exceptval(check=False)
    def mark(self) -> Mark:
        return Mark(
            self.words.count,
            self.definitions.count,
            self.class_count,
            self.shapes.count,
            self.names.count,
            self.implied_values,
            self.texts.count,
            len(self.texts.encoded),
        )

    @cython.cfunc
    def rewind(self, mark: Mark) -> cython.int:
        """Forget everything that was added since `mark`."""
        self.texts.rewind(mark.texts, mark.encoded)
        self.words.count = mark.words
        self.definitions.count = mark.definitions
        self.class_count = mark.classes
        self.shapes.count = mark.shapes
        _drop_names(self, mark.names)
        self.implied_values = mark.implied_values
        return self.shape_keys.rewind(mark.shapes, 0)

    @cython.cfunc
    def clear(self) -> cython.int:
        recycle(cython.address(self.words))
        recycle(cython.address(self.definitions))
        recycle(cython.address(self.shapes))
        _drop_names(self, 0)
        recycle(cython.address(self.names))
        recycle(cython.address(self.name_objects))
        self.texts.clear()
        self.class_count = self.implied_values = 0
        self.has_marks = False
        self.shape_keys.clear()
        return 0


@cython.cfunc
@cython.inline
def _define(tape: Tape, tag: cython.int, operand: uint64_t) -> cython.int:
    at: cython.Py_ssize_t = extend(cython.address(tape.definitions), 1)
    tape.definitions.items[at] = operand << 8 | tag
    if tag == t.STR:
        tape.implied_values += tape.texts.find(operand).size >> t.NAME_BITS
    return 0


@cython.cfunc
def _define_names(tape: Tape, names: tuple[Any, ...]) -> cython.int:
    for name in names:
        _define(tape, t.STR, tape.texts.add_str(cython.cast(Object, name)))
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _drop_names(tape: Tape, kept: cython.Py_ssize_t) -> cython.void:
    i: cython.Py_ssize_t
    for i in range(kept, tape.names.count):
        py.Py_XDECREF(tape.name_objects.items[i])
    tape.names.count = tape.name_objects.count = kept


@cython.cfunc
@cython.inline
def _is_shape(
    tape: Tape, number: uint32_t, owner: cython.Py_ssize_t, names: Objects, size: cython.Py_ssize_t
) -> cython.bint:
    shape = tape.shapes.items + number
    if shape.owner != owner or shape.size != size:
        return False
    known: Objects = tape.name_objects.items + shape.first
    i: cython.Py_ssize_t
    for i in range(size):
        if known[i] != names[i] and (
            py.PyUnicode_GET_LENGTH(known[i]) >= COSTLY
            or cython.cast(str, known[i]) != cython.cast(str, names[i])
        ):
            return False
    return True


@cython.cfunc
def _look_up(
    tape: Tape, owner: cython.Py_ssize_t, names: Objects, size: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    reserve(cython.address(tape.names), size + 1)
    entries = tape.names.items + tape.names.count
    i: cython.Py_ssize_t
    for i in range(size):
        entries[i] = tape.texts.add_str(names[i])
    entries[size] = owner
    number = tape.shape_keys.add_raw(cython.cast(cython.p_char, entries), 4 * (size + 1))
    return number if number < tape.shapes.count else _define_shape(tape, owner, names, size)


@cython.cfunc
def _define_shape(
    tape: Tape, owner: cython.Py_ssize_t, names: Objects, size: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    """The entries of `names` are already written just past the end of `tape.names`."""
    _define(tape, t.DEFINE_DICT if owner < 0 else t.DEFINE_INSTANCE, size)
    if owner >= 0:
        _define(tape, t.UINT, owner)
    first: cython.Py_ssize_t = tape.names.count
    i: cython.Py_ssize_t
    for i in range(size):
        _define(tape, t.STR, tape.names.items[first + i])
    reserve(cython.address(tape.name_objects), size)
    number: cython.Py_ssize_t = extend(cython.address(tape.shapes), 1)
    tape.shapes.items[number] = TapeShape(owner, first, size)
    for i in range(size):
        tape.name_objects.items[first + i] = names[i]
        py.Py_XINCREF(names[i])
    tape.names.count = tape.name_objects.count = first + size
    return number
