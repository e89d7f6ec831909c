"""Decide whether two object graphs are the same graph, with no help from graphexport.

Each graph is flattened to numbered nodes, and the two are then paired off in step. Wholly
immutable built-in values count by value; everything else, NaN included, by identity. Only sets
leave a choice of partner, and that is searched with backtracking. Nothing recurses.
"""

import datetime
import enum
import functools
import struct
import types
import uuid
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal
from fractions import Fraction
from pathlib import PurePath

CACHES = {"_attrs_cached_hash", "__orig_class__"}
PYDANTIC_TABLES = ("__pydantic_extra__", "__pydantic_private__")


def assert_isomorphic(expected, actual):
    found = difference(expected, actual)
    assert found is None, found


def difference(expected, actual):
    """None if the graphs are the same; otherwise one place where they differ, in words."""
    values = {}
    return _Pairing(_Graph(expected, values), _Graph(actual, values), values).search()


def _zone(zone):
    if zone is None:
        return None
    if type(zone) is datetime.timezone:
        return zone.utcoffset(None), zone.tzname(None)
    return type(zone), getattr(zone, "key", None)


def _exact(obj):
    """All that there is to know about a value without children; None for other objects."""
    cls = type(obj)
    if cls in (str, int, bool, bytes, type(None), datetime.date, datetime.timedelta, Fraction):
        return cls, obj
    if cls is float:
        return cls, struct.pack("<d", obj), repr(obj)
    if cls is complex:
        return cls, struct.pack("<dd", obj.real, obj.imag), repr(obj)
    if cls is Decimal or cls is uuid.UUID or isinstance(obj, PurePath):
        return cls, str(obj)
    if cls is datetime.datetime or cls is datetime.time:
        return cls, obj.replace(tzinfo=None).isoformat(), obj.fold, _zone(obj.tzinfo)
    if isinstance(obj, datetime.tzinfo):
        return cls, _zone(obj)
    if isinstance(obj, enum.Enum):
        return cls, id(obj)
    return None


def _is_nan(obj):
    if type(obj) is Decimal:
        return obj.is_nan()
    return type(obj) in (float, complex) and obj != obj


@functools.cache
def _slots(cls):
    return {
        name: member
        for base in reversed(cls.__mro__)
        for name, member in vars(base).items()
        if isinstance(member, types.MemberDescriptorType) and name != "__dict__"
    }


def _attributes(obj):
    """The attributes that are set, without caches, in order of name."""
    state = dict(getattr(obj, "__dict__", {}))
    for name, slot in _slots(type(obj)).items():
        try:
            state[name] = slot.__get__(obj)
        except AttributeError:
            continue
    if "__pydantic_fields_set__" in state:
        state["__pydantic_fields_set__"] = frozenset(state["__pydantic_fields_set__"])
        for table in PYDANTIC_TABLES:
            if state.get(table) is not None:
                state.update({f"{table}.{name}": value for name, value in state[table].items()})
                state[table] = True
    if hasattr(type(obj), "fields") and "_values" in state:  # a Scrapy Item
        state.update({f"_values.{name}": value for name, value in state.pop("_values").items()})
    return {
        name: state[name]
        for name in sorted(state)
        if name not in CACHES
        and not isinstance(getattr(type(obj), name, None), functools.cached_property)
    }


def _describe(obj):
    """A node's label and its children. The label is (type, detail, names of attributes)."""
    cls = type(obj)
    if cls in (list, tuple, set, frozenset):
        return (cls, len(obj), ()), list(obj)
    if cls is deque:
        return (cls, (len(obj), obj.maxlen), ()), list(obj)
    if cls is bytearray:
        return (cls, bytes(obj), ()), []
    if cls in (dict, OrderedDict, Counter, defaultdict):
        detail = len(obj), getattr(obj, "default_factory", None)
        return (cls, detail, ()), [part for pair in obj.items() for part in pair]
    if _is_nan(obj):
        return (cls, _exact(obj), ()), []
    if cls.__module__ == "builtins" or isinstance(obj, list | dict | set | frozenset | type):
        raise TypeError(f"cannot compare a {cls.__name__}")
    state = _attributes(obj)
    members = list(obj) if isinstance(obj, tuple) else []
    return (cls, len(members), tuple(state)), [*state.values(), *members]


