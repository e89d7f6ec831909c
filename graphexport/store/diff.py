"""What differs between two files, or between two runs of one."""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import zip_longest
from typing import Any, NamedTuple

from graphexport.codec.encode.values import encode_value
from graphexport.errors import ExportError
from graphexport.limits import DEFAULT_LIMITS
from graphexport.model import Record
from graphexport.model.standard.ordering import in_stable_order
from graphexport.paths import format_path
from graphexport.store.blocks import Block
from graphexport.store.catalog import Catalog
from graphexport.store.digests import Digests
from graphexport.store.keys import field_of, key_bytes, plain_key
from graphexport.store.rewrite import Progress
from graphexport.store.tables import KeyTable

_BATCH = 20_000
"""Changed items to collect before their old versions are fetched; more in a large file."""

_QUICK_STEPS = 32
"""In an item that is too costly to digest, one difference is enough beyond so many nodes."""

_MOST_PATHS = 1000

_MISSING = object()

# A pair of nodes and the way to it: (old, new, the visit of their parents, step).
_Visit = tuple[Any, Any, Any, Any]


class Change(NamedTuple):
    kind: str
    """One of "added", "changed", "unchanged" and "not_seen"."""
    key: Any
    paths: tuple[str, ...] = ()


class _Keyed(NamedTuple):
    block: Block
    ordinal: int
    key: Any
    data: bytes
    item: Any
    digests: Digests


class _Suspect(NamedTuple):
    key: Any
    item: Any
    old_ordinal: int
    is_costly: bool


