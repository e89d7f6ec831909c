"""Write CSV and TSV. Rows wait in a temporary file, since any item may add a column."""

import codecs
import marshal
import os
import tempfile
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from graphexport.errors import ExportError
from graphexport.formats.base.buffer import BUFFER_BYTES
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.notation import Notation
from graphexport.formats.base.options import ExportOptions, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.base.selection import PROVENANCE
from graphexport.formats.csv.cells import RowEncoder, joined
from graphexport.formats.csv.read import CsvSource, check_separators
from graphexport.formats.json.write import encode_tree


class CsvExporter(Exporter):
    @options_class
    class Options(ExportOptions):
        separator: str | None = None
        line_separator: str | None = None
        escape_formulas: bool = True
        include_headers_line: bool = True

    options: Options
    notation = Notation(nan="string")
    default_separator = ","

    def __init__(self, file: Location, **options: Any) -> None:
        super().__init__(file, **options)
        self.separator, self.line_separator = self.options.separator, self.options.line_separator
        check_separators(self.separator, self.line_separator)
        self._named = [*(self.selection.columns or {}).values()]
        if self._named and self.selection.provenance:
            self._named += [name for name in PROVENANCE if name not in self._named]
        self._old: CsvSource | None = None
        self._spool: IO[bytes] | None = None

    def begin(self) -> None:
        self.open_output()
        if self.output.continues and self.options.include_headers_line:
            raise ExportError(
                "the output is not empty, and its header can't be read from there",
                hint="append to it by its path (--append)",
            )
        if self.extends:
            self._open_old()
        self._separator = (self.separator or self.default_separator).encode()
        self._line_separator = (self.line_separator or "\r\n").encode()
        # Rows can go out at once only if the columns are known: then an object is one JSON cell.
        is_direct = self.options.mode == "stream" and self._named and not self.extends
        self._cells = RowEncoder(
            (self._separator + self._line_separator).decode(),
            self.encoding,
            self.options.escape_formulas,
            not is_direct,
            encode_tree,
        )
        if is_direct:
            self._cells.row(dict.fromkeys(self._named))
            self._write_header(self._named)
            return
        if self._old:
            self._cells.row(dict.fromkeys(self._old.layout.names))
        # Beside the output, since the usual temporary folder may be in memory.
        folder = os.path.dirname(os.path.realpath(self.path)) if self.path else None
        folder = folder if folder and os.access(folder, os.W_OK) and folder != "/dev" else None
        self._spool = self.resources.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115

    def encode_item(self, item: Any) -> list[bytes | None]:
        row = self._cells.row(item if type(item) is dict else {"value": item})
        self.lowering.total += len(row)  # The empty cells of a wide table fill the buffer too.
        return row

    def write_buffer(self, buffer: list[Any]) -> None:
        if self._spool is None:
            self._write_rows(buffer, [*self._cells.columns.values()])
        elif buffer:
            data = marshal.dumps(buffer, 2)
            self._spool.write(len(data).to_bytes(8))
            self._spool.write(data)

    def end(self) -> None:
        self.flush()
        if self._spool is None:
            return
        names = self._column_names()
        if self._old:
            self._copy_old(self._old, names[len(self._old.layout.names) :])
        else:
            self._write_header(names)
        order = [self._cells.columns[name] for name in names]
        for rows in _spooled(self._spool) if order else ():
            self._write_rows(rows, order)

    def _column_names(self) -> list[str]:
        """Old columns, then those of the named fields in their order, else as they appeared."""
        old = len(self._old.layout.names) if self._old else 0
        names = list(self._cells.columns)
        if not self._named:
            return names
        ranked = []
        for field in self._named:
            ranked += [name for name in names if f"{name}.".startswith(f"{field}.")] or [field]
        self._cells.row(dict.fromkeys(ranked))
        return list(dict.fromkeys([*names[:old], *ranked, *names]))

    def _write_header(self, names: list[str]) -> None:
        if names and self.options.include_headers_line:
            self._write_rows([[*map(self._cells.cell, names)]], [*range(len(names))])

    def _write_rows(self, rows: list[Any], order: list[int]) -> None:
        step = BUFFER_BYTES // max(len(order), 1) + 1
        for start in range(0, len(rows), step):
            part = rows[start : start + step]
            super().write_buffer([joined(part, order, self._separator, self._line_separator)])

    def _open_old(self) -> None:
        """Take on the columns and separators of the file that is appended to."""
        old = CsvSource(
            self.target,
            separator=self.separator,
            line_separator=self.line_separator,
            encoding=None if self.encoding == "utf-8" else self.encoding,
            escape_formulas=self.options.escape_formulas,
            limits=self.options.limits,
        )
        old.default_separator = self.default_separator
        layout = self.resources.enter_context(old).layout
        if layout.names:
            self._old = old
            self.separator = layout.separator
            self.line_separator = self.line_separator or layout.line_ending

    def _copy_old(self, old: CsvSource, new_names: list[str]) -> None:
        """Copy the old text as it is, but for the cells that new columns need."""
        layout, ending = old.layout, self._line_separator
        width = len(layout.names) + len(new_names)
        header = layout.header_text.encode().rstrip(b"\r\n")
        self.output.write(codecs.BOM_UTF8 * (layout.has_bom and self.encoding == "utf-8"))
        self.output.write(layout.preamble.encode())
        self.output.write(self._separator.join([header, *map(self._cells.cell, new_names)]))
        while rows := list(islice(layout.rows, 1000)):
            lines = []
            for cells, text, _ in rows:
                padding = self._separator * (width - len(cells)) if new_names and cells else b""
                lines.append(ending + text.encode().rstrip(b"\r\n") + padding)
            self.output.write(b"".join(lines))
        self.output.write(ending)


class TsvExporter(CsvExporter):
    default_separator = "\t"


def _spooled(spool: IO[bytes]) -> Iterator[list[Any]]:
    spool.seek(0)
    while size := int.from_bytes(spool.read(8)):
        yield marshal.loads(spool.read(size))
