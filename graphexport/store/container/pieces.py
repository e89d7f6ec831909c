"""Split a file at its signatures, into sound frames, torn ones and damage."""

from collections.abc import Iterator
from typing import Any

from graphexport.errors import FormatError
from graphexport.store.container.runs import Frame
from graphexport.store.container.source import Source
from graphexport.wire.frames import CHECK_SIZE, VALUE_FRAME, CutShortError


def pieces(source: Source, start: int, stop: int) -> Iterator[tuple[Frame, Any]]:
    """Each piece, with its record or its error. A sound value has None, and is never entered."""
    while start < stop:
        if (end := value_end(source, start, stop)) > start:
            yield Frame(VALUE_FRAME, start, min(end, stop)), _value_fault(source, start, end, stop)
            start = end
            continue
        limit = source.next_signature(start + 1, stop)
        while start < limit:
            try:
                frame, content = _read_piece(source, start, limit)
            except FormatError as error:
                frame, content = Frame(0, start, limit), _zeroed_tail(source, start, limit) or error
            yield frame, content
            start = frame.end


def value_end(source: Source, start: int, stop: int) -> int:
    """Where the value frame at `start` says that it ends; or `start`, if there is none."""
    try:
        kind, end = source.header(start, stop)
    except FormatError:
        return start
    return end if kind == VALUE_FRAME else start


def _read_piece(source: Source, start: int, limit: int) -> tuple[Frame, Any]:
    kind, end = source.header(start, limit)
    return Frame(kind, start, end), source.record(start, min(end, limit))


def _value_fault(source: Source, start: int, end: int, stop: int) -> FormatError | None:
    if end > stop:
        return FormatError(f"the file ends {end - stop} bytes before its value does", offset=stop)
    try:
        source.payload(start, end)
    except FormatError as error:
        return error
    return None


def _zeroed_tail(source: Source, start: int, limit: int) -> CutShortError | None:
    """After a power cut, a file may have its new length but zeros in place of its last bytes."""
    end = source.end_before_zeros(start, limit)
    # Fewer zeros than a check has could be one flipped bit in a frame that was written whole.
    if end > start and limit - end < CHECK_SIZE:
        return None
    try:
        _read_piece(source, start, end)
    except CutShortError:
        return CutShortError(f"the file ends in {limit - end:,} zeros", offset=end)
    except FormatError:
        pass
    return None
