"""graphexport and the reader of the specification give the same value, or both refuse."""

import copy
import io
import random
from unittest import mock

import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

import graphexport as gx
from graphexport.codec.decode.decoder import decode_block
from graphexport.model import Classes
from graphexport.model.record import StoredClass
from spec.conformance import make_values
from tests.golden import samples
from tests.spec import objects
from tests.spec.frames import read_frame, read_payload
from tests.spec.layouts import Invalid
from tests.spec.reader import File
from tests.support.graphs import graphs, trees
from tests.support.isomorphism import difference

REFUSED = "refused"
# The rules that spec/values.md leaves a reader free not to check.
UNCHECKED = ("a cycle must pass through a mutable node", "not a Decimal")


def as_record(stored_class, fields):
    return gx.Record(StoredClass(*stored_class), fields)


def compare(payload):
    """Returns whether the payload is valid."""
    specified, nodes = REFUSED, ()
    try:
        with mock.patch.object(objects, "Instance", as_record):
            specified, nodes = read_payload(payload, lone=True)
    except Invalid as error:
        if str(error) in UNCHECKED:
            return False
    classes, numbers = Classes(records_only=True), range(len(nodes))
    try:
        ours, kept = decode_block(payload, classes, gx.Limits(), keep=numbers, lone=True)
    except gx.GraphExportError:
        ours, kept = REFUSED, {}
    for node in (*nodes, *kept.values()):
        if type(node) is gx.Record:
            # Compare classes by value, and keep a field named __dict__ from passing for one.
            node.stored_class = tuple(node.stored_class)
            node.fields = {f".{name}": value for name, value in node.fields.items()}
    assert difference([specified, *nodes], [ours, *kept.values()]) is None, payload.hex()
    return ours is not REFUSED


def payload_of(value, level):
    return read_frame(gx.dumps(value, level))[1]


@given(graphs(), st.lists(trees, max_size=4), st.sampled_from([0, 3]))
def test_what_the_writer_gives(graph, rows, level):
    assert compare(payload_of(graph.root, level))
    # Enough tokens for the column layout.
    assert compare(payload_of([graph.root, rows, [None] * 600], level))


@settings(max_examples=40)
@given(graphs(), st.lists(trees, max_size=3), st.booleans())
def test_sharing_between_flushes(graph, rows, at_once):
    parts = [*(graph.root if type(graph.root) is list else [graph.root]), *rows]
    target = io.BytesIO()
    with gx.open(target, "w") as out:
        for part in parts:
            items = [copy.deepcopy(rows), part, [part, rows]]
            out.write_all(items if at_once else iter(items))
            out.flush()
    with mock.patch.object(objects, "Instance", as_record):
        specified = File(target.getvalue()).items
    rebuilt = gx.loads(gx.dumps(specified), types=graph.types)
    assert difference(rebuilt, gx.loads(target.getvalue(), types=graph.types)) is None


def uncompressed_payloads():
    samples.register()
    made = (read_frame(data)[1] for name, data in make_values.files().items() if ".gx" in name)
    payloads = [payload for payload in made if payload[0] in (1, 4) and 2 < len(payload) < 400]
    for value in (
        samples.standard_types(),
        samples.classes(),
        samples.cycles(),
        samples.table()[:40],
    ):
        columns = payload_of([value, [None] * 600], 3)
        payloads += [payload_of(value, 0), b"\4" + zstandard.decompress(columns[1:])] * 4
    return payloads


def mutated(payload, rng):
    data = bytearray(payload)
    for _ in range(rng.choice((1, 1, 1, 2, 3))):
        at = rng.randrange(1, len(data))
        near = [(data[at] + step) % 256 for step in (1, -1)]
        byte = rng.choice(
            [*near, data[at] ^ 1 << rng.randrange(8), *rng.randbytes(1), rng.choice(data)]
        )
        data[at : at + 1] = rng.choice([[byte]] * 4 + [[byte, data[at]], [] if at > 1 else [byte]])
    return bytes(data)


def test_mutated_payloads():
    rng, payloads = random.Random(1), uncompressed_payloads()
    valid = sum(compare(mutated(rng.choice(payloads), rng)) for _ in range(5000))
    assert 250 < valid < 4750
