"""The walk: depth first, on an explicit stack. `rebuild` mirrors it.

Every container and instance is a node, and gets the next number before its parts are written.
Meeting it again writes that number.
"""

from typing import Any

import cython
import cython.cimports.graphexport.codec.encode.plans as p
import cython.cimports.graphexport.codec.identity.addresses as a
import cython.cimports.graphexport.cpython.layout as py
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.graphexport.codec.decode.atoms import text_cost
from cython.cimports.graphexport.codec.encode.copies import Copies
from cython.cimports.graphexport.codec.encode.nodes import NodeExpander
from cython.cimports.graphexport.codec.encode.plans import Plan, plan_for
from cython.cimports.graphexport.codec.encode.walk import (
    RECENT_PLANS,
    FramePointer,
    FrameStack,
    WalkFrame,
)
from cython.cimports.graphexport.cpython.layout import Object, Objects
from cython.cimports.graphexport.wire.arrays import release, reserve
from cython.cimports.graphexport.wire.write.tape import Tape
from cython.cimports.libc.math import fabs
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy

from graphexport.codec.hashing.members import HashBudget, are_simple, check_distinct
from graphexport.errors import ExportError, LimitError
from graphexport.model.record import KINDS
from graphexport.model.views import plain_scalar

MIN_COPY_WEIGHT = cython.declare(cython.Py_ssize_t, 5)
NEAR = cython.declare(cython.Py_ssize_t, 8)


@cython.cclass
class Walk:
    """The state of the walk over the roots of one block."""

    def __cinit__(self) -> None:
        self.tape = Tape()
        self.expander = NodeExpander()
        self.identity: Any = None
        self.copies = Copies()
        self.frames = FrameStack(cython.NULL, 0, 0, cython.sizeof(WalkFrame))
        self.nodes = self.repeated_words = self.most_words = self.level = 0
        self.stamp = self.hash_spent = self.memory = 0
        self.limits: Any = ()
        self.hash_budget: Any = None
        self.last_record: Any = None
        self.plans: list[Any] = []
        self.class_numbers: dict[Any, int] = {}
        self.classes_by_name: dict[str, type] = {}
        self.open_hooks: dict[int, str] = {}

    def __dealloc__(self) -> None:
        release(cython.address(self.frames))


@cython.cfunc
def write_root(walk: Walk, root: Object) -> cython.int:
    expander: NodeExpander = walk.expander
    frame: FramePointer = _push_frame(walk)
    frame[0] = WalkFrame(0, 0, 1, -1, 0, 0, 0, 0, 0, 0, False)
    expander.push(root)
    while True:
        while frame.next < frame.end:
            if not _write_scalars(walk, frame):
                frame.next += 1
                frame = _write_node(walk, frame, expander.parts.items[frame.next - 1])
        if expander.parts.pinned > frame.base:
            expander.pop_to(frame.base)
        expander.parts.count = frame.base
        walk.frames.count -= 1
        if not walk.frames.count:
            return 0
        _close(walk, frame, frame - 1)
        frame -= 1


@cython.cfunc
@cython.inline
def _push_frame(walk: Walk) -> FramePointer:
    if walk.frames.count == walk.frames.capacity:
        reserve(cython.address(walk.frames), 1)
    walk.frames.count += 1
    return walk.frames.items + walk.frames.count - 1


@cython.cfunc
@cython.inline
def _put(walk: Walk, frame: FramePointer, word: uint64_t) -> cython.int:
    words = cython.address(walk.tape.words)
    count: cython.Py_ssize_t = words.count
    if count == words.capacity:
        reserve(words, 1)
    words.items[count] = word
    words.count = count + 1
    frame.hash = _mix(frame.hash, word)
    frame.weight += 1
    return 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _mix(code: uint64_t, word: uint64_t) -> uint64_t:
    return ((code << 23 | code >> 41) ^ word) * cython.cast(uint64_t, 0x9E3779B97F4A7C15)


@cython.cfunc
@cython.inline
def _write_scalars(walk: Walk, frame: FramePointer) -> cython.bint:
    """Write the frame's next parts while they are common scalars; True if that was all of them."""
    parts: Objects = walk.expander.parts.items
    at: cython.Py_ssize_t = frame.next
    while at < frame.end and _write_scalar(walk, frame, parts[at]):
        at += 1
    frame.next = at
    return at == frame.end


