"""Where an exporter's bytes go: buffering, text encoding, and care for what was there."""

import codecs
import errno
import os
import re
import sys
from contextlib import ExitStack, suppress
from typing import IO, Any

from graphexport.errors import OptionError, StoreError
from graphexport.files.access import Status
from graphexport.files.compression import compressing, compression_of
from graphexport.files.replace import Change, Extension, Replacement, is_stream, open_stream
from graphexport.files.streams import write_through
from graphexport.files.urls import local_path
from graphexport.formats.base.registry import Location, handle_of, path_of

# Control characters but tab and line ends, and the direction controls, in UTF-8.
_TERMINAL_CONTROL = (
    rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)|\xc2[\x80-\x9f]"
    rb"|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]"
)


class Output:
    """Takes UTF-8 where `encoding` is given, and bytes of a binary format where it is None.

    A path is extended if `in_place`, and else replaced when `resources` close.
    """

    def __init__(
        self,
        target: Location,
        resources: ExitStack,
        encoding: str | None,
        in_place: bool,
        level: int | None,
        source: Status | None,
    ) -> None:
        self.continues = False
        """Whether the output lands behind earlier content."""
        self.change: Change | None = None
        """None for a handle, a pipe or a device."""
        self._has_failed = False
        path = path_of(target)
        self._compression = compression_of(path)
        if path is None:
            self.file = handle_of(target, sys.stdout)
            self.continues = _follows_content(self.file, is_stdout=target == "-")
        elif is_stream(local_path(path)):
            self.file = resources.enter_context(open_stream(path))
        else:
            change = Extension(path, source) if in_place else Replacement(path, source)
            self.change = resources.enter_context(change)
            self.file = resources.enter_context(change.open())
            self.continues = change.origin > 0
        if self._compression:
            self.file = resources.enter_context(compressing(self.file, self._compression, level))
        self._is_terminal = hasattr(self.file, "isatty") and self.file.isatty()
        if self._is_terminal and encoding is None:
            raise OptionError("this format is binary; send it to a file or pipe, not a terminal")
        self._encoder: Any = None
        if encoding not in (None, "utf-8"):
            self._encoder = codecs.getincrementalencoder(str(encoding))()
            if self.continues:
                self._encoder.encode("")  # Leaves out the byte order mark.

    def write(self, data: bytes) -> None:
        """Hand `data` to the operating system. After a failure, nothing more may follow."""
        if self._has_failed:
            raise StoreError(errno.EIO, "an earlier write failed, so this export cannot go on")
        if self._is_terminal:
            data = re.sub(_TERMINAL_CONTROL, lambda c: b"\\u%04x" % ord(c[0].decode()), data)
        if self._encoder:
            data = self._encoder.encode(data.decode())
        try:
            write_through(self.file, data)
        except OSError:
            self._has_failed = True
            raise

    def keep(self) -> None:
        """Have what was written in place so far outlast a later failure."""
        if isinstance(self.change, Extension) and not self._compression:
            self.change.origin = self.file.tell()


def _follows_content(file: IO[bytes], is_stdout: bool) -> bool:
    with suppress(OSError, AttributeError):
        if file.tell() > 0:
            return not is_stdout  # There, it is a script's own output so far.
        # A shell's `>>` leaves the position at 0 until the first write.
        return os.fstat(file.fileno()).st_size > 0
    return False
