"""Tell what a class's author wrote from what a library generated."""

from collections.abc import Callable
from itertools import pairwise
from types import CodeType
from typing import Any

_GENERATED = ("slots_getstate", "_dataclass_getstate")
_DECORATOR_MARKS = ("__attrs_attrs__", "__dataclass_fields__")


def own_method(cls: type, name: str) -> Callable[..., Any] | None:
    """The method `name`, unless it comes from Python or from the library that made the class."""
    method = getattr(cls, name, None)
    code = getattr(method, "__code__", None)
    if code is None or code.co_name in _GENERATED or str(method.__module__).startswith("pydantic."):
        return None
    return method


def nearest_decorator(cls: type) -> str | None:
    """The mark of attrs or of dataclasses, whichever decorated the class or its nearest base."""
    marks = (mark for base in cls.__mro__ for mark in _DECORATOR_MARKS if mark in vars(base))
    return next(marks, None)


def hashes_only_fields(code: CodeType) -> bool:
    """Whether a handwritten `__hash__` is like `hash((self.a, self.b))`."""
    import dis  # Rarely needed, and slow to load.

    for before, step in pairwise(dis.get_instructions(code)):
        if step.opname in ("LOAD_ATTR", "LOAD_METHOD") and before.opname == "LOAD_ATTR":
            return False
        if step.opname == "LOAD_GLOBAL" and step.argval not in ("hash", "type"):
            return False
        if step.opcode in dis.hasjrel or step.opname in ("IS_OP", "COMPARE_OP", "UNARY_NOT"):
            return False
    return True
