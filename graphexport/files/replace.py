"""Replace a file so that a failure, or a kill, leaves the old one whole."""

import io
import os
import stat
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO

from graphexport.files.locks import open_locked, release


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` when the block ends without error.

    A symbolic link is followed, and the old file's permissions carry over. A pipe or a device
    has nothing to keep, and is written directly.
    """
    if is_stream(path):
        with open(path, "ab") as stream:
            yield stream
        return
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    draft = os.path.join(folder, f".{name[:50]}.{zlib.crc32(os.fsencode(name)):08x}.tmp")
    with ExitStack() as stack:
        old = _hold(target, stack)
        try:
            if stale := _hold(draft, stack):  # Left by a kill, or its writer would hold it.
                remove(draft, stale)
            new = create_like(draft, old)
        except OSError as error:
            raise type(error)(error.errno, error.strerror, os.fspath(path)) from None
        stack.callback(release, new)
        try:
            # Its own descriptor, since text and gzip wrappers close what they wrap.
            with open(os.dup(new.fileno()), "wb") as file:
                yield file
            os.fsync(new.fileno())
            move(draft, target, new, old or _hold(target, stack))
        except BaseException:
            with suppress(OSError):
                remove(draft, new)
            raise


def is_stream(path: str | os.PathLike[str]) -> bool:
    """Tell whether `path` names a pipe, a device or an open descriptor, and not a plain file."""
    if os.path.abspath(path).startswith(("/dev/stdout", "/dev/stderr", "/dev/fd/", "/proc/")):
        return True
    try:
        return not stat.S_ISREG(os.stat(path).st_mode)
    except FileNotFoundError:
        return False


def create_like(path: str, old: io.FileIO | None) -> io.FileIO:
    """Create and lock a file that nobody can read who could not read `old`."""
    new = open_locked(path, os.O_CREAT | os.O_EXCL, 0o666 if old is None else 0o600)
    if old is not None and sys.platform != "win32":
        model = os.fstat(old.fileno())
        mode = model.st_mode & 0o777
        with suppress(OSError):
            os.fchown(new.fileno(), model.st_uid, -1)
        try:
            os.fchown(new.fileno(), -1, model.st_gid)
        except OSError:
            mode &= ~0o070 | (mode & 0o007) << 3
        with suppress(OSError):  # Some file systems have no permissions.
            os.fchmod(new.fileno(), mode)
    return new


def move(draft: str, target: str, *open_files: io.FileIO | None) -> None:
    """Rename `draft` over `target`, durably."""
    _close_on_windows(*open_files)
    os.replace(draft, target)
    sync_folder(target)


def remove(path: str, open_file: io.FileIO) -> None:
    _close_on_windows(open_file)
    os.unlink(path)


def sync_folder(path: str) -> None:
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


def _hold(path: str, stack: ExitStack) -> io.FileIO | None:
    try:
        file = open_locked(path, 0)
    except FileNotFoundError:
        return None
    stack.callback(release, file)
    return file
