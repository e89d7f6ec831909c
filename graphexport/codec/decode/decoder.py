"""Import one block, whole or not at all: the mirror of `encoder`."""

from typing import Any

import cython
import cython.cimports.graphexport.codec.cpython.layout as py
from cython.cimports.graphexport.codec.decode.built import Built
from cython.cimports.graphexport.codec.decode.definitions import Shape
from cython.cimports.graphexport.codec.decode.rebuild import (
    Frame,
    Frames,
    Rebuild,
    pop_frame,
    read_root,
)
from cython.cimports.graphexport.wire.buffer import recycle
from cython.cimports.graphexport.wire.read.reader import TokenReader

from graphexport.codec.decode.rebuild import Trapped
from graphexport.errors import ClassError, FormatError, raise_located
from graphexport.limits import LEAST_MEMORY, MEMORY_PER_BYTE
from graphexport.model.standard.types import CONTAINERS, STANDARD

_LEAST_MEMORY = cython.declare(cython.longlong, LEAST_MEMORY)
_MEMORY_PER_BYTE = cython.declare(cython.longlong, MEMORY_PER_BYTE)

# The spare one is taken out while in use, since a hook or another thread may import meanwhile.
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

    `known` gives the objects that stand in for aliased nodes, and `first` is the number of the
    first root, for messages. A `budget` of memory is for blocks that are held together. All roots
    are built before any is handed out, so the caller cannot change the source of a copy.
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
        rebuild.source.open(payload, cython.cast(tuple, limits), lone)
        _allow_memory(rebuild.source, budget, cython.cast(tuple, limits)[5], payload)
        rebuild.merges_left = rebuild.source.values_left
        rebuild.definitions.read(rebuild.source, classes)
        _read_roots(rebuild, roots, count, lone)
        if budget is not None:
            budget.left = rebuild.source.memory_left
        return roots, _kept(rebuild.built, keep)
    except BaseException as error:
        steps = _path(rebuild)
        failed = rebuild.filler.failed_node if rebuild.filler and not rebuild.frames.size else -1
        rebuild.built.spare(rebuild.hook_states)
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
    while len(roots) != count and rebuild.source.peek() >= 0:
        rebuild.source.claim(1)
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
    if count < 0 and not rebuild.source.streams.exhausted():
        raise FormatError("the block has bytes that belong to no value")
    return 0


@cython.cfunc
def _allow_memory(source: TokenReader, budget: Any, limit: Any, payload: Any) -> cython.int:
    if budget is not None:
        source.memory_bound, source.memory_left = budget.bound, budget.left
    else:
        usual: cython.longlong = max(_LEAST_MEMORY, _MEMORY_PER_BYTE * len(payload))
        source.memory_bound = source.memory_left = usual if limit is None else limit
    return 0


@cython.cfunc
def _expect_aliases(rebuild: Rebuild, known: Any) -> cython.int:
    rebuild.known = known
    rebuild.aliases = sorted(known, reverse=True) if known else None
    rebuild.next_alias = 0 if known else -1
    return 0


@cython.cfunc
def _kept(built: Built, keep: Any) -> dict[int, Any]:
    return {number: built.get(number) for number in keep if 0 <= number < built.count}


@cython.cfunc
def _path(rebuild: Rebuild) -> list[Any]:
    frames = cython.cast(Frames, rebuild.frames.data)
    steps: list[Any] = []
    i: cython.size_t
    depth: cython.size_t = rebuild.frames.size // cython.sizeof(Frame)
    for i in range(depth):
        innermost: cython.bint = i + 1 == depth
        position: cython.Py_ssize_t = frames[i].done + (rebuild.source.count if innermost else 0)
        if position == frames[i].size:
            break
        if frames[i].shape:
            steps.append(cython.cast(Shape, frames[i].shape).names[position])
        elif frames[i].code < 0:
            steps.append(position)
        elif frames[i].code < CONTAINERS:
            before = cython.cast(list, frames[i].target)[-1] if frames[i].done else None
            if position > frames[i].done:
                before = cython.cast(object, rebuild.source.run[rebuild.source.count - 1])
            steps += STANDARD[frames[i].code].steps(position, before)
    return steps


@cython.cfunc
@cython.exceptval(check=False)
def _abandon(rebuild: Rebuild) -> cython.void:
    rebuild.built.take_apart()
    while rebuild.frames.size:
        pop_frame(rebuild, cython.cast(Frames, rebuild.frames.data + rebuild.frames.size) - 1)


@cython.cfunc
def _release(rebuild: Rebuild) -> cython.int:
    if rebuild.frames.size:
        _abandon(rebuild)
    rebuild.filler = rebuild.known = rebuild.aliases = None
    if rebuild.hook_states:
        rebuild.hook_states = []
    rebuild.built.clear()
    rebuild.definitions.clear()
    rebuild.source.close()
    recycle(cython.address(rebuild.frames))
    return 0
