"""What a file holds as of one run: its pages, and which of their items are current."""

from bisect import bisect_right
from collections import defaultdict
from functools import cached_property
from itertools import accumulate, groupby

from graphexport.errors import FormatError
from graphexport.limits import Limits
from graphexport.store.container.directory import OLD, Page, unpack_directory
from graphexport.store.container.records import (
    FINGERPRINTS,
    FULL,
    GRAPH,
    LINKED,
    Commit,
    KeySource,
)
from graphexport.store.container.runs import CommitRun, Frame, RunLayout
from graphexport.store.container.source import Source, check_count, locating
from graphexport.store.container.tables import NAMES, unpack_table
from graphexport.store.key_tables import KeyTable
from graphexport.store.keys import key_bytes
from graphexport.store.layout import Layout
from graphexport.store.read.chains import Chains
from graphexport.store.read.pages import Pages
from graphexport.store.read.pointers import slots_reaching
from graphexport.store.read.replay import PageState, Pointer
from graphexport.store.read.slots import Provenance, Slots
from graphexport.store.version1.frames import OldRun
from graphexport.store.version1.section import Section

_WHY_CUT = "its writer was stopped or is still at work, or the file was cut"
_HOW_TO_SAVE = {
    "hint": "read with partial=True, or save with `graphexport recover`",
    "shell_hint": "use `cat --partial`, or save them with `graphexport recover`",
}


