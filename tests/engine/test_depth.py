"""No limit on depth. Each case runs in a process of its own, where a crash is a failure."""

import subprocess
import sys
import textwrap

import pytest

PRELUDE = """
import collections, dataclasses, os, sys, threading, typing
import attrs
import graphexport as gx

Slotted = attrs.make_class("Slotted", ["link"], slots=True, eq=False)
Data = dataclasses.make_dataclass("Data", ["link"], eq=False)
Named = collections.namedtuple("Named", ["link"])
TYPES = [Slotted, Data, Named]
KEPT = []  # CPython itself can overflow the stack when it frees such a chain

def chain(wrap, length, end="end"):
    for _ in range(length):
        end = wrap(end)
    KEPT.append(end)
    return end

def measure(node, step):
    KEPT.append(node)
    length = 0
    while type(node) is not str:
        node, length = step(node), length + 1
    return length

def run():
    case()
    print("done", flush=True)
    os._exit(0)

threading.stack_size(256 * 1024)
"""

CHAINS = {
    "list": ("lambda x: [x]", "lambda x: x[0]", 1_000_000),
    "slots": ("Slotted", "lambda x: x.link", 1_000_000),
    "dict": ("lambda x: {'link': x}", "lambda x: x['link']", 200_000),
    "map": ("lambda x: {1: x}", "lambda x: x[1]", 100_000),
    "tuple": ("lambda x: (x,)", "lambda x: x[0]", 200_000),
    "dataclass": ("Data", "lambda x: x.link", 200_000),
    "NamedTuple": ("Named", "lambda x: x.link", 100_000),
    "deque": ("lambda x: collections.deque([x])", "lambda x: x[0]", 50_000),
    "set": ("lambda x: {Slotted(x)}", "lambda x: next(iter(x)).link", 50_000),
}


def run_in_a_small_stack(body):
    case = "def case():\n" + textwrap.indent(textwrap.dedent(body), "    ")
    script = f"{PRELUDE}\n{case}\nthreading.Thread(target=run).start()"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=300
    )
    assert (done.returncode, done.stdout) == (0, "done\n"), done.stderr[-2000:]


@pytest.mark.parametrize("kind", CHAINS)
def test_a_long_chain_returns(kind):
    wrap, step, length = CHAINS[kind]
    run_in_a_small_stack(f"""
        blob = gx.dumps(chain({wrap}, {length}))
        assert measure(gx.loads(blob, types=TYPES), {step}) == {length}
    """)


def test_a_long_chain_of_records_returns():
    run_in_a_small_stack("""
        blob = gx.dumps(chain(Slotted, 100_000))
        records = gx.loads(blob, unknown="record")
        assert measure(records, lambda record: record["link"]) == 100_000
        assert gx.dumps(records) == blob
    """)


def test_equal_long_chains_return():
    run_in_a_small_stack("""
        first, second = gx.loads(gx.dumps([chain(lambda x: [x], 100_000) for _ in "ab"]))
        assert measure(first, lambda x: x[0]) == measure(second, lambda x: x[0]) == 100_000
        while first != "end" and first is not second:
            first, second = first[0], second[0]
        assert first == "end"
    """)


@pytest.mark.parametrize("kind", ["list", "slots", "dataclass", "deque", "NamedTuple"])
def test_a_failed_import_frees_its_chain(kind):
    run_in_a_small_stack(f"""
        Stranger = attrs.make_class("Stranger", [])
        gx.register(Stranger, encode=lambda _: 0, decode=lambda _: 1 / 0)
        wrap = {CHAINS[kind][0]}
        for value in [chain(wrap, 50_000), Stranger()], chain(wrap, 50_000, Stranger()):
            try:
                gx.loads(gx.dumps(value), types=TYPES)
            except gx.GraphExportError as error:
                assert "ZeroDivisionError" in str(error) and len(str(error)) < 2000
            else:
                raise AssertionError("no error")
        import gc; gc.collect()
    """)


def test_a_failed_export_gives_a_short_path():
    run_in_a_small_stack("""
        try:
            gx.dumps(chain(Slotted, 100_000, object()))
        except gx.ExportError as error:
            assert "link.link" in str(error) and len(str(error)) < 2000
        else:
            raise AssertionError("no error")
    """)
