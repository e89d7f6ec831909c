"""Keys: their canonical bytes, their fingerprints, and tables of them at some dozen bytes each."""

import os
import struct
from array import array
from typing import Any

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.cpython.mem import PyMem_Calloc, PyMem_Free, PyMem_Realloc
from cython.cimports.libc.string import memchr, memcmp, memcpy
from xxhash import xxh3_64_intdigest

from graphexport.errors import ExportError
from graphexport.model import field_reader, stand_in

MAX_KEY_BYTES = 16_384
FINGERPRINT_SIZE = 3

# By name, to import none of these modules. Each is written as its `str`.
_TAGS = {
    "builtins.NoneType": b"n",
    "builtins.bool": b"l",
    "datetime.date": b"d",
    "datetime.datetime": b"m",
    "decimal.Decimal": b"c",
    "uuid.UUID": b"u",
}
_SALT = cython.declare(cython.ulonglong, int.from_bytes(os.urandom(8)) | 1)

# The words of a table's row.
_PUBLIC_HASH = cython.declare(cython.Py_ssize_t, 0)
_SECRET_HASH = cython.declare(cython.Py_ssize_t, 1)
_ORDINAL = cython.declare(cython.Py_ssize_t, 2)
_SOURCE = cython.declare(cython.Py_ssize_t, 3)
_DIGEST = cython.declare(cython.Py_ssize_t, 4)
_ROW = cython.declare(cython.Py_ssize_t, 6)
_NO_DIGEST = bytes(16)


def field_of(item: Any, name: str) -> Any:
    """The stored field `name` of a dict, an item or a Record; None if it has none."""
    if isinstance(item, dict):
        return item.get(name)
    read = field_reader(type(item))
    return None if read is None else read(item).get(name)


def plain_key(key: Any) -> Any:
    """Enums and subclasses give way to their values, and a list to a tuple."""
    if type(key) is str:
        return key
    if isinstance(key, (list, tuple)):
        return tuple([stand_in(part) for part in key])
    return stand_in(key)


def key_bytes(key: Any) -> bytes:
    """The bytes that are equal exactly where two plain keys are the same key."""
    data: bytes
    if type(key) is tuple:
        data = b"\xfft"
        for part in key:
            inner = _scalar_bytes(part)
            data += len(inner).to_bytes(4, "little") + inner
            if len(data) > MAX_KEY_BYTES:
                break
    else:
        data = _scalar_bytes(key)
    if len(data) > MAX_KEY_BYTES:
        raise ExportError(f"a key may have {MAX_KEY_BYTES:,} bytes; use a hash of this longer one")
    return data


@cython.cfunc
def _scalar_bytes(key: Any) -> bytes:
    cls = type(key)
    if cls is str:
        return cython.cast(str, key).encode("utf-8", "surrogatepass")  # type: ignore[no-any-return]
    if cls is int:
        return b"\xffi%x" % key
    if cls is bytes:
        return b"\xffb%b" % key
    if cls is float:
        return b"\xfff" + struct.pack("<d", key)
    tag = _TAGS.get(f"{cls.__module__}.{cls.__qualname__}")
    if tag is None:
        raise ExportError(
            f"a key cannot be a {cls.__name__}: use text, a number, bytes, a UUID, a date, "
            "or a flat tuple of these"
        )
    return b"\xff" + tag + str(key).encode()


def fingerprint(key: bytes) -> bytes:
    hashed: cython.ulonglong = xxh3_64_intdigest(key)
    low = cython.declare(cython.uchar[3])
    low[0], low[1], low[2] = hashed & 0xFF, (hashed >> 8) & 0xFF, (hashed >> 16) & 0xFF
    return cython.cast(cython.p_char, low)[:3]  # type: ignore[no-any-return]