@cython.cfunc
@cython.inline
def _write_scalar(walk: Walk, frame: FramePointer, value: Object) -> cython.bint:
    cls = py.Py_TYPE(value)
    if cls == cython.address(py.PyUnicode_Type):
        frame.weight += 1
        _put(walk, frame, walk.tape.texts.add_str(value) << 8 | t.STR)
    elif cls == cython.address(py.PyLong_Type):
        overflow: cython.int = 0
        number: int64_t = py.PyLong_AsLongLongAndOverflow(value, cython.address(overflow))
        if overflow:
            return False
        _put_number(walk, frame, t.INT, number)
    elif cls == cython.address(py.PyFloat_Type):
        real: cython.double = py.PyFloat_AS_DOUBLE(value)
        if real != real:
            return False  # A NaN is a node, because containers find it by identity.
        _put_float(walk, frame, real)
    elif value == py.Py_None or cls == cython.address(py.PyBool_Type):
        _put(walk, frame, (value != py.Py_None) + (value == py.Py_True))  # NONE, FALSE or TRUE
    else:
        return False
    return True


@cython.cfunc
@cython.inline
def _put_number(walk: Walk, frame: FramePointer, tag: cython.int, operand: uint64_t) -> cython.int:
    if cython.cast(int64_t, operand << 8) >> 8 == cython.cast(int64_t, operand):
        return _put(walk, frame, operand << 8 | tag)
    frame.weight -= 1
    _put(walk, frame, operand >> 32 << 8 | tag | t.WIDE)
    return _put(walk, frame, operand << 32 >> 24 | tag | t.WIDE)


@cython.cfunc
@cython.inline
def _put_float(walk: Walk, frame: FramePointer, value: cython.double) -> cython.int:
    bits: uint64_t = 0
    memcpy(cython.address(bits), cython.address(value), 8)
    if walk.level and fabs(value) < 1e12 and bits != cython.cast(uint64_t, 1) << 63:
        # Fifteen digits survive a double, so the integer is exact and dropping its zeros is safe.
        scale: cython.int = 8 if fabs(value) < 1e7 else 3
        scaled: cython.double = value * t.POWERS_OF_TEN[scale]
        digits: int64_t = cython.cast(int64_t, scaled + (0.5 if value > 0 else -0.5))
        if digits / t.POWERS_OF_TEN[scale] == value:
            while scale >= 3 and digits % 1000 == 0:
                digits, scale = digits // 1000, scale - 3
            while scale and digits % 10 == 0:
                digits, scale = digits // 10, scale - 1
            return _put_number(walk, frame, t.DECIMAL + scale, digits)
    return _put_number(walk, frame, t.FLOAT, bits)


@cython.cfunc
@cython.inline
def _write_node(walk: Walk, frame: FramePointer, value: Object) -> FramePointer:
    """Write a reference to a node, or open it. Return the frame that the walk goes on in."""
    cls = py.Py_TYPE(value)
    plan: Plan = None
    if cls == cython.address(py.PyTuple_Type):
        if not py.Py_SIZE(value):
            _put(walk, frame, t.TUPLE)
            return frame
    elif cls != cython.address(py.PyDict_Type) and cls != cython.address(py.PyList_Type):
        plan = _plan(walk, cls)
        if plan.storage == p.SCALAR:
            walk.expander.pin()
            if _write_uncommon_scalar(walk, frame, plain_scalar(cython.cast(object, value))):
                return frame
            plan = plan_for(float)
    alone: cython.bint = False
    if walk.expander.trusts_refcounts:
        # With one holder, besides the stack if that has pinned it, a node cannot be met again.
        alone = py.Py_REFCNT(value) == 1 + (frame.next <= walk.expander.parts.pinned)
    else:
        walk.expander.pin()
    number: cython.Py_ssize_t = (
        a.NEW if alone and frame.node >= 0 else walk.identity.meet(value, walk.nodes)
    )
    if number >= 0:
        if plan is not None and plan.storage == p.ATOM and _is_open(walk, number):
            raise ExportError("this time's zone leads back to it, yet must be made before it")
        _write_ref(walk, frame, number)
        return frame
    size: cython.Py_ssize_t = walk.expander.expand(value, plan)
    if number == a.REPEATED:
        walk.repeated_words += size + 1
    elif not walk.expander.trusts_refcounts:
        walk.identity.take_snapshot(walk.expander, size)
    return _open(walk, frame.hooks, size, number == a.NEW)


