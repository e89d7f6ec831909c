"""Classes: what their instances hold, which of them a reader may build, and how they change."""

from graphexport.model.classes import Classes
from graphexport.model.record import Record, StoredClass
from graphexport.model.registry import register
from graphexport.model.views import all_fields, class_name, is_item, shown, stand_in

__all__ = [
    "Classes",
    "Record",
    "StoredClass",
    "all_fields",
    "class_name",
    "is_item",
    "register",
    "shown",
    "stand_in",
]
