"""The engine against its own caller. Errors are fine; crashes and corrupt files are not."""

import collections
import dataclasses
import gc
import io
import itertools
import signal
import sys
import threading
import time
from contextlib import suppress

import pytest

import graphexport as gx
from graphexport.store.container.tables import RecordsOnly
from graphexport.store.read.reader import entries_of
from tests.support.capped import capped
from tests.support.isomorphism import assert_isomorphic
from tests.support.items import TYPES, Loose, Model, Node, Page, Slotted


class Trigger:
    """Calls `action` from one `place` in the user code that the engine runs."""

    place = None
    action = None

    def __init__(self, state=None):
        self.state = state

    @classmethod
    def arm(cls, place, action):
        cls.place, cls.action = place, action

    @classmethod
    def fire(cls, place, result=None):
        if place == cls.place:
            action, cls.place = cls.action, None
            try:
                action()
            finally:
                cls.place = place
        return result


@gx.register
class Member:
    def __init__(self, name):
        self.name = name

    def __hash__(self):
        return Trigger.fire("hash", self.name % 10)

    def __eq__(self, other):
        return Trigger.fire("eq", type(other) is Member and self.name == other.name)


class Mortal(str):
    """An encode hook makes one, which dies as the walk moves on."""

    def __del__(self):
        Trigger.fire("finalizer")


gx.register(
    Trigger,
    encode=lambda trigger: Trigger.fire("encode", [trigger.state, Mortal("mortal")]),
    decode=lambda state: Trigger.fire("decode", Trigger(state[0])),
)

EXPORTING = ["encode", "hash", "finalizer"]
IMPORTING = ["decode", "hash", "eq"]


@pytest.fixture(autouse=True)
def disarmed():
    yield
    Trigger.arm(None, None)


def graph():
    """Every kind of holder, each open around a trigger and with more parts after it."""

    def parts():
        return [[str(n) * 3, n + 0.5, {"n": n}] for n in range(3)]

    inner = [Trigger(parts()), {Member(n) for n in range(20)}, parts()]
    for wrap in (
        lambda x: {"first": x, "rest": parts()},
        lambda x: {1: x, 2: parts()},
        lambda x: collections.OrderedDict(first=x, rest=parts()),
        lambda x: collections.deque([x, parts()]),
        lambda x: (x, parts()),
        *(lambda x, cls=cls: cls(name=x, link=parts()) for cls in (Node, Slotted, Page, Model)),
        lambda x: Loose(name=x, link=parts()),
    ):
        inner = wrap(inner)
    return [inner, Trigger(parts()), parts()]


def mutable_nodes(root):
    found, todo = {}, [root]
    while todo:
        node = todo.pop()
        if id(node) not in found and not isinstance(node, type | str | int | float):
            found[id(node)] = node
            todo += gc.get_referents(node)
    return list(found.values())


def empty_all(root):
    for node in mutable_nodes(root):
        if isinstance(node, list | dict | set | collections.deque):
            node.clear()
        elif isinstance(node, Slotted):
            node.name = node.link = None
    gc.collect(0)


def grow_all(root):
    for node in mutable_nodes(root):
        if type(node) in (list, collections.deque) and len(node) < 50:
            node.extend(range(50))
        elif type(node) is dict and len(node) < 50:
            node.update({f"key{n}": n for n in range(50)})


def through_dumps(value):
    return gx.dumps([value, value])


def through_writes(value, **options):
    file = io.BytesIO()
    with gx.open(file, "w", **options) as out:
        out.write(value)
        out.flush()
        out.write(value)
    return file.getvalue()


def through_a_snapshot(value):
    file = io.BytesIO()
    with gx.open(file, "w") as out:
        out.write_all([value, value])
    return file.getvalue()


def through_keys(value):
    return through_writes(value, key=lambda _, keys=itertools.count(): next(keys))  # noqa: B008


EXPORTS = [through_dumps, through_writes, through_a_snapshot, through_keys]


def as_records(data):
    """Fails unless every page of the file is sound."""
    with gx.open(io.BytesIO(data)) as reader:
        pages = entries_of(reader.catalog, RecordsOnly(), reader.catalog.current)
        return [entry.item for _, entries in pages for entry in entries]


def assert_still_works():
    Trigger.arm(None, None)
    value = graph()
    assert_isomorphic([value, value], gx.loads(through_dumps(value), TYPES))


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("place", EXPORTING)
@pytest.mark.parametrize("change", [empty_all, grow_all])
def test_user_code_changes_the_graph_mid_export(change, place, export):
    def check():
        value, calls = graph(), []
        Trigger.arm(place, lambda: calls.append(change(value)))
        with suppress(gx.ExportError):
            assert len(as_records(export(value))) == 2
        assert calls
        assert_still_works()

    capped(check)


