"""Where an exporter's bytes go: buffering, text encoding, and care for what was there."""

import codecs
import os
import re
import sys
from contextlib import ExitStack, suppress
from typing import IO, Any, cast

from graphexport.errors import OptionError
from graphexport.formats.base import files
from graphexport.formats.base.registry import Location, path_of

# Control characters but tab and line ends, and the direction controls, in UTF-8.
_TERMINAL_CONTROL = (
    rb"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]|\r(?!\n)|\xc2[\x80-\x9f]"
    rb"|\xe2\x80[\xa8-\xae]|\xe2\x81[\xa6-\xa9]"
)


class Output:
    """Takes UTF-8 where `encoding` is given, and bytes of a binary format where it is None."""

    def __init__(
        self,
        target: Location,
        resources: ExitStack,
        encoding: str | None,
        in_place: bool,
        level: int | None,
    ) -> None:
        path = path_of(target)
        self.continues = files.has_content(path) and in_place
        """Whether the output lands behind earlier content."""
        if path is None:
            self.file = sys.stdout.buffer if target == "-" else cast(IO[bytes], target)
            self.continues = _follows_content(self.file, is_stdout=target == "-")
        else:
            self.file = resources.enter_context(files.writing(path, in_place, level))
        self._is_terminal = hasattr(self.file, "isatty") and self.file.isatty()
        if self._is_terminal and encoding is None:
            raise OptionError("this format is binary; send it to a file or pipe, not a terminal")
        self._encoder: Any = None
        if encoding not in (None, "utf-8"):
            self._encoder = codecs.getincrementalencoder(str(encoding))()
            if self.continues:
                self._encoder.encode("")  # Leaves out the byte order mark.

    def write(self, data: bytes) -> None:
        if self._is_terminal:
            data = re.sub(_TERMINAL_CONTROL, lambda c: b"\\u%04x" % ord(c[0].decode()), data)
        if self._encoder:
            data = self._encoder.encode(data.decode())
        self.file.write(data)

    def flush(self) -> None:
        if hasattr(self.file, "flush"):
            self.file.flush()


def _follows_content(file: IO[bytes], is_stdout: bool) -> bool:
    with suppress(OSError, AttributeError):
        if file.tell() > 0:
            return not is_stdout  # There, it is a script's own output so far.
        # A shell's `>>` leaves the position at 0 until the first write.
        return os.fstat(file.fileno()).st_size > 0
    return False
