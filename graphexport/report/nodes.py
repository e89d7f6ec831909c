"""Which values reports count as nodes."""

from typing import Any

from graphexport.model.children import COLLECTIONS, MAPPINGS, SCALARS, SETS
from graphexport.model.children import has_children as has_parts
from graphexport.model.standard.ordering import stable_children as parts

__all__ = ["COLLECTIONS", "MAPPINGS", "SCALARS", "SETS", "has_parts", "is_node", "parts"]


def is_node(value: Any) -> bool:
    """Whether `value` has an identity worth showing: a tuple of scalars, like a scalar, has not."""
    if type(value) is tuple or type(value) is frozenset:
        return any(map(has_parts, value))
    return has_parts(value)
