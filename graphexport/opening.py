"""`open`, `dump` and `load`: the functions that take a path or a file."""

from typing import Any, Literal, overload

from graphexport.api import dumps, loads
from graphexport.errors import FormatError
from graphexport.files.replace import replacing
from graphexport.limits import Limits
from graphexport.model.classes import Types
from graphexport.store.container.sinks import HandleSink
from graphexport.store.container.source import PATH_TYPES, Source, Target, checked_handle
from graphexport.store.container.values import next_value
from graphexport.store.read.reader import Reader
from graphexport.store.write.writer import FLUSH_AFTER, Key, Writer
from graphexport.wire.frames import VALUE_FRAME


@overload
def open(
    target: Target,
    mode: Literal["r"] = "r",
    *,
    types: Types = (),
    unknown: str = "error",
    partial: bool = False,
    run: int | None = None,
    limits: Limits | None = None,
) -> Reader: ...
@overload
def open(
    target: Target,
    mode: Literal["w", "x", "a"],
    *,
    key: Key = None,
    level: int = 3,
    limits: Limits | None = None,
    flush_after: float | None = FLUSH_AFTER,
) -> Writer: ...
def open(target: Target, mode: str = "r", **options: Any) -> Reader | Writer:
    """Open an item file, given as a path or a binary file.

    Mode "r" gives a `Reader`. Its options are `types` and `unknown` as for `loads`; `partial`, to
    read what is intact in a damaged file; and `run`, to see the file as of that run.

    Modes "w" (replace), "x" (create) and "a" (append) give a `Writer`. Its options are `key`, a
    field's name or a function, which makes each write an upsert; `level`; and `flush_after`, the
    seconds after which a written item is flushed. Both take `limits`.
    """
    if mode in ("r", "rb"):
        return Reader(target, **options)
    return Writer(target, mode.removesuffix("b"), **options)


def dump(value: Any, target: Target, level: int = 3, *, limits: Limits | None = None) -> None:
    """Write `dumps(value)` to a binary file, or to a path, whose old file stays until then."""
    data = dumps(value, level, limits=limits)
    if isinstance(target, PATH_TYPES):
        with replacing(target) as file:
            file.write(data)
    else:
        HandleSink(target).write(data, 0)


def load(
    target: Target,
    types: Types = (),
    unknown: str = "error",
    limits: Limits | None = None,
    partial: bool = False,
) -> Any:
    """Read the value of a `dump`, or the list of an item file's items.

    A handle gives its next value, and is left before the one that follows.
    """
    already_read = b""
    if not partial and not isinstance(target, PATH_TYPES):
        already_read, is_value = next_value(checked_handle(target))
        if is_value:
            return loads(already_read, types, unknown, limits)
    source = Source(target, already_read)
    try:
        if not partial and _is_one_value(source):
            return loads(source.read(0, source.size), types, unknown, limits)
        return Reader(source, types=types, unknown=unknown, limits=limits, partial=partial).value()
    finally:
        source.close()


def _is_one_value(source: Source) -> bool:
    try:
        return source.header(0, source.size) == (VALUE_FRAME, source.size)
    except FormatError:
        return False
