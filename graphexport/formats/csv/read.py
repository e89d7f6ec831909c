"""Read CSV and TSV as people save them. Every cell is text."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from itertools import chain, islice
from typing import Any, NamedTuple

from graphexport.errors import OptionError
from graphexport.formats.base.memory import Cost
from graphexport.formats.base.options import SourceOptions, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.base.source import NAME_THE_ENCODING, Source
from graphexport.formats.csv.cells import is_formula

_SEPARATORS = ",;\t|"
_SAMPLE_LINES = 200
_MOST_TITLE_ROWS = 10
_is_number = re.compile(r"[-+]?[\d.,:/-]+").fullmatch

CsvRow = tuple[list[str], str, int]
"""A row's cells, its text in the file, and the number of its first line."""


class CsvLayout(NamedTuple):
    separator: str
    names: list[str]
    rows: Iterator[CsvRow]
    """What follows the header."""
    has_bom: bool
    preamble: str
    header_text: str

    @property
    def line_ending(self) -> str:
        return self.header_text[len(self.header_text.rstrip("\r\n")) :]


def check_separators(separator: str | None, line_separator: str | None) -> None:
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise OptionError("the separator must be one character, and no quote or line end")
    if line_separator is not None and (
        not line_separator or {'"', separator or ","} & set(line_separator)
    ):
        raise OptionError("the line separator can't be empty, or hold a quote or the separator")


class CsvSource(Source):
    @options_class
    class Options(SourceOptions):
        separator: str | None = None
        line_separator: str | None = None
        header_line: int | None = None
        escape_formulas: bool = True

    options: Options
    shares = False
    cost = Cost(4, 64, b",;\t|\r\n")
    default_separator = ","

    def __init__(self, location: Location, **options: Any) -> None:
        super().__init__(location, **options)
        check_separators(self.options.separator, self.options.line_separator)
        # The csv module has this one limit for the whole process; it is only ever raised.
        csv.field_size_limit(max(csv.field_size_limit(), (1 << 31) - 1))

    def items(self) -> Iterator[dict[str, str]]:
        layout = self.layout
        names, width = layout.names, len(layout.names)
        for cells, text, line in layout.rows:
            if _is_blank(cells, text):
                continue
            if len(cells) > width and any(cells[width:]):
                reason = f"{len(cells)} cells, but the header has {width}"
                hint = "see --input-separator and --header-line"
                reason += f" (split at {layout.separator!r})"
                self.reject(self.fault(reason, line=line, hint=hint))
                continue
            if "'" in text:
                cells = self._unescaped(cells)
            yield dict(zip(names, cells, strict=False))

    @cached_property
    def layout(self) -> CsvLayout:
        lines, header_line = self._lines(), self.options.header_line
        sample = list(islice(lines, _SAMPLE_LINES + (header_line or 0)))
        has_bom = bool(sample) and sample[0].startswith("\ufeff")
        if has_bom:
            sample[0] = sample[0][1:]
        if sample and "\0" in sample[0]:
            raise self.fault("this is not UTF-8", line=1, hint=NAME_THE_ENCODING)
        stated = re.fullmatch(r'"?sep=([^"\r\n])"?\s*', sample[0]) if sample else None
        skipped = header_line - 1 if header_line else int(bool(stated))
        preamble, sample = sample[:skipped], sample[skipped:]
        separator = self.options.separator or (stated and stated[1])
        separator = separator or _guess_separator(sample, self.default_separator)
        rows = self._rows(sample, lines, separator, skipped + 1)
        head = list(islice(rows, 2 * _MOST_TITLE_ROWS))
        while head and _is_blank(*head[0][:2]):
            preamble.append(head.pop(0)[1])
            head += islice(rows, 1)
        if not head:
            return CsvLayout(separator, [], rows, has_bom, "", "")
        at = 0 if header_line else self._header_position(head)
        cells, text, line = head[at]
        preamble += [text for _, text, _ in head[:at]]
        cells = [cell if f'"{cell}"' in text or '"' in cell else cell.strip() for cell in cells]
        names = self._names(cells, line, head[at + 1 :])
        rest = chain(head[at + 1 :], rows)
        return CsvLayout(separator, names, rest, has_bom, "".join(preamble), text)

    def _lines(self) -> Iterator[str]:
        ending = self.options.line_separator
        if ending in (None, "\n", "\r\n", "\r"):
            return self.lines()
        return _split(self.lines(longest=1 << 16), str(ending))

    def _rows(
        self, sample: list[str], rest: Iterable[str], separator: str, line: int
    ) -> Iterator[CsvRow]:
        taken: list[str] = []

        def taking() -> Iterator[str]:
            for text in chain(sample, rest):
                taken.append(text)
                yield text

        is_spaced = _is_spaced(sample, separator)
        reader = csv.reader(taking(), delimiter=separator, skipinitialspace=is_spaced, strict=True)
        try:
            for cells in reader:
                yield cells, "".join(taken), line
                line += len(taken)
                taken.clear()
        except csv.Error as error:
            cause = "a quote is never closed" if "end of data" in str(error) else str(error)
            raise self.fault(f"not valid CSV: {cause}", line=line) from None

    def _header_position(self, head: list[CsvRow]) -> int:
        """Skip title rows: those with only their first cell filled, above a full row of names."""
        for at, (cells, _, line) in enumerate(head[: _MOST_TITLE_ROWS + 1]):
            if any(cell.strip() for cell in cells[1:]):
                is_set_apart = at > 0 and _is_blank(*head[at - 1][:2])
                looks_like_names = all(cell and not _is_number(cell) for cell in cells[1:])
                if at == 0 or at + 1 == len(head) or not (is_set_apart or looks_like_names):
                    return 0
                warnings.warn(
                    f"{self.name}: taking line {line} for the header, and what is above it for a "
                    "title; if that is wrong, give --header-line",
                    stacklevel=2,
                )
                return at
        return 0

    def _names(self, cells: list[str], line: int, below: list[CsvRow]) -> list[str]:
        """Each column's name, numbered where it repeats. Unused columns at the end have none."""
        used = max((i + 1 for row, _, _ in below for i, cell in enumerate(row) if cell), default=0)
        cells = self._unescaped(cells)
        while len(cells) > max(used, 1) and not cells[-1]:
            cells.pop()
        names: dict[str, None] = {}
        taken = set(cells)
        for number, name in enumerate(cells, 1):
            if name in names:
                name = f"{name}_{number}"
                while name in taken:
                    name += "_"
                taken.add(name)
                message = f"{self.name}: line {line}: column {number} repeats a name, so it is "
                warnings.warn(f"{message}{name!r:.80}", stacklevel=2)
            names[name] = None
        return list(names)

    def _unescaped(self, cells: list[str]) -> list[str]:
        if not self.options.escape_formulas:
            return list(cells)
        return [cell[1:] if cell[:1] == "'" and is_formula(cell[1:]) else cell for cell in cells]


