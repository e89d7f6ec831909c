"""Parse JSON exactly: integers of any size, lone surrogates, Scrapy's bare NaN, `$id`/`$ref`."""

import math
import re
from typing import Any

import orjson

from graphexport.errors import FormatError
from graphexport.formats.base.notation import MAX_DEPTH, MAX_DIGITS
from graphexport.formats.base.source import NAME_THE_ENCODING
from graphexport.formats.json.references import resolve
from graphexport.formats.json.scan import may_hold_big_integer

_NOT_UTF8 = "this is not UTF-8"
_SPACE = r"[ \t\r\n]*"


def json_value(data: bytes, refs: bool = False) -> Any:
    """The value of one JSON document; with `refs`, the graph that its `$id`/`$ref` spell."""
    return resolve(parse(data, any_depth=True)) if refs else parse(data)


def parse(data: bytes, any_depth: bool = False) -> Any:
    if not may_hold_big_integer(data):
        try:
            return orjson.loads(data)
        except orjson.JSONDecodeError:
            pass  # It refuses some sound input too, so the slower parser decides.
    try:
        text = data.decode()
    except UnicodeDecodeError as error:
        raise _fault(_NOT_UTF8, data[: error.start].decode(), NAME_THE_ENCODING) from None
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
            raise _fault(_NOT_UTF8, text[: error.pos], NAME_THE_ENCODING) from None
        else:
            cause += f" at {text[error.pos : error.pos + 12]!r}"
        raise _fault(f"not valid JSON: {cause}", text[: error.pos]) from None


def _fault(reason: str, before: str, hint: str | None = None) -> FormatError:
    line, column = before.count("\n") + 1, len(before) - before.rfind("\n")
    return FormatError(reason, line=line, column=column, hint=hint)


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

    def _fault(self, cause: str) -> FormatError:
        return _fault(cause, self.text[: self.at])


def _closer(container: Any) -> str:
    return "}" if type(container) is dict else "]"
