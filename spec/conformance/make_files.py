"""Write the item files in files-2/, and files-2/expected.json, which says how each must read.

    python -m spec.conformance.make_files

The files are assembled commit by commit and the results are written out here. Neither graphexport
nor a compressor has a part in them, so they are the same on every machine.
"""

import json
from pathlib import Path

from xxhash import xxh3_64_intdigest

from spec.conformance.commits import (
    CONTINUES,
    DERIVED,
    EDIT,
    ENDS,
    FULL,
    GONE,
    GRAPH,
    LABEL,
    LINKED,
    MAGIC,
    POINTER,
    PREFIXED,
    RESTATES,
    STUB,
    File,
    Mention,
    Page,
    Payload,
    table,
)
from tests.support import assembler as a

A, B, C = ({"url": name, "price": 1} for name in "abc")
A2, A3, B2 = A | {"price": 2}, A | {"price": 3}, B | {"price": 2}
ACME = {"name": "Acme", "rank": 1}

# One compressed block of Zstandard, without literals. Its one match is the prefix's last 100 bytes.
REPEAT_PREFIX = bytes.fromhex("20 64 45 00 00 00 01 54 00 06 2a e1 0c")


def good(name, about, file, items, finished=None, **more):
    result = {"about": about, "items": items, "finished": finished or [True] * file.run, **more}
    return name, file.data, result


def bad(name, about, data, intact):
    """A file with damage, of which recovery must give `intact`, or nothing if that is None."""
    return f"bad-{name}", data, {"about": about, "error": True, "intact": intact}


def broken(name, about, file):
    """A file whose frames are sound, and break a rule."""
    return f"bad-{name}", file.data, {"about": about, "error": True}


def first_run(*items, key="url", **more):
    """A file with one page, which is born at 0."""
    file = File(key)
    file.change(new=items or (A, B), **more)
    return file.end()


def second_run(*items, **change):
    file = first_run(*items)
    file.change(0, **change)
    return file.end()


def joined(*parts, runs):
    return File(data=b"".join(parts), runs=runs)


def flipped(data, offset):
    return data[:offset] + bytes([data[offset] ^ 1]) + data[offset + 1 :]


def fingerprints(*keys):
    return b"".join(xxh3_64_intdigest(key.encode()).to_bytes(8, "little")[:3] for key in keys)


def branded(url, brand):
    return {"url": url, "brand": brand}


def runs():
    yield good("empty", "A run without items.", File().end(), [])
    file = File()
    file.change(new=[A, B], flags=ENDS, duration=0)
    yield good("one-commit", "The last commit may hold a change.", file, [A, B])
    file = File()
    file.change(new=[A])
    file.change(0, new=[B], flags=ENDS, duration=0, directory=file.directory())
    yield good("directory-then-change", "A directory precedes its own commit.", file, [A, B])
    yield good("unfinished", "No duration.", first_run().end(duration=None), [A, B], [True, False])
    yield good("more-fields", "Unknown fields are ignored.", first_run().end(extra=[1]), [A, B])
    file = first_run({"raw": MAGIC + b"\2"}, key=None)
    yield good("magic-in-item", "The magic is escaped.", file, [{"raw": {"$bytes": "89475802"}}])

    file = first_run()
    file.change(new=[C])
    file.fingerprints(file.offsets[-1], fingerprints("c")).fingerprints(0, fingerprints("a", "b"))
    entries = [[url, None, None, run, run] for url, run in zip("abc", (1, 1, 2), strict=True)]
    about = "Two pages, with fingerprints and a full directory."
    yield good("fingerprints", about, file.end(full=True), [A, B, C], entries=entries)

    file = first_run()
    file.change(0, derived={0: {"price": 2}})
    killed = file.data
    file.kill().change(0, derived={1: {"price": 2}})
    finished, as_of = [True, False, True], [[A, B], [A2, B]]
    yield good("killed", "A run that is not closed.", file.end(), [A2, B2], finished, as_of=as_of)
    later = first_run(C).data
    file = joined(killed, later[:20], later, runs=3)
    yield good("torn-then-run", "Behind a torn frame.", file, [A2, B, C], finished)
    file = first_run()
    file.change(0, derived={0: {"price": 2}}, flags=CONTINUES)
    in_group = file.data
    file.change(new=[C])
    yield good("group", "A whole group counts.", file.end(), [A2, B, C])
    about = "A group without its last commit does not count, and makes no run."
    yield good("group-then-run", about, joined(in_group, later, runs=2), [A, B, C])

    yield bad("not-closed", "Cut between frames.", killed, [A2, B])
    yield bad("torn", "Cut inside a frame.", killed[:-3], [A, B])
    yield bad("in-group", "Cut inside a group.", in_group, [A, B])
    yield bad("trailing", "A byte behind the last commit.", first_run().data + b"\n", [A, B])
    yield bad("flag", "A flag that version 2 lacks.", first_run().end(flags=257).data, None)
    yield bad("version", "Version 3.", first_run().data.replace(MAGIC + b"\2", MAGIC + b"\3"), None)
    yield broken("kind", "A kind that version 2 lacks.", first_run().end(kind=b"Z"))
    yield broken("ends-continues", "Both flags.", first_run().end(flags=ENDS | CONTINUES))
    yield broken("run-zero", "Runs count from 1.", File().end(run=0))
    yield broken("origin", "An origin before the file.", File().end(origin=50))
    for name, wrong in {"slots": {"slots": 3, "live": 3}, "head": {"head": 1}}.items():
        file = File()
        file.change(new=[A, B])
        file.pages[0] = file.pages[0]._replace(**wrong)
        yield broken(f"directory-{name}", "The directory differs from the frames.", file.end())


