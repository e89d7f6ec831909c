"""One writer for each file. The lock is on the file itself, so a kill leaves none behind."""

import errno
import io
import os
import sys

from graphexport.errors import StoreError
from graphexport.files.forks import no_fork, withhold_from_children


def open_locked(path: str, flags: int, mode: int = 0o666) -> io.FileIO:
    """Open `path` for reading and writing, as its only writer until the file is closed."""

    def opener(name: str, usual: int) -> int:
        return os.open(name, usual | flags, mode)

    while True:
        with no_fork:
            file = io.FileIO(path, "r+", opener=opener)
            withhold_from_children(file)
        try:
            _lock(file.fileno(), path)
            # The last holder may have replaced or removed the file before it let go.
            if os.path.exists(path) and os.path.samestat(os.fstat(file.fileno()), os.stat(path)):
                return file
        except BaseException:
            file.close()
            raise
        file.close()


def release(file: io.FileIO | None) -> None:
    """Close a locked file, and free it even if a child that is just starting has the descriptor."""
    if file is None or file.closed:
        return
    if sys.platform != "win32":
        import fcntl

        fcntl.flock(file, fcntl.LOCK_UN)
    file.close()


def _lock(descriptor: int, path: str) -> None:
    try:
        if sys.platform == "win32":
            import msvcrt

            # Windows keeps readers out of a locked range, so lock one far beyond the data.
            os.lseek(descriptor, 1 << 62, os.SEEK_SET)
            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
            os.lseek(descriptor, 0, os.SEEK_SET)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        raise StoreError(errno.EBUSY, "another writer has this file open", path) from None
