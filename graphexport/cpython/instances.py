"""Make instances without running their classes' code, and find their slots."""

from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py


@cython.cfunc
def allocate(cls: object, tuple_arguments: tuple[Any, ...] | None) -> object:
    """Return an empty instance. The arguments are those of `tuple.__new__`, or None if no tuple."""
    slots = cython.cast(cython.pointer[py.TypeSlots], cls)
    if tuple_arguments is None:
        return slots.tp_alloc(slots, 0)
    return py.PyTuple_Type.tp_new(slots, tuple_arguments, cython.NULL)


@cython.cfunc
def allocate_with_array(cls: object) -> object:
    """Return an empty instance as `object.__new__` makes it, with an array for its attributes."""
    slots = cython.cast(cython.pointer[py.TypeSlots], cls)
    return py.PyBaseObject_Type.tp_new(slots, (), cython.NULL)


@cython.cfunc
@cython.exceptval(-1, check=False)
def set_dict(instance: object, fields: object) -> cython.int:
    if py.Py_TYPE(cython.cast(py.Object, instance)).tp_flags & py.Py_TPFLAGS_MANAGED_DICT:
        # Not PyObject_GenericSetDict: on 3.13.0, attribute lookups would not see the dict.
        return py.PyObject_GenericSetAttr(instance, "__dict__", fields)
    # A base written in C, such as SimpleNamespace, may have made `__dict__` read-only.
    return py.PyObject_GenericSetDict(instance, fields, cython.NULL)


@cython.cfunc
def slot_offsets(adapter: object) -> dict[Any, Any]:
    """Return where each slot, and each field of a NamedTuple, lies in an instance."""
    described: Any = adapter
    offsets = {
        name: cython.cast(cython.pointer[py.PyMemberDescrObject], member).d_member.offset
        for name, member in described.slots.items()
    }
    for position, name in enumerate(described.declared if described.kind == "tuple" else ()):
        offsets[name] = py.PyTuple_Type.tp_basicsize + position * py.POINTER_SIZE
    return offsets
