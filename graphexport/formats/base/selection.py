"""Choose rows and columns, and drop duplicates."""

import warnings
from collections.abc import Mapping
from typing import Any

from xxhash import xxh3_128_intdigest

from graphexport.errors import ExportError, OptionError
from graphexport.formats.base.fields import Fields
from graphexport.formats.base.lowering import Lowering
from graphexport.formats.base.notation import Notation, text_of
from graphexport.formats.base.options import ExportOptions, names_of
from graphexport.limits import DEFAULT_LIMITS
from graphexport.model import is_item, stand_in
from graphexport.model.kinds.base import serialized
from graphexport.store.entry import Entry

PROVENANCE = ("_key", "_source", "_fetched_at", "_run")
MISSING: Any = object()


class Selection:
    """Names here are an item's own, before any renaming; `a.b` reaches into a nested object."""

    def __init__(self, fields: Fields, options: ExportOptions) -> None:
        self._fields = fields
        columns, where = options.fields_to_export, options.where
        if columns is not None and not isinstance(columns, Mapping):
            columns = {name: name for name in names_of(columns)}
        if columns and len(set(columns.values())) < len(columns):
            raise OptionError("two fields are renamed to the same name")
        self.columns = None if columns is None else dict(columns)
        self._serializers = options.serializers or {}
        self._test = where if callable(where) else None
        self._equal = {} if where is None or callable(where) else where
        self._not_null, self.unique = names_of(options.not_null), names_of(options.unique)
        self.provenance = options.provenance
        self.reshapes = bool(columns is not None or self._serializers or self.provenance)
        self._filters = bool(where or self._not_null or self.unique)
        self.is_active = self.reshapes or self._filters
        self._never_seen = {*(self.columns or ()), *self._equal, *self._not_null, *self.unique}
        self._keys = Lowering(Notation(nan="keep"), fields, DEFAULT_LIMITS)
        self._digests: set[int] = set()
        self._digest = 0

    def select(self, entry: Entry) -> Any:
        """What to write for `entry`, or MISSING. Call `accept` once that is written."""
        row = self._fields.row(entry.item)
        if self.provenance:
            for name, value in zip(PROVENANCE, entry[1:5], strict=True):
                if name in row and value is not None:
                    raise ExportError(f"the field {name} is in the way of that provenance column")
                row.setdefault(name, value)
        if self._filters and (not self._passes(entry.item, row) or self._is_duplicate(row)):
            for name in [*self._never_seen]:
                self._find(row, name)
            return MISSING
        if not self.reshapes:
            return entry.item
        if self.columns is None:
            serialized(row, self._serializers)
            return row
        return self._chosen(row, self.columns)

    def accept(self) -> None:
        if self.unique:
            self._digests.add(self._digest)

    def refuse_unknown_names(self, any_column: bool) -> None:
        """Raise if no item had the field of a filter, or of all the columns, or `any_column`."""
        names = self._never_seen & {*self._equal, *self._not_null, *self.unique}
        if self.columns and (any_column or self._never_seen >= self.columns.keys()):
            names = self._never_seen
        if names:
            is_negated = any(name[-1:] in "!<>" for name in names & self._equal.keys())
            hint = "--where tests only for equality, as in FIELD=VALUE" if is_negated else None
            raise ExportError(_no_item_has(names), hint=hint)

    def warn_of_unknown_names(self) -> None:
        if self._never_seen:
            warnings.warn(_no_item_has(self._never_seen), stacklevel=2)

    def _passes(self, item: Any, row: dict[Any, Any]) -> bool:
        equal = [_equals(self._find(row, name), wanted) for name, wanted in self._equal.items()]
        values = [self._find(row, name) for name in self._not_null]
        passes = all(equal) and all(value is not None and value is not MISSING for value in values)
        return bool(passes and (self._test is None or self._test(item)))

    def _is_duplicate(self, row: dict[Any, Any]) -> bool:
        if not self.unique:
            return False
        key = {name: self._find(row, name) for name in self.unique}
        for name, value in key.items():
            if value is None or value is MISSING:
                raise ExportError(f"the field {name!r}, which tells duplicates, is missing or null")
        self._digest = xxh3_128_intdigest(ascii(self._keys.lower(key)).encode())
        return self._digest in self._digests

    def _chosen(self, row: dict[Any, Any], columns: dict[str, str]) -> dict[str, Any]:
        found = {name: value for name in columns if (value := self._find(row, name)) is not MISSING}
        serialized(found, self._serializers)
        chosen = {
            output: found.get(name)
            for name, output in columns.items()
            if name in found or self._fields.include_empty
        }
        if self.provenance:
            chosen |= {name: row[name] for name in PROVENANCE if name not in columns}
        return chosen

    def _find(self, row: dict[Any, Any], name: str) -> Any:
        value = row.get(name, MISSING)
        if value is MISSING and "." in name:
            value = row
            for step in name.split("."):
                if is_item(value):
                    value = self._fields.of(value)
                value = value.get(step, MISSING) if isinstance(value, Mapping) else MISSING
        if self._never_seen and value is not MISSING:
            self._never_seen.discard(name)
        return value


def _no_item_has(names: set[str]) -> str:
    return f"no item has the field {', '.join(map(repr, sorted(names)))}"


def _equals(value: Any, wanted: Any) -> bool:
    """Wanted text, as a command line gives it, also matches a value that is written that way."""
    if not isinstance(wanted, str):
        return bool(stand_in(wanted) == (None if value is MISSING else stand_in(value)))
    value = None if value is MISSING else stand_in(value)
    if type(value) is float:
        try:
            return value == float(wanted)
        except ValueError:
            return False
    return bool(text_of(value) == stand_in(wanted))
