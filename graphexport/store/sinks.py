"""Where frames go: a file that this process has locked, or a handle that may only write."""

import errno
import io
import os
from contextlib import suppress
from typing import Any

from graphexport.errors import FormatError, StoreError
from graphexport.files.locks import open_locked, release
from graphexport.files.replace import create_like, is_stream, move, remove, sync_folder
from graphexport.store.records import START
from graphexport.store.source import PATH_TYPES, Source, Target

_CANNOT_SYNC = (errno.EINVAL, errno.ENOTSUP, errno.EROFS, errno.EBADF)


class HandleSink:
    """After a failed write nobody knows how much arrived, so nothing more may follow."""

    def __init__(self, file: Any, owned: bool = False) -> None:
        if isinstance(file, io.TextIOBase) or not hasattr(file, "write"):
            raise TypeError(f"expected a path or a binary file, not {type(file).__name__}")
        self.origin = 0
        """Where this run starts."""
        self._file, self._owned = file, owned
        self._position: int | None = 0

    def write(self, frame: bytes, offset: int) -> None:
        if offset != self._position:
            raise StoreError(errno.EIO, "an earlier write failed, so this run cannot go on")
        self._position = None
        if isinstance(self._file, io.RawIOBase):
            write_fully(self._file, frame)
        else:
            self._file.write(frame)
        self._position = offset + len(frame)

    def sync(self) -> None:
        if hasattr(self._file, "flush"):
            self._file.flush()
        try:
            descriptor = self._file.fileno()
        except (AttributeError, OSError):
            return
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in _CANNOT_SYNC:
                raise

    def commit(self) -> None:
        pass

    def discard(self) -> None:
        pass

    def close(self) -> None:
        if self._owned:
            self._file.close()


class FileSink:
    """A failed write is taken back, so it can be tried again."""

    def __init__(self, path: str, mode: str) -> None:
        self.origin = 0
        self._path = self._target = os.path.realpath(path)
        self._is_new = not os.path.exists(path)
        self._lost_pages = False
        self._old: io.FileIO | None = None
        self.file = open_locked(path, os.O_CREAT | (os.O_EXCL if mode == "x" else 0))
        try:
            if mode == "w" and os.fstat(self.file.fileno()).st_size:
                self._path, self._is_new = os.path.abspath(path) + ".partial", True
                if os.path.islink(path):  # A rename cannot leave its file system.
                    self._path = self._target + ".partial"
                _clear_partial(self._path)
                self._old, self.file = self.file, create_like(self._path, self.file)
        except BaseException:
            self.close()
            raise
        if self._is_new:
            sync_folder(self._path)

    def write(self, frame: bytes, offset: int) -> None:
        try:
            if self.file.seek(0, os.SEEK_END) != offset:
                self.file.truncate(self.file.seek(offset))
            write_fully(self.file, frame)
        except OSError as error:
            with suppress(OSError):
                self.file.truncate(offset)
            raise self._failure(error) from None

    def sync(self) -> None:
        try:
            if self._lost_pages:
                raise OSError(errno.EIO, "an earlier flush failed")
            os.fsync(self.file.fileno())
        except OSError as error:
            # The system may drop what it could not write, and report success the next time.
            self._lost_pages = True
            raise self._failure(error) from None

    def commit(self) -> None:
        if self._old:
            move(self._path, self._target, self.file, self._old)

    def discard(self) -> None:
        if self._is_new and not self.origin:
            remove(self._path, self.file)
        else:
            self.file.truncate(self.origin)

    def close(self) -> None:
        for file in filter(None, (self.file, self._old)):
            release(file)

    def _failure(self, error: OSError) -> StoreError:
        cause = f"{error.strerror or error}; the items flushed before are safe"
        return StoreError(error.errno, cause, self._path)


Sink = HandleSink | FileSink


def open_sink(target: Target, mode: str) -> Sink:
    if isinstance(target, PATH_TYPES):
        path = os.fsdecode(target)
        if is_stream(path):
            return HandleSink(io.FileIO(path, "a"), owned=True)
        return FileSink(path, mode)
    sink = HandleSink(target)
    if mode == "a":
        with suppress(AttributeError, OSError, ValueError):
            target.seek(0, os.SEEK_END)
    return sink


def write_fully(file: Any, data: bytes) -> None:
    """Write to a file with no buffer, which may take a part at a time."""
    rest = memoryview(data)
    while rest:
        count = file.write(rest)
        if not count:
            raise BlockingIOError(errno.EAGAIN, "the file takes no more bytes")
        rest = rest[count:]


def _clear_partial(path: str) -> None:
    """Remove what a killed replacement left, if that is no more than the start of a run."""
    try:
        file = open_locked(path, 0)
    except FileNotFoundError:
        return
    with file:
        if not _is_only_a_start(Source(file)):
            raise StoreError(
                errno.EEXIST,
                "an interrupted write left items here; save them with `graphexport recover`, "
                "and then delete this file",
                path,
            )
        remove(path, file)


def _is_only_a_start(source: Source) -> bool:
    try:
        return source.header(0, source.size) == (START, source.size)
    except FormatError:
        return source.size == 0
