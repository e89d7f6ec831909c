"""Turn a plain tree into the cells of a row."""

import re
from typing import Any

import cython
from cython.cimports.cpython.bytes import PyBytes_AS_STRING

from graphexport.errors import ExportError
from graphexport.formats.base.notation import encode_text, text_of

is_formula: Any = re.compile(
    r"(?![-+](?:[0-9]+(?:[.,][0-9]+)*\.?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?%?\Z)'*(?:[\t\r]|\s*[-=+@])"
).match
"""Matches what a spreadsheet would run, which no plain number is. It also matches such text
behind apostrophes, so that the escape, one more apostrophe, can be undone exactly."""


@cython.cclass
class RowEncoder:
    """Numbers the columns as they appear. Cells are UTF-8, quoted where they must be."""

    columns = cython.declare(dict, visibility="readonly")

    _encoding: str
    _escapes_formulas: cython.bint
    _nests: cython.bint
    _as_json: Any
    _special: bytes
    _cells: list[Any]

    def __init__(
        self, separators: str, encoding: str, escape_formulas: bool, nests: bool, as_json: Any
    ) -> None:
        self.columns = {}
        self._encoding = encoding
        self._escapes_formulas = escape_formulas
        self._nests = nests
        self._as_json = as_json
        # A reader that guesses the separator must not find another one outside quotes.
        special = f'{separators}"\r\n,;\t|'.encode()
        self._special = bytes([byte in special for byte in range(256)])

    def row(self, tree: dict[str, Any]) -> list[bytes | None]:
        """A cell for each column so far, None where the item has no such field."""
        known: cython.Py_ssize_t = len(self.columns)
        self._cells = [None] * known
        try:
            self._add(tree, "")
        except BaseException:
            while len(self.columns) > known:
                self.columns.popitem()
            raise
        return self._cells

    @cython.cfunc
    @cython.final
    def _add(self, tree: dict[str, Any], prefix: str) -> cython.int:
        for key, value in tree.items():
            name = prefix + key if prefix else key
            if type(value) is dict and value and self._nests:
                self._add(value, name + ".")
                continue
            index = self.columns.get(name)
            if index is None:
                self.cell(name)
                index = self.columns[name] = len(self._cells)
                self._cells.append(None)
            if self._cells[index] is not None:
                raise ExportError(f"two fields would both be the column {name!r:.80}")
            try:
                self._cells[index] = self.cell(value)
            except ExportError as error:
                raise error.at(path=tuple(name.split("."))) from None
        return 0

    @cython.ccall
    def cell(self, value: Any) -> bytes:
        if value is None:
            return b""
        if type(value) is str:
            text: str = value
            if text and self._escapes_formulas:
                first: cython.Py_UCS4 = text[0]
                if not first.isalnum() and is_formula(text):
                    text = "'" + text
        elif type(value) is float:
            text = repr(value)
        elif type(value) is list or type(value) is dict:
            text = self._as_json(value).decode()
        elif type(value) is int and -(10**15) < value < 10**15:
            text = repr(value)
        else:
            text = text_of(value) or ""
        if text.isascii():
            data: bytes = text.encode("ascii")
        else:
            data = encode_text(text)
            if self._encoding != "utf-8":
                encode_text(text, self._encoding)
        if text and (_is_space(text[0]) or _is_space(text[len(text) - 1])):
            return _in_quotes(data)
        return self._quoted(data)

    @cython.cfunc
    @cython.final
    def _quoted(self, data: bytes) -> bytes:
        raw: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(data))
        special: cython.p_uchar = cython.cast(cython.p_uchar, PyBytes_AS_STRING(self._special))
        i: cython.Py_ssize_t
        for i in range(len(data)):
            if special[raw[i]]:
                return _in_quotes(data)
        return data


@cython.cfunc
def _in_quotes(data: bytes) -> bytes:
    return b"".join((b'"', data.replace(b'"', b'""'), b'"'))


@cython.cfunc
@cython.inline
def _is_space(character: cython.Py_UCS4) -> cython.bint:
    """Readers may drop such a character at the edge of a cell that has no quotes."""
    return character == "\ufeff" or character.isspace()


def joined(
    rows: list[list[Any]], order: list[int], separator: bytes, line_separator: bytes
) -> bytes:
    """The lines of `rows`, with the columns in `order`."""
    lines: list[bytes] = []
    for row in rows:
        cells = [(row[index] if index < len(row) else None) or b"" for index in order]
        if cells and not any(cells):
            cells[0] = b'""'  # Or it would be a blank row, which readers skip.
        lines.append(separator.join(cells))
    lines.append(b"")
    return line_separator.join(lines)
