"""Restore the sharing between blocks, holding each shared node only until its last use."""

import os
from array import array
from typing import Any

import cython
from cython.cimports.cpython.long import PyLong_AsLongLongAndOverflow, PyLong_AsUnsignedLongLongMask

from graphexport.codec.hashing.members import are_simple
from graphexport.errors import FormatError

_MOST_NODES = cython.declare(cython.longlong, 1 << 32)
_SALT = cython.declare(cython.ulonglong, int.from_bytes(os.urandom(8)) | 1)
_KEY_MASK = cython.declare(cython.ulonglong, (1 << 60) - 1)


def check_aliases(table: list[list[int]], first: cython.longlong) -> None:
    """`table` has nodes, home blocks and home nodes; `first` names the block that it is in."""
    if not (
        _are_below(table[0], _MOST_NODES)
        and _are_below(table[1], first)
        and _are_below(table[2], _MOST_NODES)
    ):
        raise FormatError("an alias must point to a node of an earlier block")


@cython.final
@cython.cclass
class Links:
    """The aliases of one pass: `plan` its blocks backwards, and then `enter` and `leave` each.

    A home is known by the ordinal of its block's first item, and then by its node.
    """

    _wanted: dict[int, dict[int, int]]
    """The homes that the blocks planned so far refer to."""
    _plans: dict[Any, tuple[Any, bytes]]
    """A block's homes; and for each of its aliases, whether a later block has the same."""
    _held: dict[int, dict[int, Any]]
    _to_hold: dict[int, tuple[int, int]]
    """For nodes of the entered block, the keys under which they are to be held."""

    def __init__(self) -> None:
        self._wanted, self._plans, self._held, self._to_hold = {}, {}, {}, {}

    def __contains__(self, block: Any) -> bool:
        return block in self._plans

    def plan(self, block: Any, table: list[list[int]]) -> None:
        homes = array("Q", self._wanted.pop(_key(0, block.ordinal), {}).values())
        before: cython.ulonglong = PyLong_AsUnsignedLongLongMask(block.ordinal - block.first)
        firsts, nodes = table[1], table[2]
        flags = bytearray(len(nodes))
        at: cython.Py_ssize_t
        for at in range(len(nodes)):
            wanted = _within(self._wanted, _key(before, firsts[at]))
            count: cython.Py_ssize_t = len(wanted)
            wanted[_key(0, nodes[at])] = nodes[at]
            if len(wanted) == count:
                flags[at] = 1
        if homes or flags:
            self._plans[block] = homes, bytes(flags)

    def enter(self, block: Any, table: list[list[int]]) -> tuple[dict[int, Any], list[int]]:
        """The objects that the block's aliases are, by node; and the nodes to give to `leave`."""
        flags: bytes
        homes, flags = self._plans.pop(block)
        own = _key(0, block.ordinal)
        before: cython.ulonglong = PyLong_AsUnsignedLongLongMask(block.ordinal - block.first)
        nodes, firsts, targets = table[0], table[1], table[2]
        known, to_hold = [], [(node, (own, _key(0, node))) for node in homes]
        at: cython.Py_ssize_t
        for at in range(min(len(nodes), len(flags))):
            home, target = _key(before, firsts[at]), _key(0, targets[at])
            held = self._held.get(home)
            if held is not None and target in held:
                known.append((nodes[at], held[target] if flags[at] else held.pop(target)))
                if not held:
                    del self._held[home]
            elif flags[at]:  # The pass leaves the home out, so its first alias stands in for it.
                to_hold.append((nodes[at], (home, target)))
        self._to_hold = _by_node(to_hold)
        return _by_node(known), list(self._to_hold)

    def leave(self, kept: dict[int, Any]) -> None:
        for node, value in kept.items():
            home, target = self._to_hold[node]
            _within(self._held, home)[target] = value


@cython.cfunc
def _key(base: cython.ulonglong, number: Any) -> Any:
    """Salted, so that a file cannot choose numbers that collide in a dict."""
    return ((base + PyLong_AsUnsignedLongLongMask(number)) * _SALT) & _KEY_MASK


@cython.cfunc
def _by_node(pairs: list[tuple[int, Any]]) -> dict[int, Any]:
    if not are_simple([node for node, _ in pairs], False):
        raise FormatError("the numbers of its shared nodes are chosen to collide")
    return dict(pairs)


@cython.cfunc
def _within(outer: dict[Any, Any], key: Any) -> dict[Any, Any]:
    inner = outer.get(key)
    if inner is None:
        inner = outer[key] = {}
    return inner


@cython.cfunc
def _are_below(numbers: list[Any], limit: cython.longlong) -> cython.bint:
    overflow: cython.int = 0
    for number in numbers:
        value: cython.longlong = PyLong_AsLongLongAndOverflow(number, cython.address(overflow))
        if not 0 <= value < limit:  # An overflow gives -1.
            return False
    return True