def changes():
    file = second_run(changed={1: {"url": "b"}}, derived={0: {"price": 2}}, new=[C])
    about = "A derived item, a complete one and a new one. Each key keeps its place."
    yield good("changes", about, file, [A2, {"url": "b"}, C], as_of=[[A, B]])
    file = second_run(A | {"b": 2, "c": 3}, derived={0: {"d": 4, "price": 2, "b": GONE, "e": GONE}})
    yield good("fields", "Fields are added, set and dropped.", file, [A2 | {"c": 3, "d": 4}])
    steps = Mention(DERIVED, 0, 1, [1, 2, 1, "x", 1, 0, 2, "y", "z"])
    file = second_run(A | {"tags": list("abcde")}, derived={0: {"tags": steps}})
    yield good("steps", "A derived list.", file, [A | {"tags": list("axdyze")}])
    yield good("dead", "A dead slot has no item.", second_run(dead=[0]), [B], as_of=[[A, B]])
    file = first_run(1, 2, key=True, keys=["one", ("two", 2)])
    file.change(0, changed={1: 3})
    entries = [["one", None, None, 2, 1], [["two", 2], None, None, 2, 2]]
    yield good("noted-keys", "A noted key stays.", file.end(), [1, 3], entries=entries)

    file = first_run(A, B, C, notes=[[True, "list", "list"], [5, 5, 5]])
    file.change(0, derived={1: {"price": 2}}, seen=[0], notes=[[False, {"depth": 1}], [6, "noon"]])
    file.end().change(0, seen=[1], notes=[[False]])
    entries = [["a", "a", 5, 1, 1], ["b", "list", 6, 2, 2], ["c", {"depth": 1}, None, 3, 1]]
    about = "Run 2 writes b and c, and run 3 only c."
    yield good("provenance", about, file.end(), [A, B2, C], entries=entries)

    long = A | {"text": "x" * 78}
    assert len(Payload([long]).body) == 100
    repeated = bytes([a.SERIAL]) + REPEAT_PREFIX
    file = first_run(long, key=None)
    file.change(0, new=[long], flags=PREFIXED, payload=repeated)
    yield good("prefix", "The second payload repeats the first.", file.end(), [long, long])
    file = first_run(long, flags=PREFIXED, payload=repeated)
    yield broken("prefix-empty", "A whole change has no prefix.", file)

    faults = {
        "roots-missing": ("A new slot has no root.", {"new": [C], "slots": 4}),
        "roots-left": ("A root has no slot.", {"new": [C], "slots": 2}),
        "slot-lost": ("A page never loses a slot.", {"slots": 1}),
        "slot-unknown": ("A changed slot must exist.", {"changed": {2: C}}),
        "seen-unknown": ("A written slot must exist.", {"seen": [2]}),
        "live": ("No slot is dead.", {"live": 1}),
        "keys": ("One key for two items.", {"changed": {0: A2, 1: B2}, "keys": ["a"]}),
        "notes": ("One note for two slots.", {"notes": [["list"]]}),
        "restated-runs": ("No runs are given.", {"flags": RESTATES, "notes": [["x", "y"]]}),
        "columns": ("A table with ten columns.", {"table": table(*[()] * 9, [1])}),
        "parent": ("The parent is no frame.", {"onto": 1}),
        "derived-type": ("A list from a dict.", {"derived": {0: [0, 0, 0]}}),
        "derived-scalar": ("A number from a dict.", {"derived": {0: 1}}),
    }
    for name, (about, change) in faults.items():
        yield broken(name, about, second_run(**change))
    for name, steps in {"long": [2, 1, 0], "cut": [0, 0, 2, "x"], "negative": [0, -1, 0]}.items():
        change = {0: {"tags": Mention(DERIVED, 0, 1, steps)}}
        file = second_run(A | {"tags": ["a", "b"]}, derived=change)
        yield broken(f"step-{name}", "A step does not fit its base.", file)


