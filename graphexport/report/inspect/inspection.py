"""What a file holds, and why it has its size."""

import heapq
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from graphexport.codec.decode.usage import field_bytes
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model import Record, all_fields, class_name
from graphexport.report.nodes import MAPPINGS, has_parts, parts
from graphexport.report.text import counted, printable, summary, table
from graphexport.report.walk import Graph
from graphexport.store.reader import Reader, Run

SAMPLE = 50_000
TOP = 10

Report = dict[str, Any]


def inspect(
    reader: Reader,
    sample: int = SAMPLE,
    top: int = TOP,
    limits: Limits = DEFAULT_LIMITS,
    progress: Callable[[int, float | None], None] = lambda items, fraction: None,
) -> Report:
    """A report of plain values on a file that is open with `unknown="record"`.

    Sizes cover the whole file. Classes and sharing cover its first `sample` items, which are
    held in memory; 0 means all of them.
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
    graph = Graph(roots)
    shared = [node for node in graph.nodes if graph.holders[id(node)] > 1]
    return {
        "bytes": sum(frame.size for frame in reader.frames()),
        "holds": "value" if reader.holds_value else "items",
        "items": count,
        "key": reader.key,
        "runs": [] if reader.holds_value else list(map(_run, reader.runs)),
        "faults": reader.faults,
        "examined_items": examined,
        "classes": _classes(graph),
        "shared_nodes": len(shared),
        "most_shared": [
            {
                "references": graph.holders[id(node)],
                "class": class_name(node),
                "path": graph.path(node, numbered),
                "summary": summary(node),
            }
            for node in heapq.nlargest(top, shared, key=lambda node: graph.holders[id(node)])
        ],
        **_sizes(reader, limits),
    }


def _run(run: Run) -> Report:
    times = {"started": run.started, "ended": run.ended}
    return run._asdict() | {name: time and time.isoformat() for name, time in times.items()}


def _classes(graph: Graph) -> list[Report]:
    """Each class with the number of its objects, and how many of those have each field set."""
    objects: Counter[str] = Counter()
    fields: dict[str, Counter[str]] = {}
    for node in graph.nodes:
        if type(node) is Record:
            name = node.class_name
            if name not in fields:
                fields[name] = Counter(dict.fromkeys(node.declared, 0))
            fields[name].update(list(all_fields(node)))
        elif type(node) in MAPPINGS:
            name = type(node).__name__
            fields.setdefault(name, Counter()).update(key for key in node if type(key) is str)
        else:
            continue
        objects[name] += 1
    for name, members in _enum_members(graph).items():
        objects[name], fields[name] = members.total(), members
    return [
        {"name": name, "objects": count, "fields": dict(fields[name])}
        for name, count in objects.most_common()
    ]


def _enum_members(graph: Graph) -> dict[str, Counter[str]]:
    """Enum members are no nodes; each use counts as an object, and its name as a field."""
    uses: dict[str, Counter[str]] = {}
    for node in [list(graph.roots), *graph.nodes]:
        for _, child in parts(node):
            if type(child) is Record and not has_parts(child):
                name = child.fields.get("name")
                members = uses.setdefault(child.class_name, Counter())
                members.update([name if type(name) is str else "?"])
    return uses


def _sizes(reader: Reader, limits: Limits) -> Report:
    by_field: Counter[str] = Counter()
    blocks = 0
    for _, payload in reader.payloads():
        shares = field_bytes(payload, limits)
        by_field.update(shares)
        by_field[""] += len(payload) - sum(shares.values())  # What rounding left over.
        blocks += 1
    total = sum(frame.size for frame in reader.frames())
    return {
        "blocks": blocks,
        "field_bytes": dict((+by_field).most_common()),
        "other_bytes": total - by_field.total(),
    }


def describe(report: Report, top: int = TOP) -> str:
    """A report as text."""
    sections = [_headline(report), *map(printable, report["faults"])]
    if report["runs"]:
        header = ["run", "started (UTC)", "stored", "unchanged", "state"]
        sections.append(table(header, list(map(_run_row, report["runs"])), "><>><"))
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
    stored = f"{counted(len(report['runs']), 'run')} and {counted(report['blocks'], 'block')}"
    return f"{items}{keyed}, in {stored}: {size}"


def _run_row(run: Report) -> list[str]:
    started = (run["started"] or "-")[:19].replace("T", " ")
    state = "finished" if run["finished"] else "unfinished"
    return [str(run["number"]), started, f"{run['stored']:,}", f"{run['unchanged']:,}", state]


def _field_list(cls: Report) -> str:
    """As many names as fit a line; of a dict's keys, the commonest."""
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
    rows.append(("(frames, indexes, provenance)", report["other_bytes"]))
    for name, size in rows:
        share = size / max(report["bytes"], 1)
        yield [name, f"{size:,}", f"{share:.1%}", "#" * round(40 * share)]
