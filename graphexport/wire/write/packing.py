"""Pack a stream of numbers as byte planes, after the transform that leaves zstd the least to do.

The transforms are an offset, differences, a common factor and a table of the distinct values.
All arithmetic on values is modulo 2**64.
"""

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.graphexport.wire.arrays import (
    ByteArray,
    extend,
    release,
    reserve,
    u16_array,
    word_array,
    zeroed,
)
from cython.cimports.graphexport.wire.varints import put_varint
from cython.cimports.graphexport.wire.write.packing import Numbers, Transform
from cython.cimports.libc.math import log2
from cython.cimports.libc.stdint import int32_t, int64_t, uint16_t, uint32_t, uint64_t
from cython.cimports.libc.string import memset

SAMPLE = cython.declare(cython.Py_ssize_t, 512)
MAX_TABLE = cython.declare(cython.Py_ssize_t, 0xFFFF)
MAX_PROBES = cython.declare(cython.int, 64)

# In sixteenths of a bit: n * log2(n), and what a byte value's next occurrence after n saves.
N_LOG_N = cython.declare(int32_t[513])
SAVING = cython.declare(int32_t[512])
for _n in range(1, 513):
    N_LOG_N[_n] = int(16 * _n * log2(_n) + 0.5)
    SAVING[_n - 1] = N_LOG_N[_n] - N_LOG_N[_n - 1] if _n > 1 else -48


@cython.final
@cython.cclass
class NumberPacker:
    def __cinit__(self) -> None:
        self.table = word_array()
        self.indices = u16_array()
        self.slots = u16_array()
        self.count = self.width = 0

    def __dealloc__(self) -> None:
        release(cython.address(self.table))
        release(cython.address(self.indices))
        release(cython.address(self.slots))

    @cython.cfunc
    def pack(
        self, values: Numbers, count: cython.Py_ssize_t, out: cython.pointer[ByteArray]
    ) -> cython.int:
        """Append one stream to `out`. This overwrites `values`."""
        direct: Transform = _best_transform(values, count)
        distinct: cython.Py_ssize_t = 0
        if direct.flags & t.WIDTH_MASK > 1 and count >= 8:
            distinct = _tabulate(self, values, count)
        if distinct:
            table = self.table.items
            indices = self.indices.items
            listed: Transform = _best_transform(table, distinct)
            width: cython.int = 1 if distinct < 256 else 2
            if listed.bits + _index_bits(indices, count, width) + 32 < direct.bits:
                unsplit: cython.bint = width == 2 and _successors_repeat(self, count, distinct)
                _append(out, 1)[0] = t.TABLE | width | t.UNSPLIT * unsplit
                put_varint(out, count)
                _put_stream(table, distinct, listed, out)
                self.count, self.width = count << unsplit, width - unsplit
                return _put_indices(indices, count, width, unsplit, out)
        self.count, self.width = count, direct.flags & t.WIDTH_MASK
        return _put_stream(values, count, direct, out)


@cython.cfunc
def _append(out: cython.pointer[ByteArray], count: cython.Py_ssize_t) -> cython.p_uchar:
    """Add `count` bytes for the caller to fill."""
    start: cython.Py_ssize_t = extend(out, count)
    return out.items + start


@cython.cfunc
def _put_stream(
    values: Numbers, count: cython.Py_ssize_t, how: Transform, out: cython.pointer[ByteArray]
) -> cython.int:
    _append(out, 1)[0] = how.flags
    put_varint(out, count)
    put_varint(out, _zigzag(how.base))
    if how.flags & t.SCALED:
        put_varint(out, how.factor)
    i: cython.Py_ssize_t
    for i in range(count - 1, -1, -1):
        values[i] = _raw(values, i, cython.address(how))
    return _put_planes(values, count, how.flags & t.WIDTH_MASK, out)


@cython.cfunc
def _put_planes(
    values: Numbers, count: cython.Py_ssize_t, width: cython.int, out: cython.pointer[ByteArray]
) -> cython.int:
    byte: cython.int
    i: cython.Py_ssize_t
    for byte in range(width):
        plane: cython.p_uchar = _append(out, count)
        for i in range(count):
            plane[i] = values[i] >> 8 * byte
    return 0


@cython.cfunc
def _put_indices(
    indices: cython.pointer[uint16_t],
    count: cython.Py_ssize_t,
    width: cython.int,
    unsplit: cython.bint,
    out: cython.pointer[ByteArray],
) -> cython.int:
    low: cython.p_uchar = _append(out, width * count)
    high: cython.p_uchar = low + (1 if unsplit else count * (width - 1))
    i: cython.Py_ssize_t
    for i in range(count):
        high[i << unsplit] = indices[i] >> 8
        low[i << unsplit] = indices[i]
    return 0


