"""Walk two graphs side by side, and say where they differ."""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import count, repeat, zip_longest
from typing import Any, Literal

from graphexport.model.children import (
    COLLECTIONS,
    MAPPINGS,
    SCALARS,
    SETS,
    children,
    has_children,
    is_hidden,
)
from graphexport.model.record import Record
from graphexport.model.standard.ordering import in_stable_order
from graphexport.model.standard.types import Atom, standard_for
from graphexport.model.views import as_record, class_name, kind_of, plain_scalar
from graphexport.paths import HIDDEN, KEY, MISSING

Kind = Literal["value", "type", "sharing"]

_Pair = tuple[Any, Any, Any, Any]
"""The old value, the new one, the pair that holds them (None at the top), and the step from it."""

_INSIDE = object()
"""The step to a part that has no path, such as a time's zone. Its holder is what differs."""

_QUICK_STEPS = 32
_NAMES = frozenset([str, int])
_WITHOUT_IDENTITY = (tuple, frozenset)
_standard_for: Any = lru_cache(standard_for)


@dataclass(frozen=True, slots=True, eq=False)
class Difference:
    """One place at which two graphs differ. A side that has nothing there is `MISSING`."""

    kind: Kind
    old: Any
    new: Any
    _holder: _Pair | None = field(repr=False)
    _step: Any

    @property
    def steps(self) -> tuple[Any, ...]:
        """The path from the top. It is built on demand, since a deep graph can differ all over."""
        return tuple(pair[3] for pair in self._path() if pair[3] is not _INSIDE)

    def masked(self) -> "Difference":
        """This difference; or, if it lies in a hidden field, one that gives only that field."""
        for _, _, holder, step in self._path():
            if any(is_hidden(item, step) for item in holder[:2]):
                # The name of a model's extra field is data too.
                is_named = str(step).startswith("_") or any(
                    kind_of(item) and step in as_record(item) for item in holder[:2]
                )
                place = (holder, step) if is_named else holder[2:]
                return Difference(self.kind, HIDDEN, HIDDEN, *place)
        return self

    def _path(self) -> list[_Pair]:
        path, pair = [], (self.old, self.new, self._holder, self._step)
        while pair[2] is not None:
            path.append(pair)
            pair = pair[2]
        return path[::-1]


def differences(old: Any, new: Any) -> Iterator[Difference]:
    """Every difference in a value, a type, the order of fields or sharing, the nearest first.

    An instance and its Record are alike. Where two nodes differ in type, their children are
    still compared.
    """
    return (found for found in _Walk(defers_sets=True).run(old, new) if found is not None)


class DenseComparison:
    """Compares items that each reach much of one graph, without walking it whole for each.

    The graphs must not change between calls.
    """

    def __init__(self) -> None:
        # By the ids of both nodes. Holding the pair keeps those ids valid.
        self._equal: dict[tuple[int, int], _Pair] = {}
        self._unequal: dict[tuple[int, int], _Pair] = {}

    def differences(self, old: Any, new: Any) -> list[Difference]:
        """Those near the top, or else one further off. There are none only if the two are equal."""
        walk = _Walk(defers_sets=False, equal=self._equal)
        found: list[Difference] = []
        known, steps = None, 0
        for difference in walk.run(old, new):
            if difference is not None:
                found.append(difference)
                continue
            pair = walk.current
            known = pair if _ids(pair) in self._unequal else known
            steps += pair[2] is not None and pair[2][2] is not None  # The item's fields are free.
            if steps > _QUICK_STEPS and (found or known):
                break
        else:
            known = None
        if known and not found:
            found.append(Difference("value", *_with_path(known)))
        if not found:
            self._equal |= walk.opened
        for difference in found:
            self._unequal.update((_ids(pair[2]), pair[2]) for pair in difference._path())
        return found


