"""A user's program, which install-check runs and type-checks against the installed package.

Under --strict an unused `type: ignore` is an error, so each marks a mistake that must be caught.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING, assert_type

import graphexport as gx


@gx.register(renamed={"title": "name"})
@dataclass
class Product:
    name: str


assert_type(gx.dumps(Product("Kettle"), level=9), bytes)
assert_type(gx.register(Product), type[Product])
with gx.open("typed.gx", "w", key="name") as out:
    assert_type(out, gx.Writer)
    out.write(Product("Kettle"))
with gx.open("typed.gx", types=[Product]) as items:
    assert_type(items, gx.Reader)
    assert_type(items.runs[0].finished, bool)
    assert_type(next(items.entries()), gx.Entry)


def name_of(record: gx.Record) -> str:
    return assert_type(record.class_name, str)


if TYPE_CHECKING:
    gx.open("typed.gx", "w", types=[Product])  # type: ignore[call-overload]
    gx.register(Product, name=1)  # type: ignore[call-overload]
    gx.dumps([], limits=1)  # type: ignore[arg-type]
    gx.dump_all([])  # type: ignore[attr-defined]
