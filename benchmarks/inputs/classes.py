"""Define a class of any kind of item, and build one graph out of such classes."""

import dataclasses
import functools
import sys
import types
from collections.abc import Callable
from typing import Any, NamedTuple

import attrs
import pydantic
import pyfory
import scrapy

import graphexport as gx
from benchmarks.inputs.generated import Draft

SCALARS = (str, int, float, bool)

Fields = tuple[tuple[str, Any], ...]


def _attrs(name: str, fields: Fields) -> type:
    defaults = {field: None for field, _ in fields}
    return attrs.define(type(name, (), {"__annotations__": dict(fields), **defaults}))


def _dataclass(name: str, fields: Fields, slots: bool = False) -> type:
    """pyfory keeps identity only through the fields that are marked for it."""
    marked = functools.partial(pyfory.field, ref=True, nullable=True, default=None)
    declared = [(field, hint, None if hint in SCALARS else marked()) for field, hint in fields]
    return dataclasses.make_dataclass(name, declared, slots=slots)


def _plain_class(name: str, _: Fields) -> type:
    def __init__(self: Any, **fields: Any) -> None:
        for field, value in fields.items():
            setattr(self, field, value)

    return gx.register(type(name, (), {"__init__": __init__}))


DEFINERS: dict[str, Callable[[str, Fields], type]] = {
    "attrs": _attrs,
    "dataclass": _dataclass,
    "slots dataclass": functools.partial(_dataclass, slots=True),
    "NamedTuple": NamedTuple,
    "pydantic": lambda name, fields: pydantic.create_model(
        name, **{field: (hint, None) for field, hint in fields}
    ),
    "Scrapy Item": lambda name, fields: type(scrapy.Item)(
        name, (scrapy.Item,), {field: scrapy.Field() for field, _ in fields}
    ),
    "registered class": _plain_class,
}


@functools.cache
def define(kind: str, name: str, fields: Fields) -> type:
    """A class with each library's default options, in a module where pickle finds it."""
    module = sys.modules.setdefault(f"{kind}_items", types.ModuleType(f"{kind}_items"))
    cls = DEFINERS[kind](name, fields)
    cls.__module__ = module.__name__
    cls.__definition__ = kind, name, fields  # This lets another process define it again.
    setattr(module, name, cls)
    return cls


def realise(root: Any, kind: str) -> tuple[Any, list[type]]:
    """Replace each draft that `root` reaches by an instance, and return the classes too."""
    top = [root]
    drafts, holders = _reach(top)
    classes = {name: define(kind, name, fields) for name, fields in _infer(drafts).items()}
    made = {draft: classes[draft.class_name](**draft.fields) for draft in drafts}
    for holder in holders:
        for key, child in holder.items() if type(holder) is dict else enumerate(holder):
            if type(child) is Draft:
                holder[key] = made[child]
    for draft, instance in made.items():
        for name, child in draft.fields.items():
            setattr(instance, name, child)
    return top[0], list(classes.values())


def _reach(top: list) -> tuple[list[Draft], list[Any]]:
    drafts, holders, seen, stack = [], [], set(), [top]
    while stack:
        node = stack.pop()
        if type(node) not in (Draft, dict, list) or id(node) in seen:
            continue
        seen.add(id(node))
        if type(node) is Draft:
            drafts.append(node)
            stack.append(node.fields)
        else:
            holders.append(node)
            stack.extend(reversed(node.values() if type(node) is dict else node))
    return drafts, holders


def _infer(drafts: list[Draft]) -> dict[str, Fields]:
    """Annotate a field that always holds one scalar type with it, since pyfory gains by that."""
    rows: dict[str, list[dict]] = {}
    for draft in drafts:
        rows.setdefault(draft.class_name, []).append(draft.fields)

    def hint(field: str, among: list[dict]) -> Any:
        first, *others = {type(row.get(field)) for row in among}
        return first if first in SCALARS and not others else Any

    return {
        name: tuple((f, hint(f, among)) for f in dict.fromkeys(f for row in among for f in row))
        for name, among in rows.items()
    }
