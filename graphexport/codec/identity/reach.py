"""Follow a live graph as the walk would, without writing it."""

from typing import Any

import cython
import cython.cimports.graphexport.codec.encode.plans as p
from cython.cimports.graphexport.codec.encode.nodes import NodeExpander, find_plan
from cython.cimports.graphexport.cpython.layout import Object


@cython.final
@cython.cclass
class Reach:
    _expander: NodeExpander
    _leaves: Any
    refused = cython.declare(list, visibility="readonly")
    """The values met so far that cannot be exported."""

    def __init__(self, stand_ins: Any = None, leaves: Any = None) -> None:
        """Instances of the class `leaves` are nodes without parts."""
        self._leaves = leaves
        self._expander = NodeExpander()
        self._expander.stand_ins = stand_ins
        self.refused = []

    @cython.ccall
    def parts(self, node: object) -> list[Any]:
        """The parts of `node` that are nodes, and that can hold others or change."""
        found: list[Any] = []
        i: cython.Py_ssize_t
        if type(node) is self._leaves or not _may_be_node(node):
            return found
        try:
            address = cython.cast(Object, node)
            size: cython.Py_ssize_t = self._expander.expand(address, find_plan(address))
            self._expander.pin()
            for i in range(size):
                part = cython.cast(object, self._expander.parts.items[i])
                if type(part) is self._leaves or _may_be_node(part):
                    found.append(part)
        except MemoryError:
            raise
        except Exception:
            self.refused.append(node)
        finally:
            self._expander.pop_to(0)
        return found

    def spread(self, roots: list[Any], known: dict[int, Any]) -> list[Any]:
        """Add what `roots` reach to `known`, by id, and return the nodes that are new to it."""
        found: list[Any] = []
        _add_unknown(roots, known, found)
        for node in found:
            _add_unknown(self.parts(node), known, found)
        return found


@cython.cfunc
def _add_unknown(nodes: list[Any], known: dict[int, Any], found: list[Any]) -> cython.int:
    for node in nodes:
        address = cython.cast(cython.size_t, cython.cast(Object, node))
        if address not in known:
            known[address] = node
            found.append(node)
    return 0


def cycles(reach: Reach, roots: list[Any], ends: dict[int, Any]) -> tuple[list[list[Any]], int]:
    """The sets of nodes that all reach each other, and the work that it took to find them.

    This is Tarjan's algorithm. It does not enter `ends`, which are by id.
    """
    found: list[list[Any]] = []
    visited: list[Any] = []  # Keeps temporary nodes alive, and so their ids valid.
    depths: dict[int, int] = {}
    """By id, a node's place in `unsettled`; or -1 once its set is known."""
    unsettled: list[Any] = []
    path: list[list[Any]] = [[list(roots), 0, -1]]
    """For each node: its parts still to visit, the least depth that it reaches, and its own."""
    work: cython.Py_ssize_t = 0
    while path:
        step: list[Any] = path[-1]
        parts: list[Any] = step[0]
        if not parts:
            _leave(path, unsettled, depths, found)
            continue
        node = parts.pop()
        work += 1
        address: Any = cython.cast(cython.size_t, cython.cast(Object, node))
        depth = depths.get(address)
        if depth is None and address not in ends:
            depth = depths[address] = len(unsettled)
            visited.append(node)
            unsettled.append(node)
            path.append([reach.parts(node), depth, depth])
        elif depth is not None and 0 <= depth < step[1]:
            step[1] = depth
    return found, work


@cython.cfunc
def _leave(
    path: list[list[Any]], unsettled: list[Any], depths: dict[int, int], found: list[list[Any]]
) -> cython.int:
    _, least, depth = path.pop()
    if least < depth:
        path[-1][1] = min(path[-1][1], least)
    elif depth >= 0:
        members: list[Any] = unsettled[depth:]
        del unsettled[depth:]
        for member in members:
            depths[cython.cast(cython.size_t, cython.cast(Object, member))] = -1
        if len(members) > 1:
            found.append(members)
    return 0


@cython.cfunc
def _may_be_node(value: object) -> cython.bint:
    cls = type(value)
    if cls is str or cls is int or cls is float or cls is bool or value is None:
        return False
    try:
        plan = find_plan(cython.cast(Object, value))
    except Exception:
        return True  # Taking it apart will fail in the same way, and note it.
    return plan is None or not (plan.is_constant or plan.storage == p.SCALAR)
