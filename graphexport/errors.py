"""The errors that data can cause. Each holds its place as data, and is put into words last."""

from collections.abc import Iterable
from typing import Any, NoReturn, Self

from graphexport.paths import format_path

_PLACES = ("file", "line", "column", "offset", "position", "path")
_DETAILS = (*_PLACES, "hint", "shell_hint", "limits")


class GraphExportError(Exception):
    """Base of every error that a graph, a file or a class can cause.

    Each attribute is None where it does not apply.
    """

    file: str | None = None
    """The input or output at fault, where there may be several."""
    line: int | None = None
    column: int | None = None
    offset: int | None = None
    """In bytes from the start of the file."""
    position: int | None = None
    """The number of the item, from 0."""
    path: tuple[Any, ...] | None = None
    """The steps to the value, from the top of the item or of the one value."""
    hint: str | None = None
    """What to do about it."""
    shell_hint: str | None = None
    """What a command shows in place of a `hint` that is meant for Python code."""
    limits: tuple[str, ...] | None = None
    """The fields of `Limits` that were passed."""

    def __init__(self, *arguments: Any, **details: Any) -> None:
        super().__init__(*arguments)
        self.at(**details)

    @property
    def reason(self) -> str:
        """What is wrong, without the place or the hint."""
        return super().__str__()

    def at(self, **details: Any) -> Self:
        """Add the details that are not known yet. Inner code knows best, so nothing is replaced."""
        for name, detail in details.items():
            if name not in _DETAILS:
                raise TypeError(f"an error has no detail {name!r}")
            if getattr(self, name) is None:
                setattr(self, name, detail)
        return self

    def recast(self, cls: type["GraphExportError"], reason: str | None = None) -> Any:
        """An error with the same place and hint, of another class or for another reason."""
        details = {name: getattr(self, name) for name in _DETAILS}
        return cls(self.reason if reason is None else reason, **details)

    def __str__(self) -> str:
        message = ": ".join([*self._places(), self.reason])
        return f"{message}; {self.hint}" if self.hint else message

    def _places(self) -> Iterable[str]:
        if self.file is not None:
            yield self.file
        if self.line is not None:
            yield f"line {self.line}" + (f", column {self.column}" if self.column else "")
        if self.offset is not None:
            yield f"at byte {self.offset}"
        if self.position is not None or self.path is not None:
            item = () if self.position is None else (self.position,)
            yield f"at {format_path((*item, *(self.path or ()))) or 'the top level'}"


class ExportError(GraphExportError):
    """A value cannot be written."""


class ClassError(GraphExportError):
    """A class in a file is not allowed, or no longer fits the stored fields."""


class FormatError(GraphExportError):
    """Input is damaged, cut short, too new, or not in the format it was said to be."""


class LimitError(GraphExportError):
    """Data passes one of the stated `Limits`."""


class StoreError(GraphExportError, OSError):
    """The target cannot be written, through no fault of one item: a full disk, or a lock."""


class OptionError(ValueError):
    """A call is wrong whatever the data: an unknown format, or an option that does not fit it."""


def raise_located(
    error: Exception,
    steps: Iterable[object],
    fallback: type[GraphExportError],
    position: int | None = None,
) -> NoReturn:
    """Raise `error` with the path at which a walk met it.

    An error from the user's own code, such as a hook, becomes the cause of a `fallback`.
    """
    place = {"path": tuple(steps), "position": position}
    if not isinstance(error, GraphExportError):
        raise fallback(f"{type(error).__name__}: {error}", **place) from error
    if error.path is None and type(error).__module__.startswith("graphexport."):
        raise error.at(**place)
    # It comes from another walk, inside a hook; or its class is the user's own.
    ours = next(cls for cls in type(error).__mro__ if cls.__module__ == __name__)
    raise ours(str(error), limits=error.limits, **place) from error
