"""What differs between two files, or between two runs of one."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

from graphexport.errors import ExportError
from graphexport.model.children import is_hidden
from graphexport.model.pairing import DenseComparison, differences
from graphexport.paths import HIDDEN, format_path
from graphexport.store.blocks import Block
from graphexport.store.catalog import Catalog
from graphexport.store.digests import Digests
from graphexport.store.keys import field_of, key_bytes, plain_key
from graphexport.store.rewrite import Progress
from graphexport.store.tables import KeyTable

_BATCH = 20_000
"""Changed items to collect before their old versions are fetched; more in a large file."""

_MOST_PATHS = 1000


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
    before, seen = KeyTable(), KeyTable()
    unseen = 0
    for one in keyed(old, 0):
        digest = None if same_file and _is_current(new, one.ordinal) else one.digests.of(one.item)
        unseen += before.put(one.data, one.ordinal, digest) < 0
    last_seen = new.last_seen() if same_file else {}

    def was_given(one: _Keyed) -> bool:
        block = one.block
        last = last_seen[block].runs[one.ordinal - block.ordinal] if block in last_seen else 0
        return not same_file or len(new.runs) in (block.run, last)

    latest = None
    if field is not None or new.is_mixed or len({block.key is None for block in new.current}) > 1:
        latest = KeyTable()  # Only here can several current items have one key.
        for one in keyed(new, 1):
            latest.put(one.data, one.ordinal)

    suspects: list[_Suspect] = []
    for one in keyed(new, 2):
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
                yield from _compared(old, suspects, hidden)
                suspects = []
    yield from _compared(old, suspects, hidden)
    for one in keyed(old, 3) if unseen else ():
        if seen.ordinal(one.data) < 0 and before.ordinal(one.data) == one.ordinal:
            yield Change("not_seen", one.key)


def _is_current(catalog: Catalog, ordinal: int) -> bool:
    if ordinal >= catalog.bases[-1] or not catalog.current:
        return False
    block = catalog.block_at(ordinal)
    return block.is_current(ordinal - block.ordinal)


def _keyed(
    catalog: Catalog, lap: int, field: str | None, progress: Progress, hidden: bool
) -> Iterator[_Keyed]:
    position = 0
    for block, items in catalog.stored.stream(catalog.current):
        keys, digests = catalog.stored.notes(block, items).keys, Digests(items)
        for at in block.positions():
            key = position if keys[at] is None else keys[at]
            if field is not None:
                key = plain_key(field_of(items[at], field))
            if key is None:
                raise ExportError(f"item {position}: the key field {field!r} is missing or None")
            shown = HIDDEN if not hidden and is_hidden(items[at], field or block.keyed_by) else key
            # Keys of different fields never meet, and neither do a key and a position.
            is_usual = field is not None or (keys[at] is not None and block.keyed_by == catalog.key)
            space = b"" if is_usual else key_bytes((keys[at] is None or block.keyed_by,))
            yield _Keyed(
                block, block.ordinal + at, shown, space + key_bytes(key), items[at], digests
            )
            position += 1
        progress(position, (lap + block.end / catalog.source.size) / 4)


def _compared(old: Catalog, suspects: list[_Suspect], hidden: bool) -> Iterator[Change]:
    wanted = defaultdict(list)
    for ordinal in sorted(one.old_ordinal for one in suspects):
        wanted[old.block_at(ordinal)].append(ordinal)
    versions = {
        ordinal: items[ordinal - block.ordinal]
        for block, items in old.stored.stream(list(wanted))
        for ordinal in wanted[block]
    }
    dense = DenseComparison()
    for one in suspects:
        compare = dense.differences if one.is_costly else differences
        found = islice(compare(versions[one.old_ordinal], one.item), _MOST_PATHS)
        steps = [(each if hidden else each.masked()).steps for each in found]
        paths = tuple(dict.fromkeys(format_path(path) or "(item)" for path in steps))
        yield Change("changed" if paths else "unchanged", one.key, paths)