class TsvSource(CsvSource):
    default_separator = "\t"


def _guess_separator(sample: list[str], default: str) -> str:
    """The one that splits most rows into equally many cells.

    Rows may be ragged, so it is enough to be the first line's only one, and in the next lines too.
    """
    order = sorted(_SEPARATORS, key=lambda separator: separator != default)
    lines = [line for line in sample if line.strip()][:_MOST_TITLE_ROWS]
    in_first = [separator for separator in order if lines and separator in lines[0]]
    if len(in_first) == 1 and all(in_first[0] in line for line in lines):
        return in_first[0]
    return max(order, key=lambda separator: _fit(sample, separator))


def _fit(sample: list[str], separator: str) -> tuple[int, ...]:
    """How many rows have the usual width; then, for ties, how few later rows are not split."""
    widths = []
    with suppress(csv.Error):
        for cells in csv.reader(sample, delimiter=separator, skipinitialspace=True, strict=True):
            widths += [len(cells)] * any(cells)
    counts = Counter(widths)
    early = {width for width in widths[:_MOST_TITLE_ROWS] if width > 1}
    width = max(early, key=lambda width: (counts[width], width), default=0)
    if not width or (widths[0] == 1 and counts[1] > counts[width]):
        return (0,)  # One column, whose text may have this character here and there.
    return counts[width], -widths[widths.index(width) :].count(1), separator == "\t", width


def _is_spaced(sample: list[str], separator: str) -> bool:
    """Whether the file has a space after each separator, as when it is typed by hand."""
    mark = re.escape(separator)
    bare = re.sub(r'"[^"]*(?:"|\Z)', '""', "".join(sample))
    first = next((line for line in bare.splitlines() if separator in line), "")
    has_spaces = separator != " " and f"{separator} " in first
    return has_spaces and not re.search(rf'{mark}[^ "\r\n]', bare)


def _is_blank(cells: list[str], text: str) -> bool:
    """A row that quotes just its first, empty cell is how an item with no values is written."""
    if cells and cells[0] and not cells[0].isspace():
        return False
    if '"' not in text:
        return not "".join(cells).strip()
    return not any(cells) and (text.count('"') != 2 or not text.startswith('""'))


def _split(pieces: Iterator[str], line_separator: str) -> Iterator[str]:
    """Rows that end in a separator which the csv module does not know."""
    record: list[str] = []
    quotes, rest = 0, ""
    for piece in pieces:
        *parts, rest = (rest + piece).split(line_separator)
        for part in parts:
            record.append(part)
            quotes += part.count('"')
            if quotes % 2 == 0:
                yield line_separator.join(record)
                record = []
    if record or rest:
        yield line_separator.join([*record, rest])
