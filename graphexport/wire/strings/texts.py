"""The writer's table of text: each distinct string, bytes value or big integer, once.

Entries are told apart by value, so the output does not depend on which equal strings are one
object. The hash is NH (from UMAC) under a key drawn at start-up, so input cannot force collisions.
Adding a string runs no user code, not even a finalizer: the walk holds borrowed references.
"""

import os
from typing import Any

import cython
import cython.cimports.graphexport.cpython.layout as py
import cython.cimports.graphexport.wire.tokens as t
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.graphexport.cpython.layout import Object
from cython.cimports.graphexport.wire.arrays import (
    U32Array,
    recycle,
    release,
    reserve,
    u32_array,
    zeroed,
)
from cython.cimports.graphexport.wire.strings.texts import (
    CHUNK,
    COSTLY,
    HELD,
    Content,
    Held,
    Text,
    TextArray,
)
from cython.cimports.libc.stdint import int8_t, uint32_t, uint64_t
from cython.cimports.libc.string import memcmp, memcpy, memset

from graphexport.errors import LimitError

PRUNE_AFTER = cython.declare(cython.Py_ssize_t, 1 << 22)
SPREAD = cython.declare(uint64_t, 0x9E3779B97F4A7C15)

KEY = cython.declare(uint64_t[40])
_secret: bytes = os.urandom(cython.sizeof(KEY))
memcpy(KEY, PyBytes_AS_STRING(_secret), cython.sizeof(KEY))

# The chunk that starts at byte n of this keeps the last n bytes of another.
TAIL_MASKS = cython.declare(int8_t[64])
memset(TAIL_MASKS + CHUNK, 0xFF, CHUNK)


@cython.final
@cython.cclass
class Texts:
    def __cinit__(self) -> None:
        self.entries = TextArray(cython.NULL, 0, 0, cython.sizeof(Text))
        self.hashes = u32_array()
        self.slots = u32_array()
        self.count = self.total_size = self.mask = self.written = 0
        self.last_ref = -2
        self.encoded: dict[bytes, bytes] = {}
        self.by_address: dict[int, Any] = {}
        self.unpruned = PRUNE_AFTER
        self.hashed_whole = False

    def __dealloc__(self) -> None:
        _drop_entries(self, 0)
        release(cython.address(self.entries))
        release(cython.address(self.hashes))
        release(cython.address(self.slots))

    @cython.cfunc
    @cython.exceptval(-1)
    def add_str(self, text: Object) -> cython.Py_ssize_t:
        """Return the entry of an exact `str`, adding one if need be."""
        size: cython.Py_ssize_t = 0
        data: cython.p_const_char
        if py.PyUnicode_IS_COMPACT_ASCII(text):
            data = py.ascii_data(text)
            size = py.PyUnicode_GET_LENGTH(text)
            if size <= CHUNK:
                # The object's header is longer than a chunk, so this reads nothing outside it.
                return _add_short(self, data + size - CHUNK, size, t.STR)
        else:
            data = py.cached_utf8(text, cython.address(size))
        if data and size < COSTLY:
            return _add(self, text, data, size, t.STR)
        return _add_without_collector(self, cython.cast(object, text))

    @cython.cfunc
    def add_bytes(self, data: bytes) -> cython.Py_ssize_t:
        return _add_costly(self, data) if len(data) >= COSTLY else _add_any(self, data)

    @cython.cfunc
    def add_raw(self, data: cython.p_const_char, size: cython.Py_ssize_t) -> cython.Py_ssize_t:
        """Like `add_bytes`, for bytes that no object holds."""
        if size > CHUNK:
            return _add_any(self, data[:size])
        return _add(self, cython.NULL, data, size, t.BYTES)

    @cython.cfunc
    def add_big_int(self, number: Any) -> cython.Py_ssize_t:
        costly: cython.bint = number.bit_length() >= 8 * COSTLY
        return _add_costly(self, number) if costly else _add_any(self, number)

    @cython.cfunc
    @cython.exceptval(check=False)
    def find(self, entry: cython.Py_ssize_t) -> Held:
        """Return where an entry's bytes are. They may move when another entry is added."""
        text = self.entries.items + entry
        if text.size == HELD:
            return text.content.held
        data: cython.p_const_char = text.content.chunk + CHUNK - text.size
        return Held(cython.NULL, data, text.size)

    @cython.cfunc
    def rewind(self, count: cython.Py_ssize_t, encoded: cython.Py_ssize_t) -> cython.int:
        """Keep only the first `count` entries, and the first `encoded` strings with surrogates."""
        if count < self.count:
            _free_slots(self, count)
            _drop_entries(self, count)
            self.by_address.clear()
        while len(self.encoded) > encoded:
            self.encoded.popitem()
        return 0

    @cython.cfunc
    @cython.exceptval(check=False)
    def token(self, entry: cython.Py_ssize_t) -> uint64_t:
        """Return the word for an entry: its own tag the first time, and later a reference."""
        text = self.entries.items + entry
        if text.number < 0:
            text.number = self.written
            self.written += 1
            return cython.cast(uint64_t, self.find(entry).size) << 8 | text.tag
        follows: cython.bint = text.number == self.last_ref + 1
        self.last_ref = text.number
        return t.NEXT_TEXT if follows else cython.cast(uint64_t, text.number) << 8 | t.TEXT_REF

    @cython.cfunc
    @cython.exceptval(check=False)
    def close(self) -> cython.void:
        """Free what only adding needs. Nothing may be added until `clear`."""
        recycle(cython.address(self.hashes))
        recycle(cython.address(self.slots))

    @cython.cfunc
    @cython.exceptval(check=False)
    def reset_numbers(self) -> cython.void:
        """Mark every text as not yet written, even after an attempt that failed half way."""
        i: cython.Py_ssize_t
        for i in range(self.count if self.written else 0):
            self.entries.items[i].number = -1
        self.written, self.last_ref = 0, -2

    @cython.cfunc
    @cython.exceptval(check=False)
    def clear(self) -> cython.void:
        _drop_entries(self, 0)
        recycle(cython.address(self.entries))
        self.close()
        self.mask = self.repeated_size = self.written = 0
        if self.encoded or self.by_address:
            self.encoded.clear()
            self.by_address.clear()
            self.unpruned = PRUNE_AFTER