def changes(
    old: Catalog, new: Catalog, field: str | None, same_file: bool, progress: Progress
) -> Iterator[Change]:
    """Match items by `field`, else by their keys, else by position.

    Between runs of the same file, "not_seen" means that the later run was not given the item.
    """
    before, seen = KeyTable(), KeyTable()
    unseen = 0
    for one in _keyed(old, field, progress, 0):
        digest = None if same_file and _is_current(new, one.ordinal) else one.digests.of(one.item)
        unseen += before.put(one.data, one.ordinal, digest) < 0
    last_seen = new.last_seen() if same_file else {}

    def was_given(one: _Keyed) -> bool:
        block = one.block
        last = last_seen[block].runs[one.ordinal - block.ordinal] if block in last_seen else 0
        return not same_file or len(new.runs) in (block.run, last)

    latest = None
    if field is not None or len({block.key is None for block in new.current}) > 1:
        latest = KeyTable()  # Only here can several current items have one key.
        for one in _keyed(new, field, progress, 1):
            latest.put(one.data, one.ordinal)

    suspects: list[_Suspect] = []
    for one in _keyed(new, field, progress, 2):
        earlier = before.ordinal(one.data)
        if earlier >= 0 and was_given(one):
            unseen -= seen.put(one.data, one.ordinal) < 0
        if latest is not None and latest.ordinal(one.data) != one.ordinal:
            continue
        if earlier < 0:
            yield Change("added", one.key)
            continue
        is_same = same_file and earlier == one.ordinal
        digest = None if is_same else one.digests.of(one.item)
        if is_same or before.match(one.data, digest, None):
            if seen.ordinal(one.data) >= 0:
                yield Change("unchanged", one.key)
        else:
            suspects.append(_Suspect(one.key, one.item, earlier, digest is None))
            if len(suspects) >= max(_BATCH, old.bases[-1] // 20):
                yield from _compared(old, suspects)
                suspects = []
    yield from _compared(old, suspects)
    for one in _keyed(old, field, progress, 3) if unseen else ():
        if seen.ordinal(one.data) < 0 and before.ordinal(one.data) == one.ordinal:
            yield Change("not_seen", one.key)


def _is_current(catalog: Catalog, ordinal: int) -> bool:
    if ordinal >= catalog.bases[-1] or not catalog.current:
        return False
    block = catalog.block_at(ordinal)
    return block.is_current(ordinal - block.ordinal)


def _keyed(catalog: Catalog, field: str | None, progress: Progress, lap: int) -> Iterator[_Keyed]:
    position = 0
    for block, items in catalog.stored.stream(catalog.current):
        keys, digests = catalog.stored.notes(block, items).keys, Digests(items)
        for at in block.positions():
            key = position if keys[at] is None else keys[at]
            if field is not None:
                key = plain_key(field_of(items[at], field))
            if key is None:
                raise ExportError(f"item {position}: the key field {field!r} is missing or None")
            yield _Keyed(block, block.ordinal + at, key, key_bytes(key), items[at], digests)
            position += 1
        progress(position, (lap + block.end / catalog.source.size) / 4)


def _compared(old: Catalog, suspects: list[_Suspect]) -> Iterator[Change]:
    wanted = defaultdict(list)
    for ordinal in sorted(one.old_ordinal for one in suspects):
        wanted[old.block_at(ordinal)].append(ordinal)
    versions = {
        ordinal: items[ordinal - block.ordinal]
        for block, items in old.stored.stream(list(wanted))
        for ordinal in wanted[block]
    }
    comparison = _Comparison()
    for one in suspects:
        paths = comparison.paths(versions[one.old_ordinal], one.item, one.is_costly)
        yield Change("changed" if paths else "unchanged", one.key, paths)


class _Comparison:
    """Compares items that stay alive, and remembers enough that a dense graph is not walked
    whole for each of its items."""

    def __init__(self) -> None:
        self._equal: set[tuple[int, int]] = set()
        self._unequal: set[tuple[int, int]] = set()

    def paths(self, old: Any, new: Any, is_costly: bool) -> tuple[str, ...]:
        """Where two graphs differ in a value, a type, the order of fields, or their sharing."""
        partners: dict[int, int] = {}
        found: list[_Visit] = []
        queue: deque[_Visit] = deque([(old, new, None, None)])
        steps, patience = 0, _QUICK_STEPS if is_costly else math.inf
        while queue and not (found and steps > patience):
            visit = queue.popleft()
            old, new = visit[:2]
            steps += 1
            if type(old) is not type(new) or (
                type(old) is Record and old.class_name != new.class_name
            ):
                found.append(visit)
            elif _is_leaf(old):
                found += [] if _same_leaf(old, new) else [visit]
            elif id(old) in partners or id(new) in partners:
                may_merge = type(old) in (tuple, frozenset)
                if partners.get(id(old)) != id(new) and not (may_merge and _same_leaf(old, new)):
                    found.append(visit)
            elif steps > patience and (id(old), id(new)) in self._unequal:
                found.append(visit)
            else:
                partners[id(old)], partners[id(new)] = id(new), id(old)
                if (id(old), id(new)) not in self._equal:
                    alike, children = _children(old, new)
                    found += [] if alike else [visit]
                    queue.extend((left, right, visit, step) for step, left, right in children)
        if not found:
            self._equal.update(partners.items())
        return tuple(dict.fromkeys(map(self._path, found[:_MOST_PATHS])))

    def _path(self, visit: _Visit) -> str:
        steps = []
        while visit[2] is not None:
            steps.append(visit[3])
            visit = visit[2]
            self._unequal.add((id(visit[0]), id(visit[1])))
        return format_path(reversed(steps)) or "(item)"


def _children(old: Any, new: Any) -> tuple[bool, list[tuple[Any, Any, Any]]]:
    """Whether two nodes of one type agree in all but their children, and those in pairs."""
    alike = all(
        getattr(old, name) == getattr(new, name)
        for name in ("kind", "maxlen", "default_factory")
        if hasattr(type(old), name)
    )
    if type(old) is Record:
        # A field that came or went is reported under its own name, which says more.
        alike = alike and (old.declared == new.declared or old.fields.keys() != new.fields.keys())
        old, new = old.fields, new.fields
    if isinstance(old, set | frozenset):
        old, new = in_stable_order(old), in_stable_order(new)
    if not isinstance(old, dict):
        pairs = zip_longest(old, new, fillvalue=_MISSING)
        return alike, [(index, *pair) for index, pair in enumerate(pairs)]
    if not all(type(key) in (str, int) for key in (*old, *new)):
        # Other keys may be equal and yet differ, or be Records, which are never equal.
        entries = zip(old.items(), new.items(), strict=False)
        parts = [(a[0], a[side], b[side]) for a, b in entries for side in (0, 1)]
        return alike and len(old) == len(new), parts
    in_order = [key for key in old if key in new] == [key for key in new if key in old]
    fields = [(key, old.get(key, _MISSING), new.get(key, _MISSING)) for key in {**old, **new}]
    return alike and in_order, fields


def _is_leaf(value: Any) -> bool:
    if isinstance(value, set | frozenset):
        return not any(isinstance(member, Record | tuple | frozenset) for member in value)
    return not isinstance(value, dict | list | tuple | deque | Record)


def _same_leaf(old: Any, new: Any) -> bool:
    if old is None or type(old) in (str, int, bool, bytes):
        return bool(old == new)
    return encode_value(old, 0, DEFAULT_LIMITS, False) == encode_value(
        new, 0, DEFAULT_LIMITS, False
    )
