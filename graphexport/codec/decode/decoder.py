"""Import one block, whole or not at all: the mirror of `encoder`."""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
from cython.cimports.graphexport.codec.decode.built import Built
from cython.cimports.graphexport.codec.decode.definitions import Shape
from cython.cimports.graphexport.codec.decode.rebuild import (
    Rebuild,
    pop_frame,
    read_root,
)
from cython.cimports.graphexport.wire.arrays import recycle
from cython.cimports.graphexport.wire.read.reader import TokenReader

from graphexport.codec.decode.rebuild import Trapped
from graphexport.errors import ClassError, FormatError, raise_located
from graphexport.limits import LEAST_MEMORY, MEMORY_PER_BYTE
from graphexport.model.children import hides
from graphexport.model.standard.types import CONTAINERS, STANDARD

_LEAST_MEMORY = cython.declare(cython.longlong, LEAST_MEMORY)
_MEMORY_PER_BYTE = cython.declare(cython.longlong, MEMORY_PER_BYTE)

# This is None while it is in use, because a hook or another thread may start an import meanwhile.
_idle = cython.declare(Rebuild, None)


@cython.ccall
def decode_block(
    payload: object,
    classes: object,
    limits: object,
    count: cython.Py_ssize_t = -1,
    known: dict[Any, Any] | None = None,
    keep: object = (),
    first: object = 0,
    lone: cython.bint = False,
    budget: Any = None,
    trap: cython.Py_ssize_t = -1,
) -> tuple[Any, ...]:
    """Return a block's first `count` roots (or all), and the nodes numbered in `keep`.

    Those come as a dict by number or, if `keep` is None, as a list of all the nodes.
    `known` holds the existing objects that replace aliased nodes. `first` is the position of the
    first root, for errors. Blocks that are held in memory together share a `budget`. All roots are
    built before any is returned, so the caller cannot change the source of a copy.

    A container is filled after the walk has left it, so a failure there has no path. The block is
    then read again with that node as the `trap`, and the result is the path to it.
    """
    global _idle
    rebuild: Rebuild = _idle
    _idle = None
    if rebuild is None:
        rebuild = Rebuild()
    rebuild.limits, rebuild.trap = limits, trap
    roots: list[Any] = []
    collecting: cython.bint = py.PyGC_Disable()
    try:
        _expect_aliases(rebuild, known)
        rebuild.reader.open(payload, cython.cast(tuple, limits), lone)
        _allow_memory(rebuild.reader, budget, cython.cast(tuple, limits)[5], payload)
        rebuild.merges_left = rebuild.reader.values_left
        rebuild.definitions.read(rebuild.reader, classes)
        _read_roots(rebuild, roots, count, lone)
        if budget is not None:
            budget.left = rebuild.reader.memory_left
        return roots, _kept(rebuild.built, keep)
    except BaseException as error:
        steps = _path(rebuild)
        failed = rebuild.filler.failed_node if rebuild.filler and not rebuild.frames.count else -1
        rebuild.built.disown_reachable(rebuild.hook_states)
        _abandon(rebuild)
        if type(error) is Trapped:
            return (steps,)
        if not isinstance(error, Exception) or isinstance(error, MemoryError):
            raise
        if failed >= 0 and trap < 0:
            steps = decode_block(
                payload, classes, limits, count, known, (), 0, lone, budget, failed
            )[0]
        position = None if lone else first + len(roots)  # type: ignore[operator]
        raise_located(error, steps, ClassError, position)
    finally:
        try:
            _release(rebuild)
            _idle = rebuild
        finally:
            if collecting:
                py.PyGC_Enable()


@cython.cfunc
def _read_roots(
    rebuild: Rebuild, roots: list[Any], count: cython.Py_ssize_t, lone: cython.bint
) -> cython.int:
    while len(roots) != count and rebuild.reader.peek() >= 0:
        rebuild.reader.claim(1)
        first: cython.Py_ssize_t = rebuild.built.count
        root = read_root(rebuild)
        if rebuild.hook_states:
            rebuild.built.forget_hashes(first)
        if rebuild.filler is not None:
            rebuild.filler.settle(rebuild.built, first)
        roots.append(root)
        if lone:
            break
    if lone and not roots:
        raise FormatError("the block holds no value")
    if count < 0 and not rebuild.reader.streams.exhausted():
        raise FormatError("the block has bytes that belong to no value")
    return 0


@cython.cfunc
def _allow_memory(reader: TokenReader, budget: Any, limit: Any, payload: Any) -> cython.int:
    if budget is not None:
        reader.memory_bound, reader.memory_left = budget.bound, budget.left
    else:
        bound: cython.longlong = max(_LEAST_MEMORY, _MEMORY_PER_BYTE * len(payload))
        reader.memory_bound = reader.memory_left = bound if limit is None else limit
    return 0


@cython.cfunc
def _expect_aliases(rebuild: Rebuild, known: Any) -> cython.int:
    rebuild.known = known
    rebuild.aliases = sorted(known, reverse=True) if known else None
    rebuild.next_alias = 0 if known else -1
    return 0


@cython.cfunc
def _kept(built: Built, keep: Any) -> Any:
    if keep is None:
        return [built.get(i) for i in range(built.count)]
    return {number: built.get(number) for number in keep if 0 <= number < built.count}


@cython.cfunc
def _path(rebuild: Rebuild) -> list[Any]:
    frames = rebuild.frames.items
    steps: list[Any] = []
    i: cython.Py_ssize_t
    depth: cython.Py_ssize_t = rebuild.frames.count
    for i in range(depth):
        innermost: cython.bint = i + 1 == depth
        position: cython.Py_ssize_t = frames[i].done + (rebuild.reader.count if innermost else 0)
        if position == frames[i].size:
            break
        if frames[i].shape:
            shape: Shape = cython.cast(Shape, frames[i].shape)
            steps.append(shape.names[position])
            is_record = shape.builder is not None and shape.builder.adapter is None
            if is_record and hides(shape.stored, steps[-1]):
                break  # The keys in a hidden field are its data, and commands print this path.
        elif frames[i].code < 0:
            steps.append(position)
        elif frames[i].code < CONTAINERS:
            before = cython.cast(list, frames[i].target)[-1] if frames[i].done else None
            if position > frames[i].done:
                before = cython.cast(object, rebuild.reader.run[rebuild.reader.count - 1])
            steps += STANDARD[frames[i].code].steps(position, before)
    return steps


@cython.cfunc
@cython.exceptval(check=False)
def _abandon(rebuild: Rebuild) -> cython.void:
    rebuild.built.take_apart()
    while rebuild.frames.count:
        pop_frame(rebuild, rebuild.frames.items + rebuild.frames.count - 1)


@cython.cfunc
def _release(rebuild: Rebuild) -> cython.int:
    if rebuild.frames.count:
        _abandon(rebuild)
    rebuild.filler = rebuild.known = rebuild.aliases = None
    if rebuild.hook_states:
        rebuild.hook_states = []
    rebuild.built.clear()
    rebuild.definitions.clear()
    rebuild.reader.close()
    recycle(cython.address(rebuild.frames))
    return 0