@cython.cfunc
@cython.exceptval(check=False)
def _drop_entries(texts: Texts, kept: cython.Py_ssize_t) -> cython.void:
    entries = texts.entries.items
    while texts.count > kept:
        texts.count -= 1
        texts.total_size -= texts.find(texts.count).size
        if entries[texts.count].size == HELD:
            py.Py_XDECREF(entries[texts.count].content.held.owner)


@cython.cfunc
def _add_without_collector(texts: Texts, text: str) -> cython.Py_ssize_t:
    collecting: cython.bint = py.PyGC_Disable()
    try:
        return _add_costly(texts, text) if len(text) >= COSTLY else _add_any(texts, text)
    finally:
        if collecting:
            py.PyGC_Enable()


@cython.cfunc
def _add_any(texts: Texts, value: Any) -> cython.Py_ssize_t:
    size: cython.Py_ssize_t = 0
    if type(value) is str:
        text = cython.cast(Object, value)
        utf8: cython.p_const_char = _utf8(texts, text, cython.address(size))
        return _add(texts, text, utf8, size, t.STR)
    tag: cython.int = t.BYTES
    if type(value) is int:
        tag, value = t.BIG_INT, value.to_bytes(value.bit_length() // 8 + 1, "little", signed=True)
    owner = cython.cast(Object, value)
    return _add(texts, owner, PyBytes_AS_STRING(value), len(value), tag)


@cython.cfunc
def _add_costly(texts: Texts, value: object) -> cython.Py_ssize_t:
    address: cython.size_t = cython.cast(cython.size_t, cython.cast(Object, value))
    if texts.by_address and address in texts.by_address:
        return texts.by_address[address][0]
    encoded: cython.Py_ssize_t = len(texts.encoded)
    texts.hashed_whole = False
    entry: cython.Py_ssize_t = _add_any(texts, value)
    text: Held = texts.find(entry)
    is_owner: cython.bint = cython.cast(object, text.owner) is value
    if not is_owner or texts.hashed_whole or len(texts.encoded) > encoded:
        if texts.unpruned < 0:
            _prune(texts)
        texts.by_address[address] = (entry, value, text.size)
        texts.unpruned -= text.size
        texts.repeated_size += 0 if is_owner else text.size
    return entry


@cython.cfunc
def _prune(texts: Texts) -> cython.int:
    """Let go of the objects that nobody else holds, such as equal pages of earlier items."""
    texts.unpruned = PRUNE_AFTER
    for address, (_, value, size) in list(texts.by_address.items()):
        if py.Py_REFCNT(cython.cast(Object, value)) > 2:
            texts.unpruned += size
        else:
            del texts.by_address[address]
    return 0


@cython.cfunc
def _utf8(
    texts: Texts, text: Object, size: cython.pointer[cython.Py_ssize_t]
) -> cython.p_const_char:
    try:
        return py.PyUnicode_AsUTF8AndSize(text, size)
    except UnicodeEncodeError:
        encoded: bytes = cython.cast(str, text).encode("utf-8", "surrogatepass")
    # Not setdefault: out of memory, CPython 3.13.0's leaves a dict on which popitem hangs.
    if encoded not in texts.encoded:
        texts.encoded[encoded] = encoded
    encoded = texts.encoded[encoded]
    size[0] = len(encoded)
    return PyBytes_AS_STRING(encoded)


@cython.cfunc
def _add(
    texts: Texts,
    owner: Object,
    data: cython.p_const_char,
    size: cython.Py_ssize_t,
    tag: cython.int,
) -> cython.Py_ssize_t:
    if size > CHUNK:
        return _add_held(texts, Held(owner, data, size), tag)
    content = cython.declare(Content)
    memset(content.chunk, 0, CHUNK)
    memcpy(content.chunk + CHUNK - size, data, size)
    return _add_short(texts, content.chunk, size, tag)


@cython.cfunc
@cython.inline
def _add_short(
    texts: Texts, chunk: cython.p_const_char, size: cython.Py_ssize_t, tag: cython.int
) -> cython.Py_ssize_t:
    """Add the last `size` bytes of `chunk`. No branch depends on the unpredictable size."""
    if texts.count * 2 >= texts.mask:
        _grow(texts)
    content = cython.declare(Content)
    mask = cython.cast(cython.p_const_char, TAIL_MASKS) + size
    i: cython.int
    for i in range(4):
        content.words[i] = _word(chunk + 8 * i) & _word(mask + 8 * i)
    code: uint32_t = _finish(_hash_chunk(content.chunk, 0), size, tag)
    slots = texts.slots.items
    entries = texts.entries.items
    at: uint32_t = code & texts.mask
    while slots[at]:
        if slots[at] ^ code <= texts.mask:
            text = entries + (slots[at] & texts.mask) - 1
            differences: uint64_t = text.size ^ size | text.tag ^ tag
            for i in range(4):
                differences |= text.content.words[i] ^ content.words[i]
            if not differences:
                return text - entries
        at = (at + 1) & texts.mask
    text = entries + texts.count
    text.size = size
    for i in range(4):
        text.content.words[i] = content.words[i]
    return _insert(texts, slots + at, code, size, tag)


@cython.cfunc
@cython.inline
def _add_held(texts: Texts, held: Held, tag: cython.int) -> cython.Py_ssize_t:
    if texts.count * 2 >= texts.mask:
        _grow(texts)
    slots = texts.slots.items
    entries = texts.entries.items
    sampled: cython.bint = held.size >= t.LONG_TEXT
    total: uint64_t = _hash_stretch(held.data, 2 * CHUNK if sampled else held.size)
    code: uint32_t = _finish(total, held.size, tag)
    at: uint32_t = code & texts.mask
    while slots[at]:
        text = entries + (slots[at] & texts.mask) - 1
        if slots[at] ^ code <= texts.mask and text.size == HELD and text.tag == tag:
            other: Held = text.content.held
            alike: cython.bint = other.size == held.size
            if alike and (other.data == held.data or memcmp(other.data, held.data, held.size) == 0):
                return text - entries
            hashes = texts.hashes.items
            if alike and sampled and hashes[text - entries] == code:
                # Only the first long text with this start and size is hashed by its start.
                sampled, texts.hashed_whole = False, True
                code = _finish(_hash_whole(held), held.size, tag)
                at = code - 1
        at = (at + 1) & texts.mask
    py.Py_XINCREF(held.owner)
    entries[texts.count].size, entries[texts.count].content.held = HELD, held
    return _insert(texts, slots + at, code, held.size, tag)


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _insert(
    texts: Texts,
    slot: cython.p_uint,
    code: uint32_t,
    size: cython.Py_ssize_t,
    tag: cython.int,
) -> cython.Py_ssize_t:
    """Put the next entry in the hash table. Its content is already in place."""
    text = texts.entries.items + texts.count
    text.number, text.tag = -1, tag
    texts.hashes.items[texts.count] = code
    texts.count += 1
    texts.total_size += size
    slot[0] = code & ~texts.mask | texts.count
    return texts.count - 1


@cython.cfunc
def _grow(texts: Texts) -> cython.int:
    if texts.mask >= 1 << 29:
        raise LimitError("a block cannot hold more than 500 million distinct strings")
    mask: uint32_t = max(4 * texts.mask + 3 if texts.mask < 1 << 14 else 2 * texts.mask + 1, 63)
    reserve(cython.address(texts.entries), mask // 2 + 3)
    reserve(cython.address(texts.hashes), mask // 2 + 2)
    grown: U32Array = texts.slots if mask + 1 < texts.slots.capacity else u32_array()
    zeroed(cython.address(grown), mask + 1)
    if grown.items != texts.slots.items:
        release(cython.address(texts.slots))
    texts.slots, texts.mask = grown, mask
    slots = grown.items
    hashes = texts.hashes.items
    entry: uint32_t
    for entry in range(texts.count):
        at: uint32_t = hashes[entry] & mask
        while slots[at]:
            at = (at + 1) & mask
        slots[at] = hashes[entry] & ~mask | entry + 1
    return 0


@cython.cfunc
@cython.exceptval(check=False)
def _free_slots(texts: Texts, kept: uint32_t) -> cython.void:
    """Free the slots of all but the first `kept` entries."""
    slots = texts.slots.items
    entry: uint32_t
    for entry in range(kept, texts.count):
        at: uint32_t = texts.hashes.items[entry] & texts.mask
        while slots[at] & texts.mask != entry + 1:
            at = (at + 1) & texts.mask
        slots[at] = 0


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _word(data: cython.p_const_char) -> uint64_t:
    word: uint64_t = 0
    memcpy(cython.address(word), data, 8)
    return word


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hash_chunk(data: cython.p_const_char, position: cython.size_t) -> uint64_t:
    """Each of nine positions has its own part of the key."""
    total: uint64_t = 0
    i: cython.int
    for i in range(4):
        word: uint64_t = _word(data + 8 * i) + KEY[4 * position + i]
        total += (word >> 32) * cython.cast(uint32_t, word)
    return total


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _hash_stretch(data: cython.p_const_char, size: cython.size_t) -> uint64_t:
    """Hash one to eight chunks' worth of bytes."""
    total: uint64_t = _hash_chunk(data + size - CHUNK, 8)
    i: cython.size_t
    for i in range((size - 1) // CHUNK):
        total += _hash_chunk(data + CHUNK * i, i)
    return total


@cython.cfunc
@cython.exceptval(check=False)
def _hash_whole(text: Held) -> uint64_t:
    total: uint64_t = 0
    start: cython.Py_ssize_t
    for start in range(0, text.size, 256):
        stretch = text.data + min(start, text.size - t.LONG_TEXT)
        total = (total ^ total >> 29) * (KEY[37] | 1) + _hash_stretch(stretch, t.LONG_TEXT)
    return total


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _finish(total: uint64_t, size: cython.Py_ssize_t, tag: cython.int) -> uint32_t:
    total += KEY[36] * (size << 2 | tag & 3)
    return (total ^ total >> 32) * SPREAD >> 32
