"""The compression that a suffix names: .gz, .bz2, .xz or .zst."""

import os
import sys
from collections.abc import Iterator
from importlib import import_module
from typing import IO, Any

from graphexport.errors import FormatError, LimitError
from graphexport.files.streams import CHUNK_SIZE, as_stream, chunks
from graphexport.limits import Limits

_MODULES = {
    "gz": "gzip",
    "bz2": "bz2",
    "xz": "lzma",
    "zst": "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd",
}


def split_name(path: str) -> tuple[str, str, str]:
    """Split `a.CSV.gz` into `a`, `csv` and `gz`; a part that is missing is empty."""
    stem, extension = os.path.splitext(path)
    compression = extension[1:].lower()
    if compression not in _MODULES:
        return stem, compression, ""
    stem, extension = os.path.splitext(stem)
    return stem, extension[1:].lower(), compression


def compression_of(path: str | None) -> str:
    return split_name(path or "")[2]


def allowed_bytes(stored: int, limits: Limits) -> int:
    """What `stored` bytes of input may grow to, by decompression or by writing sharing out."""
    return limits.expansion * max(8 * stored, 1 << 20)


def compressing(file: IO[bytes], compression: str, level: int | None) -> Any:
    """A stream that writes to `file`, and leaves that open."""
    module = import_module(_MODULES[compression])
    if compression == "zst":
        names = module.CompressionParameter
        options = {names.compression_level: level or 3, names.checksum_flag: 1}
        stream = module.open(file, "wb", options=options)
        stream.write(b"")  # Starts a frame, without which an empty file would be invalid.
        return stream
    level = min(level or 6, 9)
    if compression == "gz":  # Without a name or time, so that equal input gives equal bytes.
        return module.GzipFile("", "wb", level, file, mtime=0)
    return module.open(file, "wb", **{"preset" if compression == "xz" else "compresslevel": level})


def decompressed(file: IO[bytes], compression: str, name: str, limits: Limits) -> Iterator[bytes]:
    """The contents of all streams in `file`. Anything else in it is an error."""
    stored = decoded = 0

    def counted() -> Iterator[bytes]:
        nonlocal stored
        for chunk in chunks(file):
            stored += len(chunk)
            yield chunk

    try:
        for chunk in _contents(as_stream(counted()), compression):
            decoded += len(chunk)
            if decoded > allowed_bytes(stored, limits):
                reason = f"it unpacks to over {decoded:,} bytes (limits.expansion)"
                raise LimitError(reason, file=name, limits=("expansion",))
            yield chunk
    except Exception as error:  # Each library has errors of its own, which share no base.
        if isinstance(error, LimitError | MemoryError) or getattr(error, "errno", None):
            raise
        raise FormatError(f"damaged, cut short or not .{compression}: {error}", file=name) from None


def _contents(file: Any, compression: str) -> Iterator[bytes]:
    module = import_module(_MODULES[compression])
    if compression in ("gz", "zst"):
        with module.open(file) as stream:
            yield from iter(lambda: stream.read(CHUNK_SIZE), b"")
        return
    # The readers of bz2 and lzma take a damaged stream after the first for the end of the file.
    data = b""
    while True:
        is_xz = compression == "xz"
        stream = module.LZMADecompressor(module.FORMAT_XZ) if is_xz else module.BZ2Decompressor()
        while not stream.eof:
            if stream.needs_input and not (data := data or file.read(1 << 13)):
                raise EOFError("it ends inside a stream")
            yield stream.decompress(data, CHUNK_SIZE)
            data = b""
        data = stream.unused_data or file.read(1 << 13)
        if is_xz:
            data = _after_padding(data, file)
        if not data:
            return


def _after_padding(data: bytes, file: IO[bytes]) -> bytes:
    """Skip the zeros that xz allows after a stream."""
    zeros = 0
    while data.startswith(b"\0"):
        rest = data.lstrip(b"\0")
        zeros += len(data) - len(rest)
        data = rest or file.read(1 << 13)
    if zeros % 4:
        raise ValueError("the padding after a stream is no multiple of four bytes")
    return data
