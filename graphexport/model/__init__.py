"""Classes: what their instances hold, which of them a reader may build, and how they change."""

from graphexport.model.classes import Classes
from graphexport.model.record import Record, StoredClass
from graphexport.model.registry import register
from graphexport.model.views import class_name, field_reader, is_item, public_fields, stand_in

__all__ = [
    "Classes",
    "Record",
    "StoredClass",
    "class_name",
    "field_reader",
    "is_item",
    "public_fields",
    "register",
    "stand_in",
]
