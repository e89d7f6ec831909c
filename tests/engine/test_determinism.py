"""The same graph gives the same bytes."""

import copy
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given

import graphexport as gx
from tests.support.graphs import KINDS, graphs, trees
from tests.support.items import Frozen, Loose, Model, Node, round_trip

SCRIPT = """
import datetime, decimal, enum, hashlib, random, sys
import attrs, pydantic
import graphexport as gx

Tag = attrs.make_class("Tag", ["name"], frozen=True)
Node = attrs.make_class("Node", ["name", "link"], eq=False)
Colour = enum.Enum("Colour", "RED GREEN BLUE")
Model = pydantic.create_model("Model", **dict.fromkeys("abcdef", (int, 0)))

words = [f"word {n}" for n in range(200)]
shuffled = random.Random(sys.argv[1]).sample(words, len(words))  # other addresses, too
nodes = {Node(word, None) for word in shuffled}
for node in nodes:
    node.link = nodes
value = [
    set(shuffled),
    frozenset(word.encode() for word in shuffled),
    {(word, 1) for word in shuffled},
    {frozenset([word, "x"]) for word in shuffled},
    {Tag(word) for word in shuffled},
    {None, "a", b"a", 1, 2.5, (), datetime.date(2024, 1, 1), decimal.Decimal("1.5"), *Colour},
    nodes,
    Model(a=1, c=2, e=3, f=4),
    [{word: {"name": word}} for word in words * 5],
]
print([hashlib.sha256(gx.dumps(part, level)).hexdigest() for part in value for level in (0, 3)])
"""


def test_hash_seeds_and_addresses_do_not_matter():
    outputs = {
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT, seed], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "123"
    }
    assert len(outputs) == 1


def every_part(value):
    parts = [value]
    for part in parts:
        if isinstance(part, dict):
            parts += [*part, *part.values()]
        elif isinstance(part, list | tuple):
            parts += part
        elif isinstance(part, Node):
            parts += [part.name, part.link]
    return parts


def catalogue(size):
    return [
        Node(
            {"text": "long " * 80 + str(n % 3), "tags": [f"tag {n % 5}"]},
            (n % 2, [1.5], 10**30 + n),
        )
        for n in range(size)
    ]


@pytest.mark.parametrize("size", [3, 1000])
def test_other_holders_do_not_matter(size):
    value = catalogue(size)
    alone = gx.dumps(value)
    held = every_part(value)
    assert gx.dumps(value) == alone
    del held[::2]
    assert gx.dumps(value) == alone


@pytest.mark.parametrize("size", [2, 1000])
@pytest.mark.parametrize("leaf", ["short", "long " * 80, 10**30, 2.5])
def test_whether_equal_scalars_are_one_object_does_not_matter(leaf, size):
    shared = [{"key": leaf, "n": [n, leaf]} for n in range(size)]
    separate = [json.loads(json.dumps(row)) for row in shared]
    assert gx.dumps(shared, level=0) == gx.dumps(separate, level=0)


def test_long_texts_of_one_size_are_each_stored_once():
    """So many that the table, whose hash has a random key, grows and has near misses."""
    count = 270_000
    texts = [f"{number % count:0256}" for number in range(2 * count)]
    assert len(set(map(id, round_trip(texts, level=0)))) == count


def test_a_sets_history_does_not_matter():
    grown = set(range(1000))
    grown.difference_update(set(range(1000)) - {8, 16, 512})
    assert gx.dumps(grown) == gx.dumps({512, 16, 8})


def test_hashing_and_looking_at_an_instance_do_not_matter():
    items = [Frozen("a"), Node("a"), Loose(a=1), Model(name="a")]
    before = gx.dumps(items)
    hash(items[0])
    for item in items[1:]:
        vars(item)
    assert gx.dumps(items) == before


@given(trees)
def test_earlier_calls_do_not_matter(tree):
    value = catalogue(20)
    before = gx.dumps(value)
    gx.dumps([tree, copy.deepcopy(tree)])
    assert gx.dumps(value) == before


@given(graphs([kind for kind in KINDS if "set" not in kind]))
def test_an_imported_graph_gives_the_same_bytes(graph):
    loaded = round_trip(graph.root, graph.types)
    assert gx.dumps(round_trip(loaded, graph.types)) == gx.dumps(loaded)
    assert gx.dumps(loaded) == gx.dumps(graph.root)


def test_threads_do_not_disturb_one_another():
    values = [catalogue(size) for size in (1, 50, 2000)] * 8
    with ThreadPoolExecutor(4) as pool:
        blobs = list(pool.map(lambda value: gx.dumps(round_trip(value)), values))
    assert blobs == [gx.dumps(value) for value in values]
