"""Parse JSON exactly: integers of any size, lone surrogates, Scrapy's bare NaN, `$id`/`$ref`."""

import math
import re
from typing import Any

import orjson

from graphexport.errors import FormatError
from graphexport.formats.base.notation import MAX_DEPTH, MAX_DIGITS
from graphexport.formats.base.source import NOT_UTF8
from graphexport.formats.json.scan import may_hold_big_integer
from graphexport.paths import format_path

RESERVED_KEY = re.compile(r"\$+(?:id|ref|values)").fullmatch
"""With refs, a user's key of this form is written with one more dollar sign."""

_SPACE = r"[ \t\r\n]*"


class JsonError(Exception):
    """A fault in a piece of JSON, whose reader knows where in its file that piece starts."""

    def __init__(self, cause: str, before: str) -> None:
        self.cause = cause
        self.line = before.count("\n")
        self.column = len(before) - before.rfind("\n")

    def place(self, line: int = 1, column: int = 1) -> str:
        return f"line {line + self.line}, column {self.column + (0 if self.line else column - 1)}"


def json_value(data: bytes, refs: bool = False) -> Any:
    """The value of one JSON document; with `refs`, the graph that its `$id`/`$ref` spell."""
    try:
        value = parse(data, any_depth=refs)
    except JsonError as error:
        raise FormatError(f"{error.place()}: {error.cause}") from None
    return resolve(value) if refs else value


def parse(data: bytes, any_depth: bool = False) -> Any:
    if not may_hold_big_integer(data):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass  # It refuses some sound input too, so the slower parser decides.
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise JsonError(NOT_UTF8, data[: error.start].decode()) from None
    return _parse_text(text, any_depth)


def _parse_text(text: str, any_depth: bool) -> Any:
    import json

    decoder = json.JSONDecoder(parse_int=_integer, parse_float=_float)
    try:
        try:
            return decoder.decode(text)
        except (RecursionError, OverflowError):
            return _Parser(text, decoder, any_depth).parse()
    except json.JSONDecodeError as error:
        cause = error.msg.removesuffix(" at").removesuffix(" starting")
        if not text[error.pos :].strip():
            cause = "it ends too early"
        elif "\0" in text[:4]:
            cause = NOT_UTF8
        else:
            cause += f" at {text[error.pos : error.pos + 12]!r}"
        raise JsonError(f"not valid JSON: {cause}", text[: error.pos]) from None


def _integer(digits: str) -> int:
    if len(digits) < 600:
        return int(digits)
    if len(digits.lstrip("-")) > MAX_DIGITS:
        raise OverflowError(f"an integer has more than {MAX_DIGITS:,} digits")
    from decimal import Decimal  # Which, unlike int, has no process-wide limit on digits.

    return int(Decimal(digits))


def _float(digits: str) -> float:
    number = float(digits)
    if math.isinf(number):
        raise OverflowError(f"the number {digits:.40} is too large for a float")
    return number


class _Parser:
    """Nesting on an explicit stack; `decoder` reads the scalars. Also places a bad number."""

    def __init__(self, text: str, decoder: Any, any_depth: bool) -> None:
        self.text, self.decoder = text, decoder
        self.max_depth = math.inf if any_depth else MAX_DEPTH
        self.skip: Any = re.compile(_SPACE).match
        self.at = 0

    def parse(self) -> Any:
        top: list[Any] = []
        stack: list[Any] = [top]
        while True:
            parent = stack[-1]
            if type(parent) is dict:
                key = self._key()
                value = parent[key] = self._value()
            else:
                parent.append(value := self._value())
            if type(value) is dict or type(value) is list:
                if len(stack) > self.max_depth:
                    raise self._fault(f"nested more than {MAX_DEPTH} deep")
                if not self._takes(_closer(value)):
                    stack.append(value)
                    continue
            while len(stack) > 1 and self._takes(_closer(stack[-1])):
                stack.pop()
            if len(stack) == 1:
                if self._peek():
                    raise self._fault("not valid JSON: Extra data")
                return top[0]
            self._expect(",")

    def _key(self) -> Any:
        if self._peek() != '"':
            self._expect('"')
        key = self._value()
        self._expect(":")
        return key

    def _value(self) -> Any:
        if self._takes("["):
            return []
        if self._takes("{"):
            return {}
        try:
            value, self.at = self.decoder.raw_decode(self.text, self.at)
        except OverflowError as error:
            raise self._fault(str(error)) from None
        return value

    def _peek(self) -> str:
        self.at = self.skip(self.text, self.at).end()
        return self.text[self.at : self.at + 1]

    def _takes(self, mark: str) -> bool:
        found = self._peek() == mark
        self.at += found
        return found

    def _expect(self, mark: str) -> None:
        if not self._takes(mark):
            raise self._fault(f"not valid JSON: Expecting {mark!r}")

    def _fault(self, cause: str) -> JsonError:
        return JsonError(cause, self.text[: self.at])


def _closer(container: Any) -> str:
    return "}" if type(container) is dict else "]"


def resolve(tree: Any) -> Any:
    """Turn a parsed tree with `$id`, `$ref` and `$values` into its graph, in place."""
    top = [tree]
    nodes: dict[str, Any] = {}
    references = []
    pending: list[tuple[Any, Any]] = [(top, None)]
    while pending:
        parent, way = pending.pop()
        for step, node in parent.items() if type(parent) is dict else enumerate(parent):
            if type(node) is dict and "$ref" in node:
                references.append((parent, step, way))
            elif type(node) is dict or type(node) is list:
                if type(node) is dict:
                    node = parent[step] = _unwrap(node, nodes, (way, step))
                pending.append((node, (way, step)))
    for parent, step, way in references:
        name = parent[step]["$ref"]
        if len(parent[step]) > 1:
            raise _bad_reference((way, step), "a $ref has other keys beside it")
        if _name(name) not in nodes:
            raise _bad_reference((way, step), f"no node has the $id {_name(name)!r:.80}")
        parent[step] = nodes[_name(name)]
    return top[0]


def _unwrap(node: dict[str, Any], nodes: dict[str, Any], way: Any) -> Any:
    name = _name(node.pop("$id")) if "$id" in node else None
    result: Any = node
    if "$values" in node:
        result = node["$values"]
        if type(result) is not list or len(node) > 1:
            raise _bad_reference(way, "$values must be an array, with only an $id beside it")
    elif any(key.startswith("$$") for key in node):
        result = {key[1:] if RESERVED_KEY(key) else key: value for key, value in node.items()}
    if name is not None:
        if name in nodes or not name:
            raise _bad_reference(way, f"the $id {name!r:.80} is empty or used twice")
        nodes[name] = result
    return result


def _name(value: Any) -> str:
    is_small_number = type(value) is int and value.bit_length() < 64
    return str(value) if type(value) is str or is_small_number else ""


def _bad_reference(way: Any, cause: str) -> FormatError:
    steps = []
    while way[0]:
        way, step = way
        steps.append(step)
    return FormatError(f"at {format_path(reversed(steps)) or 'the top level'}: {cause}")
