"""Fingerprints of keys, and tables that hold some dozen bytes for each key."""

import os

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.cpython.mem import PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cython.cimports.libc.string import memchr, memcmp
from xxhash import xxh3_64_intdigest

FINGERPRINT_SIZE = 3

_SALT = cython.declare(cython.ulonglong, int.from_bytes(os.urandom(8)) | 1)

# The words of a table's row.
_PUBLIC_HASH = cython.declare(cython.Py_ssize_t, 0)
_SECRET_HASH = cython.declare(cython.Py_ssize_t, 1)
_NUMBER = cython.declare(cython.Py_ssize_t, 2)
_ROW = cython.declare(cython.Py_ssize_t, 3)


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
    """A number for each key.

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

    def get(self, key: bytes) -> int:
        """The key's number, or -1."""
        row: cython.uint = self._slot_of(key)[0]
        return self._rows[_ROW * (row - 1) + _NUMBER] if row else -1

    def reserve(self) -> None:
        """Make sure that the next `put` needs no memory."""
        if 4 * self._count >= 3 * (self._mask + 1):
            self._grow(2 * (self._mask + 1))

    def put(self, key: bytes, number: cython.longlong) -> int:
        """Set the key's number, and return the one that it had, or -1."""
        if 4 * self._count >= 3 * (self._mask + 1):
            self._grow(2 * (self._mask + 1))
        slot: cython.p_uint = self._slot_of(key)
        is_new: cython.bint = slot[0] == 0
        if is_new:
            self._count += 1
            slot[0] = self._count
        row: cython.pointer[cython.ulonglong] = self._rows + _ROW * (slot[0] - 1)
        before: cython.longlong = -1 if is_new else cython.cast(cython.longlong, row[_NUMBER])
        row[_PUBLIC_HASH], row[_SECRET_HASH], row[_NUMBER] = self._public, self._secret, number
        return before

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
