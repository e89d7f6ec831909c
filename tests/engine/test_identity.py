"""One object stays one, two stay two, and every cycle closes."""

import copy
import dataclasses
import gc
import weakref
from collections import Counter, OrderedDict, defaultdict, deque
from decimal import Decimal

import pytest

import graphexport as gx
from tests.support.isomorphism import assert_isomorphic
from tests.support.items import (
    LINKABLE,
    Frozen,
    FrozenData,
    Node,
    Point,
    Slotted,
    get,
    put,
    round_trip,
)

NODES = {
    "empty list": list,
    "empty dict": dict,
    "empty set": set,
    "list": lambda: [1, "two", 3.0],
    "dict": lambda: {"name": "kettle", "tags": ["a", "b"], "size": {"w": 1, "h": 2}},
    "map": lambda: {1: 2},
    "set": lambda: {1, 2},
    "bytearray": lambda: bytearray(b"raw"),
    "deque": lambda: deque([1]),
    "OrderedDict": lambda: OrderedDict(a=1),
    "Counter": lambda: Counter("aab"),
    "defaultdict": lambda: defaultdict(list, a=[1]),
    "tuple of a list": lambda: ([1],),
    "frozenset of an instance": lambda: frozenset([Node(1)]),
    "NamedTuple": lambda: Point(1, 2),
    "NaN": lambda: float("nan"),
    "complex NaN": lambda: complex("nan"),
    "Decimal NaN": lambda: Decimal("NaN"),
    "tuple of a NaN": lambda: (float("nan"),),
    **{cls.__name__: lambda cls=cls: cls(name="same") for cls in LINKABLE},
}
HASHABLE = [Node, Slotted, Frozen, FrozenData]
HASHING = {
    "set": lambda members: set(members),
    "frozenset": frozenset,
    "dict": dict.fromkeys,
    "OrderedDict": OrderedDict.fromkeys,
    "Counter": Counter,
    "defaultdict": lambda members: defaultdict(int, dict.fromkeys(members, 1)),
    "tuples in a set": lambda members: {(member, 1) for member in members},
    "NamedTuples as keys": lambda members: {Point(member): 1 for member in members},
    "frozensets in a set": lambda members: {frozenset([member]) for member in members},
}


def finds_its_members(container):
    return all(member in container for member in list(container))


@pytest.mark.parametrize("count", [1, 1000])
@pytest.mark.parametrize("kind", NODES)
def test_one_stays_one_and_two_stay_two(kind, count):
    shared = NODES[kind]()
    rows = [{"shared": shared, "own": NODES[kind]()} for _ in range(count + 1)]
    loaded = round_trip(rows)
    assert len({id(row["shared"]) for row in loaded}) == 1
    assert len({id(row["own"]) for row in loaded}) == count + 1
    assert_isomorphic(rows, loaded)


@pytest.mark.parametrize("make", [lambda: tuple(range(50)), lambda: frozenset(range(50))])
def test_a_shared_immutable_container_stays_one(make):
    first, second = round_trip([make()] * 2)
    assert first is second


@pytest.mark.parametrize("value", ["text " * 10_000, b"bytes" * 10_000, 7**20_000], ids=type)
def test_a_large_shared_value_is_stored_and_built_once(value):
    blob = gx.dumps([value] * 200, level=0)
    assert len(blob) < 60_000
    assert len(set(map(id, gx.loads(blob)))) == 1


def test_sharing_is_not_unfolded():
    top = ()
    for _ in range(100):
        top = (top, top)
    loaded = round_trip(top)
    for _ in range(100):
        assert loaded[0] is loaded[1]
        loaded = loaded[0]


def test_a_node_inside_one_of_several_equal_subtrees_is_shared_with_the_outside():
    trees = [copy.deepcopy(NODES["dict"]()) for _ in range(500)]
    for index in (0, 1, 499):
        root = [trees[index]["size"], trees, trees[index]["tags"]]
        assert_isomorphic(root, round_trip(root))
        assert_isomorphic(root[1:], round_trip(root[1:]))


def test_each_import_builds_fresh_objects():
    blob = gx.dumps([NODES["dict"]() for _ in range(500)])
    for row in gx.loads(blob):
        row["tags"].append("changed")
    assert gx.loads(blob) == [NODES["dict"]()] * 500


def test_nans_stay_distinct_members():
    nan = float("nan")
    members, listed = round_trip([{nan, float("nan")}, [nan]])
    assert len(members) == 2
    assert listed[0] in members


@pytest.mark.parametrize("make", [list, deque])
def test_a_sequence_holds_itself(make):
    sequence = make()
    sequence.append(sequence)
    loaded = round_trip(sequence)
    assert loaded[0] is loaded


