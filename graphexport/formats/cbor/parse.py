"""Parse CBOR a value at a time, on an explicit stack.

cbor2 forgets tags 28 between the elements of an array that is read in pieces, and it builds
whatever keys and tags a file asks for, at any cost. So it gets only small, known, tagged scalars.
"""

import struct
from collections.abc import Iterator
from typing import Any

import cbor2
import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING
from cython.cimports.cpython.unicode import PyUnicode_DecodeUTF8
from cython.cimports.libc.string import memcpy

from graphexport.errors import FormatError

_BREAK = cython.declare(object, object())
BREAK: Any = _BREAK
"""What `Parser.value` gives for the end of an array of indefinite length."""

_NO_KEY = cython.declare(object, object())
_SCALAR_TAGS = frozenset([0, 1, 4, 30, 37, 100, 1004, 43000])
# A set, which stays a list; URIs, base64 and patterns, which stay text; "this is CBOR".
_TRANSPARENT_TAGS = frozenset([258, 32, 33, 34, 35, 55799])
_KEY_TYPES = frozenset([str, bytes, int, float, bool, type(None)])
_FLOATS = {25: struct.Struct(">e"), 26: struct.Struct(">f")}
_SIMPLE = {20: False, 21: True, 22: None, 23: None}
_MOST_BYTES = cython.declare(cython.ulonglong, 1 << 62)
_MOST_TAGGED_BITS = 1 << 14


@cython.final
@cython.freelist(16)
@cython.cclass
class _Open:
    """A container that is being filled, or a tag that waits for its content."""

    node: Any
    left: cython.longlong
    """Children to come; negative for an indefinite length."""
    key: Any
    tag: Any