@cython.cfunc
def _successors_repeat(
    packer: NumberPacker, count: cython.Py_ssize_t, distinct: cython.Py_ssize_t
) -> cython.bint:
    """True if an index often has the same successor as last time, so zstd finds long matches."""
    indices = packer.indices.items
    zeroed(cython.address(packer.slots), distinct + 1)
    followers = packer.slots.items
    expected: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(1, min(count, 8 * SAMPLE)):
        expected += followers[indices[i - 1]] == indices[i] != 0
        followers[indices[i - 1]] = indices[i]
    return 3 * expected > min(count, 8 * SAMPLE)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _raw(values: Numbers, i: cython.Py_ssize_t, how: cython.pointer[Transform]) -> uint64_t:
    if how.flags & t.DELTA:
        step: int64_t = values[i] - values[i - 1] if i else 0
        return _zigzag(step // cython.cast(int64_t, how.factor) if how.flags & t.SCALED else step)
    offset: uint64_t = values[i] - how.base
    return offset // how.factor if how.flags & t.SCALED else offset


@cython.cfunc
@cython.exceptval(check=False)
def _best_transform(values: Numbers, count: cython.Py_ssize_t) -> Transform:
    least: int64_t = values[0]
    most: int64_t = values[0]
    steps: uint64_t = 0
    i: cython.Py_ssize_t
    for i in range(1, count):
        least = min(least, cython.cast(int64_t, values[i]))
        most = max(most, cython.cast(int64_t, values[i]))
        steps |= _zigzag(values[i] - values[i - 1])
    span: uint64_t = cython.cast(uint64_t, most) - cython.cast(uint64_t, least)
    # A difference that wraps round is no longer a multiple of the factor.
    factor: uint64_t = _common_factor(values, count, least) if span and not span >> 62 else 1
    scaled: cython.int = t.SCALED if factor > 1 else 0
    offsets = Transform(_width(span // factor) | scaled, least, factor, 0)
    steps = steps // factor + 1 if scaled else steps
    deltas = Transform(_width(steps) | scaled | t.DELTA, values[0], factor, 0)
    if span:
        offsets.bits = _estimate(values, count, cython.address(offsets))
        deltas.bits = _estimate(values, count, cython.address(deltas))
    # Offsets keep repeats visible to zstd, so they win a near tie.
    return deltas if deltas.bits * 1.05 < offsets.bits else offsets


@cython.cfunc
@cython.exceptval(check=False)
def _common_factor(values: Numbers, count: cython.Py_ssize_t, least: uint64_t) -> uint64_t:
    factor: uint64_t = 0
    i: cython.Py_ssize_t
    for i in range(count):
        rest: uint64_t = values[i] - least
        while factor and rest % factor:
            rest, factor = factor, rest % factor
        factor = factor or rest
        if factor == 1:
            break
    return factor if count > 4 else 1


@cython.cfunc
@cython.exceptval(check=False)
def _estimate(
    values: Numbers, count: cython.Py_ssize_t, how: cython.pointer[Transform]
) -> cython.double:
    sample = cython.declare(uint64_t[512])
    size: cython.Py_ssize_t = min(count, SAMPLE)
    i: cython.Py_ssize_t
    stride: cython.Py_ssize_t = (count << 9) // size
    for i in range(size):
        sample[i] = _raw(values, i * stride >> 9, how)
    return _plane_bits(sample, size, how.flags & t.WIDTH_MASK) * count / size


@cython.cfunc
@cython.exceptval(check=False)
def _index_bits(
    indices: cython.pointer[uint16_t], count: cython.Py_ssize_t, width: cython.int
) -> cython.double:
    sample = cython.declare(uint64_t[512])
    size: cython.Py_ssize_t = min(count, SAMPLE)
    i: cython.Py_ssize_t
    stride: cython.Py_ssize_t = (count << 9) // size
    for i in range(size):
        sample[i] = indices[i * stride >> 9]
    return _plane_bits(sample, size, width) * count / size


@cython.cfunc
@cython.exceptval(check=False)
def _plane_bits(sample: Numbers, size: cython.Py_ssize_t, width: cython.int) -> cython.double:
    """Estimate bits as each plane's entropy, plus a few for each byte value that occurs."""
    counts = cython.declare(uint16_t[256])
    sixteenths: cython.longlong = 0
    byte: cython.int
    i: cython.Py_ssize_t
    for byte in range(width):
        memset(counts, 0, cython.sizeof(counts))
        sixteenths += N_LOG_N[size]
        for i in range(size):
            seen: cython.pointer[uint16_t] = counts + (sample[i] >> 8 * byte & 0xFF)
            sixteenths -= SAVING[seen[0]]
            seen[0] += 1
    return sixteenths / 16.0


@cython.cfunc
def _tabulate(packer: NumberPacker, values: Numbers, count: cython.Py_ssize_t) -> cython.Py_ssize_t:
    """List the distinct values and return how many, or 0 if they are too many or collide.

    An index is 0 where a value first occurs, and afterwards 1 + its place in the table.
    """
    most: cython.Py_ssize_t = min(count * 3 // 4, MAX_TABLE)
    bits: cython.int = 4
    while 1 << bits < 2 * most:
        bits += 1
    zeroed(cython.address(packer.slots), 1 << bits)
    reserve(cython.address(packer.table), most)
    reserve(cython.address(packer.indices), count)
    slots, table, indices = packer.slots.items, packer.table.items, packer.indices.items
    distinct: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(count):
        value: uint64_t = values[i]
        at: uint32_t = (value ^ value >> 32) * cython.cast(
            uint64_t, 0x9E3779B97F4A7C15
        ) >> 64 - bits
        probes: cython.int = 0
        while slots[at] and table[slots[at] - 1] != value and probes < MAX_PROBES:
            at = (at + 1) & (1 << bits) - 1
            probes += 1
        indices[i] = slots[at]
        if probes == MAX_PROBES or (not slots[at] and distinct == most):
            return 0
        if not slots[at]:
            table[distinct] = value
            distinct += 1
            slots[at] = distinct
    return distinct


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _zigzag(value: uint64_t) -> uint64_t:
    return value << 1 ^ -(value >> 63)


@cython.cfunc
@cython.exceptval(check=False)
def _width(value: uint64_t) -> cython.int:
    width: cython.int = 0
    while value:
        value >>= 8
        width += 1
    return width
