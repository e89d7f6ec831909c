"""Check what checksums cannot: that every item decodes, and that the directories tell the truth."""

from collections import deque

from graphexport.errors import FormatError
from graphexport.store.container.directory import Page
from graphexport.store.container.source import locating
from graphexport.store.container.tables import RecordsOnly
from graphexport.store.history.frames import states
from graphexport.store.history.rewrite import Progress
from graphexport.store.key_tables import FINGERPRINT_SIZE, KeyTable, fingerprint
from graphexport.store.keys import key_bytes
from graphexport.store.layout import Layout, read_layout
from graphexport.store.read.catalog import Catalog
from graphexport.store.read.pages import Pages
from graphexport.store.read.reader import entries_of


def verify(
    catalog: Catalog, layout: Layout, progress: Progress = lambda items, fraction: None
) -> None:
    """Raise the first fault in the content of a file's sound frames, which a scan has found."""
    catalog = Catalog(catalog.source, layout, catalog.limits, sums_up=False)
    deque(states(catalog, layout), 0)
    count = 0
    for page, entries in entries_of(catalog, RecordsOnly(), catalog.current):
        count += len(entries)
        progress(count, page.birth / catalog.source.size)
    _check_keys(catalog)
    if not layout.damage and not layout.cut:
        quick = Catalog(catalog.source, read_layout(catalog.source), catalog.limits)
        if _summary(quick) != _summary(catalog):
            raise FormatError("the directories and indexes do not list the items that are current")


def _check_keys(catalog: Catalog) -> None:
    tables: dict[object, KeyTable] = {}
    pages = Pages(catalog.chains, 0)
    for page in (page for page in catalog.current if page.key is not None):
        state, stored = pages.state(page), catalog.fingerprints(page)
        keys, table = state.slots.keys(page, state.items), tables.setdefault(page.key, KeyTable())
        with locating(page.head):
            for slot in (slot for slot in state.slots.current(page) if keys[slot] is not None):
                key = key_bytes(keys[slot])
                if table.put(key, slot) >= 0:
                    raise FormatError("this page has a key that another current item has too")
                if stored and not stored.startswith(fingerprint(key), FINGERPRINT_SIZE * slot):
                    raise FormatError("this page has wrong fingerprints")


def _summary(catalog: Catalog) -> object:
    def place(page: Page) -> object:
        counts = page.slots, page.live, page.superseded
        return page.birth, page.head, counts, page.key, page.marks, page.fingerprints

    pages = [*catalog.current, *sorted(catalog.graphs().values(), key=lambda page: page.birth)]
    return catalog.runs, catalog.key, catalog.class_names, [place(page) for page in pages]
