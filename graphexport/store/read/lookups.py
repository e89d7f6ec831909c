"""Find one item, by its key or its place, and build only that."""

import threading
from collections.abc import Iterator
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from graphexport.codec.decode.decoder import decode_block
from graphexport.codec.encode.values import encode_value
from graphexport.model import Classes
from graphexport.store.changes import is_plain
from graphexport.store.container.directory import Page
from graphexport.store.container.source import locating
from graphexport.store.key_tables import FINGERPRINT_SIZE, find_triple, fingerprint
from graphexport.store.keys import key_bytes, optional_key, slots_by_key
from graphexport.store.read.catalog import Catalog
from graphexport.store.read.pages import Pages
from graphexport.store.read.passes import Pass
from graphexport.store.read.replay import PageState

Place = tuple[Page, PageState, int]
"""A page, its items as far as they have been decoded, and a slot."""


class Lookups:
    """Threads may share it."""

    def __init__(self, catalog: Catalog, classes: Classes) -> None:
        self._catalog, self._classes = catalog, classes
        self._pages = Pages(catalog.chains)
        self._visited: set[Page] = set()
        self._fingerprints: dict[Page, bytes | None] = {}
        self._slots_by_key: WeakKeyDictionary[PageState, dict[bytes, int]] = WeakKeyDictionary()
        self._current: WeakKeyDictionary[PageState, Any] = WeakKeyDictionary()
        self._lock = threading.RLock()

    def find(self, key: bytes) -> Place | None:
        with self._lock:
            for page, slots in self._candidates(key):
                state = self._state(page, slots[-1] + 1 if slots and len(slots) < 4 else -1)
                with locating(page.head):
                    slot = self._slot_of(page, state, slots, key)
                if slot is not None:
                    return page, state, slot
        return None

    def at(self, page: Page, rank: int) -> Place:
        """The place of the page's current item with this rank."""
        with self._lock:
            state = self._state(page, rank + 1 if page.live == page.slots else -1)
            if state not in self._current:
                self._current[state] = state.slots.current(page)
            return page, state, self._current[state][rank]

    def build(self, place: Place, position: int) -> Any:
        """Fresh objects, since those of the page are kept for the next lookup."""
        page, state, slot = place
        catalog = self._catalog
        if state.pointers:
            return (
                Pass(catalog.chains, self._classes, [page], catalog.graphs())
                .build(page)
                .items[slot]
            )
        with locating(page.head):
            payload = encode_value(state.items[slot], 0, catalog.limits, False)
            return decode_block(payload, self._classes, catalog.limits, first=position)[0][0]

    @cached_property
    def _keyed(self) -> list[Page]:
        """Where two fields have the same key, a lookup finds that of the file's own."""
        pages = [page for page in self._catalog.current if page.key is not None]
        return sorted(pages, key=lambda page: page.key != self._catalog.key)

    def _candidates(self, key: bytes) -> Iterator[tuple[Page, list[int] | None]]:
        """The pages that may have the key, with the slots that may; None if any may."""
        wanted = fingerprint(key)
        for page in self._keyed:
            if page not in self._fingerprints:
                self._fingerprints[page] = self._catalog.fingerprints(page)
            if (data := self._fingerprints[page]) is None:
                yield page, None
            elif (at := find_triple(wanted, data, 0, FINGERPRINT_SIZE)) >= 0:
                slots = []
                while at >= 0:
                    slots.append(at // FINGERPRINT_SIZE)
                    at = find_triple(wanted, data, at + 1, FINGERPRINT_SIZE)
                yield page, slots

    def _state(self, page: Page, count: int) -> PageState:
        """At a page's first lookup, which may be its last, decode no more than `count` items."""
        if count >= 0 and page not in self._visited and page.head == page.birth:
            self._visited.add(page)
            changes = self._catalog.chains.of(page)
            if is_plain(changes[0]) and not changes[0].dead:
                state = self._pages.empty()
                state.apply(changes[0], count)
                return state
        return self._pages.state(page)

    def _slot_of(
        self, page: Page, state: PageState, slots: list[int] | None, key: bytes
    ) -> int | None:
        def is_current(slot: int) -> bool:
            return slot not in state.slots.dead and slot not in page.superseded

        if slots is not None and len(slots) < 4:
            for slot in filter(is_current, slots):
                found = state.slots.noted.get(slot)
                found = optional_key(state.items[slot], page.key) if found is None else found
                if found is not None and key_bytes(found) == key:
                    return slot
            return None
        if state not in self._slots_by_key:
            keys = state.slots.keys(page, state.items)
            self._slots_by_key[state] = slots_by_key(keys, state.slots.dead | page.superseded)
        return self._slots_by_key[state].get(key)
