"""The mirror of `walk`: rebuild a block's roots, depth first, on an explicit stack.

A node is made and numbered before its parts are read, so that they can point back at it. It joins
its parent when it is finished.
"""

from typing import Any

import cython
import cython.cimports.graphexport.codec.decode.builders as b
import cython.cimports.graphexport.codec.decode.rebuild as d
import cython.cimports.graphexport.cpython.layout as py
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.list import PyList_New
from cython.cimports.cpython.tuple import PyTuple_New
from cython.cimports.graphexport.codec.decode.atoms import build_atom
from cython.cimports.graphexport.codec.decode.builders import Builder
from cython.cimports.graphexport.codec.decode.built import HEIGHT_MASK, OWNED, Built
from cython.cimports.graphexport.codec.decode.definitions import Definitions, Shape
from cython.cimports.graphexport.codec.decode.rebuild import FramePointer, FrameStack, RebuildFrame
from cython.cimports.graphexport.cpython.attributes import append_attributes, attributes_of
from cython.cimports.graphexport.cpython.containers import fill_dict
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.graphexport.wire.arrays import release, reserve
from cython.cimports.graphexport.wire.read.reader import TokenReader

from graphexport.codec.decode.filling import Filler
from graphexport.errors import FormatError, LimitError
from graphexport.model.standard.types import CONTAINERS, STANDARD

_CONTAINERS = cython.declare(cython.int, CONTAINERS)
_EMPTY_TUPLE = cython.declare(object, ())

MAX_ESTIMATED = cython.declare(cython.size_t, 1 << 40)
"""A damaged size counts as no more than this, so that the estimate of memory cannot overflow."""


class Trapped(Exception):
    """A second reading has reached the container that failed, and holds the path to it."""


@cython.final
@cython.cclass
class Rebuild:
    """The state of the rebuilding of one block."""

    def __cinit__(self) -> None:
        self.reader = TokenReader()
        self.definitions = Definitions()
        self.built = Built()
        self.reader.nodes = cython.address(self.built.objects)
        self.frames = FrameStack(cython.NULL, 0, 0, cython.sizeof(RebuildFrame))
        self.limits: Any = None
        self.filler: Any = None
        self.known: Any = None
        self.aliases: Any = None
        self.hook_states: list[Any] = []
        self.next_alias = self.trap = self.merges_left = -1
        self.padded = 0

    def __dealloc__(self) -> None:
        release(cython.address(self.frames))


@cython.cfunc
def read_root(rebuild: Rebuild) -> object:
    reader: TokenReader = rebuild.reader
    root = reader.read(0)
    node: Object = cython.cast(Object, root) if reader.tag < 0 else _read_node(rebuild, 0)
    while rebuild.frames.count:
        frame = rebuild.frames.items + rebuild.frames.count - 1
        if node:
            py.Py_INCREF(node)
            _store(frame, cython.address(node), 1, py.PyType_IS_GC(py.Py_TYPE(node)))
        node = cython.NULL
        if frame.done < frame.size:
            columns: cython.p_ushort = frame.columns + frame.done if frame.columns else cython.NULL
            reader.read_run(frame.size - frame.done, frame.column, columns)
            _store_run(frame, reader)
            if reader.tag >= 0:
                column: cython.int = frame.columns[frame.done] if frame.columns else frame.column
                node = _read_node(rebuild, column)
                continue
        if frame.done == frame.size:
            node = _close(rebuild, frame)
    return cython.cast(object, node)


@cython.cfunc
@cython.inline
def _read_node(rebuild: Rebuild, column: cython.int) -> Object:
    """Push the frame of the token just read and return NULL; or return its finished value."""
    tag: cython.int = rebuild.reader.tag
    operand: cython.size_t = rebuild.reader.operand
    if tag == t.SHAPED:
        _open_shaped(rebuild, operand)
    elif tag == t.COPY:
        clone: Object = rebuild.built.copy(operand, rebuild.reader)
        _add_part_height(rebuild, rebuild.built.flags.items[operand] & HEIGHT_MASK)
        return clone
    elif tag == t.TUPLE and not operand:
        return cython.cast(Object, _EMPTY_TUPLE)
    elif tag <= t.STANDARD:
        columns = rebuild.reader.streams.columns.items
        _open_sequence(rebuild, tag, operand).column = columns[column].inner
    else:
        raise FormatError("a definition stands among the values")
    return cython.NULL


