"""Find, in a pydantic class's core schema, the fields that it does not dump as they are."""

from collections.abc import Iterator
from typing import Any, NamedTuple

Schema = dict[str, Any]

_NOT_SCHEMAS = frozenset(["default", "metadata", "expected", "members", "config"])


class Rules(NamedTuple):
    excluded: frozenset[str] = frozenset()
    serialized: tuple[str, ...] = ()
    """The fields that only pydantic can dump, computed ones included."""
    is_whole: bool = False
    """Whether only pydantic can dump any of it, as with a `model_serializer`."""


def rules_of(cls: Any) -> Rules:
    schema = cls.__pydantic_core_schema__
    definitions = {found["ref"]: found for found in schema.get("definitions", ())}
    while schema.get("type") not in ("model-fields", "dataclass-args"):
        if _is_custom(schema):
            return Rules(is_whole=True)
        if schema.get("root_model"):
            return Rules(is_whole=_holds_custom(schema["schema"], definitions))
        schema = schema.get("schema") or definitions.get(schema.get("schema_ref"))
        if schema is None:  # The class has made up a schema of its own.
            return Rules(is_whole=True)
    fields = schema["fields"]
    named = fields if type(fields) is dict else {field["name"]: field for field in fields}
    excluded = frozenset(name for name in named if named[name].get("serialization_exclude"))
    custom = [n for n in named if n not in excluded and _holds_custom(named[n], definitions)]
    computed = [field["property_name"] for field in schema.get("computed_fields") or ()]
    is_whole = _holds_custom(schema.get("extras_schema"), definitions)
    return Rules(excluded, (*custom, *computed), is_whole)


def _holds_custom(schema: Any, definitions: dict[str, Schema]) -> bool:
    return any(map(_is_custom, _nested(schema, definitions)))


def _nested(schema: Any, definitions: dict[str, Schema]) -> Iterator[Schema]:
    """`schema` and those inside it, down to the classes that have rules of their own."""
    pending, followed = [schema], set()
    while pending:
        found = pending.pop()
        if isinstance(found, list | tuple):
            pending += found
        elif type(found) is dict and type(found.get("type")) is not str:
            pending += found.values()
        elif type(found) is dict:
            yield found
            if not hasattr(found.get("cls"), "__pydantic_serializer__"):
                pending += [part for name, part in found.items() if name not in _NOT_SCHEMAS]
            if (reference := found.get("schema_ref")) and reference not in followed:
                followed.add(reference)
                pending.append(definitions.get(reference))


def _is_custom(schema: Schema) -> bool:
    """pydantic's own serializers only spell a value, except those of secrets, which mask it."""
    if schema.get("serialization_exclude") or schema.get("serialization_exclude_if"):
        return True
    serialization = schema.get("serialization") or {}
    function = serialization.get("function")
    if function is None:
        return serialization.get("type") == "format"
    function = getattr(function, "func", function)
    is_pydantics = str(getattr(function, "__module__", "")).startswith("pydantic.")
    return not is_pydantics or "secret" in getattr(function, "__qualname__", "").lower()
