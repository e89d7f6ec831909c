"""Read and write handles of any kind: files, pipes, and objects that only act like them."""

import errno
import io
from collections.abc import Callable, Iterator
from typing import IO, Any

CHUNK_SIZE = 1 << 18


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The bytes of `file`, each chunk as soon as a pipe has it."""
    read: Callable[[int], bytes] = getattr(file, "read1", file.read)
    return iter(lambda: read(CHUNK_SIZE), b"")


def as_stream(chunks: Iterator[bytes]) -> IO[bytes]:
    return io.BufferedReader(_ChunkReader(chunks), CHUNK_SIZE)


def write_through(file: Any, data: bytes) -> None:
    """Write all of `data` and leave none in a buffer, which a forked child would flush again."""
    if not isinstance(file, io.RawIOBase):
        file.write(data)
        if hasattr(file, "flush"):
            file.flush()
        return
    rest = memoryview(data)
    while rest:
        count = file.write(rest)
        if not count:
            raise BlockingIOError(errno.EAGAIN, "the file takes no more bytes")
        rest = rest[count:]


class _ChunkReader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = filter(None, chunks)
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        size = min(len(buffer), len(self._rest))
        buffer[:size], self._rest = self._rest[:size], self._rest[size:]
        return size