def checkpoints():
    """Four runs. The third is a checkpoint, so the fourth does not need the second."""
    notes = [(), (), [3, 3], [3, 1]]
    kinds = {
        "onto-first": {"onto": 0, "derived": {0: {"price": 3}}},
        "whole": {"whole": True, "new": [A3, B], "slots": 2},
    }
    entries = [["a", None, None, 3, 3], ["b", None, None, 4, 4]]
    for name, checkpoint in kinds.items():
        file = second_run(derived={0: {"price": 2}})
        file.change(0, flags=RESTATES, notes=notes, **checkpoint)
        file.end().change(0, derived={1: {"price": 2}}, seen=[0])
        more = {"entries": entries, "as_of": [[A, B], [A2, B], [A3, B]]}
        yield good(f"checkpoint-{name}", "Run 3 passes over run 2.", file.end(), [A3, B2], **more)
    data = flipped(file.data, file.offsets[4] + 20)
    yield bad("lost-change", "The page reads as it did before the lost change.", data, [A2, B])
    data = flipped(file.data, file.offsets[0] + 20)[: file.offsets[6] + 9]
    yield bad("lost-first", "A whole checkpoint needs no earlier frame.", data, [A3, B])


def sharing():
    first, second = branded("a", ACME), branded("b", ACME)
    both = [[0, "brand"], [1, "brand"]]
    file = second_run(first, new=[branded("b", Mention(STUB, 0, 1))])
    yield good("stub", "A new item has an old node.", file, [first, second], same=[both])
    file = second_run(first, second, derived={0: {"brand": Mention(DERIVED, 0, 1, {"rank": 2})}})
    items = [branded("a", ACME | {"rank": 2}), second]
    yield good("derived-node", "The base stays as it was.", file, items)

    file = first_run(first)
    birth = file.change(new=[branded("b", Mention(LABEL, 0, 1, ACME))])
    file.change(birth, new=[branded("c", Mention(STUB, 0, 1))])
    items, about = [first, second, branded("c", ACME)], "A copy in another page, and a stub for it."
    yield good("label", about, file.end(), items, same=[[*both, [2, "brand"]]])
    file.change(0, whole=True, new=[branded("a", Mention(LABEL, 0, 1, ACME))], slots=1)
    about = "No chain has the frame that the label names."
    yield good("label-without-home", about, file.end(), items, same=[both])

    faults = {
        "stub-node": Mention(STUB, 0, 9),
        "stub-frame": Mention(STUB, 1, 0),
        "base-unknown": Mention(DERIVED, 0, 9, {}),
        "mention-kind": Mention(6, 0, 1),
        "mention-before-file": Mention(LABEL, -1, 0, ACME),
        "pointer-no-graph": Mention(POINTER, 0, 0),
    }
    for name, mention in faults.items():
        file = second_run(first, new=[branded("b", mention)])
        yield broken(name, "The mention names nothing that it may.", file)
    file = second_run(first, edits=[Mention(EDIT, 0, 1, {"rank": 2})])
    yield broken("edit-outside-graph", "Only a graph has edits.", file)
    file = second_run(first, new=[second], table=table((), (), [9], [STUB], [0], [0]))
    yield broken("mention-no-node", "The payload lacks the mentioned node.", file)


def linked_file():
    """A graph at 0, and a page with its two items and with one that only reaches them."""
    first, second = {"url": "a", "price": 1}, {"url": "b", "price": 1}
    first["next"], second["next"] = second, first
    file = File()
    file.change(new=[first, second], flags=GRAPH | CONTINUES)
    pointers = [Mention(POINTER, 0, slot) for slot in (0, 1, 1)]
    file.change(new=[*pointers[:2], {"url": "c", "next": pointers[2]}], keys=["a", "b", None])
    return file.end()


def graphs():
    def items(second):
        """An item within another is written as its position."""
        at = [{"$item": position} for position in range(2)]
        return [A | {"next": at[1]}, second | {"next": at[0]}, {"url": "c", "next": at[1]}]

    file = linked_file()
    file.change(0, edits=[Mention(EDIT, 0, 1, {"price": 2})])
    entries = [[url, None, None, 1, 1] for url in "abc"]
    about = "An edit shows through the pointers of a page that has not changed."
    yield good("graph", about, file.end(), items(B2), entries=entries, as_of=[items(B)])
    data = flipped(file.data, 20)
    yield bad("lost-graph", "Every item reaches the lost graph.", data, [])
    file = linked_file()
    file.change(0, dead=[1])
    yield broken("pointer-dead", "The slot of the graph is dead.", file.end())
    file = linked_file()
    file.change(0, changed={1: [Mention(POINTER, 0, 0)]})
    yield broken("pointer-in-graph", "A graph has no pointers.", file.end())


