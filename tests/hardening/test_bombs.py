"""Each kind of bomb is refused under a cap on memory and CPU time, however it is read."""

import functools
import io
import os
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import COMMANDS, main
from tests.hardening import bombs
from tests.hardening.bombs import BOMBS
from tests.support import assembler as a
from tests.support.capped import capped

CALLS = [
    "cat in.gx",
    "compact in.gx out.gx",
    "compare in.gx",
    "convert in.gx out.jsonl",
    "convert in.gx out.gx",
    "diff in.gx in.gx",
    "graph in.gx",
    "inspect in.gx",
    "recover in.gx out.gx",
    "verify in.gx",
]

# `compare` is left out: it gives each of the other libraries 20 s before it stops them.
UNFOLDING = [call for call in CALLS if not call.startswith("compare")]
UNFOLDING += ["convert in.gx out.csv", "convert in.gx out.xml"]

# Costly but sound blocks, and the limit that each needs raised.
ACCEPTED = {
    "copies": (lambda: a.block(bombs.doubling_copies(15)), {"expansion": 1 << 20}),
    "zeros": (lambda: bombs.zeros(1 << 24), {"expansion": 1 << 20}),
    "depth": (lambda: a.block(a.standard("set", bombs.nested_tuples(220))), {"hash_depth": 300}),
    "collisions": (
        lambda: a.block(a.standard("set", bombs.doubling_tuples(17))),
        {"expansion": 1 << 20},
    ),
}


@functools.cache
def payload_of(name):
    return BOMBS[name].payload()


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in COMMANDS:  # Load each once, and not in every child.
        main.get_command(None, name)


def run(call, data, *flags):
    """The exit status and the messages of a command, given `data` as in.gx."""
    with open("in.gx", "wb") as file:
        file.write(data)
    runner = CliRunner()
    with runner.isolated_filesystem("."):
        arguments = ["../in.gx" if word == "in.gx" else word for word in call.split()]
        result = runner.invoke(main, [*arguments, *flags], catch_exceptions=False)
    return result.exit_code, result.stderr + result.stdout[:2000]


def test_every_command_is_tried():
    assert {call.split()[0] for call in CALLS} == set(COMMANDS)


@pytest.mark.parametrize("name", BOMBS)
def test_the_library_refuses(name):
    payload, (_, error, complaint) = payload_of(name), BOMBS[name]

    def read():
        items = a.item_file(payload)
        for use in (
            lambda: gx.loads(a.frame(b"V", payload), unknown="record"),
            lambda: gx.loads(items, unknown="record"),
            lambda: gx.open(io.BytesIO(items), unknown="record")[0],
        ):
            with pytest.raises(error, match=f"^(at|in the) .*{re.escape(complaint)}"):
                use()

    capped(read)


@pytest.mark.parametrize("name", BOMBS)
def test_every_command_refuses(name):
    data = a.item_file(payload_of(name))
    results = capped(lambda: {call: run(call, data) for call in CALLS}, 20)
    for call, (status, said) in results.items():
        assert status == 1 and BOMBS[name].complaint in said, (call, said)


@pytest.mark.parametrize("name", ACCEPTED)
def test_a_raised_limit_lets_it_in(name):
    make, raised = ACCEPTED[name]
    data = a.item_file(make())
    ((limit, bound),) = raised.items()
    flag = "--max-" + limit.replace("_", "-")

    def read():
        with pytest.raises(gx.LimitError, match=f"Limits.{limit}"):
            gx.loads(data)
        assert len(gx.loads(data, limits=gx.Limits(**raised))) == 1
        status, said = run("verify in.gx", data)
        assert status == 1 and flag in said, said
        for call in CALLS:
            status, said = run(call, data, flag, str(bound))
            assert "Limits." not in said and status != 2, (call, said)
        assert run("verify in.gx", data, flag, str(bound))[0] == 0

    capped(read, 30)


@pytest.mark.parametrize(
    ("limit", "value"),
    [
        ("decoded_bytes", "x" * 2000),
        ("values", [None] * 2000),
        ("hash_work", {bombs.MODULUS * number for number in range(200)}),
    ],
    ids=lambda value: value if value in gx.Limits._fields else "",
)
def test_a_lowered_limit_binds_writer_and_reader(limit, value):
    lowered = gx.Limits(**{limit: 1000})
    assert gx.loads(gx.dumps(value)) == value
    with pytest.raises(gx.LimitError, match=f"Limits.{limit}"):
        gx.loads(gx.dumps(value), limits=lowered)
    with pytest.raises(gx.LimitError, match=f"Limits.{limit}"):
        gx.dumps(value, limits=lowered)


@pytest.mark.parametrize(
    "tokens",
    [
        a.list_of(bombs.doubling_tuples(100)),
        a.list_of(a.text("x" * 1_000_000), *[a.text_ref(1)] * 200_000),
        a.tuple_of(a.back(0)),
        bombs.nested_tuples(200_000),
        a.integer(1 << 8_000_000),
        a.standard("Decimal", a.text("1E+999999999999")),
    ],
    ids=["references", "text", "cycle", "depth", "integer", "exponent"],
)
@pytest.mark.parametrize("call", UNFOLDING)
def test_no_command_unfolds_a_cheap_graph_without_bound(call, tokens):
    """These blocks are sound and cheap to import, but vast or endless as trees or as text."""
    data = a.item_file(a.block(a.dict_shape("field"), a.shaped(0, tokens)))
    status, said = capped(lambda: run(call, data), 20, 1000)
    assert status in (0, 1) and "out of memory" not in said, said


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux lets a running stack grow")
@pytest.mark.parametrize("command", ["verify", "cat"])
def test_a_command_frees_a_long_chain_of_deques(command):
    chain = (a.standard_head("deque", 2) + a.NONE) * 500_000 + a.NONE
    with open("in.gx", "wb") as file:
        file.write(a.value_file(chain))
    call = [sys.executable, "-m", "graphexport", command, "in.gx"]
    environment = {**os.environ, "PYTHONPATH": os.path.dirname(gx.__path__[0])}
    done = subprocess.run(call, capture_output=True, text=True, env=environment)
    assert done.returncode in (0, 1) and "Traceback" not in done.stderr, done.stderr
