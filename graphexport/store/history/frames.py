"""Go through every change that a file has, those that a checkpoint has replaced too."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from graphexport.store.container.directory import OLD, Page
from graphexport.store.container.runs import CommitRun
from graphexport.store.layout import Layout, scan_layout
from graphexport.store.read.catalog import Catalog
from graphexport.store.read.pages import Pages
from graphexport.store.read.replay import PageState


def states(catalog: Catalog, layout: Layout) -> Iterator[tuple[Page, PageState]]:
    """Each page as it was after each of its changes. `layout` must come from a scan."""
    heads: defaultdict[int, list[tuple[int, int]]] = defaultdict(list)
    for run in layout.runs:
        for frame, commit in run.commits if isinstance(run, CommitRun) else ():
            if catalog.is_change(frame.offset, commit):
                heads[frame.offset - (commit.page or 0)].append((frame.offset, commit.slots or 0))
    for birth, page in sorted(catalog.pages.items()):
        pages, marks = Pages(catalog.chains), page.marks | OLD
        for head, slots in heads.get(birth) or [(page.head, page.slots)]:
            earlier = replace(page, head=head, slots=slots, marks=marks)
            yield earlier, pages.state(earlier)


def payloads(catalog: Catalog, layout: Layout) -> Iterator[tuple[Any, int]]:
    """Each payload of the runs in `layout`, in a form that decodes alone, and its stored size."""
    scanned = scan_layout(catalog.source)
    last = -1
    for page, state in states(catalog, replace(scanned, runs=scanned.runs[: len(layout.runs)])):
        changes = state.slots.changes
        if changes[0].offset == page.birth != last and len(changes) > 1:  # It is of version 1.
            yield changes[0].payload, len(changes[0].payload)
        if changes[-1].payload is not None:
            yield state.last_payload, len(changes[-1].payload)
        last = page.birth
