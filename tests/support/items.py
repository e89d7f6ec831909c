"""One class of each kind. Most have the fields `name` and `link`."""

import dataclasses
import enum
from typing import Any, NamedTuple

import attrs
import pydantic
import scrapy

import graphexport as gx


@dataclasses.dataclass(eq=False, repr=False)
class Node:
    name: Any
    link: Any = None


@attrs.define(eq=False, repr=False)
class Slotted:
    name: Any
    link: Any = None


@attrs.frozen(cache_hash=True, repr=False)
class Frozen:
    """Hashes by name, so that `link` can lead back to a set that holds it."""

    name: Any
    link: Any = attrs.field(default=None, eq=False)


@dataclasses.dataclass(frozen=True, slots=True, repr=False)
class FrozenData:
    name: Any
    link: Any = dataclasses.field(default=None, compare=False)


class Model(pydantic.BaseModel, extra="allow"):
    name: Any
    link: Any = None
    _secret: Any = pydantic.PrivateAttr(default="default")


class Page(scrapy.Item):
    name = scrapy.Field()
    link = scrapy.Field()


class Point(NamedTuple):
    name: Any
    link: Any = None


@gx.register
class Loose:
    def __init__(self, **attributes):
        vars(self).update(attributes)


class Colour(enum.Enum):
    RED = 1
    GREEN = "green"
    BLUE = (0, 0, 255)


class Access(enum.IntFlag):
    READ = 1
    WRITE = 2


LINKABLE = [Node, Slotted, Frozen, FrozenData, Model, Page, Loose]
TYPES = [*LINKABLE, Point, Colour, Access]


def put(item, name, value):
    """Set a field of any kind of item, frozen or not."""
    if isinstance(item, scrapy.Item):
        item[name] = value
    elif isinstance(item, pydantic.BaseModel) and not item.model_config.get("frozen"):
        setattr(item, name, value)
    else:
        object.__setattr__(item, name, value)


def get(item, name):
    return item[name] if isinstance(item, scrapy.Item) else getattr(item, name)


def round_trip(value, types=TYPES, level=3):
    return gx.loads(gx.dumps(value, level), types=types)
