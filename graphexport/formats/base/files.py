"""Open paths, pipes and streams, with the compression that a suffix names."""

import codecs
import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from importlib import import_module
from typing import IO, Any

from graphexport.errors import FormatError, LimitError, OptionError
from graphexport.files.locks import open_locked, release
from graphexport.files.replace import is_stream, replacing
from graphexport.formats.base.registry import split_name
from graphexport.limits import Limits

CHUNK_SIZE = 1 << 18
_MODULES = {"gz": "gzip", "bz2": "bz2", "xz": "lzma"}


def allowed_bytes(stored: int, limits: Limits) -> int:
    """What `stored` bytes of input may grow to, by decompression or by writing sharing out."""
    return limits.expansion * max(8 * stored, 1 << 20)


def codec_name(encoding: str | None) -> str:
    try:
        "".encode(encoding or "utf-8")
        return codecs.lookup(encoding or "utf-8").name
    except LookupError:
        raise OptionError(f"{encoding!r} is not the name of a text encoding") from None


def has_content(path: str | None) -> bool:
    return path is not None and os.path.isfile(path) and os.path.getsize(path) > 0


@contextmanager
def writing(path: str, in_place: bool = False, level: int | None = None) -> Iterator[IO[bytes]]:
    """Write `path` anew, or add to its end `in_place`. After an error it is as it was before."""
    with ExitStack() as stack:
        opened = _extending(path) if in_place and not is_stream(path) else replacing(path)
        file: IO[bytes] = stack.enter_context(opened)
        if compression := split_name(path)[2]:
            file = stack.enter_context(_compressing(file, compression, level))
        yield file


@contextmanager
def _extending(path: str) -> Iterator[IO[bytes]]:
    existed = os.path.lexists(path)
    locked = open_locked(path, os.O_CREAT)
    try:
        size = locked.seek(0, os.SEEK_END)
        try:
            with open(os.dup(locked.fileno()), "ab") as file:
                yield file
            os.fsync(locked.fileno())
        except BaseException:
            locked.truncate(size)
            if not existed:
                os.unlink(path)
            raise
    finally:
        release(locked)


def _compressing(file: IO[bytes], compression: str, level: int | None) -> Any:
    if compression == "zst":
        import zstandard

        compressor = zstandard.ZstdCompressor(level or 3, write_checksum=True)
        return compressor.stream_writer(file, closefd=False)
    module = import_module(_MODULES[compression])
    level = min(level or 6, 9)
    if compression == "gz":  # Without a name or time, so that equal input gives equal bytes.
        return module.GzipFile("", "wb", level, file, mtime=0)
    return module.open(file, "wb", **{"preset" if compression == "xz" else "compresslevel": level})


class Pieces(io.RawIOBase):
    """A stream over an iterator of bytes."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces = filter(None, pieces)
        self._piece = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        self._piece = self._piece or memoryview(next(self._pieces, b""))
        size = min(len(buffer), len(self._piece))
        buffer[:size], self._piece = self._piece[:size], self._piece[size:]
        return size


def chunks(file: IO[bytes]) -> Iterator[bytes]:
    """The bytes of `file`, each piece as soon as a pipe has it."""
    read: Callable[[int], bytes] = getattr(file, "read1", file.read)
    return iter(lambda: read(CHUNK_SIZE), b"")


def decompressed(file: IO[bytes], compression: str, name: str, limits: Limits) -> Iterator[bytes]:
    stored = decoded = 0

    def counted() -> Iterator[bytes]:
        nonlocal stored
        for chunk in chunks(file):
            stored += len(chunk)
            yield chunk

    try:
        for piece in _decompressing(io.BufferedReader(Pieces(counted())), compression):
            decoded += len(piece)
            if decoded > allowed_bytes(stored, limits):
                break
            yield piece
        else:
            return
    except Exception as error:  # Each library has errors of its own, which share no base.
        if isinstance(error, MemoryError) or getattr(error, "errno", None):
            raise
        raise FormatError(f"{name}: damaged, cut short or not .{compression}: {error}") from None
    raise LimitError(
        f"{name}: it unpacks to over {decoded:,} bytes (limits.expansion)", limits=("expansion",)
    )


def _decompressing(file: IO[bytes], compression: str) -> Iterator[bytes]:
    if compression != "zst":
        with import_module(_MODULES[compression]).open(file) as stream:
            yield from iter(lambda: stream.read(CHUNK_SIZE), b"")
        return
    import zstandard

    # Its stream reader takes a file that is cut short for a whole one, so follow the frames.
    # A step's output is unbounded, so its input is small.
    frame = None
    for data in iter(lambda: file.read(4096), b""):
        while data:
            frame = frame or zstandard.ZstdDecompressor().decompressobj()
            yield frame.decompress(data)
            data, frame = (frame.unused_data, None) if frame.eof else (b"", frame)
    if frame:
        raise EOFError("it ends inside a frame")


def as_utf8(file: IO[bytes], encoding: str, name: str) -> Iterator[bytes]:
    line = 1
    try:
        for text in codecs.iterdecode(chunks(file), encoding):
            line += text.count("\n")
            yield text.encode()
    except UnicodeError as error:
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].count(b"\n")
        raise FormatError(f"{name}: line {line}: this is not {encoding}") from None
