"""The options that all formats share. docs/formats.md describes them."""

import codecs
import inspect
from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeVar, dataclass_transform

import attrs

from graphexport.errors import GraphExportError, OptionError
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model.kinds.base import Serializer

Names = str | Iterable[str]
OnError = Callable[[GraphExportError], None]
_Class = TypeVar("_Class", bound=type)


@dataclass_transform(kw_only_default=True)
def options_class(cls: _Class) -> _Class:
    """An attrs class with only a constructor, since each generated method slows every start."""
    return attrs.define(cls, kw_only=True, eq=False, repr=False, slots=False, match_args=False)


@options_class
class ExportOptions:
    fields_to_export: Mapping[str, str] | Names | None = None
    export_empty_fields: bool = False
    serializers: Mapping[str, Serializer] | None = None
    hidden: bool = False
    provenance: bool = False

    where: Mapping[str, Any] | Callable[[Any], bool] | None = None
    not_null: Names | None = None
    unique: Names | None = None

    mode: str = "buffered"
    buffer_size: int = 500
    append: bool = False
    atomic: bool = False

    encoding: str | None = None
    indent: int | None = None
    level: int | None = None
    limits: Limits = DEFAULT_LIMITS
    on_error: OnError | None = None

    def __attrs_post_init__(self) -> None:
        if self.mode not in ("buffered", "stream") or self.buffer_size < 1:
            raise OptionError('mode must be "buffered" or "stream", and buffer_size at least 1')


@options_class
class SourceOptions:
    encoding: str | None = None
    limits: Limits = DEFAULT_LIMITS
    on_error: OnError | None = None


def option_names(cls: Any) -> set[str]:
    """The fields of `cls.Options`, and the keyword parameters of constructors that users wrote."""
    names = set(attrs.fields_dict(cls.Options))
    for base in cls.__mro__[:-1]:
        if "__init__" in vars(base):
            parameters = list(inspect.signature(base.__init__).parameters.values())[2:]
            names.update(
                p.name for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)
            )
    return names


def names_of(names: Names | None) -> list[str]:
    return [names] if isinstance(names, str) else list(names or ())


def codec_name(encoding: str | None) -> str:
    try:
        "".encode(encoding or "utf-8")
        return codecs.lookup(encoding or "utf-8").name
    except LookupError:
        raise OptionError(f"{encoding!r} is not the name of a text encoding") from None
