"""zstd, with its contexts reused and its output bounded."""

from functools import cache, partial
from importlib import import_module
from itertools import takewhile
from typing import Any

from graphexport.errors import FormatError, LimitError

MAX_LEVEL = 19

# A large body looks further back than its level would: pages of one site repeat at long range.
_WINDOW_LOG = 23
_HASH_LOG = 18

# A context serves one call at a time, so each is taken from its pool while in use.
_compressors: list[Any] = []
_decompressors: list[Any] = []
_DEFAULT_LEVEL = 3
_POOLED_SIZE = 1 << 20


def check_level(level: int) -> None:
    if type(level) is not int or not 0 <= level <= MAX_LEVEL:
        raise ValueError(f"level must be an integer from 0 to {MAX_LEVEL}, not {level!r}")


def compress(data: Any, level: int) -> bytes:
    compressor = _compressor(level, len(data), False)
    packed: bytes = compressor.compress(data)
    _put_back(compressor, level, len(data))
    return packed


def compress_pieces(pieces: list[Any], size: int, level: int) -> bytes:
    """One frame of `size` bytes. A None among the pieces starts new entropy tables."""
    flush_block = _zstandard().COMPRESSOBJ_FLUSH_BLOCK
    threaded = level <= _DEFAULT_LEVEL and size > _POOLED_SIZE and _is_one_stretch(pieces, size)
    if threaded:
        pieces = [piece for piece in pieces if piece is not None]  # A flush would stall both.
    compressor = _compressor(level, size, threaded)
    stream = compressor.compressobj(size=size)
    chunks = [
        stream.flush(flush_block) if piece is None else stream.compress(piece) for piece in pieces
    ]
    chunks.append(stream.flush())
    _put_back(compressor, level, size)
    del stream, compressor
    return b"".join(chunks)


def decompress(data: Any, max_size: int) -> bytes:
    """The content of exactly one frame, which must state its size."""
    zstandard = _zstandard()
    decompressor = _take(_decompressors) or zstandard.ZstdDecompressor()
    try:
        size = zstandard.frame_content_size(data)
        if size < 0:
            raise FormatError("compressed data does not state its size")
        if size > max_size:
            raise LimitError(
                f"{len(data)} compressed bytes would expand to {size}, past the limit of "
                f"{max_size} (see Limits.decoded_bytes and Limits.expansion)"
            )
        content: bytes = decompressor.decompress(data, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise FormatError(f"compressed data is damaged: {error}") from None
    _decompressors.append(decompressor)
    return content


@cache
def _zstandard() -> Any:
    """Loaded on first use: it is a seventh of the time that importing the package would take."""
    return import_module("zstandard")


def _take(pool: list[Any]) -> Any:
    try:
        return pool.pop()
    except IndexError:
        return None


def _is_one_stretch(pieces: list[Any], size: int) -> bool:
    """Whether the last stretch, which holds the long text, is nearly all of the body."""
    last = takewhile(lambda piece: piece is not None, reversed(pieces))
    return 5 * sum(map(len, last)) > 4 * size


def _compressor(level: int, size: int, threaded: bool) -> Any:
    if size <= _POOLED_SIZE:
        pooled = _take(_compressors) if level == _DEFAULT_LEVEL else None
        return pooled or _zstandard().ZstdCompressor(level=level)
    zstandard = _zstandard()
    for_level = partial(zstandard.ZstdCompressionParameters.from_level, level, source_size=size)
    options = {"window_log": _WINDOW_LOG, "hash_log": max(for_level().hash_log, _HASH_LOG)}
    if threaded:
        # Always two, whatever the machine has, so that the bytes are the same everywhere.
        options |= {"threads": 2, "job_size": min(size // 2 + 1, 4 << 20), "overlap_log": 5}
    return zstandard.ZstdCompressor(compression_params=for_level(**options))


def _put_back(compressor: Any, level: int, size: int) -> None:
    if level == _DEFAULT_LEVEL and size <= _POOLED_SIZE:
        _compressors.append(compressor)
