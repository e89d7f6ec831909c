"""How one node looks in a format that knows only maps, lists and a few kinds of scalar."""

import binascii
import math
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from datetime import date, datetime, time, timedelta
from typing import Any

from graphexport.errors import ExportError, LimitError, OptionError
from graphexport.formats.base.fields import Fields
from graphexport.model import class_name, is_item, stand_in
from graphexport.model.registry import adapter_for

MAX_DEPTH = 1024
"""Nesting of a tree, on reading and on writing. Graphs (`refs`, CBOR, .gx) have no such limit."""

MAX_DIGITS = 100_000
"""Digits of an integer as text. Converting one takes time quadratic in its length."""

NAN_CHOICES = ("error", "null", "string")
_ALWAYS_KEPT = (str, int, float, bool, type(None))
_MOMENTS = (datetime, date)
_SHOWN_BY_STR = frozenset(["Decimal", "Fraction", "UUID", "PurePath"])


class Notation:
    """What a format can hold. By default, that is what JSON can.

    `keeps` are further scalar types, and `keys` further key types; the others become text.
    `nan` is one of `NAN_CHOICES`, or "keep". `unicode_only` refuses lone surrogates.
    With `has_references`, a node that recurs is spelled by `definition` and `reference`.
    """

    def __init__(
        self,
        *,
        keeps: Iterable[type] = (),
        keys: Iterable[type] = (),
        nan: str = "error",
        big_integers: bool = True,
        unicode_only: bool = False,
        has_references: bool = False,
    ) -> None:
        if nan != "keep" and nan not in NAN_CHOICES:
            raise OptionError(f"nan must be one of {', '.join(NAN_CHOICES)}, not {nan!r}")
        self.keeps = frozenset([*_ALWAYS_KEPT, *keeps])
        self.keys = frozenset([str, *keys])
        self.nan = nan
        self.big_integers = big_integers
        self.unicode_only = unicode_only
        self.has_references = has_references

    def node(self, value: Any, fields: Fields) -> Any:
        """Return `value` as a dict, a list or a kept scalar. Its children stay as they are."""
        for _ in range(MAX_DEPTH):
            if type(value) is dict or type(value) is list:
                return value
            if type(value) in self.keeps:
                return self._kept(value)
            if type(value) in _MOMENTS and adapter_for(type(value)) is None:
                return value.isoformat()
            if is_item(value):
                value = fields.of(value)
                continue
            other = stand_in(value)
            if other is value:
                return self._converted(value)
            value = other
        raise ExportError(f"{class_name(value)} is encoded as itself, without end")

    def definition(self, number: int, node: Any) -> Any:
        """The first occurrence of a dict or list that recurs. Such nodes are numbered from 0."""
        return node

    def reference(self, number: int, node: Any) -> Any:
        """A later occurrence. By default it is the node itself, which makes the tree a graph."""
        return node

    def keys_of(self, node: dict[Any, Any]) -> dict[Any, Any]:
        """What each key of `node` is written as."""
        old_keys: dict[Any, Any] = {}
        for old in node:
            if old_keys.setdefault(new := self.key(old), old) is not old:
                raise ExportError(f"two different keys would both be written as {new!r:.80}")
        return dict(zip(node, old_keys, strict=True))

    def key(self, key: Any) -> Any:
        """Return the dict key `key` as a type that the format has for keys."""
        key = stand_in(key)
        if type(key) is int and key.bit_length() > 63:
            return integer_text(key)
        if type(key) in self.keys:
            return self._kept(key)
        text = text_of(key)
        if text is None:
            raise ExportError(f"this format can't have a {class_name(key)} as a key")
        return text

    def _kept(self, value: Any) -> Any:
        kind = type(value)
        if kind is float and self.nan != "keep" and not math.isfinite(value):
            if self.nan == "error":
                hint = "--nan null or --nan string writes it as that"
                raise ExportError(f"JSON has no {text_of(value)}", hint=hint)
            return None if self.nan == "null" else text_of(value)
        if kind is int and not -(1 << 63) <= value < 1 << 64:
            if not self.big_integers:
                raise ExportError("this format has no integers beyond 64 bits")
            _check_digits(value)
        if kind is str and self.unicode_only:
            encode_text(value)
        if isinstance(value, date) and getattr(value, "tzinfo", True) is None:
            return value.isoformat()  # Binary formats have a type for instants only.
        return value

    def _converted(self, value: Any) -> Any:
        if isinstance(value, Mapping):
            return dict(value.items())
        if isinstance(value, list | tuple | deque):
            return list(value)
        if isinstance(value, set | frozenset):
            kinds = set(map(type, value))
            return sorted(value) if kinds == {str} or kinds <= {int, float} else list(value)
        if isinstance(value, bytearray) and bytes in self.keeps:
            return bytes(value)
        text = text_of(value)
        if text is None:
            raise ExportError(f"can't write a {class_name(value)}", hint="register it with encode=")
        return self._kept(text)


def text_of(value: Any) -> str | None:
    """The text that stands for a scalar, or None if `value` is no scalar."""
    for base in type(value).__mro__:
        if base in _TEXTS:
            return _TEXTS[base](value)
        # By name, since importing these modules would slow every start.
        if base.__name__ in _SHOWN_BY_STR:
            return str(value)
    return None


def encode_text(text: str, encoding: str = "utf-8") -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError as error:
        raise ExportError(f"{encoding} has no character {text[error.start]!a}") from None


def integer_text(number: int) -> str:
    if number.bit_length() < 2000:
        return str(number)
    from decimal import Decimal  # Which, unlike str, has no process-wide limit on digits.

    _check_digits(number)
    return str(Decimal(number))


def _check_digits(number: int) -> None:
    if number.bit_length() > math.ceil(MAX_DIGITS * math.log2(10)):
        raise LimitError(f"an integer has more than {MAX_DIGITS:,} digits")


def _float_text(number: float) -> str:
    text = repr(number)
    return {"nan": "NaN", "inf": "Infinity", "-inf": "-Infinity"}.get(text, text)


def _duration_text(duration: timedelta) -> str:
    sign, duration = "-" * (duration.days < 0), abs(duration)
    seconds = f"{duration.seconds}.{duration.microseconds:06}".rstrip("0").rstrip(".")
    return f"{sign}P{duration.days}DT{seconds}S"


def _base64_text(data: bytes) -> str:
    return binascii.b2a_base64(data, newline=False).decode()


_TEXTS: dict[type, Callable[[Any], str]] = {
    str: str,
    bool: lambda flag: "true" if flag else "false",
    type(None): lambda _: "null",
    int: integer_text,
    float: _float_text,
    complex: lambda number: repr(number).strip("()"),
    bytes: _base64_text,
    bytearray: _base64_text,
    date: lambda day: day.isoformat(),
    time: time.isoformat,
    timedelta: _duration_text,
}