@cython.final
@cython.cclass
class Parser:
    _chunks: Any
    _data: bytes
    _at: cython.Py_ssize_t
    _before: cython.longlong
    _major: cython.int
    _info: cython.int
    shareables = cython.declare(list, visibility="readonly")
    """The nodes with tag 28, to which any later value may refer."""
    _string_tables: list[list[Any]]

    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._data = b""
        self.shareables = []
        self._string_tables = []

    def offset(self) -> int:
        return self._before + self._at

    def at_end(self) -> bool:
        return not self._has(1)

    def enter_array(self) -> int | None:
        """If an untagged array is next, step into it and give its length, or -1; else None."""
        if not self._has(1) or self._data[self._at] >> 5 != 4:
            return None
        length = self._head()
        return -1 if length is None else length

    def value(self) -> Any:
        stack: list[_Open] = []
        while True:
            value = self._next(stack)
            while value is not _NO_KEY:
                if not stack:
                    return value
                value = self._give(stack, value)

    @cython.cfunc
    def _next(self, stack: list[Any]) -> Any:
        """The next value if it is complete, else `_NO_KEY`."""
        number = self._head()
        if self._major == 7:
            return self._simple(number)
        if self._major == 2 or self._major == 3:
            return self._string(number)
        if self._major == 4 or self._major == 5:
            node: Any = [] if self._major == 4 else {}
            top: _Open | None = stack[-1] if stack else None
            if top is not None and top.tag is not None and top.tag == 28:
                self.shareables[top.node] = node  # Before its children, which may refer to it.
            if number == 0:
                return node
            _push(stack, node, -1 if number is None else min(number, 1 << 62), None)
            return _NO_KEY
        if number is None:
            raise FormatError("not valid CBOR: a number or tag has an indefinite length")
        if self._major < 2:
            return -1 - number if self._major else number
        if number not in _TRANSPARENT_TAGS:
            _push(stack, len(self.shareables), 1, number)
        if number == 28:
            self.shareables.append(_NO_KEY)
        elif number == 256:
            self._string_tables.append([])
        return _NO_KEY

    @cython.cfunc
    def _give(self, stack: list[Any], value: Any) -> Any:
        """Hand `value` to what is open; give that in turn if it is complete, else `_NO_KEY`."""
        top: _Open = stack[-1]
        if value is _BREAK:
            if top.left >= 0 or top.key is not _NO_KEY:
                raise FormatError("not valid CBOR: a break ends nothing")
            top.left = 1
        elif top.tag is not None:
            stack.pop()
            return self._tagged(top, value)
        elif type(top.node) is list:
            cython.cast(list, top.node).append(value)
        elif top.key is _NO_KEY:
            if type(value) is not str and not _is_key(value):
                raise FormatError("a key is neither text, bytes nor a small number")
            if value in cython.cast(dict, top.node):
                raise FormatError(f"a map has the key {value!r:.80} twice")
            top.key = value
            return _NO_KEY
        else:
            cython.cast(dict, top.node)[top.key] = value
            top.key = _NO_KEY
        top.left -= 1
        if top.left:
            return _NO_KEY
        stack.pop()
        return top.node

    @cython.cfunc
    def _tagged(self, top: _Open, value: Any) -> Any:
        if top.tag == 28:
            self.shareables[top.node] = value
            return value
        if top.tag == 256:
            self._string_tables.pop()
            return value
        if top.tag == 29 or (top.tag == 25 and self._string_tables):
            table = self.shareables if top.tag == 29 else self._string_tables[-1]
            if type(value) is not int or not 0 <= value < len(table) or table[value] is _NO_KEY:
                raise FormatError(f"a tag {top.tag} refers to nothing")
            return table[value]
        if (top.tag == 2 or top.tag == 3) and type(value) is bytes:
            return int.from_bytes(value) if top.tag == 2 else -1 - int.from_bytes(value)
        return _tagged_scalar(top.tag, value)

    @cython.cfunc
    def _simple(self, number: Any) -> Any:
        if number is None:
            return _BREAK
        if self._info == 27:
            bits: cython.ulonglong = number
            real: cython.double = 0
            memcpy(cython.address(real), cython.address(bits), 8)
            return real
        if self._info in _FLOATS:
            layout = _FLOATS[self._info]
            return layout.unpack_from(self._data, self._at - layout.size)[0]
        if self._info not in _SIMPLE:
            raise FormatError(f"the simple value {number} has no meaning")
        return _SIMPLE[self._info]

    @cython.cfunc
    def _string(self, length: Any) -> Any:
        major: cython.int = self._major
        value: Any
        try:
            if length is None:
                data = self._pieces(major)
                value = data.decode("utf-8") if major == 3 else data
            elif major == 2:
                value = self._take(length)
            else:
                size: cython.Py_ssize_t = min(cython.cast(cython.ulonglong, length), _MOST_BYTES)
                value = PyUnicode_DecodeUTF8(self._pass(size), size, cython.NULL)
        except UnicodeDecodeError:
            raise FormatError("not valid CBOR: a text is not UTF-8") from None
        if self._string_tables and length is not None:
            table = self._string_tables[-1]
            # A string gets a number only if a reference to it would be shorter.
            if length >= 3 + (len(table) >= 24) + (len(table) >= 256) + 2 * (len(table) >= 65536):
                table.append(value)
        return value

    @cython.cfunc
    def _pieces(self, major: cython.int) -> bytes:
        pieces = []
        while (size := self._head()) is not None and self._major == major:
            pieces.append(self._take(size))
        if size is not None or self._major != 7:
            raise FormatError("not valid CBOR: a string has a piece of another type")
        return b"".join(pieces)

    @cython.cfunc
    def _head(self) -> Any:
        """Read a value's first bytes; give their number, or None for an indefinite length."""
        byte: cython.uchar = self._pass(1)[0]
        self._major, self._info = byte >> 5, byte & 31
        if self._info < 24:
            return self._info
        if self._info < 28:
            size: cython.int = 1 << (self._info - 24)
            raw = cython.cast(cython.p_uchar, self._pass(size))
            number: cython.ulonglong = 0
            at: cython.int
            for at in range(size):
                number = number << 8 | raw[at]
            return number
        if self._info < 31:
            raise FormatError(f"not valid CBOR: no value starts with 0x{byte:02x}")
        return None

    @cython.cfunc
    def _take(self, length: Any) -> bytes:
        size: cython.Py_ssize_t = min(cython.cast(cython.ulonglong, length), _MOST_BYTES)
        return self._pass(size)[:size]

    @cython.cfunc
    def _pass(self, size: cython.Py_ssize_t) -> cython.p_char:
        """Step over so many bytes, and give where they are until the next step."""
        if len(self._data) - self._at < size and not self._has(size):
            raise FormatError("the file ends inside a value")
        self._at += size
        return PyBytes_AS_STRING(self._data) + self._at - size

    @cython.cfunc
    def _has(self, size: cython.Py_ssize_t) -> cython.bint:
        """Read on until `size` bytes are at hand. Bytes that never come cost nothing."""
        held: cython.Py_ssize_t = len(self._data) - self._at
        if held >= size:
            return True
        pieces = [self._data[self._at :]]
        while held < size and (piece := next(self._chunks, b"")):
            pieces.append(piece)
            held += len(piece)
        self._before += self._at
        self._data, self._at = b"".join(pieces), 0
        return held >= size


@cython.cfunc
def _push(stack: list[Any], node: Any, left: cython.longlong, tag: Any) -> cython.int:
    entry: _Open = _Open.__new__(_Open)
    entry.node, entry.left, entry.key, entry.tag = node, left, _NO_KEY, tag
    stack.append(entry)
    return 0


def _is_key(value: Any) -> bool:
    return type(value) in _KEY_TYPES and not (type(value) is int and value.bit_length() > 64)


def _tagged_scalar(tag: int, value: Any) -> Any:
    if tag not in _SCALAR_TAGS:
        raise FormatError(f"the tag {tag} is not one that graphexport reads")
    parts = value if type(value) is list and len(value) == 2 else [value]
    for part in parts:
        is_small_integer = type(part) is int and part.bit_length() <= _MOST_TAGGED_BITS
        is_short = isinstance(part, str | bytes) and len(part) < 100
        if not (is_small_integer or is_short or type(part) is float):
            raise FormatError(f"a tag {tag} has content that is too large, or of the wrong type")
    try:
        return cbor2.loads(cbor2.dumps(cbor2.CBORTag(tag, value)))
    except (cbor2.CBORError, ValueError, TypeError, ArithmeticError) as error:
        raise FormatError(f"not valid CBOR: a tag {tag}: {error}") from None
