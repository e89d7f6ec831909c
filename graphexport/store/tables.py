"""Fingerprints of keys, and tables that hold some dozen bytes for each key."""

import os
from typing import Any

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.mem import PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cython.cimports.libc.string import memchr, memcmp, memcpy
from xxhash import xxh3_64_intdigest

FINGERPRINT_SIZE = 3

_LONGEST_SOURCE = cython.declare(cython.Py_ssize_t, 16_384)
_SALT = cython.declare(cython.ulonglong, int.from_bytes(os.urandom(8)) | 1)

# The words of a table's row.
_PUBLIC_HASH = cython.declare(cython.Py_ssize_t, 0)
_SECRET_HASH = cython.declare(cython.Py_ssize_t, 1)
_ORDINAL = cython.declare(cython.Py_ssize_t, 2)
_SOURCE = cython.declare(cython.Py_ssize_t, 3)
_DIGEST = cython.declare(cython.Py_ssize_t, 4)
_ROW = cython.declare(cython.Py_ssize_t, 6)
_NO_DIGEST = bytes(16)


def fingerprint(key: bytes) -> bytes:
    hashed: cython.ulonglong = xxh3_64_intdigest(key)
    low: bytes = PyBytes_FromStringAndSize(cython.NULL, 3)
    out: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(low))
    out[0], out[1], out[2] = hashed & 0xFF, (hashed >> 8) & 0xFF, (hashed >> 16) & 0xFF
    return low


def find_triple(triple: bytes, data: bytes, at: cython.Py_ssize_t, step: cython.Py_ssize_t) -> int:
    """`data.find(triple, at)`, at multiples of `step` only, and many times as fast."""
    start: cython.p_char = PyBytes_AS_STRING(data)
    pattern: cython.p_char = PyBytes_AS_STRING(triple)
    size: cython.Py_ssize_t = len(data) - 2
    while 0 <= at < size:
        hit: cython.p_char = cython.cast(cython.p_char, memchr(start + at, pattern[0], size - at))
        if not hit:
            break
        at = hit - start
        if memcmp(hit, pattern, 3) == 0 and at % step == 0:
            return at
        at += 1
    return -1


@cython.cclass
class FingerprintTable:
    """Stored fingerprints, each of which is handed out once."""

    _data: bytes
    _heads: cython.p_uint
    _links: cython.p_uint
    """Chains of positions, each plus one."""
    _shift: cython.int

    def __init__(self, fingerprints: bytes) -> None:
        count: cython.uint = len(fingerprints) // 3
        bits = min(max(int(count).bit_length(), 1), 24)
        self._data, self._shift = fingerprints, 64 - bits
        self._heads = cython.cast(cython.p_uint, PyMem_Calloc((1 << bits) + count + 1, 4))
        if not self._heads:
            raise MemoryError
        self._links = self._heads + cython.cast(cython.Py_ssize_t, 1 << bits)
        at: cython.uint
        for at in range(count):
            bucket: cython.Py_ssize_t = self._bucket(self._value(fingerprints, at))
            self._links[at + 1] = self._heads[bucket]
            self._heads[bucket] = at + 1

    def __dealloc__(self) -> None:
        PyMem_Free(self._heads)

    def take(self, wanted: bytes) -> list[int]:
        """Remove a fingerprint, and return the positions that had it."""
        value: cython.ulonglong = self._value(wanted, 0)
        link: cython.p_uint = cython.address(self._heads[self._bucket(value)])
        found = []
        while link[0]:
            if self._value(self._data, link[0] - 1) == value:
                found.append(link[0] - 1)
                link[0] = self._links[link[0]]
            else:
                link = cython.address(self._links[link[0]])
        return found

    @cython.cfunc
    def _value(self, data: bytes, position: cython.Py_ssize_t) -> cython.ulonglong:
        at: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(data)) + 3 * position
        return at[0] | at[1] << 8 | at[2] << 16

    @cython.cfunc
    def _bucket(self, value: cython.ulonglong) -> cython.Py_ssize_t:
        return (value * _SALT) >> self._shift