def positions_of(wanted: bytes, fingerprints: bytes) -> list[int]:
    """Where one fingerprint stands among many."""
    start: cython.p_char = PyBytes_AS_STRING(fingerprints)
    pattern: cython.p_char = PyBytes_AS_STRING(wanted)
    size: cython.Py_ssize_t = len(fingerprints) - 2
    at: cython.Py_ssize_t = 0
    found = []
    while at < size:
        hit: cython.p_char = cython.cast(cython.p_char, memchr(start + at, pattern[0], size - at))
        if not hit:
            break
        at = hit - start
        if memcmp(hit, pattern, 3) == 0 and at % 3 == 0:
            found.append(at // 3)
        at += 1
    return found


@cython.cclass
class FingerprintTable:
    """Stored fingerprints, each of which is handed out once."""

    _data: bytes
    _heads: cython.uint[:]  # type: ignore[type-arg,valid-type]
    _links: cython.uint[:]  # type: ignore[type-arg,valid-type]
    """Chains of positions, each plus one."""
    _shift: cython.int

    def __init__(self, fingerprints: bytes) -> None:
        count: cython.uint = len(fingerprints) // 3
        bits = min(max(int(count).bit_length(), 1), 24)
        self._data, self._shift = fingerprints, 64 - bits
        self._heads = array("I", [0]) * (1 << bits)
        self._links = array("I", [0]) * (count + 1)
        at: cython.uint
        for at in range(count):
            bucket: cython.Py_ssize_t = self._bucket(self._value(fingerprints, at))
            self._links[at + 1] = self._heads[bucket]
            self._heads[bucket] = at + 1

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

    _rows: cython.p_ulonglong
    _slots: cython.p_uint
    """Rows, each plus one; never more than three in four are taken."""
    _count: cython.Py_ssize_t
    _mask: cython.Py_ssize_t

    def __cinit__(self) -> None:
        self._grow(16)

    def __dealloc__(self) -> None:
        PyMem_Free(self._rows)
        PyMem_Free(self._slots)

    def ordinal(self, key: bytes) -> int:
        """The ordinal of the key's current version, or -1."""
        row: cython.p_ulonglong = self._find(key)
        return row[_ORDINAL] if row else -1

    def match(self, key: bytes, digest: bytes | None, source: Any) -> tuple[int, bool] | None:
        """If the current version has this digest: its ordinal, and whether it has this source."""
        row: cython.p_ulonglong = self._find(key)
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
        public: cython.ulonglong = xxh3_64_intdigest(key)
        secret: cython.ulonglong = cython.cast(cython.Py_ssize_t, hash(key))
        source_hash: cython.ulonglong = _source_hash(source)
        digest_bytes: cython.p_char = _checked(_NO_DIGEST if digest is None else digest)
        slot: cython.p_uint = self._slot(public, secret)
        is_new: cython.bint = slot[0] == 0
        if is_new:
            self._count += 1
            slot[0] = self._count
        row: cython.p_ulonglong = self._rows + _ROW * (slot[0] - 1)
        before: cython.longlong = -1 if is_new else cython.cast(cython.longlong, row[_ORDINAL])
        row[_PUBLIC_HASH], row[_SECRET_HASH] = public, secret
        row[_ORDINAL], row[_SOURCE] = ordinal, source_hash
        memcpy(row + _DIGEST, digest_bytes, 16)
        return before

    @cython.cfunc
    def _find(self, key: bytes) -> cython.p_ulonglong:
        secret: cython.ulonglong = cython.cast(cython.Py_ssize_t, hash(key))
        number: cython.uint = self._slot(xxh3_64_intdigest(key), secret)[0]
        return self._rows + _ROW * (number - 1) if number else cython.NULL

    @cython.cfunc
    def _slot(self, public: cython.ulonglong, secret: cython.ulonglong) -> cython.p_uint:
        """The slot that holds this key, or the empty one that would."""
        at: cython.Py_ssize_t = ((secret * _SALT) >> 32) & self._mask
        while self._slots[at]:
            row: cython.p_ulonglong = self._rows + _ROW * (self._slots[at] - 1)
            if row[_PUBLIC_HASH] == public and row[_SECRET_HASH] == secret:
                break
            at = (at + 1) & self._mask
        return self._slots + at

    @cython.cfunc
    def _grow(self, size: cython.Py_ssize_t) -> cython.int:
        rows: cython.p_void = PyMem_Realloc(self._rows, size // 4 * 3 * _ROW * 8)
        if rows:
            self._rows = cython.cast(cython.p_ulonglong, rows)
        slots: cython.p_void = PyMem_Calloc(size, 4) if rows and size >> 32 < 2 else cython.NULL
        if not slots:
            raise MemoryError
        PyMem_Free(self._slots)
        self._slots, self._mask = cython.cast(cython.p_uint, slots), size - 1
        number: cython.Py_ssize_t
        for number in range(self._count):
            row: cython.p_ulonglong = self._rows + _ROW * number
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
    if type(source) is not str or len(source) > MAX_KEY_BYTES:
        return 0
    return xxh3_64_intdigest(_scalar_bytes(source), _SALT)
