"""Byte scans that let orjson parse JSON piece by piece, and only where it is exact."""

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING


def may_hold_big_integer(data: bytes) -> bool:
    """Whether `data` may hold an integer beyond 64 bits, which orjson would round to a float."""
    raw: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(data))
    size: cython.Py_ssize_t = len(data)
    first: cython.Py_ssize_t
    end: cython.Py_ssize_t = 18
    # Such an integer has 19 digits or more, so a look at every 19th byte can't miss it.
    while end < size:
        if _is_digit(raw[end]):
            first = end
            while first > 0 and _is_digit(raw[first - 1]):
                first -= 1
            while end < size and _is_digit(raw[end]):
                end += 1
            before: cython.uchar = raw[first - 1] if first else ord(" ")
            if end - first >= 20 - (before == ord("-")) and before in b"-[,: \t\r\n":
                return True
        end += 19
    return False


@cython.cfunc
@cython.inline
@cython.exceptval(check=False)
def _is_digit(byte: cython.uchar) -> cython.bint:
    return ord("0") <= byte <= ord("9")


@cython.cclass
class ArrayScanner:
    """Follows the bytes after an array's opening bracket, to find where its elements end."""

    _depth: cython.Py_ssize_t
    _in_string: cython.bint
    _escaped: cython.bint

    def scan(self, data: bytes) -> int:
        """The offset of the array's closing bracket; else of its last comma; else -1."""
        raw: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(data))
        size: cython.Py_ssize_t = len(data)
        comma: cython.Py_ssize_t = -1
        at: cython.Py_ssize_t = self._escaped
        in_string: cython.bint = self._in_string
        while at < size:
            byte: cython.uchar = raw[at]
            if byte == ord('"'):
                in_string = not in_string
            elif in_string:
                at += byte == ord("\\")
            elif byte in b"[{":
                self._depth += 1
            elif byte in b"]}":
                if self._depth == 0:
                    return at
                self._depth -= 1
            elif byte == ord(",") and self._depth == 0:
                comma = at
            at += 1
        self._in_string = in_string
        self._escaped = at > size
        return comma
