"""Write JSON and JSON Lines."""

import re
from collections import deque
from collections.abc import Iterator
from io import BytesIO
from itertools import count, repeat
from typing import Any

import orjson

from graphexport.errors import OptionError
from graphexport.files.replace import has_content
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.fields import Fields
from graphexport.formats.base.graph import Linker
from graphexport.formats.base.linked import GraphExporter
from graphexport.formats.base.notation import Notation, integer_text
from graphexport.formats.base.registry import Location
from graphexport.formats.base.source import Source
from graphexport.formats.base.tree import Expander
from graphexport.formats.json.parse import RESERVED_KEY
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
    if not refs:
        return encode_tree(Expander(Notation(nan=nan), Fields(), limits).expand(value), indent)
    linker = Linker(Notation(nan=nan), Fields(), limits)
    return encode_tree(_with_refs(linker.add(value), linker, count(1)), indent)


class JsonExporter(GraphExporter):
    """One array, with an item on each line unless `indent` is given."""

    def __init__(
        self, file: Location, *, refs: bool = False, nan: str = "error", **options: Any
    ) -> None:
        super().__init__(file, **options)
        self.links = refs
        self.notation = Notation(nan=nan)
        self._ids = count(1)
        self._opener = b"[\n"

    def encode_graph(self, root: Any, linker: Linker | None) -> bytes:
        tree = root if linker is None else _with_refs(root, linker, self._ids)
        return _encodable(encode_tree(tree, self.indent), self.encoding)

    def write_element(self, data: bytes) -> None:
        if self.indent:
            margin = b" " * self.indent
            data = margin + data.replace(b"\n", b"\n" + margin)
        self.buffer(self._opener + data, len(data))
        self._opener = b",\n"

    def takes_trees(self) -> bool:
        return super().takes_trees() and not (self.links or self.indent)

    def write_trees(self, trees: list[Any]) -> bool:
        self.write_element(_lines(trees)[:-1].replace(b"\n", b",\n"))
        return True

    def footer(self) -> bytes:
        if self.is_document:
            return b"\n"
        return b"[]\n" if self._opener == b"[\n" else b"\n]\n"


class JsonLinesExporter(Exporter):
    """An item on each line. With `refs`, each line has its own ids."""

    def __init__(
        self, file: Location, *, refs: bool = False, nan: str = "error", **options: Any
    ) -> None:
        super().__init__(file, **options)
        if self.indent:
            raise OptionError("JSON Lines can't be indented; write .json")
        self.refs = refs
        self.notation = Notation(nan=nan)

    def begin(self) -> None:
        lacks_newline = self.append and has_content(self.path) and not self._ends_in_newline()
        super().begin()
        if lacks_newline:
            self.output.write(b"\n")

    def takes_trees(self) -> bool:
        return super().takes_trees() and not self.refs

    def write_trees(self, trees: list[Any]) -> bool:
        self.buffer(_lines(trees), 0)
        return True

    def write_item(self, item: Any) -> None:
        if self.refs:
            linker = Linker(self.notation, self.fields, self.limits)
            tree = _with_refs(self.link(item, linker), linker, count(1))
        else:
            tree = self.plain(item)
        line = encode_tree(tree) + b"\n"
        self.buffer(
            line if self.encoding == "utf-8" else _encodable(line, self.encoding), len(line)
        )

    def _ends_in_newline(self) -> bool:
        encoding = None if self.encoding == "utf-8" else self.encoding
        with Source(self.target, encoding=encoding, limits=self.limits) as old:
            if old.file.seekable():
                old.file.seek(-1, 2)
            return all(last.endswith(b"\n") for last in deque(old.text_chunks(), maxlen=1))


def encode_tree(tree: Any, indent: int | None = None) -> bytes:
    """JSON for a tree in the default `Notation`."""
    try:
        if not indent:
            return orjson.dumps(tree)
        data = orjson.dumps(tree, option=orjson.OPT_INDENT_2)
    except orjson.JSONEncodeError:  # A big integer, a lone surrogate, or more than 255 levels.
        return b"".join(_tokens(tree, indent or 0))
    if indent == 2:
        return data
    return re.sub(rb"\n +", lambda margin: b"\n" + b" " * (len(margin[0]) // 2 * indent), data)


def _lines(trees: list[Any]) -> bytes:
    lines = BytesIO()
    try:
        # Each result has some KB of spare room, so it pays to drop one before making the next.
        lines.writelines(map(orjson.dumps, trees, repeat(None), repeat(orjson.OPT_APPEND_NEWLINE)))
    except orjson.JSONEncodeError:
        return b"".join([encode_tree(tree) + b"\n" for tree in trees])
    return lines.getvalue()


def _tokens(tree: Any, indent: int) -> Iterator[bytes]:
    def margin(depth: int) -> bytes:
        return b"\n" + b" " * (indent * min(depth, _DEEPEST_INDENT)) if indent else b""

    colon = b": " if indent else b":"
    stack: list[tuple[Iterator[Any], bytes]] = [(iter([tree]), b"")]
    before = b""
    while stack:
        children, closer = stack[-1]
        between = b"," + margin(len(stack) - 1)
        for child in children:
            yield before
            before = between
            if closer == b"}":
                key, child = child
                yield _leaf(key) + colon
            if child and (type(child) is dict or type(child) is list):
                if isinstance(child, dict):
                    before = b"{" + margin(len(stack))
                    stack.append((iter(child.items()), b"}"))
                else:
                    before = b"[" + margin(len(stack))
                    stack.append((iter(child), b"]"))
                break
            yield _leaf(child)
        else:
            stack.pop()
            if stack:
                yield margin(len(stack) - 1) + closer
                before = b"," + margin(len(stack) - 1)


def _leaf(value: Any) -> bytes:
    try:
        return orjson.dumps(value)
    except orjson.JSONEncodeError:
        import json

        return (integer_text(value) if type(value) is int else json.dumps(value)).encode()


def _encodable(data: bytes, encoding: str) -> bytes:
    """Escape all but ASCII, unless `encoding` has every character."""
    if encoding.startswith("utf") or data.isascii():
        return data
    import json

    return re.sub(r"[^\0-\x7f]+", lambda text: json.dumps(text[0])[1:-1], data.decode()).encode()


def _with_refs(root: Any, linker: Linker, ids: Iterator[int]) -> Any:
    """Turn the linker's graph into a tree, in document order so that a `$id` precedes its use."""
    top = [root]
    references: dict[int, dict[str, str]] = {}
    stack: list[tuple[Any, Iterator[tuple[Any, Any]]]] = [(top, enumerate(top))]
    while stack:
        parent, children = stack[-1]
        for step, node in children:
            if type(node) is not dict and type(node) is not list:
                continue
            if id(node) in references:
                parent[step] = references[id(node)]
                continue
            name = str(next(ids)) if id(node) in linker.recurring else None
            if name:
                references[id(node)] = {"$ref": name}
            if isinstance(node, list):
                parent[step] = {"$id": name, "$values": node} if name else node
                stack.append((node, enumerate(node)))
            else:
                node = _with_keys_escaped(node)
                node = parent[step] = {"$id": name, **node} if name else node
                stack.append((node, iter(node.items())))
            break
        else:
            stack.pop()
    return top[0]


def _with_keys_escaped(node: dict[str, Any]) -> dict[str, Any]:
    if "$" not in "".join(node):
        return node
    return {"$" + key if RESERVED_KEY(key) else key: value for key, value in node.items()}
