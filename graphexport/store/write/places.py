"""Where items are in a file. A position counts the slots of all pages, dead ones too."""

from bisect import bisect_right
from itertools import accumulate
from typing import Any

import cython

from graphexport.store.container.directory import OLD, Page
from graphexport.store.container.source import locating
from graphexport.store.key_tables import FINGERPRINT_SIZE, FingerprintTable, KeyTable, fingerprint
from graphexport.store.keys import key_bytes
from graphexport.store.write.output import Output

FULL_PAGE = 1024
"""A page with fewer slots takes more, if it is the last and not heavy."""
_FULL_PAGE_BYTES = 1 << 21
_FULL_WEIGHT = 1 << 24

_NO_FINGERPRINT = cython.declare(bytes, bytes(FINGERPRINT_SIZE))


class Places:
    def __init__(self, output: Output) -> None:
        self._output = output
        self.pages = output.catalog.in_order()
        self.firsts = list(accumulate((page.slots for page in self.pages), initial=0))[:-1]

    @property
    def count(self) -> int:
        return self.firsts[len(self.pages) - 1] + self.pages[-1].slots if self.pages else 0

    @property
    def last_is_small(self) -> bool:
        if not self.pages or (page := self.pages[-1]).key != self._output.key:
            return False
        is_small = page.slots < FULL_PAGE and page.size < _FULL_PAGE_BYTES
        return is_small and not page.fingerprints and not page.marks & OLD

    @property
    def last_has_room(self) -> bool:
        return self.last_is_small and self._output.pages.state(self.pages[-1]).weight < _FULL_WEIGHT

    def refresh(self) -> None:
        """Learn of the page that the last commit has started, if it has."""
        self._output.settle()
        page = next(reversed(self._output.catalog.pages.values()), None)
        if page and not page.is_graph and (not self.pages or page.birth > self.pages[-1].birth):
            self.firsts[len(self.pages) :] = [self.count]
            self.pages.append(page)

    def page_at(self, position: int) -> tuple[Page, int]:
        """With the position of its first slot."""
        number = bisect_right(self.firsts, position, 0, len(self.pages)) - 1
        return self.pages[number], self.firsts[number]


@cython.final
@cython.cclass
class KeyIndex:
    """The position of each key. A page is read only once a fingerprint points into it."""

    _output: Any
    _places: Any
    _table: Any
    _get: Any
    _fingerprints: Any
    _fingerprinted: list[int]
    """The numbers of the pages in `_fingerprints`; `_starts` has where each is there."""
    _starts: list[int]
    _due: list[int]
    _loaded: set[int]
    _unstored: dict[int, bytes]
    """By page number, the fingerprints that the file does not have."""
    _opened: cython.Py_ssize_t
    _added: bytearray
    """The fingerprints from position `_opened` on."""

    def __init__(self, output: Output, places: Places) -> None:
        self._output, self._places, self._table = output, places, KeyTable()
        self._get = self._table.get
        own = [n for n, page in enumerate(places.pages) if page.key == output.key and page.live]
        self._fingerprinted = [n for n in own if places.pages[n].fingerprints]
        self._due = [n for n in own if not places.pages[n].fingerprints]
        stored = [output.catalog.fingerprints(places.pages[n]) or b"" for n in self._fingerprinted]
        self._fingerprints = FingerprintTable(b"".join(stored))
        self._starts = list(accumulate((len(one) // FINGERPRINT_SIZE for one in stored), initial=0))
        self._loaded, self._unstored = set(), {}
        self._opened, self._added = places.count, bytearray()

    def find(self, key: bytes) -> int:
        """The key's position, or -1. After -1, `add` needs no memory for the table."""
        position: cython.longlong = self._get(key)
        if position >= 0:
            return position
        if self._fingerprinted:
            for at in self._fingerprints.take(fingerprint(key)):
                self._due.append(self._fingerprinted[bisect_right(self._starts, at) - 1])
        self._table.reserve()
        if not self._due:
            return -1
        # What fails to load stays due, or its keys would pass for new ones.
        while self._due:
            if self._due[-1] not in self._loaded:
                self._load(self._due[-1])
            self._due.pop()
        self._table.reserve()
        return self._get(key)

    def add(self, key: bytes | None, position: cython.longlong) -> None:
        """Give the next position to `key`, or to an item without one."""
        self._added += _NO_FINGERPRINT if key is None else fingerprint(key)
        if key is not None:
            self._table.put(key, position)

    def store_fingerprints(self) -> None:
        """For the pages that will take no more slots, and whose keys this run knows."""
        places = self._places
        for number, (page, first) in enumerate(zip(places.pages, places.firsts, strict=True)):
            if page.fingerprints or (page is places.pages[-1] and places.last_is_small):
                continue
            start, stop = (max(at - self._opened, 0) for at in (first, first + page.slots))
            added = self._added[FINGERPRINT_SIZE * start : FINGERPRINT_SIZE * stop]
            data = self._unstored.get(number, b"") + bytes(added)
            if len(data) == FINGERPRINT_SIZE * page.slots:
                self._output.add_fingerprints(page, data)

    def _load(self, number: int) -> None:
        page, put = self._places.pages[number], self._table.put
        first: cython.longlong = self._places.firsts[number]
        state = self._output.pages.state(page)
        keys: list[Any] = state.slots.keys(page, state.items)
        dead: set[int] = state.slots.dead
        data: list[Any] = []
        slot: cython.Py_ssize_t
        with locating(page.head):
            for slot in range(len(keys)):
                data.append(None if keys[slot] is None or slot in dead else key_bytes(keys[slot]))
                if data[slot] is not None:
                    put(data[slot], first + slot)
        if not page.fingerprints:
            prints = [_NO_FINGERPRINT if key is None else fingerprint(key) for key in data]
            self._unstored[number] = b"".join(prints)
        self._loaded.add(number)
