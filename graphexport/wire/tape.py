"""A block's tokens as the walk produces them, before they are laid out as bytes.

A token is one 64-bit word (see tokens.pxd), and all text is a STR word holding an entry of
`texts`. Undoing a failed item, or a subtree that turns out to be a copy, is a truncation.
"""

from typing import Any

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.ref import PyObject
from cython.cimports.graphexport.wire.buffer import empty, extend, recycle, release, reserve
from cython.cimports.graphexport.wire.tape import Mark, Objects, Shape
from cython.cimports.graphexport.wire.texts import (
    COSTLY,
    PyUnicode_DATA,
    PyUnicode_GET_LENGTH,
    PyUnicode_IS_COMPACT_ASCII,
    Text,
    Texts,
)
from cython.cimports.libc.stdint import uint32_t, uint64_t


@cython.final
@cython.cclass
class Tape:
    def __cinit__(self) -> None:
        self.words = empty()
        self.definitions = empty()
        self.shapes = empty()
        self.names = empty()
        self.texts = Texts()
        self.class_count = self.shape_count = self.unwritten = 0
        self.shape_numbers: dict[bytes, int] = {}

    def __dealloc__(self) -> None:
        release(cython.address(self.words))
        release(cython.address(self.definitions))
        release(cython.address(self.shapes))
        release(cython.address(self.names))

    @cython.cfunc
    def define_class(
        self, name: str, kind: cython.int, declared: tuple[Any, ...]
    ) -> cython.Py_ssize_t:
        _define(self, t.DEFINE_CLASS, len(declared))
        _define(self, t.UINT, kind)
        for text in (name, *declared):
            _define(self, t.STR, self.texts.add_str(cython.cast(cython.pointer[PyObject], text)))
        self.class_count += 1
        return self.class_count - 1

    @cython.cfunc
    def shape(
        self, owner: cython.Py_ssize_t, names: Objects, size: cython.Py_ssize_t
    ) -> cython.Py_ssize_t:
        """The number of the shape with these exact `str` names, which is defined if it is new."""
        code: uint64_t = owner + 2
        i: cython.Py_ssize_t
        for i in range(size):
            code = (code + PyUnicode_GET_LENGTH(names[i])) * 0x01000193
            if PyUnicode_IS_COMPACT_ASCII(names[i]):
                code ^= cython.cast(cython.p_uchar, PyUnicode_DATA(names[i]))[0]
        # A guess is checked in full, so a stale one, even from another block, does no harm.
        guess = self.guesses + (code * cython.cast(uint64_t, 0x9E3779B97F4A7C15) >> 54)  # type: ignore[attr-defined]
        if guess[0] >= self.shape_count or not _is_shape(self, guess[0], owner, names, size):
            guess[0] = _look_up(self, owner, names, size)
        return guess[0]

    @cython.cfunc
    def name(self, shape: cython.Py_ssize_t, position: cython.Py_ssize_t) -> str:
        first = cython.cast(cython.pointer[Shape], self.shapes.data)[shape].first
        entry = cython.cast(cython.pointer[uint32_t], self.names.data)[first + position]
        return cython.cast(
            str, cython.cast(cython.pointer[Text], self.texts.entries.data)[entry].owner
        )

    @cython.cfunc
    @cython.exceptval(check=False)
    def mark(self) -> Mark:
        return Mark(
            self.words.size,
            self.definitions.size,
            self.class_count,
            self.shape_count,
            self.names.size,
            self.unwritten,
            self.texts.count,
            len(self.texts.encoded),
        )

    @cython.cfunc
    def rewind(self, mark: Mark) -> cython.int:
        """Forget all since `mark`."""
        self.texts.rewind(mark.texts, mark.encoded)
        self.words.size = mark.words
        self.definitions.size = mark.definitions
        self.class_count = mark.classes
        self.shape_count = mark.shapes
        self.shapes.size = mark.shapes * cython.sizeof(Shape)
        self.names.size = mark.names
        self.unwritten = mark.unwritten
        while len(self.shape_numbers) > mark.shapes:
            self.shape_numbers.popitem()
        return 0

    @cython.cfunc
    def clear(self) -> cython.int:
        recycle(cython.address(self.words))
        recycle(cython.address(self.definitions))
        recycle(cython.address(self.shapes))
        recycle(cython.address(self.names))
        self.texts.clear()
        self.class_count = self.shape_count = self.unwritten = 0
        self.shape_numbers.clear()
        return 0


@cython.cfunc
@cython.inline
def _define(tape: Tape, tag: cython.int, operand: uint64_t) -> cython.int:
    word = cython.cast(cython.pointer[uint64_t], extend(cython.address(tape.definitions), 8))
    word[0] = operand << 8 | tag
    if tag == t.STR:
        text = cython.cast(cython.pointer[Text], tape.texts.entries.data) + operand
        tape.unwritten += text.size >> t.NAME_BITS
    return 0


@cython.cfunc
@cython.inline
def _is_shape(
    tape: Tape, number: uint32_t, owner: cython.Py_ssize_t, names: Objects, size: cython.Py_ssize_t
) -> cython.bint:
    shape = cython.cast(cython.pointer[Shape], tape.shapes.data) + number
    if shape.owner != owner or shape.size != size:
        return False
    known = cython.cast(cython.pointer[uint32_t], tape.names.data) + shape.first
    texts = cython.cast(cython.pointer[Text], tape.texts.entries.data)
    i: cython.Py_ssize_t
    for i in range(size):
        name = texts[known[i]].owner
        if name != names[i] and (
            texts[known[i]].size >= COSTLY or cython.cast(str, name) != cython.cast(str, names[i])
        ):
            return False
    return True


@cython.cfunc
def _look_up(
    tape: Tape, owner: cython.Py_ssize_t, names: Objects, size: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    entries = cython.cast(
        cython.pointer[uint32_t], reserve(cython.address(tape.names), 4 * (size + 1))
    )
    i: cython.Py_ssize_t
    for i in range(size):
        entries[i] = tape.texts.add_str(names[i])
    entries[size] = owner
    key: bytes = cython.cast(cython.p_char, entries)[: 4 * (size + 1)]
    number: cython.Py_ssize_t = tape.shape_numbers.get(key, tape.shape_count)
    if number < tape.shape_count:
        return number
    # Not setdefault: out of memory, CPython 3.13.0's leaves a dict on which popitem hangs.
    tape.shape_numbers[key] = number

    _define(tape, t.DEFINE_DICT if owner < 0 else t.DEFINE_INSTANCE, size)
    if owner >= 0:
        _define(tape, t.UINT, owner)
    for i in range(size):
        _define(tape, t.STR, entries[i])
    shape = extend(cython.address(tape.shapes), cython.sizeof(Shape))
    cython.cast(cython.pointer[Shape], shape)[0] = Shape(owner, tape.names.size // 4, size)
    tape.names.size += 4 * size
    tape.shape_count += 1
    return number
