"""Fit the fields that a file stores to the class as it is today."""

from typing import Any, NamedTuple

from graphexport.errors import ClassError
from graphexport.model.kinds import BY_STORED_KIND
from graphexport.model.kinds.base import CACHED_HASH, Adapter, Default
from graphexport.model.kinds.pydantic import EXTRA, FIELDS_SET
from graphexport.model.record import MAPPING, PICKLED, StoredClass


class Fit(NamedTuple):
    targets: list[str | None]
    """Today's name for each stored field, or None to skip it."""

    added: dict[str, Default]
    """The fields that get no stored value."""


class Evolution:
    """How one stored class maps onto one of today's."""

    def __init__(self, stored: StoredClass, adapter: Adapter) -> None:
        self.stored = stored
        self.adapter = adapter
        self._name = adapter.name
        self._declared = set(adapter.declared)
        self._was_declared = set(stored.declared)
        opaque = adapter.is_opaque or BY_STORED_KIND[stored.kind].is_opaque
        if opaque and stored.kind != adapter.kind:
            raise ClassError(
                f"{self._name} is stored as kind {stored.kind!r} but is now {adapter.kind!r}",
                hint='read it as Records with unknown="record", leaving it out of types',
            )
        self.declared_targets = [self.target(name) for name in stored.declared]
        kept = set(self.declared_targets)
        self._new = [name for name in adapter.declared if name not in kept]
        for name, target in zip(stored.declared, self.declared_targets, strict=True):
            if target is not None and self._declared and target not in self._declared:
                raise self._no_place_for(name)

    def target(self, name: str) -> str | None:
        """Today's name for a stored field."""
        options = self.adapter.options
        if name in options.dropped and name not in self._declared:
            return None
        if name == FIELDS_SET and name not in self.adapter.bookkeeping:
            return None
        if name == MAPPING == self.stored.shown_as:
            return None
        # Where a new field took the old name, a file that has both is already up to date.
        if name in self._declared and options.renamed.get(name) in self._was_declared:
            return name
        return options.renamed.get(name, name)

    def fit(self, names: tuple[str, ...]) -> Fit:
        """Fit the fields that one stored instance has."""
        targets = [self.target(name) for name in names]
        filled: set[str] = set()
        for name, target in zip(names, targets, strict=True):
            if target is None:
                continue
            if target in filled:
                raise ClassError(f"two stored fields of {self._name} are both {target!r} now")
            if not self._has_place(target):
                raise self._no_place_for(name)
            filled.add(target)
        if PICKLED in filled and self.adapter.restores(self.stored):
            return Fit(targets, {})  # Only the class knows which fields such a state sets.
        unset = self.adapter.declared if self.adapter.kind == "tuple" else self._new
        default = self._extra_or_default if EXTRA in filled else self._default
        added = {name: default(name) for name in unset if name not in filled}
        if self.adapter.caches_hash and not self.adapter.restores(self.stored):
            added[CACHED_HASH] = lambda _: None
        return Fit(targets, {name: make for name, make in added.items() if make is not None})

    def _has_place(self, name: str) -> bool:
        adapter = self.adapter
        if adapter.restores(self.stored):
            return True
        if name == PICKLED and self.stored.from_state:
            return False
        if name in BY_STORED_KIND[self.stored.kind].bookkeeping:
            return self.stored.kind == adapter.kind
        return adapter.has_dict or name in adapter.slots or name in self._declared

    def _default(self, name: str) -> Default | None:
        default = self.adapter.default(name)
        if default is None and not self.adapter.new_fields_stay_unset:
            raise ClassError(
                f"field {name!r} of {self._name} is not in the file and has no default",
                hint=f"give it one, or if it had another name, "
                f"pass renamed={{old: {name!r}}} to gx.register",
            )
        return default

    def _extra_or_default(self, name: str) -> Default:
        """A pydantic model's new field may have been stored as one of its extras."""

        def find(instance: Any) -> Any:
            extras = getattr(instance, EXTRA) or {}
            return extras[name] if name in extras else self._default(name)(instance)  # type: ignore[misc]

        return find

    def _no_place_for(self, name: str) -> ClassError:
        name = name[:80]
        return ClassError(
            f"the file has a field {name!r} that {self._name} has not",
            hint=f"pass renamed={{{name!r}: new}} or dropped=[{name!r}] to gx.register",
        )
