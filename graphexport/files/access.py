"""Who may read a new file: nobody who could not read the files that it comes from."""

import os
import stat
import sys
from contextlib import suppress
from typing import Any

Status = os.stat_result

_OWNER, _GROUP, _ANYONE = 0o700, 0o770, 0o777


def status_of(file: Any) -> Status | None:
    """The status of the regular file behind a path or a handle, if there is one."""
    try:
        status = os.stat(file if isinstance(file, str | os.PathLike) else file.fileno())
    except (OSError, AttributeError, ValueError):
        return None
    return status if stat.S_ISREG(status.st_mode) else None


def is_private(source: Status | None) -> bool:
    return source is not None and source.st_mode & 0o044 != 0o044


def new_mode(path: str, source: Status | None) -> int:
    """The mode with which to create `path`, for the contents of `source`."""
    if not is_private(source):
        return 0o666
    # A new file gets the group of its folder or of the process, depending on the system.
    folder = os.stat(os.path.dirname(os.path.realpath(path)))
    is_sure = folder.st_mode & stat.S_ISGID or folder.st_gid == os.getegid()
    return 0o666 & _widest_mode(source, folder.st_gid if is_sure else None)


def copy_access(descriptor: int, old: Status, source: Status | None) -> None:
    """Give a file the owner and permissions of `old`, less those that `source` does not grant."""
    if sys.platform == "win32":
        return
    mode = old.st_mode & _widest_mode(source, old.st_gid)
    with suppress(OSError):
        os.fchown(descriptor, old.st_uid, -1)
    try:
        os.fchown(descriptor, -1, old.st_gid)
    except OSError:
        mode &= ~0o070 | (mode & 0o007) << 3
    with suppress(OSError):  # Some file systems have no permissions.
        os.fchmod(descriptor, mode)


def _widest_mode(source: Status | None, group: int | None) -> int:
    if source is None or not is_private(source):
        return _ANYONE
    return _GROUP if source.st_mode & stat.S_IRGRP and source.st_gid == group else _OWNER
