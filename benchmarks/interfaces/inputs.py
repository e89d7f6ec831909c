"""Job postings that share their employers, in each kind of item class."""

import dataclasses
import enum
import functools
from collections.abc import Callable
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any, NamedTuple

import attrs
import orjson
import pydantic
import pyfory
import scrapy

import graphexport as gx
from benchmarks.generated import START, Faker

FIELDS = {
    "url": str,
    "title": str,
    "city": str,
    "salary": int,
    "score": float,
    "remote": bool,
    "skills": Any,
    "employer": Any,
}
EMPLOYER_FIELDS = {"name": str, "staff": int}


class Contract(enum.Enum):
    PERMANENT = 1
    TEMPORARY = 2
    FREELANCE = 3


@attrs.define
class Offer:
    url: str
    posted_at: datetime
    closes_on: date
    hourly_rate: Decimal
    contract: Contract
    skills: set[str]


def _attrs(name: str, fields: dict[str, Any]) -> type:
    return attrs.define(type(name, (), {"__annotations__": fields}))


def _dataclass(name: str, fields: dict[str, Any], slots: bool = False) -> type:
    """pyfory keeps identity only through the fields that are marked for it."""
    marked = [
        (field, hint, pyfory.field(ref=True, nullable=True)) if hint is Any else (field, hint)
        for field, hint in fields.items()
    ]
    return dataclasses.make_dataclass(name, marked, slots=slots)


def _plain_class(name: str, _: dict[str, Any]) -> type:
    def __init__(self: Any, **fields: Any) -> None:
        for field, value in fields.items():
            setattr(self, field, value)

    return gx.register(type(name, (), {"__init__": __init__}))


DEFINERS: dict[str, Callable[[str, dict[str, Any]], type]] = {
    "dict": lambda name, fields: dict,
    "attrs": _attrs,
    "dataclass": _dataclass,
    "slots dataclass": functools.partial(_dataclass, slots=True),
    "NamedTuple": lambda name, fields: NamedTuple(name, list(fields.items())),
    "pydantic": lambda name, fields: pydantic.create_model(name, **fields),
    "Scrapy Item": lambda name, fields: type(scrapy.Item)(
        name, (scrapy.Item,), {field: scrapy.Field() for field in fields}
    ),
    "registered class": _plain_class,
}
RICH = "times, Decimals, enums, sets"
KINDS = [*DEFINERS, RICH]


@functools.cache
def classes_of(kind: str) -> list[type]:
    """Each is also a global of this module, where pickle looks for it."""
    if kind in (RICH, "dict"):
        return [Offer, Contract] if kind == RICH else []
    prefix, classes = kind.title().replace(" ", ""), []
    for name, fields in ((f"{prefix}Posting", FIELDS), (f"{prefix}Employer", EMPLOYER_FIELDS)):
        cls = globals()[name] = DEFINERS[kind](name, fields)
        cls.__module__ = __name__
        classes.append(cls)
    return classes


@functools.cache
def _json(count: int) -> bytes:
    """Text, from which each row parses objects that nothing else holds."""
    fake = Faker("postings")
    cities, skills = ([fake.text(1, 2).title() for _ in range(size)] for size in (400, 150))
    employers = [
        {"name": fake.text(1, 3).title(), "staff": int(fake.paretovariate(0.6))}
        for _ in range(2 + count // 50)
    ]
    postings = [
        {
            "url": f"https://jobs.example/{fake.text(1, 1)}/{fake.getrandbits(24):x}{number}",
            "title": fake.text(2, 5).capitalize(),
            "city": fake.skewed(cities),
            "salary": fake.randrange(40, 300) * 500,
            "score": round(fake.random(), 3),
            "remote": fake.random() < 0.3,
            "skills": [fake.skewed(skills) for _ in range(fake.randrange(5))],
            "employer": int(len(employers) * fake.random() ** 2),
        }
        for number in range(count)
    ]
    return orjson.dumps([employers, postings])


def postings(count: int, kind: str = "attrs") -> list[Any]:
    employers, rows = orjson.loads(_json(count))
    if kind == RICH:
        return [_offer(number, row) for number, row in enumerate(rows)]
    posting, employer = classes_of(kind) or (dict, dict)
    employers = [employer(**fields) for fields in employers]
    return [posting(**row | {"employer": employers[row["employer"]]}) for row in rows]


def flat_postings(count: int) -> list[dict[str, Any]]:
    """Dicts of scalars, which a table can hold without help."""
    return [
        row | {"skills": " ".join(row["skills"]), "employer": row["employer"]["name"]}
        for row in postings(count, "dict")
    ]


def _offer(number: int, row: dict[str, Any]) -> Offer:
    posted_at = START + timedelta(seconds=7 * number + row["score"])
    closes_on = posted_at.date() + timedelta(days=len(row["title"]))
    rate = Decimal(row["salary"] // 17).scaleb(-2)
    contract = Contract(1 + row["employer"] % 3)
    return Offer(row["url"], posted_at, closes_on, rate, contract, set(row["skills"]))
