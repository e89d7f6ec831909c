"""The serial layout: each token followed by its operand and its text, in the order of the walk."""

import cython
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.graphexport.wire.arrays import (
    WordArray,
    byte_array,
    extend,
    recycle,
    release,
    reserve,
)
from cython.cimports.graphexport.wire.strings.texts import CHUNK, HELD, Gap, GapArray, Texts
from cython.cimports.graphexport.wire.write.tape import Tape
from cython.cimports.libc.stdint import int64_t, uint64_t
from cython.cimports.libc.string import memcpy


@cython.final
@cython.cclass
class SerialLayout:
    """Leaves gaps for long text, which is then copied only once, straight to its final place."""

    def __cinit__(self) -> None:
        self.out = byte_array()
        self.gaps = GapArray(cython.NULL, 0, 0, cython.sizeof(Gap))
        self.size = 0

    def __dealloc__(self) -> None:
        release(cython.address(self.out))
        release(cython.address(self.gaps))

    @cython.cfunc
    def lay_out(self, tape: Tape) -> cython.int:
        self.out.count = self.gaps.count = self.size = 0
        reserve(cython.address(self.out), 2 * tape.words.count)
        _put_words(self, tape.texts, cython.address(tape.definitions))
        _put_words(self, tape.texts, cython.address(tape.words))
        self.size += self.out.count
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def copy_to(self, target: cython.p_uchar) -> cython.void:
        """Write all `size` bytes, and let go of them."""
        gaps = self.gaps.items
        done: cython.Py_ssize_t = 0
        i: cython.Py_ssize_t
        for i in range(self.gaps.count):
            memcpy(target, self.out.items + done, gaps[i].offset - done)
            target += gaps[i].offset - done
            memcpy(target, gaps[i].data, gaps[i].size)
            target += gaps[i].size
            done = gaps[i].offset
        memcpy(target, self.out.items + done, self.out.count - done)
        recycle(cython.address(self.out))
        recycle(cython.address(self.gaps))


@cython.cfunc
def _put_words(layout: SerialLayout, texts: Texts, words: cython.pointer[WordArray]) -> cython.int:
    at = words.items
    left: cython.Py_ssize_t = words.count
    while left > 0:
        batch: cython.Py_ssize_t = min(left, 64)
        reserve(cython.address(layout.out), batch * (t.LONG_TEXT + 16))
        out: cython.p_uchar = layout.out.items + layout.out.count
        start, end = at, at + batch
        while at < end:
            tag: cython.int = at[0] & 0xFF
            operand: int64_t = cython.cast(int64_t, at[0]) >> 8
            at += 1
            if tag == t.STR:
                out = _put_text(layout, texts, operand, out)
            elif tag & t.WIDE:
                out = _put(out, tag ^ t.WIDE, cython.cast(uint64_t, operand) << 32 | at[0] >> 8)
                at += 1
            else:
                out = _put(out, tag, operand)
        layout.out.count = out - layout.out.items
        left -= at - start
    return 0


@cython.cfunc
@cython.inline
def _put_text(
    layout: SerialLayout, texts: Texts, entry: cython.Py_ssize_t, out: cython.p_uchar
) -> cython.p_uchar:
    word: uint64_t = texts.token(entry)
    tag: cython.int = word & 0xFF
    out = _put(out, tag, word >> 8)
    if tag == t.TEXT_REF or tag == t.NEXT_TEXT:
        return out
    short = texts.entries.items + entry
    if short.size != HELD:
        memcpy(out, short.content.chunk + CHUNK - short.size, CHUNK)
        return out + short.size
    text = short.content.held
    if text.size < t.LONG_TEXT:
        memcpy(out, text.data, text.size)
        return out + text.size
    gap: cython.Py_ssize_t = extend(cython.address(layout.gaps), 1)
    layout.gaps.items[gap] = Gap(out - layout.out.items, text.data, text.size)
    layout.size += text.size
    return out


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _put(out: cython.p_uchar, tag: cython.int, operand: uint64_t) -> cython.p_uchar:
    if tag == t.INT and cython.cast(int64_t, operand) >= 0:
        tag = t.UINT
    if operand < t.INLINE[tag].span:
        out[0] = t.INLINE[tag].first + operand
        return out + 1
    out[0] = tag
    out += 1
    if tag < t.STR:
        return out
    i: cython.int
    if tag == t.FLOAT:
        for i in range(8):
            out[i] = operand >> 8 * i
        return out + 8
    if tag >= t.INT:
        operand = operand << 1 ^ -(operand >> 63)
    if operand < 1 << 14:
        # One byte or two, with no branch on which.
        more: uint64_t = operand >= 0x80
        out[0], out[1] = operand & 0x7F | more << 7, operand >> 7
        return out + 1 + more
    while operand >= 0x80:
        out[0] = operand | 0x80
        operand >>= 7
        out += 1
    out[0] = operand
    return out + 1
