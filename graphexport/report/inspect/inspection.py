"""What a file holds, and why it has its size."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from graphexport.codec.decode.usage import field_bytes
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model import Record, class_name
from graphexport.model.children import COLLECTIONS, MAPPINGS
from graphexport.report.graph import Graph
from graphexport.report.labels import summary
from graphexport.report.text import counted, printable, table
from graphexport.store.history.frames import payloads
from graphexport.store.read.reader import Reader, Run

SAMPLE = 50_000
TOP = 10

Report = dict[str, Any]


def inspect(
    reader: Reader,
    sample: int = SAMPLE,
    top: int = TOP,
    limits: Limits = DEFAULT_LIMITS,
    progress: Callable[[int, float | None], None] = lambda items, fraction: None,
    hidden: bool = False,
) -> Report:
    """A report of plain values on a file that is open with `unknown="record"`.

    Sizes cover the whole file. Classes and sharing cover its first `sample` items, which are
    held in memory; 0 means all of them. Unless `hidden`, a hidden field shows only its name and
    its size.
    """
    count = len(reader)
    examined = min(sample or count, count)
    if reader.holds_value and examined == count:
        roots, numbered = [reader.value()], False
    else:
        roots, numbered = [], True
        for batch in reader.batches(None if examined == count else range(examined)):
            roots += batch
            progress(len(roots), len(roots) / examined if examined else None)
    graph = Graph(roots, hidden)
    shared = [node for node in graph.nodes if graph.references[id(node)] > 1]
    size = sum(frame.size for frame in reader.frames())
    by_field, changes = _field_bytes(reader, limits, hidden)
    return {
        "bytes": size,
        "holds": "value" if reader.holds_value else "items",
        "items": count,
        "key": reader.key,
        "runs": [] if reader.holds_value else _runs(reader),
        "faults": reader.faults,
        "examined_items": examined,
        "classes": _classes(graph),
        "shared_nodes": len(shared),
        "most_shared": [
            {
                "references": graph.references[id(node)],
                "class": class_name(node),
                "path": graph.path(node, numbered),
                "summary": summary(graph, node),
            }
            for node in heapq.nlargest(top, shared, key=lambda node: graph.references[id(node)])
        ],
        "pages": len(reader.catalog.pages),
        "changes": changes,
        "field_bytes": dict((+by_field).most_common()),
        "other_bytes": size - by_field.total(),
    }


def plain_run(run: Run) -> Report:
    times = {"started": run.started, "ended": run.ended}
    return run._asdict() | {name: time and time.isoformat() for name, time in times.items()}


def _runs(reader: Reader) -> list[Report]:
    runs = zip(reader.runs, reader.layout.runs, strict=True)
    return [plain_run(run) | {"bytes": place.end - place.offset} for run, place in runs]


def _classes(graph: Graph) -> list[Report]:
    """Each class with the number of its objects, and how many of those have each field set.

    For an enum, each use of a member counts as an object, and the member's name as a field.
    """
    objects: Counter[str] = Counter()
    fields: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for node in graph.nodes:
        if type(node) in COLLECTIONS:
            continue
        name = type(node).__name__ if type(node) in MAPPINGS else class_name(node)
        held = {step: 1 for step, _ in graph.children(node) if type(step) is str}
        if type(node) is Record:
            declared = () if objects[name] else node.declared
            held = dict.fromkeys(declared, 0) | held
            held |= dict.fromkeys(node.stored_class.hidden & node.fields.keys(), 1)
        objects[name] += 1
        fields[name].update(held)
    for member in graph.values.values():
        if type(member) is Record:
            label, uses = member.fields.get("name"), graph.references[id(member)]
            objects[member.class_name] += uses
            fields[member.class_name][label if type(label) is str else "?"] += uses
    return [
        {"name": name, "objects": count, "fields": dict(fields[name])}
        for name, count in objects.most_common()
    ]


def _field_bytes(reader: Reader, limits: Limits, hidden: bool) -> tuple[Counter[str], int]:
    """The bytes that go to each field, and the number of changes that hold any."""
    by_field: Counter[str] = Counter()
    changes = 0
    for payload, size in payloads(reader.catalog, reader.layout):
        shares = field_bytes(payload, limits, hidden)
        shares = {name: share * size // len(payload) for name, share in shares.items()}
        by_field.update(shares)
        by_field[""] += size - sum(shares.values())  # What rounding left over.
        changes += 1
    return by_field, changes


def describe(report: Report, top: int = TOP) -> str:
    """A report as text."""
    sections = [_headline(report), *map(printable, report["faults"])]
    if report["runs"]:
        header = ["run", "started (UTC)", "stored", "unchanged", "bytes", "state"]
        sections.append(table(header, list(map(_run_row, report["runs"])), "><>>><"))
    if report["examined_items"] < report["items"]:
        sections.append(f"Classes and sharing in the first {report['examined_items']:,} items:")
    if report["classes"]:
        rows = [
            [printable(cls["name"], 50), f"{cls['objects']:,}", _field_list(cls)]
            for cls in report["classes"]
        ]
        sections.append(table(["class", "objects", "fields"], rows, "<><"))
    sections.append(_sharing(report))
    sections.append(table(["field", "bytes", "share", ""], list(_size_rows(report, top)), "<>><"))
    return "\n\n".join(sections)


def _headline(report: Report) -> str:
    size, items = counted(report["bytes"], "byte"), counted(report["items"], "item")
    if report["holds"] == "value":
        return f"One value{'' if report['items'] == 1 else f', a list of {items},'} in {size}"
    key = report["key"]
    keyed = f", keyed by {printable(key, 40) if type(key) is str else 'its writer'}" if key else ""
    stored = f"{counted(report['changes'], 'change')} to {counted(report['pages'], 'page')}"
    return f"{items}{keyed}, from {counted(len(report['runs']), 'run')}: {size} in {stored}"


def _run_row(run: Report) -> list[str]:
    started = (run["started"] or "-")[:19].replace("T", " ")
    state = "finished" if run["finished"] else "unfinished"
    counts = [f"{run[name]:,}" for name in ("stored", "unchanged", "bytes")]
    return [str(run["number"]), started, *counts, state]


def _field_list(cls: Report) -> str:
    """As many names as fit on a line. A dict's commonest keys come first."""
    fields = cls["fields"]
    names = sorted(fields, key=fields.get, reverse=True) if cls["name"] == "dict" else fields
    shown: list[str] = []
    for name in names:
        if sum(map(len, shown)) + 2 * len(shown) > 60:
            return f"{', '.join(shown)} and {len(fields) - len(shown):,} more"
        shown.append(printable(name, 30))
    return ", ".join(shown)


def _sharing(report: Report) -> str:
    if not report["shared_nodes"]:
        return "No node is shared."
    rows = [
        [f"{node['references']:,}", printable(node["path"] or "the top level", 40), node["summary"]]
        for node in report["most_shared"]
    ]
    heading = f"most shared of {counted(report['shared_nodes'], 'shared node')}"
    return table(["references", "found at", heading], rows, "><<")


def _size_rows(report: Report, top: int) -> Iterator[list[str]]:
    sizes = report["field_bytes"]
    rows = [
        (printable(name, 40) or "(no field)", size) for name, size in islice(sizes.items(), top)
    ]
    if len(sizes) > top:
        rest = sum(islice(sizes.values(), top, None))
        rows.append((f"({counted(len(sizes) - top, 'more field')})", rest))
    rows.append(("(frames, keys, provenance)", report["other_bytes"]))
    for name, size in rows:
        share = size / max(report["bytes"], 1)
        yield [name, f"{size:,}", f"{share:.1%}", "#" * round(40 * share)]