@cython.cfunc
@cython.inline
def _open(
    rebuild: Rebuild, mode: cython.int, size: cython.Py_ssize_t, node: Object
) -> FramePointer:
    """Number a node and push its frame. `node` is NULL if it will be made from its parts."""
    aliased: cython.bint = False
    if rebuild.built.count >= rebuild.next_alias >= 0:
        aliased = _is_alias(rebuild)
        node = cython.cast(Object, rebuild.known[rebuild.built.count]) if aliased else node
    number = rebuild.built.add(node, OWNED if node and not aliased else 0)
    if number & 0xFFF == 0xFFF:
        py.PyErr_CheckSignals()
    if rebuild.frames.count == rebuild.frames.capacity:
        reserve(cython.address(rebuild.frames), 1)
    frame = rebuild.frames.items + rebuild.frames.count
    rebuild.frames.count += 1
    frame.mode, frame.height, frame.code, frame.aliased = mode, 0, -1, aliased
    frame.node, frame.done, frame.size = number, 0, size
    frame.target = frame.fields = frame.shape = cython.NULL
    frame.columns = cython.NULL
    return frame


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hold(value: object) -> Object:
    py.Py_INCREF(cython.cast(Object, value))
    return cython.cast(Object, value)


@cython.cfunc
@cython.inline
@cython.boundscheck(False)
def _open_shaped(rebuild: Rebuild, number: cython.size_t) -> cython.int:
    if number >= cython.cast(cython.size_t, len(rebuild.definitions.shapes)):
        raise FormatError("a value has a shape that is not defined")
    shape: Shape = cython.cast(Shape, rebuild.definitions.shapes[number])
    size: cython.Py_ssize_t = len(shape.names)
    rebuild.reader.memory_left -= shape.memory
    rebuild.reader.claim(size)
    frame: FramePointer
    if shape.stored is None:
        fields = shape.new_dict()
        frame = _open(rebuild, d.KEYS, size, cython.cast(Object, fields))
        frame.fields = _hold(fields)
        frame.height = not frame.aliased
        frame.keys = py.tuple_items(cython.cast(Object, shape.names))
    else:
        if shape.surcharge:
            rebuild.reader.charge(shape.surcharge)
        builder = shape.builder if shape.builder is not None else rebuild.definitions.resolve(shape)
        frame = _open_instance(rebuild, builder, size)
    frame.shape = cython.cast(Object, shape)
    frame.columns = rebuild.definitions.columns.items + shape.first
    return 0


@cython.cfunc
@cython.inline
def _open_instance(rebuild: Rebuild, builder: Builder, size: cython.Py_ssize_t) -> FramePointer:
    fields = instance = None
    mode: cython.int = d.ATTRIBUTES if builder.may_share_keys else d.PLACES
    if mode == d.ATTRIBUTES:
        instance = builder.make_bare()
    else:
        if builder.dict_role != b.NO_DICT:
            fields = py.PyDict_Copy(cython.cast(Object, builder.template))
        if builder.dict_role != b.STATE:
            instance = builder.make(fields)
    node: Object = cython.NULL if instance is None else cython.cast(Object, instance)
    frame: FramePointer = _open(rebuild, mode, size, node)
    frame.target = _hold(instance)
    frame.fields = _hold(fields) if fields is not None else cython.NULL
    frame.places = cython.cast(cython.pointer[cython.Py_ssize_t], builder.places.items)
    frame.keys = py.tuple_items(cython.cast(Object, builder.keys))
    return frame


@cython.cfunc
@cython.inline
def _open_sequence(rebuild: Rebuild, tag: cython.int, operand: cython.size_t) -> FramePointer:
    size: cython.size_t = operand >> t.CODE_BITS if tag == t.STANDARD else operand
    code: cython.int = operand & (1 << t.CODE_BITS) - 1 if tag == t.STANDARD else -1
    rebuild.reader.memory_left -= _sequence_memory(code, min(size, MAX_ESTIMATED))
    rebuild.reader.claim(size)
    mode: cython.int = d.POSITIONS if tag == t.TUPLE or code >= _CONTAINERS else d.APPEND
    # User code can reach an unfinished node, so that must never hold NULL.
    target: object
    i: cython.size_t
    if mode == d.POSITIONS:
        target = PyTuple_New(size)
        for i in range(size):
            py.tuple_items(cython.cast(Object, target))[i] = _hold(None)
    else:
        target = PyList_New(size)
        py.Py_SET_SIZE(cython.cast(Object, target), 0)
    node = STANDARD[code].cls() if 0 <= code < _CONTAINERS else target
    frame: FramePointer = _open(
        rebuild, mode, size, cython.NULL if code >= _CONTAINERS else cython.cast(Object, node)
    )
    frame.target = _hold(target)
    frame.code = code
    frame.height = tag == t.LIST and not frame.aliased
    return frame


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _sequence_memory(code: cython.int, size: cython.longlong) -> cython.longlong:
    if code < 0:
        return t.LIST_MEMORY + t.ELEMENT_MEMORY * size
    return t.ATOM_MEMORY if code >= _CONTAINERS else t.OTHER_NODE_MEMORY + t.MEMBER_MEMORY * size


