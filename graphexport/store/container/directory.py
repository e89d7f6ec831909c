"""Pages, and the directories that list them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from graphexport.errors import FormatError
from graphexport.limits import Limits
from graphexport.store.container.records import GRAPH, LINKED, KeySource
from graphexport.store.container.tables import (
    INTEGERS,
    KEY_SOURCES,
    NAMES,
    filled,
    pack_table,
    unpack_table,
)

OLD = 1
"""The mark of a page whose first frame is of version 1. The other marks are flags of commits."""

MOST_SLOTS = 1 << 32
_COLUMNS = (*[INTEGERS] * 7, KEY_SOURCES, KEY_SOURCES, NAMES)


@dataclass(slots=True, eq=False)
class Page:
    """Some thousand items, each in a slot, as a chain of changes that ends at `head`."""

    birth: int
    """The offset of its first frame, by which it is known."""
    head: int
    slots: int
    live: int
    """The slots whose items are current."""
    size: int
    """The bytes of the last frame that held it whole, and of later ones that added slots."""
    fingerprints: int = 0
    """The offset of the frame that has those of its keys, or 0."""
    marks: int = 0
    key: KeySource = None

    # What a reader has worked out, and no frame says yet
    shift: int = 0
    """The runs in the file that its writer did not know of."""
    superseded: frozenset[int] = frozenset()
    """The slots whose keys a writer has written again without knowing of this page."""
    homes: Mapping[int, int] | None = None
    """For a block of version 1, the offset of each block in its run, by its first item."""

    @property
    def is_graph(self) -> bool:
        return bool(self.marks & GRAPH)

    @property
    def is_linked(self) -> bool:
        return bool(self.marks & LINKED)


class Directory(NamedTuple):
    pages: list[Page]
    key: KeySource
    class_names: list[str]


def pack_directory(
    offset: int, pages: Iterable[Page], key: KeySource, names: Iterable[str], level: int
) -> bytes | None:
    rows = [
        (offset - p.birth, p.head - p.birth, p.slots, p.slots - p.live, p.size, p.marks)
        for p in pages
    ]
    columns = [list(column) for column in zip(*rows, strict=True)] or [[]] * 6
    fingerprints = [page.fingerprints and page.fingerprints - page.birth for page in pages]
    keys = [page.key for page in pages]
    return pack_table([*columns, fingerprints, keys, [key], sorted(names)], level)


def unpack_directory(offset: int, data: bytes | None, limits: Limits) -> Directory:
    *numbers, keys, key, names = unpack_table(data, _COLUMNS, limits)
    count = len(numbers[0])
    if any(len(column) != count for column in numbers) or any(False in one for one in (keys, key)):
        raise FormatError("this directory is invalid")
    pages = []
    for row in zip(*numbers, filled(keys, count), strict=True):
        back, head, slots, dead, size, marks, fingerprints, page_key = row
        is_inside = 0 <= head < back <= offset and 0 <= fingerprints < back and 0 < size <= back
        if not is_inside or not 0 <= dead <= slots < MOST_SLOTS or not 0 <= marks < 256:
            raise FormatError("this directory names a page that is not in the file")
        birth = offset - back
        place = (birth, birth + head, slots, slots - dead, size)
        pages.append(Page(*place, fingerprints and birth + fingerprints, marks, page_key))
    return Directory(pages, filled(key, 1)[0], names)
