"""Dicts and instances whose keys are stored once behave like any others."""

import copy
import dataclasses
import gc
import io
import json
import pickle
import types
import weakref

import orjson
import pytest
from hypothesis import given
from hypothesis import strategies as st

import graphexport as gx
from graphexport.model.record import StoredClass
from tests.support.capped import capped
from tests.support.items import Node, round_trip

MANY = 300
"""Enough dicts of one shape for an import to share their keys."""


def names(count):
    return [f"f{number}" for number in range(count)]


def rows(width):
    return [{name: [n] if name == "f1" else n for name in names(width)} for n in range(MANY)]


def new_class(*bases, **namespace):
    """One that has had no instance, and so has no keys yet."""
    return type("Fresh", bases, namespace)


def instance(cls, **attributes):
    made = cls()
    for name, value in attributes.items():
        setattr(made, name, value)
    return made


def read_as(cls, states):
    """Import instances of `cls` with these attributes, without making one beforehand."""
    stored = StoredClass(cls.__qualname__, "object", ())
    gx.register(cls)
    return round_trip([gx.Record(stored, state) for state in states], [cls])


def items_of(dicts):
    return [list(one.items()) for one in dicts]


class Text(str):
    pass


KEYS = st.sampled_from([*names(4), "new", "newer", "newest", Text("f2"), 5])
CHANGES = [
    lambda fields, key: fields.__setitem__(key, [key]),
    lambda fields, key: fields.setdefault(key, 1),
    lambda fields, key: fields.pop(key, None),
    lambda fields, key: fields.update({key: 2, "f0": 3}),
    lambda fields, key: fields and fields.popitem(),
    lambda fields, key: fields.clear(),
]
STEPS = st.lists(st.tuples(st.integers(0, 1), st.sampled_from(CHANGES), KEYS), max_size=12)


@given(STEPS)
def test_changes_to_imported_dicts(steps):
    expected = rows(3)
    found = round_trip(expected)
    for which, change, key in steps:
        one, model = found[-1 - which], expected[-1 - which]
        assert change(one, key) == change(model, key)
        assert one == model and list(reversed(one)) == list(reversed(model))
        assert items_of([one, one.copy(), {**one}, {} | one]) == items_of([model] * 4)
    assert items_of(found) == items_of(expected)
    assert items_of(round_trip(found)) == items_of(round_trip(expected))


@given(st.lists(st.tuples(st.booleans(), st.sampled_from(names(40))), max_size=60), st.booleans())
def test_changes_to_imported_instances(steps, has_dict):
    states = [dict.fromkeys(names(3), n) for n in range(3)]
    found = read_as(new_class(), states)
    one, model = found[-1], states[-1]
    if has_dict:
        vars(one)
    for number, (deletes, name) in enumerate(steps):
        if deletes and name in model:
            delattr(one, name)
            del model[name]
        else:
            setattr(one, name, number)
            model[name] = number
    assert items_of(map(vars, round_trip(found))) == items_of(states)
    assert items_of(map(vars, found)) == items_of(states)


@pytest.mark.parametrize("width", [0, 1, 2, 28, 29, 30, 31, 70])
def test_dicts_of_any_width_can_be_copied_and_serialized(width):
    expected = rows(width)
    found = round_trip(expected)
    assert gx.dumps(found) == gx.dumps(expected)
    assert json.dumps(found) == json.dumps(expected)
    assert orjson.dumps(found) == orjson.dumps(expected)
    for again in (found, copy.deepcopy(found), pickle.loads(pickle.dumps(found))):
        assert items_of(again) == items_of(expected)


@pytest.mark.parametrize("width", [1, 2, 28, 29, 30, 31, 70])
@pytest.mark.parametrize("earlier", [[], ["f1", "f0"], ["f0"], ["other"], names(40)], ids=len)
@pytest.mark.parametrize("count", [1, 40])
def test_what_earlier_instances_had_does_not_matter(count, earlier, width):
    cls, states = new_class(), rows(width)[:40]
    for _ in range(count if earlier else 0):
        instance(cls, **dict.fromkeys(earlier))
    found = read_as(cls, states)
    assert [{name: getattr(one, name) for name in names(width)} for one in found] == states
    data = gx.dumps(found)
    assert items_of(map(vars, copy.deepcopy(found))) == items_of(map(vars, found))
    assert items_of(map(vars, found)) == items_of(states)
    assert gx.dumps(found) == data == gx.dumps([instance(cls, **state) for state in states])