class _Walk:
    """Breadth first, giving each node one partner in the other graph."""

    current: _Pair

    def __init__(
        self, defers_sets: bool, equal: dict[tuple[int, int], _Pair] | None = None
    ) -> None:
        self._equal = equal or {}
        self.opened: dict[tuple[int, int], _Pair] = {}
        """The pairs of nodes met so far. Holding them keeps their ids valid."""
        self._partners: dict[int, int] = {}
        self._taken: set[int] = set()
        self._queue: deque[Iterator[_Pair]] = deque()
        # Members that look alike are told apart by their partners, so sets do best to come last.
        self._sets = deque() if defers_sets else self._queue

    def run(self, old: Any, new: Any) -> Iterator[Difference | None]:
        """Yield the differences, and None before each pair, so that a caller can stop early."""
        self._queue.append(iter([(old, new, None, None)]))
        reported: dict[int, _Pair] = {}
        while self._queue or self._sets:
            for pair in (self._queue or self._sets).popleft():
                self.current = pair
                yield None
                old, new, _, _ = pair
                # Equal scalars are the common case. A zero needs a closer look, for its sign.
                if type(old) is type(new) and type(old) in SCALARS and old == new != 0:
                    continue
                for kind in self._compare(pair):
                    if pair[3] is not _INSIDE:
                        yield Difference(kind, *pair)
                    elif id(whole := _with_path(pair)) not in reported:
                        reported[id(whole)] = whole
                        yield Difference("value", *whole)

    def _compare(self, pair: _Pair) -> Iterator[Kind]:
        old, new, _, _ = pair
        if old is MISSING or new is MISSING:
            yield "value"
            return
        # A Record's class and a container's settings are part of its type.
        is_same_class = type(old) is type(new) and type(old) not in (Record, deque, defaultdict)
        is_same_type = is_same_class or _type_of(old) == _type_of(new)
        if has_children(old) and has_children(new):
            yield from self._compare_nodes(pair, is_same_type)
        elif not is_same_type:
            yield "type"
        elif old is new:
            return
        elif (parts := _parts(old)) is None:
            if plain_scalar(old) != plain_scalar(new):
                yield "value"
        else:
            self._queue.append(_in_order(pair, parts, _parts(new), repeat(_INSIDE)))

    def _compare_nodes(self, pair: _Pair, is_same_type: bool) -> Iterator[Kind]:
        old, new, _, _ = pair
        if _ids(pair) in self.opened:
            return
        if not is_same_type and (wrapped := _wrapped(old)) and not _wrapped(new):
            self.opened[_ids(pair)] = pair
            self._queue.append(iter([(wrapped[1], new, pair, wrapped[0])]))
            yield "type"
            return
        if type(old) not in _WITHOUT_IDENTITY and type(new) not in _WITHOUT_IDENTITY:
            if id(old) in self._partners or id(new) in self._taken:
                yield "sharing"
                return
            self._partners[id(old)] = id(new)
            self._taken.add(id(new))
        self.opened[_ids(pair)] = pair
        if not is_same_type:
            yield "type"
        if _ids(pair) not in self._equal and not self._open(pair):
            yield "value"

    def _open(self, pair: _Pair) -> bool:
        """Queue the children of two nodes. False if their number or order shows a difference."""
        old, new, _, _ = pair
        if (type(old) in COLLECTIONS) != (type(new) in COLLECTIONS):
            return True
        if type(old) in SETS and type(new) in SETS:
            has_nodes = any(map(has_children, old))
            (self._sets if has_nodes else self._queue).append(self._members(pair))
        elif type(old) in SETS or type(new) in SETS:
            return len(old) == len(new)  # There is no order to pair them by.
        elif type(old) in COLLECTIONS:
            self._queue.append(_in_order(pair, old, new, count()))
        else:
            return self._open_fields(pair)
        return True

    def _open_fields(self, pair: _Pair) -> bool:
        old, new = _fields(pair[0], pair[1]), _fields(pair[1], pair[0])
        old_types, new_types = set(map(type, old)), set(map(type, new))
        is_retyped = old_types != new_types and len(old) == len(new)
        if is_retyped or not old_types | new_types <= _NAMES:
            # Other keys may be equal and yet differ, or be nodes, which only a walk can match.
            self._queue.append(_entries(pair, old, new))
            return True
        self._queue.append(_by_name(pair, old, new))
        return list(filter(new.__contains__, old)) == list(filter(old.__contains__, new))

    def _members(self, pair: _Pair) -> Iterator[_Pair]:
        """Pair the members of two sets in their stable order, leaving out those paired already."""
        old, new = in_stable_order(pair[0]), in_stable_order(pair[1])
        paired = set(map(id, new)) & {self._partners.get(id(member)) for member in old}
        ours = [
            (at, one) for at, one in enumerate(old) if self._partners.get(id(one)) not in paired
        ]
        theirs = [member for member in new if id(member) not in paired]
        if len(ours) != len(theirs):
            yield len(ours), len(theirs), pair, _INSIDE
            return
        for (at, member), other in zip(ours, theirs, strict=True):
            yield member, other, pair, at if has_children(member) else _INSIDE