def segments():
    first, second = first_run(), first_run(C, A2, notes=[["list", "list"]])
    entries = [["b", None, None, 1, 1], ["c", "list", None, 2, 2], ["a", "list", None, 2, 2]]
    result = {"entries": entries, "as_of": [[A, B]]}
    file = joined(first.data, second.data, runs=2)
    yield good("joined", "The second writer could not read.", file, [B, C, A2], **result)
    birth = len(first.data)
    file.pages = {0: first.pages[0], birth: second.pages[0]._replace(head=birth)}
    flags = RESTATES | CONTINUES
    file.change(0, flags=flags, dead=[0], notes=[(), (), [1, 1], [1, 1]])
    file.change(birth, flags=flags, notes=[["list", "list"], (), [2, 2], [2, 2]])
    file.commit(flags=FULL, directory=file.directory(full=True))
    yield good("adopted", "One segment again.", file.end(full=True), [B, C, A2], **result)
    file = joined(first_run(B2).data, file.data, runs=4)
    entries = [[*entry[:3], entry[3] + 1, entry[4] + 1] for entry in entries]
    yield good("adopted-then-joined", "Restated runs shift.", file, [B, C, A2], entries=entries)
    file = joined(first.data, first_run(A2, {"price": 5}, key=None).data, runs=2)
    yield good("takes-key", "A later page takes the file's key.", file, [B, A2, {"price": 5}])
    file = joined(first.data, first_run({"sku": "a"}, key="sku").data, runs=2)
    yield good("two-keys", "Keys of two fields never meet.", file, [A, B, {"sku": "a"}])


def version_1():
    def old_run(*blocks):
        """A run that is not closed, and the offset and size of each of its blocks."""
        data, places = a.record(b"S", 1, 0, 0, "url", 0), []
        for first, (item, aliases) in enumerate(blocks):
            payload = bytes([a.SERIAL]) + Payload([item]).body
            block = a.record(b"B", 1, 1, first, "url", None, aliases, None, payload)
            places.append((len(data), len(block)))
            data += block
        return data, places

    items = [branded("a", ACME), branded("b", ACME)]
    data, places = old_run((items[0], None), (items[1], table([1], [0], [1])))
    file = joined(data, first_run(C).data, runs=2)
    same = [[[0, "brand"], [1, "brand"]]]
    yield good("after-version-1", "Not adopted.", file, [*items, C], [False, True], same=same)

    file = File(data=data, runs=1)
    file.pages = {at: Page(at, 1, 1, size, LINKED | 1, 0, "url") for at, size in places}
    for birth in list(file.pages):
        homes = [n for first, (at, _) in enumerate(places) for n in (first, len(file.data) - at)]
        file.change(birth, flags=RESTATES | CONTINUES, notes=[(), (), [1], [1]], homes=homes)
    file.commit(flags=FULL, directory=file.directory(full=True))
    file.change(places[1][0], derived={0: {"price": 1}})
    entries = [["a", None, None, 1, 1], ["b", None, None, 2, 2]]
    more = {"same": same, "entries": entries, "as_of": [items]}
    items = [items[0], items[1] | {"price": 1}]
    about = "A change builds on a block, whose alias holds."
    yield good("adopted-blocks", about, file.end(full=True), items, [False, True], **more)

    file = File(None, a.value_file(Payload([[A, B]]).body), runs=1)
    file.pages = {0: Page(0, 2, 2, len(file.data), 1, 0, None)}
    file.change(0, flags=RESTATES | CONTINUES, notes=[(), (), [1, 1], [1, 1]])
    file.commit(flags=FULL, directory=file.directory(full=True))
    file.change(new=[[Mention(LABEL, 0, 2, B)]])
    about = "A value's list is its node 0."
    yield good("adopted-value", about, file.end(full=True), [A, B, [{"$item": 1}]])


def files():
    """The content of each file, by its name."""
    groups = runs, changes, checkpoints, sharing, graphs, segments, version_1
    cases = [(f"{name}.gx", *rest) for group in groups for name, *rest in group()]
    rows = [f"  {json.dumps(name)}: {json.dumps(result)}" for name, _, result in cases]
    made = {name: data for name, data, _ in cases}
    assert len(made) == len(cases), "two cases have one name"
    return made | {"expected.json": ("{\n" + ",\n".join(rows) + "\n}\n").encode()}


if __name__ == "__main__":
    for name, content in files().items():
        (Path(__file__).with_name("files-2") / name).write_bytes(content)