@cython.cfunc
@cython.exceptval(check=False)
def _is_open(walk: Walk, node: cython.Py_ssize_t) -> cython.bint:
    """Whether the walk is inside `node`. The frames are in the order of their nodes."""
    frames = walk.frames.items
    low: cython.size_t = 0
    high: cython.size_t = walk.frames.count
    while high - low > 1:
        middle: cython.size_t = (low + high) // 2
        low, high = (middle, high) if frames[middle].node <= node else (low, middle)
    return frames[low].node == node


@cython.cfunc
@cython.inline
@cython.boundscheck(False)
def _plan(walk: Walk, cls: cython.pointer[py.TypeSlots]) -> Plan:
    """Like `plan_for`, but a recent class is found without hashing it."""
    address: cython.size_t = cython.cast(cython.size_t, cls)
    place: cython.size_t = (address >> 4 ^ address >> 10) % RECENT_PLANS
    plan = cython.cast(Plan, walk.plans[place])
    if plan is None or plan.cls is not cython.cast(object, cls):
        walk.expander.pin()
        walk.plans[place] = plan = plan_for(cython.cast(object, cls))
    return plan


@cython.cfunc
def _write_uncommon_scalar(walk: Walk, frame: FramePointer, value: object) -> cython.bint:
    """Write bytes, a big integer or the plain value of a subclass. Return False for a NaN."""
    if _write_scalar(walk, frame, cython.cast(Object, value)):
        return True
    if type(value) is float:
        return False
    texts = walk.tape.texts
    entry: uint64_t = texts.add_bytes(value) if type(value) is bytes else texts.add_big_int(value)
    frame.weight += 1
    _put(walk, frame, entry << 8 | t.STR)
    return True


@cython.cfunc
@cython.inline
def _write_ref(walk: Walk, frame: FramePointer, number: cython.Py_ssize_t) -> cython.int:
    if frame.hooks and number in walk.open_hooks:
        raise ExportError(
            f"the state of a {walk.open_hooks[number]} leads back to that instance, so its "
            "decode hook could never be given a finished state",
            hint="register the class without hooks",
        )
    frame.height = 0
    distance: uint64_t = walk.nodes - 1 - number
    if distance < cython.cast(uint64_t, NEAR):
        return _put(walk, frame, distance << 8 | t.BACK)
    return _put(walk, frame, cython.cast(uint64_t, number) << 8 | t.REF)


@cython.cfunc
@cython.inline
def _open(walk: Walk, hooks: cython.int, size: cython.Py_ssize_t, new: cython.bint) -> FramePointer:
    """Write the token of the node just expanded, and push its frame."""
    expander: NodeExpander = walk.expander
    word: uint64_t = _operand(walk, expander, size) << 8 | expander.tag
    end: cython.Py_ssize_t = expander.parts.count
    start: cython.Py_ssize_t = walk.tape.words.count
    if walk.nodes & 0xFFF == 0xFFF:
        _check_progress(walk, start)
    is_hook: cython.bint = expander.temporary and expander.stored[1] == "custom"
    if expander.plan is not None:
        walk.memory += t.OTHER_NODE_MEMORY + t.MEMBER_MEMORY * size
    if is_hook:
        walk.open_hooks[walk.nodes] = expander.stored.name
    # A class's code may change the state that it is given, so none of that is the source of a copy.
    plain: cython.bint = expander.plan is None and expander.tag != t.TUPLE and new and not hooks
    frame: FramePointer = _push_frame(walk)
    base: cython.Py_ssize_t = end - size
    hooks += expander.lends_state
    frame[0] = WalkFrame(base, base, end, walk.nodes, start, word, 0, 0, plain, hooks, is_hook)
    walk.nodes += 1
    _put(walk, frame, word)
    return frame


@cython.cfunc
@cython.inline
def _close(walk: Walk, frame: FramePointer, parent: FramePointer) -> cython.int:
    if frame.height and frame.weight >= MIN_COPY_WEIGHT:
        walk.copies.collapse(walk.tape, frame.node, walk.nodes, frame.start, frame.hash)
    if frame.is_hook:
        del walk.open_hooks[frame.node]
    if not 0 < frame.height < t.MAX_COPY_HEIGHT:
        parent.height = 0
    elif parent.height:
        parent.height = max(parent.height, frame.height + 1)
        parent.hash = _mix(parent.hash, frame.hash)
        parent.weight += frame.weight
    return 0


