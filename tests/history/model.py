"""What a run must read back as, worked out from the caller's objects with no help from graphexport.

The writer may notice a cycle between items at any moment before a flush. So the model knows which
nodes must be linked and which may be, and is exact about every item for which that settles it.
"""

from typing import Any, NamedTuple

from tests.history.nodes import contents, copy_into, cycle_of, is_node, parts, reached


class Snapshots:
    """Copies of nodes. A node keeps its copy until it, or something that it reaches, changes."""

    def __init__(self):
        self.copies = {}
        self.originals = {}
        """By the id of each copy ever made, that copy and its original."""
        self._contents = {}

    def take(self, roots):
        nodes = reached(roots)
        kept = {name for name in nodes if name in self.copies}
        while stale := {name for name in kept if not self._is_current(nodes[name], kept)}:
            kept -= stale
        memo = {name: self.copies[name] for name in kept}
        copy_into(memo, [node for name, node in nodes.items() if name not in kept])
        self.copies |= {name: memo[name] for name in nodes}
        for name, node in nodes.items():
            self.originals[id(memo[name])] = memo[name], node
            self._contents[name] = self._describe(node)
        return [memo[id(root)] for root in roots]

    def _is_current(self, node, kept):
        is_whole = all(id(part) in kept for part in parts(node))
        return is_whole and self._describe(node) == self._contents[id(node)]

    def _describe(self, node):
        return [id(self.copies[id(x)]) if is_node(x) else repr(x) for x in contents(node)]


class Write(NamedTuple):
    live: Any
    snapshot: Any
    source: Any


class Outcome(NamedTuple):
    """A run as of one flush. All is by slot: a key or, in a file without keys, a position."""

    writes: dict[int, Write]
    exact: dict[int, Any]
    """The items that must read back as this one graph."""
    in_graph: set[int]
    """The items that may be linked."""
    graph_nodes: list[Any]
    """Every state that a node may have had in the linked graph."""
    repeated: set[int]


class Run:
    def __init__(self, linked_before, drains):
        """`linked_before` has the slots that may reach a graph of an earlier run.

        With `drains`, any write may be stored before the next flush.
        """
        self._drains = drains
        self._beside_graph, self._stored_beside_graph = {}, {}
        """By id, the nodes that were written while they reached the graph and were not in it."""
        self.writes, self.repeated = {}, set()
        self._linked_before = linked_before
        self._snapshots = Snapshots()
        self._may_link = {}
        self._met = []
        """The items that were written on a cycle with another, and have been on one ever since."""
        self._graph_nodes = {}

    def write(self, slot, item, source):
        self._look()
        if slot in self.writes:
            self.repeated.add(slot)
        self.writes[slot] = Write(item, self._snapshots.take([item])[0], source)
        if slot in self._linked_before:
            self._may_link |= {n: node for n, node in reached([item]).items() if cycle_of(node)}
        self._met.append(item)
        self._look()
        for name, node in reached([item]).items():
            if name not in self._may_link and reached([node]).keys() & self._may_link.keys():
                (self._stored_beside_graph if self._drains else self._beside_graph)[name] = node

    def outcome(self):
        self._look()
        linked = {id(mate) for item in self._met for mate in self._mates(item)}
        slots = {id(write.live): slot for slot, write in self.writes.items()}
        exact = {slot: w.snapshot for slot, w in self.writes.items() if self._is_settled(w)}
        exact |= {slots[name]: self._snapshots.copies[name] for name in linked}
        # A stored snapshot keeps its own copy of such a node, even if the node joins the graph.
        late = self._stored_beside_graph.keys() & self._may_link.keys()
        exact = {slot: item for slot, item in exact.items() if not late & self._live_ids(item)}
        self._stored_beside_graph |= {
            name: node for name, node in self._beside_graph.items() if name not in self._may_link
        }
        in_graph = {slot for slot, w in self.writes.items() if self._linked_copies(w)}
        nodes = list(self._graph_nodes.values())
        return Outcome(dict(self.writes), exact, in_graph, nodes, set(self.repeated))

    def _look(self):
        """Note what the writer could see now."""
        self._met = [item for item in self._met if len(self._mates(item)) > 1]
        cyclic = [w.live for w in self.writes.values() if len(self._mates(w.live)) > 1]
        self._may_link = reached([*self._may_link.values(), *cyclic])
        self._graph_nodes |= {id(one): one for one in self._snapshots.take(self._may_link.values())}

    def _mates(self, item):
        written = {id(write.live) for write in self.writes.values()}
        cycle = cycle_of(item) if id(item) in written else {}
        return [node for name, node in cycle.items() if name in written]

    def _live_ids(self, snapshot):
        return {id(self._snapshots.originals[name][1]) for name in reached([snapshot])}

    def _linked_copies(self, write):
        pairs = (self._snapshots.originals[name] for name in reached([write.snapshot]))
        return [(one, node) for one, node in pairs if id(node) in self._may_link]

    def _is_settled(self, write):
        """Whether the item reads the same, whichever of its nodes are linked."""
        return all(self._snapshots.copies[id(n)] is one for one, n in self._linked_copies(write))
