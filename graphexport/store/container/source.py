"""Random access to the bytes of a path, a binary file or a pipe."""

import io
import os
import re
import threading
from collections.abc import Iterator
from typing import IO, Any

from graphexport.errors import ExportError, FormatError, GraphExportError, LimitError
from graphexport.files.lookahead import seeks_well, take_unread
from graphexport.files.urls import local_path
from graphexport.limits import Limits
from graphexport.store.container.framing import unpack_record, unpack_whole
from graphexport.store.container.records import AnyRecord
from graphexport.store.container.runs import Frame
from graphexport.wire.frames import (
    CHECK_SIZE,
    MAGIC,
    MAX_HEADER_SIZE,
    SIGNATURE,
    SIGNATURES,
    VALUE_FRAME,
    check_signature,
    unpack_header,
)

Target = str | bytes | os.PathLike[str] | IO[bytes] | Any
"""A path, or anything that reads or writes bytes as a file does."""

PATH_TYPES = (str, bytes, os.PathLike)

_LARGEST_STEP = 1 << 18
_USUAL_FRAME = 4096
_SIGNATURE = re.compile(re.escape(MAGIC) + b"[\1\2]")


class Source:
    """A file from its current position to its present end. Threads may share it."""

    def __init__(self, target: Target, already_read: bytes = b"") -> None:
        self._owned = False
        self._lock = threading.Lock()
        if isinstance(target, PATH_TYPES):
            self._file: Any = io.FileIO(local_path(target))
            self._owned = True
        else:
            self._file = checked_handle(target)
        if not seeks_well(self._file):
            self._spool(already_read)
        self._origin: int = self._file.tell() - len(already_read)
        self._file.seek(0, os.SEEK_END)
        self.size: int = max(self._file.tell() - self._origin, 0)
        # A forked child shares the file's position, which pread leaves alone.
        self._positional = hasattr(os, "pread") and type(self._file) is io.FileIO

    def close(self) -> None:
        if self._owned:
            self._file.close()

    __del__ = close

    def read(self, start: int, stop: int) -> bytes:
        size = min(stop, self.size) - start
        data = self._read_some(self._origin + start, size) if size > 0 else b""
        if len(data) >= size:
            return data
        whole = bytearray(data)
        while data and len(whole) < size:
            data = self._read_some(self._origin + start + len(whole), size - len(whole))
            whole += data
        if not data:
            raise FormatError("the file was cut short while it was open", offset=start)
        return bytes(whole)

    def header(self, start: int, stop: int) -> tuple[int, int]:
        """Check a frame's signature and header; return its kind and where it ends."""
        data = self.read(start, min(stop, start + len(SIGNATURE) + MAX_HEADER_SIZE))
        check_signature(data, start)
        kind, _, end = unpack_header(data, len(SIGNATURE), origin=start)
        return kind, start + end + CHECK_SIZE

    def payload(self, start: int, stop: int) -> Any:
        """Check the frame that fills this range, and return its content."""
        return unpack_whole(self.read(start, stop), start)[1]

    def record(self, start: int, stop: int) -> AnyRecord:
        return unpack_record(self.read(start, stop), start)

    def frame(self, start: int) -> tuple[Frame, Any]:
        """The frame at `start`, with its record or, for a value, its payload."""
        data = self.read(start, start + _USUAL_FRAME)
        check_signature(data, start)
        kind, _, end = unpack_header(data, len(SIGNATURE), origin=start)
        end += CHECK_SIZE
        data = data[:end] if end <= len(data) else self.read(start, start + end)
        content = (
            unpack_whole(data, start)[1] if kind == VALUE_FRAME else unpack_record(data, start)
        )
        return Frame(kind, start, start + end), content

    def next_signature(self, start: int, stop: int) -> int:
        """Where a signature first starts in a range; `stop` if nowhere."""
        for near, far in _steps(stop - start):
            data = self.read(start + near, min(stop, start + far + len(MAGIC)))
            if found := _SIGNATURE.search(data):
                return start + near + found.start()
        return stop

    def last_signature(self, start: int, stop: int) -> int:
        """Where a signature last starts in a range; `start` if nowhere."""
        return self.rfind(SIGNATURES, start, stop)

    def rfind(self, patterns: tuple[bytes, ...], start: int, stop: int) -> int:
        """Where any of `patterns` last occurs in a range; `start` if nowhere."""
        for near, far in _steps(stop - start):
            end = min(stop, stop - near + len(patterns[0]) - 1)
            if (found := max(map(self.read(stop - far, end).rfind, patterns))) >= 0:
                return stop - far + found
        return start

    def end_before_zeros(self, start: int, stop: int) -> int:
        """Where a range ends without its trailing zeros."""
        for near, far in _steps(stop - start):
            if rest := self.read(stop - far, stop - near).rstrip(b"\0"):
                return stop - far + len(rest)
        return start

    def _read_some(self, offset: int, size: int) -> bytes:
        if self._positional:
            return os.pread(self._file.fileno(), size, offset)
        with self._lock:
            self._file.seek(offset)
            data: bytes = self._file.read(size)
            return data

    def _spool(self, already_read: bytes) -> None:
        """Copy a pipe aside: a key's last version, and the index, come at the end."""
        import shutil
        import tempfile

        copy = tempfile.SpooledTemporaryFile(1 << 22)  # noqa: SIM115
        try:
            copy.write(already_read + take_unread(self._file))
            shutil.copyfileobj(self._file, copy)
        finally:
            self.close()
            self._file, self._owned = copy, True
        copy.seek(len(already_read))


class locating:
    """Give an error from a frame's content the frame's place in the file."""

    def __init__(self, offset: int) -> None:
        self._offset = offset

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, ExportError):  # The file holds what no writer accepts.
            raise error.recast(FormatError).at(offset=self._offset) from None
        if isinstance(error, GraphExportError):
            error.at(offset=self._offset)


def check_count(count: int, size: int, limits: Limits) -> None:
    """Refuse a count of items that a frame of `size` bytes could not back."""
    if count > limits.expansion * size:
        reason = f"{count:,} items in {size:,} bytes pass Limits.expansion"
        raise LimitError(reason, limits=("expansion",))


def checked_handle(file: Any) -> Any:
    if isinstance(file, io.TextIOBase) or not hasattr(file, "read"):
        raise TypeError(f"expected a path or a binary file, not {type(file).__name__}")
    return file


def _steps(length: int) -> Iterator[tuple[int, int]]:
    """Growing ranges that cover `length`, so that a search costs what it passes over."""
    near, step = 0, 512
    while near < length:
        yield near, min(near + step, length)
        near += step
        step = min(step * 4, _LARGEST_STEP)
