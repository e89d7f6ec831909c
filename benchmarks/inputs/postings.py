"""Job postings that share their employers, in each kind of item class."""

import enum
import functools
from datetime import date, datetime, timedelta
from decimal import Decimal
from typing import Any

import attrs
import orjson

from benchmarks.inputs.classes import DEFINERS, define
from benchmarks.inputs.generated import START, Faker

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


RICH = "times, Decimals, enums, sets"
KINDS = ["dict", *DEFINERS, RICH]


def classes_of(kind: str) -> list[type]:
    if kind in (RICH, "dict"):
        return [Offer, Contract] if kind == RICH else []
    prefix = kind.title().replace(" ", "")
    classes = {f"{prefix}Posting": FIELDS, f"{prefix}Employer": EMPLOYER_FIELDS}
    return [define(kind, name, tuple(fields.items())) for name, fields in classes.items()]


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
