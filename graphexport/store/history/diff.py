"""What differs between two files, or between two runs of one."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from graphexport.codec.encode.values import encode_value
from graphexport.errors import ExportError
from graphexport.model.children import is_hidden
from graphexport.model.pairing import DenseComparison, differences
from graphexport.paths import HIDDEN, format_path
from graphexport.store.container.tables import RecordsOnly
from graphexport.store.differ.sharing import is_small
from graphexport.store.history.rewrite import Progress
from graphexport.store.key_tables import KeyTable
from graphexport.store.keys import field_of, key_bytes, plain_key
from graphexport.store.read.catalog import Catalog
from graphexport.store.read.reader import entries_of

_BATCH = 20_000
"""Items to collect before their old versions are fetched; more in a large file."""

_MOST_PATHS = 1000
_MOST_PARTS = 2000
"""An item that reaches more parts is taken to be part of a dense graph."""


class Change(NamedTuple):
    kind: str
    """One of "added", "changed", "unchanged" and "not_seen"."""
    key: Any
    paths: tuple[str, ...] = ()


class _Keyed(NamedTuple):
    position: int
    key: Any
    data: bytes
    item: Any
    run: int | None


def changes(
    old: Catalog,
    new: Catalog,
    field: str | None,
    same_file: bool,
    progress: Progress,
    hidden: bool = False,
) -> Iterator[Change]:
    """Match items by `field`, else by their keys, else by position.

    Between runs of the same file, "not_seen" means that the later run was not given the item.
    Unless `hidden`, a path ends at a hidden field, and a key that is in one is given as `HIDDEN`.
    """
    keyed = partial(_keyed, field=field, progress=progress, hidden=hidden)
    before, latest, seen = KeyTable(), KeyTable(), KeyTable()
    unseen = sum(before.put(one.data, one.position) < 0 for one in keyed(old, 0))
    for one in keyed(new, 1) if field is not None else ():  # Only then can keys repeat.
        latest.put(one.data, one.position)
    waiting: list[tuple[_Keyed, int, bool]] = []
    for one in keyed(new, 2):
        earlier = before.get(one.data)
        if earlier >= 0 and (not same_file or one.run == new.runs):
            unseen -= seen.put(one.data, 0) < 0
        if latest.get(one.data) not in (-1, one.position):
            continue
        if earlier < 0:
            yield Change("added", one.key)
            continue
        waiting.append((one, earlier, seen.get(one.data) >= 0))
        if len(waiting) >= max(_BATCH, old.starts[-1] // 20):
            yield from _compared(old, waiting, hidden)
            waiting = []
    yield from _compared(old, waiting, hidden)
    for one in keyed(old, 3) if unseen else ():
        if seen.get(one.data) < 0 and before.get(one.data) == one.position:
            yield Change("not_seen", one.key)


def _keyed(
    catalog: Catalog, lap: int, field: str | None, progress: Progress, hidden: bool
) -> Iterator[_Keyed]:
    position = 0
    for page, entries in entries_of(catalog, RecordsOnly(), catalog.current):
        for item, stored_key, _, _, run, _ in entries:
            key = position if stored_key is None else stored_key
            if field is not None:
                key = plain_key(field_of(item, field))
            if key is None:
                raise ExportError(f"item {position}: the key field {field!r} is missing or None")
            shown = HIDDEN if not hidden and is_hidden(item, field or page.key) else key
            # Keys of different fields never meet, and neither do a key and a position.
            is_usual = field is not None or (stored_key is not None and page.key == catalog.key)
            space = b"" if is_usual else key_bytes((stored_key is None or page.key,))
            yield _Keyed(position, shown, space + key_bytes(key), item, run)
            position += 1
        progress(position, (lap + position / catalog.starts[-1]) / 4)


def _compared(
    old: Catalog, waiting: list[tuple[_Keyed, int, bool]], hidden: bool
) -> Iterator[Change]:
    """Each has the position of its old version, and whether it is to be reported if unchanged."""
    versions = _items_at(old, {position for _, position, _ in waiting})
    dense, limits = DenseComparison(), old.limits
    for one, position, was_given in waiting:
        earlier = versions[position]
        paths: tuple[str, ...] = ()
        is_dense = not is_small(one.item, _MOST_PARTS) or not is_small(earlier, _MOST_PARTS)
        if is_dense or encode_value(earlier, 0, limits, False) != encode_value(
            one.item, 0, limits, False
        ):
            compare = dense.differences if is_dense else differences
            found = islice(compare(earlier, one.item), _MOST_PATHS)
            steps = [(each if hidden else each.masked()).steps for each in found]
            paths = tuple(dict.fromkeys(format_path(path) or "(item)" for path in steps))
        if paths or was_given:
            yield Change("changed" if paths else "unchanged", one.key, paths)


def _items_at(catalog: Catalog, positions: set[int]) -> dict[int, Any]:
    firsts = {
        page: first
        for page, first in zip(catalog.current, catalog.starts, strict=False)
        if not positions.isdisjoint(range(first, first + page.live))
    }
    return {
        position: entry.item
        for page, entries in entries_of(catalog, RecordsOnly(), list(firsts))
        for position, entry in enumerate(entries, firsts[page])
        if position in positions
    }
