"""Turn a plain tree into XML elements."""

from typing import Any

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING, PyBytes_FromStringAndSize
from cython.cimports.libc.string import memcpy

from graphexport.formats.base.notation import text_of
from graphexport.formats.xml.names import element_name, escaped_text

_MOST_CACHED_NAMES = 10_000

# A parser would turn a bare carriage return into a line feed.
_GROWTH = cython.declare(
    bytes, bytes([{38: 4, 60: 3, 62: 3, 13: 4}.get(byte, 0) for byte in range(256)])
)


@cython.cclass
class Elements:
    """An attribute appears only where a reader could not tell the value without it."""

    _encoding: str
    _indent: bytes
    # By key: the start tag without its ">", the whole start tag, and the end tag.
    _tags: dict[str, tuple[bytes, bytes, bytes]]
    _parts: list[bytes]

    def __init__(self, encoding: str, indent: int) -> None:
        self._encoding = encoding
        self._indent = b" " * indent
        self._tags = {}

    def encode(self, name: str, tree: Any) -> bytes:
        """One child of the root, on lines of its own."""
        self._parts = [self._indent]
        self._element(name, tree, b"\n" + self._indent if self._indent else b"")
        self._parts.append(b"\n")
        return b"".join(self._parts)

    @cython.cfunc
    @cython.final
    def _element(self, name: Any, value: Any, margin: bytes) -> cython.int:
        tags = self._tags.get(name) or self._new_tags(name)
        parts = self._parts
        if type(value) is dict or type(value) is list:
            inner: bytes = margin + self._indent if margin else margin
            if type(value) is list:
                parts.append(tags[1] if value else tags[0] + b' gx-type="list">')
                for child in cython.cast(list, value):
                    parts.append(inner)
                    self._element("value", child, inner)
            else:
                is_clear = len(value) > 1 or (value and "value" not in value)
                parts.append(tags[1] if is_clear else tags[0] + b' gx-type="object">')
                for key, child in cython.cast(dict, value).items():
                    parts.append(inner)
                    self._element(key, child, inner)
            if value:
                parts.append(margin)
        elif value is None:
            parts.append(tags[0] + b' gx-type="null">')
        else:
            text: str = value if type(value) is str else _text(value)
            content = _content(text)
            if content is None:
                parts.append(tags[0] + b' gx-type="escaped">')
                parts.append(_content(escaped_text(text)))
            else:
                parts.append(tags[1])
                parts.append(content)
        parts.append(tags[2])
        return 0

    def _new_tags(self, key: Any) -> tuple[bytes, bytes, bytes]:
        if len(self._tags) > _MOST_CACHED_NAMES:
            self._tags.clear()
        name = element_name(key, self._encoding).encode()
        tags = self._tags[key] = (b"<" + name, b"<" + name + b">", b"</" + name + b">")
        return tags


@cython.cfunc
def _text(value: Any) -> str:
    if type(value) is float or (type(value) is int and -(10**15) < value < 10**15):
        return repr(value)
    return text_of(value) or ""


@cython.cfunc
def _content(text: str) -> Any:
    """`text` as character data, or None if it has a character that XML forbids."""
    # With a pattern and `str.replace` instead, a whole export takes 1.3 to 2.2 times as long.
    try:
        data: bytes = text.encode("utf-8")
    except UnicodeEncodeError:
        return None
    raw: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(data))
    growths: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(_GROWTH))
    growth: cython.Py_ssize_t = 0
    i: cython.Py_ssize_t
    for i in range(len(data)):
        byte: cython.uchar = raw[i]
        growth += growths[byte]
        if byte < 0x20 and byte not in b"\t\n\r":
            return None
        if byte == 0xEF and raw[i + 1] == 0xBF and raw[i + 2] >= 0xBE:  # U+FFFE and U+FFFF.
            return None
    if growth == 0:
        return data
    content: bytes = PyBytes_FromStringAndSize(cython.NULL, len(data) + growth)
    out: cython.p_char = PyBytes_AS_STRING(content)
    for i in range(len(data)):
        byte = raw[i]
        if growths[byte] == 0:
            out[0] = byte
        elif byte == ord("<"):
            memcpy(out, b"&lt;", 4)
        elif byte == ord(">"):
            memcpy(out, b"&gt;", 4)
        elif byte == ord("&"):
            memcpy(out, b"&amp;", 5)
        else:
            memcpy(out, b"&#13;", 5)
        out += 1 + growths[byte]
    return content