@cython.cclass
class KeyTable:
    """For each key: the ordinal of its current version, with hashes of that and of its source.

    A key is held as 128 bits of hash. Half are Python's keyed hash, which also picks the slot,
    so that chosen keys can neither pass for each other nor crowd the table.
    """

    _rows: cython.pointer[cython.ulonglong]
    _slots: cython.p_uint
    """Rows, each plus one; never more than three in four are taken."""
    _count: cython.Py_ssize_t
    _mask: cython.Py_ssize_t
    _key: bytes
    """The last key that was hashed, since a write asks about its key several times."""
    _public: cython.ulonglong
    _secret: cython.ulonglong

    def __cinit__(self) -> None:
        self._grow(16)

    def __dealloc__(self) -> None:
        PyMem_Free(self._rows)
        PyMem_Free(self._slots)

    def ordinal(self, key: bytes) -> int:
        """The ordinal of the key's current version, or -1."""
        row: cython.pointer[cython.ulonglong] = self._find(key)
        return row[_ORDINAL] if row else -1

    def match(self, key: bytes, digest: bytes | None, source: Any) -> tuple[int, bool] | None:
        """If the current version has this digest: its ordinal, and whether it has this source."""
        row: cython.pointer[cython.ulonglong] = self._find(key)
        if not row or digest is None or memcmp(row + _DIGEST, _checked(digest), 16):
            return None
        return row[_ORDINAL], row[_SOURCE] != 0 and row[_SOURCE] == _source_hash(source)

    def reserve(self) -> None:
        """Make sure that the next `put` needs no memory."""
        if 4 * self._count >= 3 * (self._mask + 1):
            self._grow(2 * (self._mask + 1))

    def put(
        self, key: bytes, ordinal: cython.longlong, digest: bytes | None = None, source: Any = None
    ) -> int:
        """Set the key's current version; return the ordinal of the one before, or -1."""
        self.reserve()
        source_hash: cython.ulonglong = _source_hash(source)
        digest_bytes: cython.p_char = _checked(_NO_DIGEST if digest is None else digest)
        slot: cython.p_uint = self._slot_of(key)
        is_new: cython.bint = slot[0] == 0
        if is_new:
            self._count += 1
            slot[0] = self._count
        row: cython.pointer[cython.ulonglong] = self._rows + _ROW * (slot[0] - 1)
        before: cython.longlong = -1 if is_new else cython.cast(cython.longlong, row[_ORDINAL])
        row[_PUBLIC_HASH], row[_SECRET_HASH] = self._public, self._secret
        row[_ORDINAL], row[_SOURCE] = ordinal, source_hash
        memcpy(row + _DIGEST, digest_bytes, 16)
        return before

    @cython.cfunc
    def _find(self, key: bytes) -> cython.pointer[cython.ulonglong]:
        number: cython.uint = self._slot_of(key)[0]
        return self._rows + _ROW * (number - 1) if number else cython.NULL

    @cython.cfunc
    def _slot_of(self, key: bytes) -> cython.p_uint:
        if key is not self._key:
            self._public = xxh3_64_intdigest(key)
            self._secret = cython.cast(cython.Py_ssize_t, hash(key))
            self._key = key
        return self._slot(self._public, self._secret)

    @cython.cfunc
    def _slot(self, public: cython.ulonglong, secret: cython.ulonglong) -> cython.p_uint:
        """The slot that holds this key, or the empty one that would."""
        at: cython.Py_ssize_t = ((secret * _SALT) >> 32) & self._mask
        while self._slots[at]:
            row: cython.pointer[cython.ulonglong] = self._rows + _ROW * (self._slots[at] - 1)
            if row[_PUBLIC_HASH] == public and row[_SECRET_HASH] == secret:
                break
            at = (at + 1) & self._mask
        return self._slots + at

    @cython.cfunc
    def _grow(self, size: cython.Py_ssize_t) -> cython.int:
        rows: cython.p_void = PyMem_Realloc(self._rows, size // 4 * 3 * _ROW * 8)
        if rows:
            self._rows = cython.cast(cython.pointer[cython.ulonglong], rows)
        slots: cython.p_void = PyMem_Calloc(size, 4) if rows and size >> 32 < 2 else cython.NULL
        if not slots:
            raise MemoryError
        PyMem_Free(self._slots)
        self._slots, self._mask = cython.cast(cython.p_uint, slots), size - 1
        number: cython.Py_ssize_t
        for number in range(self._count):
            row: cython.pointer[cython.ulonglong] = self._rows + _ROW * number
            self._slot(row[_PUBLIC_HASH], row[_SECRET_HASH])[0] = number + 1
        return 0


@cython.cfunc
def _checked(digest: bytes) -> cython.p_char:
    if len(digest) != 16:
        raise ValueError("a digest has 16 bytes")
    return PyBytes_AS_STRING(digest)


@cython.cfunc
def _source_hash(source: Any) -> cython.ulonglong:
    """Zero for all but text of a size that is worth hashing."""
    if type(source) is not str or len(source) > _LONGEST_SOURCE:
        return 0
    return xxh3_64_intdigest(source.encode("utf-8", "surrogatepass"), _SALT)