def _ids(pair: _Pair) -> tuple[int, int]:
    return id(pair[0]), id(pair[1])


def _with_path(pair: _Pair) -> _Pair:
    """The nearest pair that has a path of its own: this one, or one that holds it."""
    while pair[3] is _INSIDE:
        pair = pair[2]
    return pair


def _in_order(holder: _Pair, old: Any, new: Any, steps: Iterator[Any]) -> Iterator[_Pair]:
    for (left, right), step in zip(zip_longest(old, new, fillvalue=MISSING), steps, strict=False):
        yield left, right, holder, step


def _by_name(holder: _Pair, old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[_Pair]:
    for name, child in old.items():
        yield child, new.get(name, MISSING), holder, name
    for name, child in new.items():
        if name not in old:
            yield MISSING, child, holder, name


def _entries(holder: _Pair, old: dict[Any, Any], new: dict[Any, Any]) -> Iterator[_Pair]:
    for left, right in zip_longest(old.items(), new.items(), fillvalue=(MISSING, MISSING)):
        if left[0] is not MISSING and right[0] is not MISSING:
            yield left[0], right[0], holder, KEY
        yield left[1], right[1], holder, right[0] if left[0] is MISSING else left[0]


def _fields(node: Any, other: Any) -> Any:
    """The children of a mapping or an item, by their steps."""
    if type(node) in MAPPINGS:
        return node
    fields = dict(children(node))
    if type(node) is type(other) is Record and node.kind == other.kind:
        # Bookkeeping that holds no fields is stored too, such as which of a model's were set.
        kept = [(name, node.fields.get(name, {})) for name in kind_of(node).bookkeeping]
        fields.update((name, value) for name, value in kept if type(value) is not dict)
    return fields


def _wrapped(node: Any) -> tuple[str, Any] | None:
    """The only child of a node that other formats write as that child, such as a RootModel."""
    if (kind := kind_of(node)) is None:
        return None
    stored = node.stored_class if type(node) is Record else kind.stored
    if not kind.is_opaque and stored.shown_as is None:
        return None
    found = list(children(node))
    return (
        found[0] if len(found) == 1 and (kind.is_opaque or found[0][0] == stored.shown_as) else None
    )


def _type_of(value: Any) -> Any:
    """What is equal for two values that a file would give the same type."""
    cls = type(value)
    if cls is deque:
        return cls, value.maxlen
    if cls is defaultdict:
        return cls, value.default_factory
    if cls in SCALARS or cls in MAPPINGS or cls in COLLECTIONS:
        return cls
    if (kind := kind_of(value)) is not None:
        return class_name(value), kind.kind
    return _standard_for(cls) or type(plain_scalar(value))


def _parts(value: Any) -> Any:
    """What a file stores for a value without children, or None if `==` tells all.

    `==` would miss the sign of a zero, a NaN, a Decimal's exponent and a time's zone.
    """
    if type(value) in SCALARS and type(value) is not float:
        return None
    if kind_of(value) is not None:
        return as_record(value).fields.values()
    standard = _standard_for(type(value := plain_scalar(value)))
    return standard.parts(value) if isinstance(standard, Atom) else None
