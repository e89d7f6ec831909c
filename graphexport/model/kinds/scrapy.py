"""Scrapy Items, which keep their values in a dict of their own."""

import sys
from collections.abc import Mapping
from typing import Any

from graphexport.model.kinds.base import Adapter, State, derives_from, in_order, serialized
from graphexport.model.record import StoredClass

VALUES = "_values"
"""The attribute that holds an Item's values."""
ITEM_ATTRIBUTES = "__dict__"
"""The stored field for the other attributes."""


class ScrapyItemAdapter(Adapter):
    kind = "item"
    bookkeeping = (ITEM_ATTRIBUTES,)
    new_fields_stay_unset = True

    @classmethod
    def recognises(cls, candidate: type) -> bool:
        return derives_from(candidate, "scrapy.item", "Item")

    def metadata(self) -> Mapping[str, Mapping[str, Any]]:
        return dict(self.cls.fields)

    def shown(self, instance: Any) -> Any:
        return serialized(in_order(self.declared, instance._values), self.serializers)

    @classmethod
    def fields_in(cls, declared: tuple[str, ...], state: State) -> dict[str, Any]:
        fields = in_order(declared, state)
        attributes = fields.pop(ITEM_ATTRIBUTES, None)
        return fields | attributes | fields if type(attributes) is dict else fields

    @classmethod
    def shown_in(cls, stored: StoredClass, state: State) -> Any:
        fields = in_order(stored.declared, state)
        fields.pop(ITEM_ATTRIBUTES, None)
        return fields

    def _declared(self) -> tuple[str, ...]:
        # An Item that overrides __setitem__ usually declares fields as it meets them.
        dynamic = self.cls.__setitem__ is not sys.modules["scrapy.item"].Item.__setitem__
        return () if dynamic else tuple(self.cls.fields)

    def _own_state(self, instance: Any) -> State:
        return self._from_pickled(vars(instance))

    def _own_field(self, instance: Any, name: str) -> Any:
        return instance._values.get(name)

    def _from_pickled(self, pickled: dict[str, Any]) -> State:
        state = dict(pickled.get(VALUES, ()))
        if len(pickled) > (VALUES in pickled):
            attributes = super()._from_pickled(pickled)
            attributes.pop(VALUES, None)
            state |= {ITEM_ATTRIBUTES: attributes} if attributes else {}
        return state

    def _to_pickled(self, state: State) -> Any:
        return {**state.pop(ITEM_ATTRIBUTES, {}), VALUES: state}