@pytest.mark.parametrize("export", [through_dumps, through_writes])
@pytest.mark.parametrize("place", IMPORTING)
@pytest.mark.parametrize("change", [empty_all, grow_all])
def test_user_code_changes_unfinished_nodes_mid_import(change, place, export):
    """A hook that is given a node which leads back to its holders can reach all of them."""

    def check():
        value, reached = graph(), []
        value.insert(0, Spy(value))
        data = export(value)
        Spy.seen = reached
        Trigger.arm(place, lambda: [change(node) for node in unfinished()])
        with suppress(gx.GraphExportError):
            gx.loads(data, TYPES)
        assert reached
        assert_still_works()

    def unfinished():
        return [*Spy.seen, *(one for one in gc.get_objects(0) if type(one) in (Node, Loose))]

    capped(check)


class Spy(Trigger):
    seen = None


gx.register(Spy, encode=lambda spy: spy.state, decode=lambda state: Spy.seen.append(state))


class OwnError(gx.ExportError):
    def __init__(self, code, detail):
        super().__init__(f"{code}: {detail}")


def raiser(error):
    def action():
        raise error

    return action


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("place", ["encode", "hash"])
@pytest.mark.parametrize("error", [ValueError("no"), StopIteration("no"), OwnError(1, "no")])
def test_an_error_from_user_code_gets_a_path(error, place, export):
    value = graph()
    Trigger.arm(place, raiser(error))
    with pytest.raises(gx.ExportError, match=r"at \[0\].*\.name.*\.first.*no"):
        export(value)
    assert_still_works()


@pytest.mark.parametrize("place", IMPORTING)
def test_an_error_from_user_code_mid_import_gets_a_path(place):
    data = gx.dumps(graph())
    Trigger.arm(place, raiser(ValueError("no")))
    with pytest.raises(gx.ClassError, match=r"at \[0\]\.name.*\.first.*ValueError: no") as caught:
        gx.loads(data, TYPES)
    assert type(caught.value.__cause__) is ValueError
    assert_still_works()


@pytest.mark.parametrize("error", [ValueError, KeyboardInterrupt, SystemExit, MemoryError])
@pytest.mark.parametrize("place", ["encode", "hash"])
@pytest.mark.parametrize("flush", [False, True])
def test_a_write_that_user_code_stops_leaves_no_trace(flush, place, error):
    shared, file = ["shared"], io.BytesIO()
    good, bad = Node("good", shared), [shared, graph()]
    with gx.open(file, "w") as out:
        out.write(good)
        if flush:
            out.flush()
        Trigger.arm(place, raiser(error()))
        with pytest.raises(gx.ExportError if error is ValueError else error):
            out.write(bad)
        Trigger.arm(None, None)
        out.write(bad)
    assert_isomorphic([good, bad], gx.loads(file.getvalue(), TYPES))


@pytest.mark.parametrize("export", EXPORTS)
@pytest.mark.parametrize("place", dict.fromkeys(EXPORTING + IMPORTING))
def test_user_code_may_export_and_import(place, export):
    value, other, results = graph(), graph(), []

    def nested():
        results.append(gx.loads(export(other), TYPES))
        with pytest.raises(gx.ExportError):
            gx.dumps([other, object()])

    Trigger.arm(place, lambda: len(results) > 2 or nested())
    read = gx.loads(export(value), TYPES)
    Trigger.arm(None, None)
    assert_isomorphic([value, value], read)
    assert_isomorphic([other, other], results[-1])


@pytest.mark.parametrize("call", ["write", "write_all", "flush", "close"])
def test_a_hook_cannot_use_the_writer_that_called_it(call):
    file = io.BytesIO()
    with gx.open(file, "w") as out:
        out.write("before")
        Trigger.arm("encode", lambda: getattr(out, call)(*[[1]] * call.startswith("write")))
        with pytest.raises(gx.ExportError, match="inside"):
            out.write(graph())
        out.write("after")
    assert gx.loads(file.getvalue()) == ["before", "after"]


@pytest.mark.parametrize("place", ["encode", "decode"])
def test_a_hook_may_register_classes_and_so_empty_the_caches(place):
    def check():
        value = graph()
        Trigger.arm(place, lambda: [gx.register(Loose), gc.collect(1)])
        assert_isomorphic([value, value], gx.loads(through_writes(value), TYPES))

    capped(check)


def test_a_failed_import_leaves_whole_what_a_hook_has_kept():
    @dataclasses.dataclass
    class Stranger:
        pass

    shared = ("a", ["b"])
    data = gx.dumps([shared, Spy([shared, Node("node", {1: [2]})]), Stranger()])
    Spy.seen = []
    with pytest.raises(gx.ClassError):
        gx.loads(data, TYPES)
    assert_isomorphic([[shared, Node("node", {1: [2]})]], Spy.seen)