@cython.cfunc
@cython.inline
def _store_run(frame: FramePointer, reader: TokenReader) -> cython.int:
    count: cython.Py_ssize_t = reader.count
    reader.count = 0
    if reader.referred:
        frame.height = 0
    return _store(frame, reader.run, count, reader.referred)


@cython.cfunc
@cython.inline
def _store(
    frame: FramePointer, parts: Objects, count: cython.Py_ssize_t, nodes: cython.bint
) -> cython.int:
    """Put the frame's next parts in their places, taking over the references."""
    first: cython.Py_ssize_t = frame.done
    frame.done += count
    # The collector ignores a dict until it holds a container, so tell it, as `dict` would.
    if nodes and frame.fields and not py.PyObject_GC_IsTracked(frame.fields):
        py.PyObject_GC_Track(frame.fields)
    i: cython.Py_ssize_t = 0
    if frame.mode == d.KEYS:
        i = fill_dict(frame.fields, frame.keys, first, parts, count)
    elif frame.mode == d.APPEND:
        i = _extend(frame.target, first, parts, count)
    elif frame.mode == d.ATTRIBUTES:
        positions: cython.p_uchar = cython.cast(Shape, frame.shape).builder.positions
        i = count if append_attributes(frame.target, positions, first, parts, count) else 0
    elif frame.mode == d.POSITIONS:
        items = py.tuple_items(frame.target) + first
        while i < count:
            py.replace(items + i, parts[i])
            i += 1
    else:
        i = _fill_places(frame, frame.places + first, parts, count)
    return _store_slowly(frame, first + i, parts + i, count - i) if i < count else 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _extend(
    target: Object, size: cython.Py_ssize_t, parts: Objects, count: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    items: Objects = py.list_items(target)
    if py.Py_SIZE(target) != size or size + count > py.list_capacity(target):
        return 0
    i: cython.Py_ssize_t
    for i in range(count):
        items[size + i] = parts[i]
    py.Py_SET_SIZE(target, size + count)
    return count


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _fill_places(
    frame: FramePointer, places: cython.p_Py_ssize_t, parts: Objects, count: cython.Py_ssize_t
) -> cython.Py_ssize_t:
    """Fill slots, and each run of consecutive dict entries at once. Return how many were filled."""
    i: cython.Py_ssize_t = 0
    while i < count:
        place: cython.Py_ssize_t = places[i]
        if place >= 0:
            _fill_slot(frame, place, parts[i])
            i += 1
            continue
        run: cython.Py_ssize_t = 1
        while i + run < count and places[i + run] == place - run:
            run += 1
        filled: cython.Py_ssize_t = fill_dict(frame.fields, frame.keys, ~place, parts + i, run)
        i += filled
        if filled < run:
            break
    return i


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _fill_slot(frame: FramePointer, place: cython.Py_ssize_t, part: Object) -> cython.void:
    """The place 0 is for a stored field that the class no longer has."""
    if place:
        py.replace(py.slot_at(frame.target, place), part)
    else:
        py.Py_DECREF(part)


@cython.cfunc
def _store_slowly(
    frame: FramePointer, first: cython.Py_ssize_t, parts: Objects, count: cython.Py_ssize_t
) -> cython.int:
    """Store through the node's own methods, because user code has changed it meanwhile."""
    i: cython.Py_ssize_t
    try:
        for i in range(count):
            part = cython.cast(object, parts[i])
            if frame.mode == d.APPEND:
                cython.cast(list, frame.target).append(part)
                continue
            if not frame.fields:
                frame.fields = _hold(attributes_of(cython.cast(object, frame.target)))
            at: cython.Py_ssize_t = first + i
            place: cython.Py_ssize_t = ~at if frame.mode == d.KEYS else frame.places[at]
            if place < 0:
                cython.cast(dict, frame.fields)[cython.cast(object, frame.keys[~place])] = part
            else:
                _fill_slot(frame, place, _hold(part))
    finally:
        for i in range(count):
            py.Py_DECREF(parts[i])
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _add_part_height(rebuild: Rebuild, height: cython.int) -> cython.void:
    """Update the innermost frame's height with that of the part just finished."""
    if rebuild.frames.count:
        parent = rebuild.frames.items + rebuild.frames.count - 1
        plain: cython.bint = parent.height and 0 < height < t.MAX_COPY_HEIGHT
        parent.height = max(parent.height, height + 1) if plain else 0


@cython.cfunc
@cython.inline
def _close(rebuild: Rebuild, frame: FramePointer) -> Object:
    if frame.height:
        rebuild.built.flags.items[frame.node] |= frame.height
    elif frame.aliased:
        pass
    elif frame.mode == d.PLACES:
        _finish_instance(rebuild, frame, cython.cast(Shape, frame.shape).builder)
    elif frame.code >= 0:
        _finish_standard(rebuild, frame)
    pop_frame(rebuild, frame)
    _add_part_height(rebuild, frame.height)
    return rebuild.built.objects.items[frame.node]


@cython.cfunc
@cython.exceptval(check=False)
def pop_frame(rebuild: Rebuild, frame: FramePointer) -> cython.void:
    rebuild.frames.count -= 1
    py.Py_XDECREF(frame.target)
    py.Py_XDECREF(frame.fields)


@cython.cfunc
@cython.inline
def _finish_instance(rebuild: Rebuild, frame: FramePointer, builder: Builder) -> cython.int:
    fields: Object = frame.fields if frame.fields else py.Py_None
    if builder.dict_role == b.STATE:
        if builder.stored[1] == "custom":
            _lend_state(rebuild, frame)
        made = builder.adapter.build(cython.cast(object, fields))
        rebuild.built.objects.items[frame.node] = _hold(made)
    elif builder.needs_finish:
        if builder.dict_role == b.RESTORED:
            _lend_state(rebuild, frame)
        instance = cython.cast(object, frame.target)
        rebuild.merges_left -= builder.finish(instance, cython.cast(object, fields))
        if rebuild.merges_left < 0:
            raise LimitError(
                "so many instances share one state that they pass Limits.expansion",
                limits=("expansion",),
            )
        if builder.caches_hash:
            _filler(rebuild).hash_cachers.append(instance)
    return 0


@cython.cfunc
def _lend_state(rebuild: Rebuild, frame: FramePointer) -> cython.int:
    """Prepare this frame's fields for the class's own code, which may inspect or keep them."""
    rebuild.hook_states += cython.cast(dict, frame.fields).values()
    if rebuild.filler is not None and rebuild.filler.has_untried():
        _pad_instances(rebuild, frame)
        rebuild.filler.fill_for_hook(frame.node)
    return 0


@cython.cfunc
def _pad_instances(rebuild: Rebuild, frame: FramePointer) -> cython.int:
    """Set the unread attributes of open instances to None, so that they can be hashed."""
    i: cython.Py_ssize_t
    while frame > rebuild.frames.items and frame[-1].node >= rebuild.padded:
        frame -= 1
        for i in range(frame.done, frame.size if frame.mode == d.ATTRIBUTES else 0):
            fields = cython.cast(dict, attributes_of(cython.cast(object, frame.target)))
            name = cython.cast(object, frame.keys[i])
            fields[name] = fields.get(name)
    rebuild.padded = rebuild.built.count
    return 0


@cython.cfunc
def _finish_standard(rebuild: Rebuild, frame: FramePointer) -> cython.int:
    parts = cython.cast(object, frame.target)
    if frame.code >= _CONTAINERS:
        made = build_atom(frame.code, parts, rebuild.reader)
        rebuild.built.objects.items[frame.node] = _hold(made)
    elif frame.node == rebuild.trap:
        raise Trapped
    else:
        _filler(rebuild).add(rebuild.built.get(frame.node), STANDARD[frame.code], parts, frame.node)
    return 0


@cython.cfunc
def _filler(rebuild: Rebuild) -> Any:
    if rebuild.filler is None:
        rebuild.filler = Filler(rebuild.limits, rebuild.reader.values_left)
        rebuild.padded = 0
    return rebuild.filler


@cython.cfunc
def _is_alias(rebuild: Rebuild) -> cython.bint:
    while rebuild.aliases and rebuild.aliases[-1] <= rebuild.built.count:
        rebuild.aliases.pop()
    rebuild.next_alias = min(rebuild.aliases[-1], 1 << 62) if rebuild.aliases else -1
    return rebuild.built.count in rebuild.known