@pytest.mark.parametrize("key", ["self", 1])
@pytest.mark.parametrize("make", [dict, OrderedDict, Counter, defaultdict])
def test_a_mapping_holds_itself(make, key):
    mapping = make()
    mapping[key] = mapping
    loaded = round_trip(mapping)
    assert loaded[key] is loaded


@pytest.mark.parametrize("cls", LINKABLE)
def test_an_instance_holds_itself(cls):
    item = cls(name="loop")
    put(item, "link", item)
    loaded = round_trip(item)
    assert get(loaded, "link") is loaded


@pytest.mark.parametrize("wrap", [lambda x: (x,), lambda x: ((x, 1), 2), Point])
def test_a_cycle_starts_at_a_tuple(wrap):
    inner = []
    root = wrap(inner)
    inner += [root, (root,)]
    assert_isomorphic(root, round_trip(root))


@pytest.mark.parametrize("start", ["container", "member"])
@pytest.mark.parametrize("kind", HASHING)
@pytest.mark.parametrize("cls", HASHABLE)
def test_members_point_back_at_what_hashes_them(cls, kind, start):
    members = [cls(name) for name in ("a", "b", ("c", 1))]
    container = HASHING[kind](members)
    for member in members:
        put(member, "link", container)
    root = container if start == "container" else members[0]
    loaded = round_trip(root)
    assert_isomorphic(root, loaded)
    assert finds_its_members(loaded if start == "container" else loaded.link)


@dataclasses.dataclass(unsafe_hash=True)
class Late:
    """The field that it hashes by comes after the one that leads into the cycle."""

    link: object = dataclasses.field(compare=False)
    key: object


@pytest.mark.parametrize("kind", HASHING)
def test_a_member_is_hashed_only_when_it_is_complete(kind):
    first, second = Late(None, "first"), Late(None, "second")
    first.link = second.link = HASHING[kind]([first, second])
    loaded = round_trip(first, [Late, Point])
    assert len(loaded.link) == 2
    assert finds_its_members(loaded.link)


@pytest.mark.parametrize("start", range(4))
def test_a_member_hashes_by_a_frozenset_that_is_in_the_cycle_too(start):
    inner = Frozen("inner")
    middle = Frozen(frozenset([inner]))
    outer = {middle}
    put(inner, "link", outer)
    root = [[inner, middle.name, middle, outer][start], outer]
    loaded = round_trip(root)
    assert_isomorphic(root, loaded)
    assert Frozen(frozenset([Frozen("inner")])) in loaded[1]


@gx.register
class Sized:
    """Its hash changes as its own set fills."""

    def __hash__(self):
        return 1000 * len(self.link)


def test_a_set_that_cannot_be_rebuilt_is_an_error_or_right():
    members = [Sized() for _ in range(3)]
    container = set()
    for member in members:
        member.link = container
        container.add(member)
    blob = gx.dumps(container)
    try:
        loaded = gx.loads(blob)
    except gx.GraphExportError:
        return
    assert len(loaded) == 3
    assert finds_its_members(loaded)


def test_members_that_have_become_equal_are_an_error_and_readable_as_records():
    first, second = Late(None, "a"), Late(None, "b")
    container = {first, second}
    second.key = "a"
    blob = gx.dumps({"members": container})
    with pytest.raises(gx.GraphExportError, match="members"):
        gx.loads(blob, types=[Late])
    records = gx.loads(blob, unknown="record")["members"]
    assert [record.key for record in records] == ["a", "a"]


def test_the_graph_is_left_as_it_was():
    def make():
        return [NODES[kind]() for kind in NODES]

    value = make()
    gx.dumps(value)
    assert_isomorphic(make(), value)


@pytest.mark.parametrize("wrap", [lambda x: (x,), lambda x: ((x, 1), 2), Point])
def test_a_tuple_hashed_before_its_frozenset_is_filled(wrap):
    """From Python 3.14 on, a tuple keeps its first hash."""
    inner = Frozen("inner")
    members = frozenset([inner])
    put(inner, "link", {wrap(members)})
    loaded = round_trip(members)
    assert wrap(loaded) in next(iter(loaded)).link


@pytest.mark.parametrize("wrap", [lambda x: (x, "last"), lambda x: Point(x, "last")])
def test_a_tuple_hashed_by_a_hook_before_it_is_finished(wrap):
    class Hasher:
        pass

    name = f"Hasher of {type(wrap(None)).__name__}"
    gx.register(Hasher, name=name, encode=lambda hasher: hasher.owner, decode=hash)
    root = wrap(Hasher())
    root[0].owner = root
    loaded = round_trip(root)
    assert hash(loaded) == hash((loaded[0], "last"))


@pytest.mark.parametrize("kind", HASHING)
def test_a_cycle_through_a_hashing_container_is_collected(kind):
    node = Node("a")
    node.link = HASHING[kind]([node])
    watched = weakref.ref(round_trip(node))
    gc.collect()
    assert watched() is None