class _Graph:
    """Nodes are numbered from 0. A value is a negative number, from a table shared by both."""

    def __init__(self, root, values):
        self.values = values
        self.numbers = {}
        self.objects = []  # also keeps each id in `numbers` in use
        self.labels = []
        self.children = []
        self.root = self.number(root)
        while len(self.labels) < len(self.objects):
            label, children = _describe(self.objects[len(self.labels)])
            self.labels.append(label)
            self.children.append([self.number(child) for child in children])
        self.fold_immutables()

    def value(self, key):
        return self.values.setdefault(key, ~len(self.values))

    def number(self, obj):
        key = None if type(obj) in (dict, list) else _exact(obj)
        if key is not None and not _is_nan(obj):
            return self.value(key)
        if id(obj) not in self.numbers:
            self.numbers[id(obj)] = len(self.objects)
            self.objects.append(obj)
        return self.numbers[id(obj)]

    def fold_immutables(self):
        """Turn tuples and frozensets of values into values, innermost first."""
        waiting, holders, folded = {}, defaultdict(list), {}
        for node, label in enumerate(self.labels):
            if label[0] in (tuple, frozenset):
                inner = [child for child in self.children[node] if child >= 0]
                waiting[node] = len(inner)
                for child in inner:
                    holders[child].append(node)
        ready = [node for node, count in waiting.items() if not count]
        while ready:
            node = ready.pop()
            cls = self.labels[node][0]
            parts = [folded.get(child, child) for child in self.children[node]]
            folded[node] = self.value((cls, tuple(parts if cls is tuple else sorted(parts))))
            for holder in holders[node]:
                waiting[holder] -= 1
                if not waiting[holder]:
                    ready.append(holder)
        if folded:
            self.root = folded.get(self.root, self.root)
            self.children = [[folded.get(c, c) for c in children] for children in self.children]

    def is_set(self, node):
        return self.labels[node][0] in (set, frozenset)

    @functools.cached_property
    def colours(self):
        """A hash of each node's surroundings: partners agree in it, which prunes the search."""
        colours = [hash(label) for label in self.labels]
        for _ in range(4):
            around = [
                [colours[child] if child >= 0 else hash(str(child)) for child in children]
                for children in self.children
            ]
            colours = [
                hash((colours[node], *(sorted(seen) if self.is_set(node) else seen)))
                for node, seen in enumerate(around)
            ]
        return colours


class _Pairing:
    def __init__(self, left, right, values):
        self.left, self.right, self.values = left, right, values
        self.partner = {}  # left node -> right node, in the order of pairing
        self.taken = set()
        self.parent = {}  # left node -> (its holder, position), for messages
        self.members = []  # (left member, left set, right set) for each set paired so far

    def search(self):
        problem = self.pair(self.left.root, self.right.root, None)
        choices = []  # (position in members, untried partners, sizes to go back to)
        position = 0
        while True:
            if problem is None:
                if position == len(self.members):
                    return None
                sizes = len(self.partner), len(self.members)
                choices.append((position, self.candidates(position), sizes))
                problem = f"{self.path((self.members[position][1], None))}: no such set member"
            while choices and not choices[-1][1]:
                choices.pop()
            if not choices:
                return problem
            position, untried, sizes = choices[-1]
            self.undo(*sizes)
            member, holder, _ = self.members[position]
            problem = self.pair(member, untried.pop(), (holder, None))
            position += 1

    def candidates(self, position):
        member, _, other_set = self.members[position]
        others = [node for node in self.right.children[other_set] if node >= 0]
        if member in self.partner:
            return [node for node in others if node == self.partner[member]]
        colour = self.left.colours[member]
        return [n for n in others if n not in self.taken and self.right.colours[n] == colour]

    def undo(self, paired, members):
        while len(self.partner) > paired:
            self.taken.remove(self.partner.popitem()[1])
        del self.members[members:]

    def pair(self, first, second, place):
        """Pair two nodes and all that follows without a choice; return the first conflict."""
        stack = [(first, second, place)]
        while stack:
            a, b, place = stack.pop()
            if a < 0 or b < 0 or self.left.labels[a] != self.right.labels[b]:
                if a == b < 0:
                    continue
                shown = self.show(self.left, a), self.show(self.right, b)
                return f"{self.path(place)}: expected {shown[0]}, got {shown[1]}"
            if a in self.partner:
                if self.partner[a] == b:
                    continue
                return f"{self.path(place)}: one object became two"
            if b in self.taken:
                return f"{self.path(place)}: two objects became one"
            self.partner[a] = b
            self.taken.add(b)
            self.parent[a] = place
            ours, theirs = self.left.children[a], self.right.children[b]
            if not self.left.is_set(a):
                stack.extend((ours[i], theirs[i], (a, i)) for i in reversed(range(len(ours))))
            elif sorted(c for c in ours if c < 0) == sorted(c for c in theirs if c < 0):
                self.members.extend((member, a, b) for member in ours if member >= 0)
            else:
                return f"{self.path(place)}: the sets hold different values"
        return None

    def show(self, graph, node):
        described = list(self.values)[~node] if node < 0 else graph.labels[node]
        try:
            return repr(described)[:200]
        except ValueError:
            return "a huge integer"

    def path(self, place):
        steps = []
        while place is not None and len(steps) < 30:
            node, position = place
            names = self.left.labels[node][2]
            if position is None:
                steps.append("{}")
            else:
                steps.append(f".{names[position]}" if position < len(names) else f"[{position}]")
            place = self.parent[node]
        return ("root" if place is None else "...") + "".join(reversed(steps))
