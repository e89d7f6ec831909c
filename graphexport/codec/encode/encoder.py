"""Add roots to a block, each one whole or not at all, and pack the block when it is complete."""

from typing import Any

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.graphexport.codec.encode.plans import generation
from cython.cimports.graphexport.codec.encode.walk import (
    RECENT_PLANS,
    Walk,
    write_root,
)
from cython.cimports.graphexport.codec.identity.addresses import Identity, WalkIdentity
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.graphexport.wire.arrays import recycle
from cython.cimports.graphexport.wire.write.block import pack_block
from cython.cimports.graphexport.wire.write.serial import SerialLayout
from cython.cimports.libc.stdint import uint64_t

from graphexport.codec.encode.nodes import RefcountsMislead
from graphexport.errors import ExportError, raise_located
from graphexport.model.standard.types import STANDARD

_RAISED_WITHOUT_PATH = (RefcountsMislead, MemoryError)
_stamps = cython.declare(cython.longlong, 0)


@cython.final
@cython.cclass
class Encoder(Walk):  # type: ignore[misc]
    def __cinit__(self) -> None:
        self.serial = SerialLayout()
        self.walk_identity = WalkIdentity()
        self.stamp = _new_stamp()
        self.limits: Any = ()
        self.hash_budget: Any = None
        self.generation: Any = None
        self.nodes = 0

    @cython.cfunc
    def start(self, level: cython.int, limits: tuple[Any, ...]) -> cython.int:
        self.level = level
        if limits is not self.limits:
            self.limits = limits
            self.most_words = 2 * min(limits[1], 1 << 60)
        return 0

    @cython.cfunc
    def write_alone(self, root: object) -> cython.int:
        """Add a root that shares no node with any other."""
        self.expander.trusts_refcounts = not self.expander.stand_ins and not self.expander.linked
        try:
            return self.write(root, self.walk_identity)
        except RefcountsMislead:
            pass
        finally:
            self.expander.trusts_refcounts = False
            self.walk_identity.clear()
        try:
            return self.write(root, self.walk_identity)
        finally:
            self.walk_identity.clear()

    @cython.cfunc
    def write(self, root: object, identity: Identity) -> cython.int:
        """Add one root to the tape or, if that fails, nothing."""
        self.identity = identity
        if self.generation is not generation():
            self.plans, self.generation = [None] * RECENT_PLANS, generation()
        self.mark, self.marked_nodes, self.hash_spent = self.tape.mark(), self.nodes, 0
        try:
            write_root(self, cython.cast(Object, root))
        except BaseException as error:
            try:
                if not isinstance(error, Exception) or type(error) in _RAISED_WITHOUT_PATH:
                    raise
                raise_located(error, _path(self), ExportError)
            finally:
                self.undo()
        return 0

    @cython.cfunc
    def undo(self) -> cython.int:
        """Remove the last root from the block, whether or not it was finished."""
        self.frames.count = 0
        self.stamp = _new_stamp()
        self.nodes = self.marked_nodes
        self.copies.forget_from(self.nodes)
        self.tape.rewind(self.mark)
        self.open_hooks.clear()
        if self.hash_spent:
            self.hash_budget.left += self.hash_spent
        while len(self.class_numbers) > self.mark.classes:
            self.classes_by_name.pop(self.class_numbers.popitem()[0].name, None)
        self.expander.clear()
        return 0

    @cython.cfunc
    def pack(self, lone: cython.bint) -> bytes:
        """Return the block's bytes. A `lone` block is never reused, so its tables go first."""
        if lone:
            self.copies.clear()
            self.tape.texts.close()
        self.tape.texts.reset_numbers()
        memory: cython.longlong = self.memory + t.DICT_MEMORY * self.nodes
        return pack_block(self.tape, self.serial, self.level, self.limits, memory, lone)

    @cython.cfunc
    def clear(self) -> cython.int:
        self.stamp = _new_stamp()
        self.tape.clear()
        self.expander.clear()
        self.copies.clear()
        recycle(cython.address(self.frames))
        self.nodes = self.repeated_words = self.memory = 0
        self.hash_budget = self.last_record = None
        if self.classes_by_name or self.class_numbers:
            self.class_numbers.clear()
            self.classes_by_name.clear()
        return 0


@cython.cfunc
@cython.exceptval(check=False)
def _new_stamp() -> cython.longlong:
    """Return a number that no tape has had, so that plans drop their cached shape numbers."""
    global _stamps
    _stamps += 1
    return _stamps


@cython.cfunc
def _path(encoder: Encoder) -> list[Any]:
    """Return the steps from the root to the value that the walk stopped at."""
    frames = encoder.frames.items
    parts = encoder.expander.parts.items
    steps: list[Any] = []
    i: cython.Py_ssize_t
    for i in range(1, encoder.frames.count):
        position: cython.Py_ssize_t = frames[i].next - 1 - frames[i].base
        tag: cython.int = frames[i].word & 0xFF
        operand: uint64_t = frames[i].word >> 8
        if position < 0:
            break
        if tag == t.SHAPED:
            steps.append(encoder.tape.name(operand, position))
        elif tag == t.STANDARD:
            before = cython.cast(object, parts[frames[i].base + max(position - 1, 0)])
            steps += STANDARD[operand & (1 << t.CODE_BITS) - 1].steps(position, before)
        else:
            steps.append(position)
    return steps