@pytest.mark.parametrize("export", EXPORTS)
def test_another_thread_changes_the_graph(export):
    def check():
        sys.setswitchinterval(1e-5)
        value, stop = graph(), threading.Event()

        def meddle():
            while not stop.is_set():
                old, value[:] = value[:], graph()
                grow_all(old)
                empty_all(old)

        thread = threading.Thread(target=meddle)
        thread.start()
        Trigger.arm("encode", lambda: time.sleep(1e-4))
        written = 0
        for _ in range(40):
            with suppress(gx.ExportError):
                written += len(as_records(export(value))) == 2
        stop.set()
        thread.join()
        assert written
        assert_still_works()

    capped(check)


def test_threads_export_and_import_at_once():
    def check():
        sys.setswitchinterval(1e-5)
        values, results = [[n, graph()] for n in range(4)], {}

        def work(value):
            results[value[0]] = {gx.dumps(gx.loads(gx.dumps(value), TYPES)) for _ in range(30)}

        threads = [threading.Thread(target=work, args=[value]) for value in values]
        for step in (threading.Thread.start, threading.Thread.join):
            for thread in threads:
                step(thread)
        assert results == {value[0]: {gx.dumps(value)} for value in values}
        assert gc.isenabled()

    capped(check)


def interrupted(work, after):
    """Whether Ctrl-C, pressed after this much CPU time, came before the end of `work`."""
    signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, after)
        work()
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
    except KeyboardInterrupt:
        return True
    return False


@pytest.mark.parametrize("direction", ["export", "import"])
def test_ctrl_c_stops_a_walk_that_runs_no_python_code(direction):
    def check():
        value = [[n, [str(n)]] for n in range(400_000)]
        data, results = gx.dumps(value), []
        call = (gx.dumps, [value]) if direction == "export" else (gx.loads, [data])
        # No bytecode runs between the call and the append, so only the walk can see the signal.
        assert interrupted(lambda: results.extend(map(*call)), 0.001)
        assert not results and gc.isenabled()
        assert gx.loads(data) == value and gx.dumps(value) == data

    capped(check)


@pytest.mark.parametrize("key", [None, "number"])
def test_ctrl_c_at_any_point_of_a_run_leaves_the_items_before_it(key, tmp_path):
    def check():
        shared = Node("shared")
        for attempt in range(12):
            path, done = tmp_path / f"{attempt}.gx", []

            def write(out, done=done):
                for number in itertools.count():
                    out.write({"number": number, "shared": shared, "own": {(number,)}})
                    done.append(number)

            with gx.open(path, "w", key=key) as out:
                assert interrupted(lambda: write(out), 0.001 + 0.004 * attempt)
            items = gx.load(path, TYPES)
            assert [item["number"] for item in items] in (done, [*done, len(done)])
            assert len({id(item["shared"]) for item in items}) <= 1

    capped(check)


@pytest.mark.parametrize("enabled", [True, False])
@pytest.mark.parametrize("error", [None, ValueError, KeyboardInterrupt])
@pytest.mark.parametrize("place", ["encode", "decode"])
@pytest.mark.parametrize("export", [through_dumps, through_writes])
def test_the_collector_is_left_as_found(export, place, error, enabled):
    before = gc.get_threshold(), gc.get_freeze_count(), list(gc.callbacks)
    Trigger.arm(error and place, raiser(error))
    (gc.enable if enabled else gc.disable)()
    try:
        with suppress(gx.GraphExportError, KeyboardInterrupt):
            gx.loads(export(graph()), TYPES)
        assert gc.isenabled() == enabled
    finally:
        gc.enable()
    assert (gc.get_threshold(), gc.get_freeze_count(), gc.callbacks) == before


def test_the_collector_runs_while_a_reader_waits_between_items():
    for _ in gx.open(io.BytesIO(through_writes(graph())), types=TYPES):
        assert gc.isenabled()


def test_a_collection_mid_export_may_look_at_the_same_instance():
    """CPython 3.11 can collect while it makes a `__dict__`, and so make two over one storage.

    A collection also lets other threads run, which may be exporting the same instance.
    """

    def check():
        gx.dumps(Node(None))
        for threshold in range(10, 22):
            names = [[number] for number in range(50)]
            nodes, spare = [Node(name) for name in names], names * 10
            counts = list(map(sys.getrefcount, names))
            gc.collect()  # Empties the free list of dicts; one taken from it starts no collection.
            gc.callbacks[:] = [lambda *_, nodes=nodes: [id(vars(node)) for node in nodes]]
            gc.set_threshold(threshold)
            gx.dumps(nodes)
            gc.callbacks.clear()
            del nodes
            assert [count + 1 for count in map(sys.getrefcount, names)] == counts
            del spare

    capped(check)
