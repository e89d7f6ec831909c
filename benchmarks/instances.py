"""Build one graph out of attrs classes, dataclasses or pydantic models, as the caller chooses."""

import dataclasses
import functools
import sys
import types
from typing import Any

import attrs

CLASS_KINDS = ("attrs", "dataclass", "pydantic")
SCALARS = (str, int, float, bool)

Fields = tuple[tuple[str, Any], ...]


@dataclasses.dataclass(eq=False)
class Draft:
    """An instance to be. Its class has every field that any draft of that name has."""

    class_name: str
    fields: dict[str, Any]


@functools.cache
def define(kind: str, name: str, fields: Fields) -> type:
    """A class with each library's default options, in a module where pickle finds it."""
    module = sys.modules.setdefault(f"{kind}_items", types.ModuleType(f"{kind}_items"))
    if kind == "pydantic":
        import pydantic

        cls = pydantic.create_model(name, **{field: (hint, None) for field, hint in fields})
    elif kind == "attrs":
        body = {field: None for field, _ in fields}
        cls = attrs.define(type(name, (), {"__annotations__": dict(fields), **body}))
    else:
        cls = dataclasses.make_dataclass(name, [(f, hint, _field(hint)) for f, hint in fields])
    cls.__module__ = module.__name__
    cls.__definition__ = kind, name, fields  # lets another process define it again
    setattr(module, name, cls)
    return cls


def _field(hint: Any) -> Any:
    """A dataclass field. pyfory keeps identity only through the fields that are marked for it."""
    if hint in SCALARS:
        return dataclasses.field(default=None)
    import pyfory

    return pyfory.field(ref=True, nullable=True, default=None)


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