def test_instances_can_be_pickled():
    found = pickle.loads(pickle.dumps(round_trip([Node(n, [n]) for n in range(3)])))
    assert items_of(map(vars, found)) == [[("name", n), ("link", [n])] for n in range(3)]


def test_a_copy_of_a_dict_with_shared_keys_has_parts_of_its_own():
    value = [*rows(3), *[{"f0": 1, "f1": [{"a": "b"}], "f2": "text"} for _ in range(3)]]
    found = round_trip(value)
    found[-2]["f1"][0]["a"] = value[-2]["f1"][0]["a"] = "changed"
    assert found == value


def test_an_imported_dict_can_serve_as_attributes_or_globals():
    *_, first, second = round_trip(rows(3))
    node = Node(None)
    node.__dict__ = first
    for number in range(100):
        node.f0 = node.extra = number
        assert (node.f0, node.f2, first["extra"]) == (number, MANY - 2, number)
    assert eval("sum([f2 for _ in range(100)])", second) == 100 * (MANY - 1)


@pytest.mark.parametrize("make", [dict, Node])
@pytest.mark.parametrize("direct", [False, True])
def test_cycles_are_collected(make, direct):
    value = [make(name=Node(n), link=None) for n in range(MANY)]
    for one in value:
        (one if make is dict else vars(one))["link"] = one if direct else [one]
    found = round_trip(value)
    watched = [weakref.ref(one["name"] if make is dict else one.name) for one in found]
    del found
    gc.collect()
    assert not any(ref() for ref in watched)


def test_an_import_leaves_nothing_for_the_collector():
    def check():
        data = gx.dumps(rows(3))
        gx.loads(data)
        gc.collect()
        gc.disable()
        assert gx.loads(data) == rows(3)
        assert gc.collect() == 0

    capped(check)


def test_an_instance_can_change_its_class():
    other = new_class()
    instance(other, b=1, c=2)
    found = read_as(new_class(), [{"a": n, "b": -n} for n in range(3)])
    for one in found:
        one.__class__ = other
        one.c = one.a
    gx.register(other)
    expected = [{"a": n, "b": -n, "c": n} for n in range(3)]
    assert items_of(map(vars, round_trip(found, [other]))) == items_of(expected)


def test_attributes_hide_methods_but_not_properties():
    cls = new_class(a=property(lambda _: "property"), b=lambda _: "method")
    seen = []

    def look(one):
        try:
            seen.append((one.a, one.b()))
        except TypeError:
            seen.append((one.a, one.b))

    for _ in range(100):  # until the interpreter has specialized the lookups
        look(cls())
    found = read_as(cls, [{"a": n, "b": n} for n in range(3)])
    for one in found:
        look(one)
    assert seen[99:] == [("property", "method"), *[("property", n) for n in range(3)]]
    assert [vars(one) for one in round_trip(found, [cls])] == [{"a": n, "b": n} for n in range(3)]


@pytest.mark.parametrize("slot_first", [False, True])
@pytest.mark.parametrize("state", [{"a": 1, "b": 2}, {"s": 0, "a": 1, "b": 2}], ids=len)
def test_slots_beside_attributes(state, slot_first):
    slotted = new_class(__slots__=["s"])
    cls = new_class(slotted) if slot_first else new_class(new_class(), __slots__=["s"])
    for one in round_trip(read_as(cls, [dict(state) for _ in range(3)]), [cls]):
        assert getattr(one, "s", None) == state.get("s") and vars(one) == {"a": 1, "b": 2}


def test_the_order_of_slots_does_not_depend_on_earlier_instances():
    def exported(hidden):
        cls = new_class(new_class(), __slots__=["s", "t"])
        vars(cls()).update(hidden.items())
        return gx.dumps(instance(gx.register(cls), s=1, t=2))

    assert exported({"t": 0}) == exported({})


def test_a_class_whose_dict_is_in_a_base_written_in_c():
    def check():
        for base in (types.SimpleNamespace, new_class(types.SimpleNamespace)):
            cls = new_class(base, __slots__=())
            states = [{"a": n, "b": [n]} for n in range(3)]
            found = round_trip(read_as(cls, states), [cls])
            assert [vars(one) for one in found] == states and found[2].b == [2]

    capped(check)


