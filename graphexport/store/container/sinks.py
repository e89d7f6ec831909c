"""Where frames go: a file that this process has locked, or a handle that may only write."""

import errno
import io
import os
from contextlib import suppress
from typing import Any

from graphexport.errors import FormatError, StoreError
from graphexport.files.replace import Change, Extension, Replacement, is_stream, open_stream
from graphexport.files.streams import write_through
from graphexport.files.urls import local_path
from graphexport.store.container.records import START
from graphexport.store.container.source import PATH_TYPES, Source, Target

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
        write_through(self._file, frame)
        self._position = offset + len(frame)

    def sync(self) -> None:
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
        self._lost_pages = False
        self._change: Change = Extension(path, must_create=mode == "x")
        if mode == "w" and self._change.origin:
            self._change.close()
            # A rename cannot leave its file system, so the draft of a link lies by its target.
            beside = os.path.realpath(path) if os.path.islink(path) else os.path.abspath(path)
            self._change = Replacement(path, draft=f"{beside}.partial", check_stale=_check_partial)
        self.file, self.origin = self._change.file, self._change.origin
        self.file.seek(0)  # An appending run reads the file first.

    def write(self, frame: bytes, offset: int) -> None:
        try:
            if self.file.seek(0, os.SEEK_END) != offset:
                self.file.truncate(self.file.seek(offset))
            write_through(self.file, frame)
        except OSError as error:
            with suppress(OSError):
                self.file.truncate(offset)
            raise self._failure(error) from None

    def sync(self) -> None:
        try:
            if self._lost_pages:
                raise OSError(errno.EIO, "an earlier flush failed")
            self._change.sync()
        except OSError as error:
            # The system may drop what it could not write, and report success the next time.
            self._lost_pages = True
            raise self._failure(error) from None

    def commit(self) -> None:
        self._change.commit()

    def discard(self) -> None:
        self._change.origin = self.origin
        self._change.discard()

    def close(self) -> None:
        self._change.close()

    def _failure(self, error: OSError) -> StoreError:
        cause = f"{error.strerror or error}; the items flushed before are safe"
        return StoreError(error.errno, cause, self._change.path)


Sink = HandleSink | FileSink


def open_sink(target: Target, mode: str) -> Sink:
    if isinstance(target, PATH_TYPES):
        path = local_path(target)
        if is_stream(path):
            return HandleSink(open_stream(path), owned=True)
        return FileSink(path, mode)
    sink = HandleSink(target)
    if mode == "a":
        with suppress(AttributeError, OSError, ValueError):
            target.seek(0, os.SEEK_END)
    return sink


def _check_partial(file: io.FileIO) -> None:
    """What a killed replacement left may go only if it is no more than the start of a run."""
    if not _is_only_a_start(Source(file)):
        raise StoreError(
            errno.EEXIST,
            "an interrupted write left items here; save them with `graphexport recover`, "
            "and then delete this file",
            file.name,
        )


def _is_only_a_start(source: Source) -> bool:
    """A writer of version 1 began with a frame that holds no items."""
    try:
        return source.header(0, source.size) == (START, source.size)
    except FormatError:
        return source.size == 0
