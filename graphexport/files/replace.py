"""Change a file under its lock, so that a failure or a kill leaves the old contents whole."""

import errno
import io
import os
import stat
import sys
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import BinaryIO, Self

from graphexport.errors import StoreError
from graphexport.files.access import Status, copy_access, new_mode
from graphexport.files.forks import withhold_from_children
from graphexport.files.locks import open_locked, release
from graphexport.files.urls import AnyPath, local_path


class Change:
    """A locked `file` at `path`, whose new contents can be discarded until they are committed.

    As a context manager it commits, or after an error discards. `source` is the status of the file
    that the contents come from: a new file is no more readable than that.
    """

    path: str
    file: io.FileIO

    def __init__(self) -> None:
        self.origin = 0
        """How many of the file's bytes `discard` leaves."""
        self._is_new = True
        self._pid = os.getpid()

    def open(self) -> BinaryIO:
        """A buffered stream to the file, which can be closed without giving up the lock."""
        stream = open(os.dup(self.file.fileno()), "wb")  # noqa: SIM115
        withhold_from_children(stream)
        return stream

    def sync(self) -> None:
        self._check_owner()
        os.fsync(self.file.fileno())

    def commit(self) -> None:
        """Make the contents, which `sync` has put on the disk, the file's own."""
        self._check_owner()

    def discard(self) -> None:
        if self._pid != os.getpid():
            return
        if self._is_new and not self.origin:
            _remove(self.path, self.file)
        else:
            self.file.truncate(self.origin)

    def close(self) -> None:
        release(self.file)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, *details: object) -> None:
        is_done = False
        try:
            if kind is None:
                if not self.file.closed:
                    self.sync()
                self.commit()
                is_done = True
        finally:
            if not is_done:
                with suppress(OSError):  # The error in flight is the one to report.
                    self.discard()
            self.close()

    def _check_owner(self) -> None:
        if self._pid != os.getpid():
            raise StoreError(errno.EPERM, "the parent process is writing this file", self.path)


class Extension(Change):
    """Adds to the end of a file, which is created if it is missing."""

    def __init__(self, path: str, source: Status | None = None, must_create: bool = False) -> None:
        super().__init__()
        self.path = os.path.realpath(local_path(path))
        self._is_new = not os.path.exists(path)
        flags = os.O_CREAT | (os.O_EXCL if must_create else 0)
        self.file = open_locked(path, flags, new_mode(path, source))
        self.origin = self.file.seek(0, os.SEEK_END)
        if self._is_new:
            _sync_folder(self.path)


class Replacement(Change):
    """Writes a draft beside a file, and renames it over that.

    A symbolic link is followed, and the old file's permissions carry over. The draft is hidden,
    unless `draft` names it. One that a kill has left is removed, unless `check_stale` raises.
    """

    def __init__(
        self,
        path: str,
        source: Status | None = None,
        draft: str | None = None,
        check_stale: Callable[[io.FileIO], None] = lambda file: None,
    ) -> None:
        super().__init__()
        self._target = os.path.realpath(local_path(path))
        folder, name = os.path.split(self._target)
        hidden = f".{name[:50]}.{zlib.crc32(os.fsencode(name)):08x}.tmp"
        self.path = draft or os.path.join(folder, hidden)
        self._old = _open_if_present(self._target)
        try:
            self._create_draft(source, check_stale)
        except BaseException as error:
            release(self._old)
            if isinstance(error, OSError) and not draft:
                error.filename = path
            raise
        if draft:  # It is meant to be found after a power cut.
            _sync_folder(draft)

    def commit(self) -> None:
        super().commit()
        self._old = self._old or _open_if_present(self._target)
        _close_on_windows(self.file, self._old)
        os.replace(self.path, self._target)
        _sync_folder(self._target)

    def close(self) -> None:
        """Give up the locks. A draft that is synced can still be committed or discarded."""
        old, self._old = self._old, None
        release(self.file)
        release(old)

    def _create_draft(self, source: Status | None, check: Callable[[io.FileIO], None]) -> None:
        if stale := _open_if_present(self.path):  # A live writer would hold its lock.
            with stale:
                check(stale)
                _remove(self.path, stale)
        mode = 0o600 if self._old else new_mode(self.path, source)
        self.file = open_locked(self.path, os.O_CREAT | os.O_EXCL, mode)
        if self._old:
            copy_access(self.file.fileno(), os.fstat(self._old.fileno()), source)


@contextmanager
def replacing(path: AnyPath, source: Status | None = None) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` when the block ends without error.

    A pipe or a device has nothing to keep, and is written directly.
    """
    path = local_path(path)
    if is_stream(path):
        with open_stream(path) as stream:
            yield stream
    else:
        with Replacement(path, source) as change, change.open() as file:
            yield file


@contextmanager
def creating(path: str, source: Status | None) -> Iterator[None]:
    """Make sure of a file that other code will open. After an error, remove it if it is unused."""
    is_new = not os.path.exists(local_path(path))
    if is_new:
        os.close(os.open(path, os.O_CREAT, new_mode(path, source)))
    try:
        yield
    except BaseException:
        with suppress(OSError):
            if is_new and not os.path.getsize(path):
                os.unlink(os.path.realpath(path))
        raise


def has_content(path: str | None) -> bool:
    return path is not None and os.path.isfile(path) and os.path.getsize(path) > 0


def is_stream(path: str) -> bool:
    """Tell whether `path` names a pipe, a device or an open descriptor, and not a plain file."""
    if os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")):
        return True
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        return False


def open_stream(path: str) -> BinaryIO:
    stream = open(path, "ab")  # noqa: SIM115
    withhold_from_children(stream)
    return stream


def _open_if_present(path: str) -> io.FileIO | None:
    try:
        return open_locked(path, 0)
    except FileNotFoundError:
        return None


def _remove(path: str, open_file: io.FileIO) -> None:
    _close_on_windows(open_file)
    os.unlink(path)


def _sync_folder(path: str) -> None:
    """Make a file's name survive a power cut, on systems that can."""
    with suppress(OSError):
        descriptor = os.open(os.path.dirname(path), os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _close_on_windows(*files: io.FileIO | None) -> None:
    """Windows neither renames nor removes a file that is open. Elsewhere the lock must last."""
    if sys.platform == "win32":
        for file in filter(None, files):
            file.close()
