"""A class as a file describes it, and the stand-in for its instances."""

import datetime as dt
import reprlib
from typing import Any, NamedTuple, NoReturn

from graphexport.errors import ClassError

KINDS = ("object", "tuple", "enum", "custom", "model", "item")
"""How a class keeps its state. A kind's position here is its number in a file."""

PICKLED = "__state__"
"""The field for what a class's own `__getstate__` gave, where that is no dict of attributes."""
MAPPING = "__mapping__"
"""The field in which an instance that is a mapping has its items, for readers without its class."""


class StoredClass(NamedTuple):
    name: str
    kind: str
    declared: tuple[str, ...]
    hidden: tuple[str, ...] = ()
    """The fields that the class would leave out of a dump, or put through a serializer."""
    shown_as: str | None = None
    """The one field that stands for an instance in a dump, as `root` does for a RootModel."""
    from_state: bool = False
    """Whether the fields are what the class's own `__getstate__` gave."""


class Record:
    """An instance whose class is not at hand. Exporting it stores that instance again.

    Read a field as `record["title"]` or `record.title`; `record.fields` holds all of them.
    Records are equal only to themselves, so they can stand in for any set member or key.
    """

    __slots__ = ("__weakref__", "fields", "stored_class")

    def __init__(self, stored_class: StoredClass, fields: dict[str, Any]) -> None:
        self.stored_class = stored_class
        self.fields = fields

    @property
    def class_name(self) -> str:
        return self.stored_class.name

    @property
    def kind(self) -> str:
        return self.stored_class.kind

    @property
    def declared(self) -> tuple[str, ...]:
        return self.stored_class.declared

    def __getitem__(self, name: str) -> Any:
        return self.fields[name]

    def __setitem__(self, name: str, value: Any) -> None:
        self.fields[name] = value

    def __contains__(self, name: str) -> bool:
        return name in self.fields

    __iter__ = None

    def __getattr__(self, name: str) -> Any:
        # A file must not answer for `__dict__`, or any other name that Python gives a meaning.
        special = name.startswith("__") and name.endswith("__")
        if special or name in Record.__slots__ or name not in self.fields:
            raise AttributeError(f"this Record has no field {name!r}")
        return self.fields[name]

    @reprlib.recursive_repr()
    def __repr__(self) -> str:
        fields = "".join(f", {name}={_brief(value)}" for name, value in self.fields.items())
        return f"Record({self.class_name!r}{fields})"


class RecordZone(dt.tzinfo):
    """A time zone whose class is not at hand. Its times can be exported again, but not reckoned."""

    def __init__(self, record: Record) -> None:
        self.record = record

    def utcoffset(self, moment: dt.datetime | None) -> NoReturn:
        raise ClassError(
            f"this time's zone is a {self.record.class_name!r:.200}, and its offset is unknown "
            "without that class"
        )

    dst = tzname = utcoffset

    def __repr__(self) -> str:
        return repr(self.record)


class _Brief(reprlib.Repr):
    """Stops at the next Record: in a linked graph, each would otherwise print all the others."""

    def repr_Record(self, record: Record, level: int) -> str:
        return f"Record({record.class_name!r}, ...)"


_shortener = _Brief()
_shortener.maxstring = _shortener.maxother = 80
_brief = _shortener.repr
