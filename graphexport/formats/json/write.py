"""Write JSON and JSON Lines."""

import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

import orjson

from graphexport.errors import OptionError
from graphexport.formats.base.arrays import ArrayExporter
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.fields import Fields
from graphexport.formats.base.lowering import Lowering, preorder
from graphexport.formats.base.notation import integer_text
from graphexport.formats.base.options import ExportOptions, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.base.source import Source
from graphexport.formats.json.lines import lines
from graphexport.formats.json.references import JsonNotation
from graphexport.limits import DEFAULT_LIMITS, Limits

_DEEPEST_INDENT = 256
"""Deeper levels are indented no further, or a long chain would take quadratic space."""


def json_bytes(
    value: Any,
    refs: bool = False,
    *,
    indent: int | None = None,
    nan: str = "error",
    limits: Limits = DEFAULT_LIMITS,
) -> bytes:
    """`value` as JSON: shared nodes in full or, with `refs`, once each by `$id` and `$ref`."""
    notation = JsonNotation(nan=nan, has_references=refs)
    return encode_tree(Lowering(notation, Fields(), limits).lower(value), indent)


class JsonExporter(ArrayExporter):
    """One array, with an item on each line unless `indent` is given."""

    @options_class
    class Options(ArrayExporter.Options):
        refs: bool = False
        nan: str = "error"

    options: Options

    def __init__(self, file: Location, **options: Any) -> None:
        super().__init__(file, **options)
        self.notation = JsonNotation(nan=self.options.nan, has_references=self.options.refs)
        self._newline = b"\n" + b" " * (self.indent or 0)

    def encode_item(self, item: Any) -> bytes:
        data = encode_tree(item, self.indent, self.encoding)
        return b"," + (b"\n" + data).replace(b"\n", self._newline) if self.indent else b",\n" + data

    def buffer_trees(self, trees: list[Any]) -> None:
        try:
            if not self.indent and self.encoding == "utf-8":
                self._buffer.parts.append(b",\n" + lines(trees)[:-1].replace(b"\n", b",\n"))
                self.exported += len(trees)
                return
        except orjson.JSONEncodeError:
            pass
        super().buffer_trees(trees)

    def encode_document(self, tree: Any) -> bytes:
        return encode_tree(tree, self.indent, self.encoding) + b"\n"

    def open_array(self, elements: bytes) -> bytes:
        return b"[" + elements.removeprefix(b",")

    def close_array(self) -> bytes:
        return b"\n]\n"


class JsonLinesExporter(Exporter):
    """An item on each line. With `refs`, each line has its own ids."""

    @options_class
    class Options(ExportOptions):
        refs: bool = False
        nan: str = "error"

    options: Options

    def __init__(self, file: Location, **options: Any) -> None:
        super().__init__(file, **options)
        if self.indent:
            raise OptionError("JSON Lines can't be indented; write .json")
        self.notation = JsonNotation(nan=self.options.nan, has_references=self.options.refs)
        self.lowering.restarts_numbers = True

    def begin(self) -> None:
        lacks_newline = self.extends and not self._ends_in_newline()
        super().begin()
        if lacks_newline:
            self.output.write(b"\n")

    def encode_item(self, item: Any) -> bytes:
        return encode_tree(item, None, self.encoding) + b"\n"

    def buffer_trees(self, trees: list[Any]) -> None:
        try:
            if self.encoding == "utf-8":
                self._buffer.parts.append(lines(trees))
                self.exported += len(trees)
                return
        except orjson.JSONEncodeError:
            pass
        super().buffer_trees(trees)

    def _ends_in_newline(self) -> bool:
        encoding = None if self.encoding == "utf-8" else self.encoding
        with Source(self.target, encoding=encoding, limits=self.options.limits) as old:
            if old.file.seekable():
                old.file.seek(-1, 2)
            return all(last.endswith(b"\n") for last in deque(old.utf8_chunks(), maxlen=1))


def encode_tree(
    tree: Any, indent: int | None = None, encoding: str = "utf-8", texts: list[str] | None = None
) -> bytes:
    """The JSON of a lowered tree, in UTF-8; in ASCII if `encoding` lacks some characters.

    `texts` take the places of the tree's `bytes` values, in order.
    """
    try:
        data = orjson.dumps(
            tree, _taking(texts) if texts else None, orjson.OPT_INDENT_2 if indent else None
        )
        if indent and indent != 2:
            data = _reindented(data, indent)
    except orjson.JSONEncodeError:  # A big integer, a lone surrogate, or more than 255 levels.
        data = b"".join(_tokens(tree, indent or 0, _taking(texts or [])))
    if encoding == "utf-8" or encoding.startswith("utf") or data.isascii():
        return data
    import json

    return re.sub(r"[^\0-\x7f]+", lambda text: json.dumps(text[0])[1:-1], data.decode()).encode()


def _taking(texts: list[str]) -> Callable[[Any], str]:
    rest = iter(texts)
    return lambda _: next(rest)


def _reindented(data: bytes, indent: int) -> bytes:
    return re.sub(rb"\n +", lambda old: b"\n" + b" " * (len(old[0]) // 2 * indent), data)


def _tokens(tree: Any, indent: int, text_for: Callable[[Any], str]) -> Iterator[bytes]:
    def margin() -> bytes:
        return b"\n" + b" " * (indent * min(len(closers), _DEEPEST_INDENT)) if indent else b""

    def close_to(depth: int) -> Iterator[bytes]:
        while len(closers) > depth:
            closer = closers.pop()
            yield margin() + closer

    closers: list[bytes] = []
    is_first = True
    for ancestors, step, value in preorder(tree):
        yield from close_to(len(ancestors))
        if ancestors:
            yield margin() if is_first else b"," + margin()
            if type(ancestors[-1]) is dict:
                yield _scalar(step) + (b": " if indent else b":")
        is_first = bool(value) and (type(value) is dict or type(value) is list)
        if is_first:
            closers.append(b"}" if type(value) is dict else b"]")
            yield b"{" if type(value) is dict else b"["
        else:
            yield _scalar(text_for(value) if type(value) is bytes else value)
    yield from close_to(0)


def _scalar(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        import json

        return (integer_text(value) if type(value) is int else json.dumps(value)).encode()
