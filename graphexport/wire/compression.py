"""Compress and decompress with zstd, reusing its contexts and bounding its output."""

from functools import cache
from importlib import import_module
from itertools import takewhile
from typing import Any

from graphexport.errors import FormatError, LimitError

MAX_LEVEL = 19
_DEFAULT_LEVEL = 3
_SMALL_BONUS = 3
"""Levels to add for a change against a prefix. It is small, and gains about a tenth."""

# A large body gets a wider window than its level has, because pages of one site repeat far apart.
_LARGE = 1 << 20
_WINDOW_LOG = 23
_HASH_LOG = 18

# The values of a column find their matches nearby, so tables that fit the cache lose little.
_COLUMN_TABLES = {"hash_log": 15, "chain_log": 15}

# A context serves one call at a time, so each is taken from its pool while in use.
_for_columns: list[Any] = []
_for_text: list[Any] = []
_decompressors: list[Any] = []


def check_level(level: int) -> None:
    if type(level) is not int or not 0 <= level <= MAX_LEVEL:
        raise ValueError(f"level must be an integer from 0 to {MAX_LEVEL}, not {level!r}")


def compress(data: Any, level: int) -> bytes:
    pool = _pool(level, len(data), True)
    compressor = _take(pool) or _compressor(level, len(data), True)
    packed: bytes = compressor.compress(data)
    pool.append(compressor)
    return packed


def compress_pieces(pieces: list[Any], size: int, level: int) -> bytes:
    """Compress `size` bytes into one frame. A None among the pieces starts new entropy tables."""
    last = takewhile(lambda piece: piece is not None, reversed(pieces))
    is_text = 2 * (long_text := sum(map(len, last))) > size
    threaded = level <= _DEFAULT_LEVEL and size > _LARGE and 5 * long_text > 4 * size
    if threaded:
        pieces = [piece for piece in pieces if piece is not None]  # A flush stalls the threads.
    pool = _pool(level, size, is_text)
    compressor = _take(pool) or _compressor(level, size, is_text, threaded)
    stream, flush_block = compressor.compressobj(size=size), _zstandard().COMPRESSOBJ_FLUSH_BLOCK
    chunks = [
        stream.flush(flush_block) if piece is None else stream.compress(piece) for piece in pieces
    ]
    chunks.append(stream.flush())
    pool.append(compressor)
    del stream, compressor, pool  # Free an unpooled context before the chunks are joined.
    return b"".join(chunks)


def decompress(data: Any, max_size: int) -> bytes:
    """Return the content of exactly one frame, which must state its size."""
    decompressor = _take(_decompressors) or _zstandard().ZstdDecompressor()
    content = _decompress(decompressor, data, max_size)
    _decompressors.append(decompressor)
    return content


def _decompress(decompressor: Any, data: Any, max_size: int) -> bytes:
    zstandard = _zstandard()
    try:
        size = zstandard.frame_content_size(data)
        if size < 0:
            raise FormatError("compressed data does not state its size")
        if size > max_size:
            raise LimitError(
                f"{len(data)} compressed bytes would expand to {size}, past the limit of "
                f"{max_size} (see Limits.decoded_bytes and Limits.expansion)",
                limits=("decoded_bytes", "expansion"),
            )
        content: bytes = decompressor.decompress(data, allow_extra_data=False)
    except zstandard.ZstdError as error:
        raise FormatError(f"compressed data is damaged: {error}") from None
    return content


def compress_after(prefix: bytes, data: bytes, level: int) -> bytes:
    """One frame, without its magic number, that may refer back into `prefix`."""
    zstandard = _zstandard()
    parameters = zstandard.ZstdCompressionParameters.from_level(
        level + _SMALL_BONUS if level <= _DEFAULT_LEVEL else level,
        source_size=len(data),
        dict_size=len(prefix),
        format=zstandard.FORMAT_ZSTD1_MAGICLESS,
    )
    compressor = zstandard.ZstdCompressor(dict_data=_raw(prefix), compression_params=parameters)
    return bytes(compressor.compress(data))


def decompress_after(prefix: bytes, data: bytes, max_size: int) -> bytes:
    """Undo `compress_after`."""
    zstandard = _zstandard()
    frame = zstandard.FRAME_HEADER + data
    return _decompress(zstandard.ZstdDecompressor(dict_data=_raw(prefix)), frame, max_size)


def _raw(prefix: bytes) -> Any:
    zstandard = _zstandard()
    return zstandard.ZstdCompressionDict(prefix, dict_type=zstandard.DICT_TYPE_RAWCONTENT)


@cache
def _zstandard() -> Any:
    """Import it on first use, because it would be a seventh of the package's import time."""
    return import_module("zstandard")


def _pool(level: int, size: int, is_text: bool) -> list[Any]:
    """Only contexts with the default settings are reused. Any other gets a throwaway pool."""
    if level != _DEFAULT_LEVEL or size > _LARGE:
        return []
    return _for_text if is_text else _for_columns


def _take(pool: list[Any]) -> Any:
    try:
        return pool.pop()
    except IndexError:
        return None


def _compressor(level: int, size: int, is_text: bool, threaded: bool = False) -> Any:
    zstandard = _zstandard()
    for_level = zstandard.ZstdCompressionParameters.from_level
    if size > _LARGE:
        hash_log = max(for_level(level, source_size=size).hash_log, _HASH_LOG)
        options = {"source_size": size, "window_log": _WINDOW_LOG, "hash_log": hash_log}
    elif level == _DEFAULT_LEVEL and not is_text:
        options = _COLUMN_TABLES
    else:
        return zstandard.ZstdCompressor(level=level)
    if threaded:
        # Always two, whatever the machine has, so that the bytes are the same everywhere.
        options |= {"threads": 2, "job_size": min(size // 2 + 1, 4 << 20), "overlap_log": 5}
    return zstandard.ZstdCompressor(compression_params=for_level(level, **options))
