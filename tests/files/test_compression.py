import bz2
import gzip
import io
import lzma

import pytest
import zstandard

from graphexport import FormatError, Limits
from graphexport.files.compression import compressing, decompressed

PACKERS = {
    "gz": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zst": zstandard.ZstdCompressor(write_checksum=True).compress,
}
FIRST, SECOND = b"first\n" * 50, b"second\n" * 50
each_kind = pytest.mark.parametrize("kind", PACKERS)


def unpack(data, kind):
    return b"".join(decompressed(io.BytesIO(data), kind, "a", Limits()))


@each_kind
def test_damage_in_a_second_stream_never_shortens_the_result(kind):
    first, second = map(PACKERS[kind], (FIRST, SECOND))
    refused = 0
    for bit in range(8 * len(second)):
        damaged = bytearray(second)
        damaged[bit // 8] ^= 1 << bit % 8
        try:
            assert unpack(first + damaged, kind) == FIRST + SECOND  # A time stamp, say.
        except FormatError:
            refused += 1
    assert refused > 6 * len(second)


@each_kind
def test_a_cut_or_trailing_garbage_is_an_error(kind):
    first, second = map(PACKERS[kind], (FIRST, SECOND))
    for tail in [b"garbage" * 9, b"\n", *(second[:size] for size in range(1, len(second)))]:
        with pytest.raises(FormatError, match=f"^a: damaged, cut short or not .{kind}"):
            unpack(first + tail, kind)


@pytest.mark.parametrize("zeros", [4, 8192, 100_000])
def test_xz_padding(zeros):
    first, second = map(lzma.compress, (FIRST, SECOND))
    assert unpack(first + bytes(zeros) + second + bytes(zeros), "xz") == FIRST + SECOND
    with pytest.raises(FormatError, match="padding"):
        unpack(first + bytes(zeros + 1) + second, "xz")


@each_kind
@pytest.mark.parametrize("data", [b"", bytes(range(256)) * 9000], ids=["empty", "long"])
def test_what_is_written_reads_back(kind, data):
    with compressing(file := io.BytesIO(), kind, None) as stream:
        stream.writelines([data] if data else [])
    assert file.getvalue()
    assert unpack(file.getvalue() * 2, kind) == data * 2