@cython.cfunc
@cython.inline
def _operand(walk: Walk, expander: NodeExpander, size: cython.Py_ssize_t) -> uint64_t:
    if expander.usual and expander.plan.stamp == walk.stamp:
        walk.tape.implied_values += size >> t.DECLARED_BITS
        return expander.plan.usual_shape
    if expander.tag == t.SHAPED:
        owner: cython.Py_ssize_t = -1
        if expander.stored is not None:
            owner = _current_class_number(walk, expander)
            declared = cython.cast(tuple, cython.cast(tuple, expander.stored)[2])
            walk.tape.implied_values += len(declared) >> t.DECLARED_BITS
        if expander.usual:
            names = py.tuple_items(cython.cast(Object, expander.plan.usual_names))
            expander.plan.usual_shape = walk.tape.shape(owner, names, size)
            expander.plan.stamp = walk.stamp
            return expander.plan.usual_shape
        return walk.tape.shape(owner, expander.names.items, size)
    if expander.tag != t.STANDARD:
        return size
    parts: Objects = expander.parts.items + expander.parts.count - size
    if expander.plan.storage == p.ATOM:
        walk.tape.implied_values += text_cost(parts, size)
    elif expander.plan.standard.stride:
        _check_keys(walk, expander.plan.standard, parts, size)
    return size << t.CODE_BITS | expander.plan.code


@cython.cfunc
@cython.inline
def _current_class_number(walk: Walk, expander: NodeExpander) -> cython.Py_ssize_t:
    """Return the class number of the node just expanded. All Records share one plan."""
    plan: Plan = expander.plan
    if plan.class_stamp != walk.stamp or (
        plan.storage == p.RECORD and expander.stored is not walk.last_record
    ):
        expander.pin()
        number: cython.Py_ssize_t = _class_number(walk, expander.stored, plan)
        plan.class_number, plan.class_stamp = number, walk.stamp
        if plan.storage == p.RECORD:
            walk.last_record = expander.stored
    return plan.class_number


@cython.cfunc
def _class_number(walk: Walk, stored: Any, plan: Plan) -> cython.Py_ssize_t:
    cls = plan.cls
    if plan.storage != p.RECORD and walk.classes_by_name.setdefault(stored[0], cls) is not cls:
        raise ExportError(
            f"two different classes are named {stored.name}, and would be read back as one",
            hint="give each a name of its own with gx.register(cls, name=...)",
        )
    number = walk.class_numbers.get(stored)
    if number is None:
        name, kind, declared, hidden, shown_as, from_state = cython.cast(tuple, stored)
        if [text for text in (name, *declared, *hidden, shown_as or "") if type(text) is not str]:
            raise ExportError("the names of a class and its fields must be strings")
        if len(name) > t.MAX_CLASS_NAME:
            raise ExportError(f"a class's name has more than {t.MAX_CLASS_NAME} characters")
        number = walk.tape.define_class(
            name, KINDS.index(kind), declared, hidden, shown_as, from_state
        )
        walk.class_numbers[stored] = number
    return number


@cython.cfunc
def _check_keys(walk: Walk, standard: Any, parts: Objects, size: cython.Py_ssize_t) -> cython.int:
    keys: list[Any] = []
    i: cython.Py_ssize_t = standard.header
    stride: cython.Py_ssize_t = standard.stride
    while i < size:
        keys.append(cython.cast(object, parts[i]))
        i += stride
    if not are_simple(keys, standard.stride == 1):
        walk.hash_budget = walk.hash_budget or HashBudget(walk.limits, 1 << 60, True)
        price: cython.longlong = walk.hash_budget.spend(keys, standard.stride == 1)
        walk.hash_spent += price
        walk.tape.implied_values += price
        check_distinct(keys)
    return 0


@cython.cfunc
def _check_progress(walk: Walk, words: cython.Py_ssize_t) -> cython.int:
    # A signal handler is user code. Pinning a long list for it is costly, so that is done seldom.
    if walk.nodes & 0xFFFFF == 0xFFFFF or walk.expander.parts.pinned:
        walk.expander.pin()
        py.PyErr_CheckSignals()
    if words > walk.most_words:
        raise LimitError(
            f"the graph has more values than Limits.values, {walk.limits[1]}", limits=("values",)
        )
    return 0
