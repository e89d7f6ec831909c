"""Move waiting writes, and the linked graph, into the file.

Every step can be taken again after Ctrl-C: a page that has its items already finds them unchanged.
"""

from typing import Any

from graphexport.codec.encode.blocks import BlockWriter, PackedBlock
from graphexport.codec.encode.values import encode_value
from graphexport.errors import ExportError, GraphExportError
from graphexport.model import Record
from graphexport.store.read.replay import Pointer
from graphexport.store.write.batches import UNWRITTEN, Batch, Row, Staged, last_writes, tokens_of
from graphexport.store.write.graph import GraphWriter
from graphexport.store.write.labels import Labels
from graphexport.store.write.links import Links
from graphexport.store.write.output import Output
from graphexport.store.write.overlap import Snapshots, drop_unlike_labels, keep_pointers
from graphexport.store.write.places import FULL_PAGE, Places
from graphexport.store.write.restating import Checkpoints
from graphexport.store.write.updates import Updates


class Drain:
    def __init__(
        self, output: Output, places: Places, blocks: BlockWriter, links: Links, written: Any
    ) -> None:
        self._output, self._places, self._blocks, self._links = output, places, blocks, links
        self._labels = Labels(output, blocks)
        self.checkpoints = Checkpoints(output, self._labels)
        self._updates = Updates(output, places, self._labels, self.checkpoints, written)
        self.graph = GraphWriter(output, places, self._labels, self.checkpoints, written)
        self.waiting: list[Batch] = []
        self.graph_weight = 0
        self.spread = 0
        """How many slots the pages of the last drain had, for each that it wrote."""
        self.fault: GraphExportError | None = None
        """Why a value of the linked graph was left out, when it was last stored."""

    def add_pages(self) -> None:
        """Store the batches as they are, if they hold only new items.

        Otherwise the old items go first, so that new ones share the nodes that those have kept.
        """
        self._places.refresh()
        are_fresh = all(batch.is_fresh for batch in self.waiting)
        while self.waiting and are_fresh and self._links.stubs is None:
            batch = self.waiting[0]
            is_small = (
                len(self.waiting) == 1 and batch.block.items < FULL_PAGE and not batch.is_full
            )
            if batch.positions[0] < self._places.count or (is_small and self._places.last_has_room):
                return
            self._updates.add_page(batch)
            del self.waiting[0]
            self._output.push(everything=False)

    def linked_weight(self) -> int:
        """That of the batches which hold only linked items, unless those repeat much."""
        linked = self._links.items.keys()
        batches = [batch for batch in self.waiting if linked >= {*batch.positions}]
        is_in_step = sum(len(batch.positions) for batch in batches) <= 2 * len(linked)
        return sum(batch.weight for batch in batches) if is_in_step else 0

    def run(self, is_last: bool) -> None:
        output = self._output
        self.add_pages()
        counts = output.stored, output.unchanged
        try:
            if self.waiting or self._links.stubs is not None:
                self._store(is_last)
        except BaseException:
            output.stored, output.unchanged = counts
            raise
        self.waiting, self.graph.changed = [], set()
        self._links.joined.clear()
        output.end_group()
        if is_last or self.checkpoints.is_urgent:
            self.checkpoints.store()
        self._labels.prune()

    def _store(self, is_last: bool) -> None:
        output, links = self._output, self._links
        if links.stubs is not None:
            links.refresh()
        linked = links.items.keys()
        blocks = [one.block for one in self.waiting if not linked >= {*one.positions}]
        first = blocks[0].number if blocks and not is_last else self._blocks.number
        held = self._blocks.tokens(first, self._blocks.number)
        roots = links.roots()
        graph = self._encode_graph(roots) if roots else None
        if graph is not None and blocks:
            held += [token for _, token in tokens_of(graph)]
        staged = Staged(blocks, held, output.limits)
        for token, node in staged.by_token.items():
            if (label := self._labels.of(token)) is not None:
                staged.labels[id(node)] = label
        rows, stored, unchanged = last_writes(self.waiting, staged, output.limits)
        output.stored, output.unchanged = output.stored + stored, output.unchanged + unchanged
        if graph is not None:
            output.is_grouping = True
            snapshots = [row.item for position, row in rows.items() if position not in linked]
            self.graph.store(graph, roots, links.items, Snapshots(staged, snapshots), is_last)
            self._point(rows, staged)
        elif is_last and self.graph.users.by_position and not self.graph.is_stored:
            keep_pointers(
                output, self._places, self.graph.page, self.graph.users.by_position, rows, staged
            )
        pointers = drop_unlike_labels(staged, self._labels) if staged.pointers else {}
        ends = sorted(max(one.positions) + 1 for one in self.waiting if one.is_full)
        self.spread = self._updates.add_rows(rows, staged, ends, is_last) // max(len(rows), 1)
        self._labels.pointers |= pointers

    def _encode_graph(self, roots: list[Any]) -> PackedBlock:
        """A value that cannot be exported costs only itself, and the caller hears of it."""
        refused = self._links.refused
        instead = {
            id(value): f"<a {type(value).__name__} that was not stored>" for value in refused
        }
        self.fault = _fault_of(refused[0], self._output) if refused else None
        block: PackedBlock = self._blocks.add_graph(roots, instead, self.graph.page is None)
        self.graph_weight = block.weight
        return block

    def _point(self, rows: dict[int, Row], staged: Staged) -> None:
        """Have linked items, and the stubs in other items, point into the graph."""
        links, address_of = self._links, self.graph.address_of
        rows |= self._rows_again(sorted(links.joined - rows.keys()))
        for position in links.items.keys() & rows.keys():
            row, item = rows[position], links.items[position]
            row.item, row.noted = Pointer(address_of(item)), row.key
            row.differs = id(item) in self.graph.changed
        for node in (node for nodes in staged.nodes for node in nodes) if links.stubs else ():
            if type(node) is Record and node.stored_class.name == links.stubs.stored_class.name:
                staged.pointers[id(node)] = address_of(links.stubs.targets[node.fields["number"]])

    def _rows_again(self, positions: list[int]) -> dict[int, Row]:
        """Rows for items that were stored as snapshots, and have since joined the graph."""
        rows, last = {}, None
        for position in positions:
            page, first = self._places.page_at(position)
            if page is not last:
                state, last = self._output.pages.state(page), page
                keys = state.slots.keys(page, state.items)
                known = self._output.catalog.provenance(page, state.slots)
            slot = position - first
            is_written = known.runs[slot] == self._output.catalog.runs
            source = known.sources[slot] if is_written else UNWRITTEN
            rows[position] = Row(None, keys[slot], None, source, known.times[slot])
            rows[position].counts = False
        return rows


def _fault_of(value: Any, output: Output) -> GraphExportError:
    cause = f"a {type(value).__name__} could not be exported"
    try:
        encode_value(value, 0, output.limits, False)
    except GraphExportError as error:
        cause = error.reason
    return ExportError(
        f"the linked items hold a value that was left out: {cause}",
        hint="all else is stored; take the value out of the graph before the writer is closed",
    )