class Catalog:
    """A file is made of segments. Each starts where a writer began without knowing the rest.

    The next writer that can read the file adopts them all, and it is one segment again.
    """

    def __init__(
        self, source: Source, layout: Layout, limits: Limits, sums_up: bool = True
    ) -> None:
        """Unless `sums_up`, go by the commits that a scan has found, and not by directories."""
        self.source, self.limits = source, limits
        self.is_damaged = bool(layout.damage)
        self.chains = Chains(source, limits, self.is_damaged)
        self.pages: dict[int, Page] = {}
        """By birth. Those of graphs are among them."""
        self.key: KeySource = None
        """That of the first run which has one."""
        self.class_names: set[str] = set()
        self.runs = 0
        self.runs_since_full = 0
        """Those that opening has to read, beyond the last with a full directory."""
        self.sections: dict[int, Section] = {}
        """For each page of version 1 that no writer has adopted, by birth."""
        self._segments: list[tuple[int, int]] = []
        """The offset of each, and the number of runs before it."""
        self._sound: dict[int, int] = {}
        """In a damaged file, the page of each frame whose whole chain is intact."""
        self._dead: dict[int, set[int]] = {}
        self._sums_up = sums_up and not self.is_damaged
        runs = _not_summed_up(layout.runs) if self._sums_up else layout.runs
        origins = sorted({run.origin for run in runs if isinstance(run, CommitRun)})

        def section_of(run: RunLayout) -> int | None:
            return bisect_right(origins, run.offset) if isinstance(run, OldRun) else None

        for section, group in groupby(runs, section_of):
            if section is not None:
                self._add_section(list(group))  # type: ignore[arg-type]
            else:
                for run in group:
                    self._add_run(run)  # type: ignore[arg-type]

    @property
    def needs_adoption(self) -> bool:
        return bool(self.sections) or [start for start, _ in self._segments] not in ([], [0])

    @cached_property
    def current(self) -> list[Page]:
        """The pages that hold current items. Asking for them settles which those are."""
        sections = set(self.sections.values())
        is_listed = all(section.lists_replaced for section in sections)
        if (
            self.is_damaged
            or len(self._segments) > 1
            or not is_listed
            or (sections and not self._sums_up)
        ):
            self._supersede_by_keys()
        else:
            for section in sections:
                for page, slots in section.replaced().items():
                    page.superseded, page.live = frozenset(slots), page.slots - len(slots)
        return [page for page in self.in_order() if page.live]

    @cached_property
    def starts(self) -> list[int]:
        """The position of each current page's first item, and then the total."""
        return list(accumulate((page.live for page in self.current), initial=0))

    def in_order(self) -> list[Page]:
        return [self.pages[birth] for birth in sorted(self.pages) if not self.pages[birth].is_graph]

    def graphs(self) -> dict[int, Page]:
        return {birth: page for birth, page in self.pages.items() if page.is_graph}

    def fingerprints(self, page: Page) -> bytes | None:
        if page.fingerprints:
            return self.chains.fingerprints(page)
        return self.sections[page.birth].fingerprints(page) if page.birth in self.sections else None

    def provenance(self, page: Page, slots: Slots) -> Provenance:
        found = slots.provenance(page.shift, self.limits)
        if page.birth in self.sections:
            for slot, (run, source, time) in (
                self.sections[page.birth].last_seen.get(page, {}).items()
            ):
                found.runs[slot], found.times[slot] = run, time
                found.sources[slot] = found.sources[slot] if source is True else source
        return found

    def apply(self, frame: Frame, commit: Commit, shift: int = 0) -> None:
        """Take in a commit that follows all those so far."""
        if commit.classes is not None:
            self.class_names.update(unpack_table(commit.classes, [NAMES], self.limits)[0])
        if (commit.directory is not None or commit.flags & FULL) and not self.is_damaged:
            self._apply_directory(frame.offset, commit, shift)
        if commit.page is not None and self._builds_on_sound(frame.offset, commit):
            self._apply_change(frame, commit, shift)

    def is_change(self, offset: int, commit: Commit) -> bool:
        """Whether a commit changes a page, and nothing that it builds on is lost."""
        is_lost = self.is_damaged and offset not in self._sound
        return commit.page is not None and not commit.flags & FINGERPRINTS and not is_lost

    def _add_section(self, runs: list[OldRun]) -> None:
        section = Section(self.source, self.limits, runs, self.is_damaged, self.runs, self.key)
        self._segments.append((runs[0].offset, self.runs))
        self.runs, self.key = self.runs + len(runs), section.key
        self.class_names |= section.class_names
        for page in section.pages:
            self.pages[page.birth], self.sections[page.birth] = page, section
            self._sound[page.birth] = page.birth

    def _add_run(self, run: CommitRun) -> None:
        self.chains.check_origin(run.origin, run.offset)
        before = self.runs
        while self._segments and self._segments[-1][0] > run.origin:
            before = self._segments.pop()[1]
        if not self._segments or self._segments[-1][0] < run.origin:
            self._segments.append((run.origin, before))
        shift = self._segments[-1][1]
        self.runs = shift + run.number
        self.runs_since_full = 0 if run.has_full_directory else self.runs_since_full + 1
        # The commits before a full directory may build on runs that were left out.
        fulls = [at for at, (_, commit) in enumerate(run.commits) if commit.flags & FULL]
        for frame, commit in run.commits[fulls[-1] if fulls and self._sums_up else 0 :]:
            with locating(frame.offset):
                self.apply(frame, commit, shift)

    def _apply_directory(self, offset: int, commit: Commit, shift: int) -> None:
        directory = unpack_directory(offset, commit.directory, self.limits)
        self.key = directory.key if self.key is None else self.key
        self.class_names.update(directory.class_names)
        if not self._sums_up:
            return
        if commit.flags & FULL:
            origin = offset - commit.origin
            self._segments[:] = [one for one in self._segments if one[0] <= origin]
            for birth in [birth for birth in self.pages if birth >= origin]:
                del self.pages[birth]
                self.sections.pop(birth, None)
        check_count(sum(page.slots for page in directory.pages), offset, self.limits)
        for page in directory.pages:
            page.shift = shift
            page.key = self._key_of(page.key, shift)
            self.pages[page.birth] = page

    def _builds_on_sound(self, offset: int, commit: Commit) -> bool:
        if not self.is_damaged:
            return True
        birth = offset - (commit.page or 0)
        if commit.flags & FINGERPRINTS or (
            commit.parent and self._sound.get(offset - commit.parent) != birth
        ):
            return False
        self._sound[offset] = birth
        return True

    def _apply_change(self, frame: Frame, commit: Commit, shift: int) -> None:
        birth, slots = frame.offset - (commit.page or 0), commit.slots or 0
        page = self.pages.get(birth)
        if page is None and (commit.parent or commit.flags & FINGERPRINTS):
            raise FormatError("this frame changes a page that the file does not have")
        if page is None:
            page = self.pages[birth] = Page(birth, birth, 0, 0, 0)
        if commit.flags & FINGERPRINTS:
            page.fingerprints = frame.offset
            return
        check_count(slots - page.slots, frame.size, self.limits)
        if not commit.parent:
            page.size, page.key, page.marks = frame.size, self._key_of(commit.key, shift), 0
            self.key = commit.key if self.key is None else self.key
        elif slots > page.slots:
            page.size += frame.size
        page.fingerprints = page.fingerprints if slots == page.slots else 0
        page.head, page.slots, page.live = frame.offset, slots, commit.live or 0
        page.marks = page.marks & OLD | commit.flags & (GRAPH | LINKED)
        page.shift, page.superseded = shift, frozenset()
        self.sections.pop(birth, None)

    def _key_of(self, named: KeySource, shift: int) -> KeySource:
        """A run that names no key takes the key field of the file before it."""
        return self.key if named is None and shift and isinstance(self.key, str) else named

    def _supersede_by_keys(self) -> None:
        """Read every key, since some writer did not know them all."""
        pages, states = self.in_order(), Pages(self.chains, 0)
        tables: defaultdict[KeySource, KeyTable] = defaultdict(KeyTable)
        superseded: defaultdict[int, set[int]] = defaultdict(set)
        for number, page in enumerate(pages):
            if page.key is None and not (self.is_damaged and page.is_linked):
                continue
            state, table = states.state(page), tables[page.key]
            page.live = page.slots - len(state.slots.dead) if self.is_damaged else page.live
            superseded[number] = set(self._dangling(state)) if self.is_damaged else set()
            for slot, key in enumerate(state.slots.keys(page, state.items)):
                if key is not None and slot not in state.slots.dead:
                    with locating(page.head):
                        earlier = table.put(key_bytes(key), number << 32 | slot)
                    if earlier >= 0:
                        superseded[earlier >> 32].add(earlier & 0xFFFFFFFF)
        for number, slots in superseded.items():
            pages[number].superseded = frozenset(slots)
            pages[number].live -= len(slots)

    def _dangling(self, state: PageState) -> list[int]:
        """The slots whose items point at a part of a graph that damage has taken."""
        return slots_reaching(state, [one for one in state.pointers if not self._has_target(one)])

    def _has_target(self, pointer: Pointer) -> bool:
        graph, slot = self.pages.get(pointer.address >> 32), pointer.address & 0xFFFFFFFF
        return graph is not None and slot < graph.slots and slot not in self._dead_in(graph)

    def _dead_in(self, graph: Page) -> set[int]:
        if graph.birth not in self._dead:
            self._dead[graph.birth] = Slots(self.chains.of(graph)).dead
        return self._dead[graph.birth]


def _not_summed_up(runs: list[RunLayout]) -> list[RunLayout]:
    """Leave out the runs whose pages a later directory lists in full."""
    kept, stop = [], float("inf")
    for run in reversed(runs):
        if run.offset < stop:
            kept.append(run)
            if isinstance(run, CommitRun) and run.has_full_directory:
                stop = run.origin
        elif stop == 0:
            break
    return kept[::-1]


def refusal(source: Source, layout: Layout, limits: Limits) -> FormatError:
    """The error for a file that is damaged or cut short, with what can still be had from it."""
    intact = Catalog(source, layout, limits).starts[-1]
    fault = layout.damage[0] if layout.damage else layout.cut
    assert fault is not None
    state = "the file is damaged" if layout.damage else _WHY_CUT
    count = f"{intact:,} {'item is' if intact == 1 else 'items are'} intact"
    return FormatError(f"{fault.reason}; {state}. {count}", offset=fault.offset, **_HOW_TO_SAVE)