def test_instances_of_a_failed_import_are_empty_and_usable():
    def check():
        seen = []

        def close(self):
            self.closed = True
            seen.append((gx.dumps(self), list(vars(self).items())))

        cls = gx.register(new_class(__del__=close))
        stored, unknown = (StoredClass(name, "object", ()) for name in ("Fresh", "Unknown"))
        value = [gx.Record(stored, {"a": n, "b": [n]}) for n in range(3)]
        with pytest.raises(gx.ClassError):
            round_trip([*value, gx.Record(unknown, {})], [cls])
        gc.collect()
        assert [items for _, items in seen] == [[("closed", True)]] * 3
        assert len({data for data, _ in seen}) == 1

    capped(check)


class Hooked:
    def __init__(self, state):
        self.state = state


gx.register(Hooked, encode=lambda hooked: hooked.state, decode=Hooked)


def test_a_hook_can_be_given_a_set_that_holds_an_unfinished_instance():
    cls = dataclasses.make_dataclass(
        "Owner", ["hooked", "name"], eq=False, namespace={"__hash__": lambda self: hash(self.name)}
    )
    value = [cls(Hooked(set()), n) for n in range(3)]
    for one in value:
        one.hooked.state.add(one)
    for number, one in enumerate(round_trip(value, [cls])):
        assert one in one.hooked.state
        assert list(vars(one).items()) == [("hooked", one.hooked), ("name", number)]


@pytest.mark.parametrize("is_dict", [True, False])
@pytest.mark.parametrize(
    ("change", "left"),
    [
        (lambda put, remove: put("c", "early"), {"a": 1}),
        (lambda put, remove: remove("a"), {}),
        (lambda put, remove: (remove("a"), put("z", 2)), {"z": 2}),
        (lambda put, remove: [put(n, 1) for n in names(40)], dict.fromkeys(["a", *names(40)], 1)),
    ],
)
def test_a_hook_changes_an_unfinished_node(change, left, is_dict):
    def meddle(owner):
        if is_dict:
            change(owner.__setitem__, owner.__delitem__)
        else:
            change(owner.__setattr__, owner.__delattr__)

    cls = gx.register(new_class())
    hook = type("Hook", (Hooked,), {})
    gx.register(hook, encode=lambda hooked: hooked.state, decode=meddle)
    value = []
    for _ in range(MANY):
        state = {"a": 1, "b": hook(None), "c": 3}
        value.append(state if is_dict else instance(cls, **state))
        state["b"].state = value[-1]
    for one in round_trip(value, [cls]):
        assert (one if is_dict else vars(one)) == left | {"b": None, "c": 3}


def test_a_registration_between_writes_loses_no_sharing():
    cls, file = gx.register(new_class()), io.BytesIO()
    shared = instance(cls, a=1)
    with gx.open(file, "w") as out:
        out.write([shared])
        instance(cls, a=1, b=2)
        gx.register(new_class(), name="Another")
        out.write([shared])
    (first,), (second,) = gx.loads(file.getvalue(), [cls])
    assert first is second


@gx.register
class Unsorted:
    """From Python 3.14 on, a class starts with the keys that its methods set, in sorted order."""

    def __init__(self, number):
        self.z, self.a, self.m = number, [number], -number

    def mark(self):
        self.b = True


@gx.register
class UnsortedAfterSlots(new_class(__slots__=["s"])):
    def __init__(self, number):
        self.s, self.z, self.a = number, number, [number]


def has_dict(one):
    """Whether a `__dict__` has been made. It is then one of the dicts that the instance holds."""
    return dict in map(type, gc.get_referents(one))


def test_a_round_trip_makes_a_dict_for_only_the_first_instance():
    value = [Unsorted(n) for n in range(5)]
    found = round_trip(value)
    assert not any(map(has_dict, value[1:] + found[1:]))
    found[2].mark()
    value[2].mark()
    assert items_of(map(vars, round_trip(found))) == items_of(map(vars, value))
    assert all(map(has_dict, value))


def test_attributes_after_slots():
    found = round_trip([UnsortedAfterSlots(n) for n in range(5)])
    assert [(one.s, *vars(one).items()) for one in found] == [
        (n, ("z", n), ("a", [n])) for n in range(5)
    ]
