"""The values that benchmarks run on: JSON files of a folder, and generated data.

Five well-known files are also linked into graphs of class instances, as `LINKERS` describes.
Their records become instances; what a record holds otherwise stays dicts and lists.
"""

import gzip
import json
import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from benchmarks.inputs import generated
from benchmarks.inputs.classes import realise
from benchmarks.inputs.generated import Draft
from benchmarks.settings import Settings

CLASS_KINDS = ("attrs", "dataclass", "pydantic")
JSON_FILE = re.compile(r"(.+)\.(json|jsonl|ndjson|jl)(\.gz)?")


class Dataset(NamedTuple):
    name: str
    kind: str
    group: str
    """"files" for the folder's, "untuned" for generated data."""
    source: Callable[[], Any]

    @property
    def title(self) -> str:
        return self.name if self.kind == "plain" else f"{self.name} ({self.kind})"

    def build(self) -> tuple[Any, list[type]]:
        """A fresh value, which nothing else holds a part of, and the classes in it."""
        return (self.source(), []) if self.kind == "plain" else realise(self.source(), self.kind)


def read_json(path: Path) -> Any:
    """A document, or the list of a file's lines.

    Lines are parsed as one document, so that equal keys are one string, as they are in dicts
    that a program builds. Pickle would be slower and larger otherwise.
    """
    data = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    if ".json" not in path.suffixes:
        data = b"[" + b",".join(line for line in data.splitlines() if line.strip()) + b"]"
    return json.loads(data)


def link_categories(rows: list[dict]) -> list[Draft]:
    nodes = [Draft("Category", row) for row in rows]
    by_id = {node.fields["id"]: node for node in nodes}
    for row in rows:
        for field in ("path", "subCategories"):
            row[field] = [
                # Some ids have no record of their own.
                by_id.setdefault(link["id"], Draft("Category", link))
                for link in row[field]
            ]
    return nodes


def link_countries(rows: list[dict]) -> list[Draft]:
    by_code = {row["cca3"]: Draft("Country", row) for row in rows}
    for row in rows:
        row["borders"] = [by_code[code] for code in row["borders"]]
    return list(by_code.values())


def link_api_model(model: dict) -> Draft:
    shapes = {name: Draft("Shape", fields) for name, fields in model["shapes"].items()}

    def member(fields: dict) -> Draft:
        return Draft("Member", {**fields, "shape": shapes[fields["shape"]]})

    for fields in [*model["shapes"].values(), *model["operations"].values()]:
        for name in fields.keys() & {"member", "key", "value", "input", "output"}:
            fields[name] = member(fields[name])
        if "members" in fields:
            fields["members"] = {name: member(each) for name, each in fields["members"].items()}
        if "errors" in fields:
            fields["errors"] = [member(each) for each in fields["errors"]]
    operations = {name: Draft("Operation", each) for name, each in model["operations"].items()}
    return Draft("Service", {**model, "operations": operations, "shapes": shapes})


def sharing_equals() -> Callable[[str, dict | None], Draft | None]:
    seen: dict[tuple[str, str], Draft] = {}
    return lambda name, fields: (
        None if fields is None else seen.setdefault((name, json.dumps(fields)), Draft(name, fields))
    )


def link_webhooks(events: list[dict]) -> list[Draft]:
    shared = sharing_equals()
    return [
        Draft(
            "Event",
            {
                "action": event.pop("action", None),
                "sender": shared("Sender", event.pop("sender", None)),
                "repository": shared("Repository", event.pop("repository", None)),
                "payload": event,
            },
        )
        for event in events
    ]


def link_tales(pages: list[dict]) -> list[Draft]:
    shared = sharing_equals()
    for page in pages:
        for edit in page["history"]:
            editor = {"name": edit.pop("author"), "href": edit.pop("author_href")}
            edit["editor"] = shared("Editor", editor)
        page["history"] = [Draft("Edit", edit) for edit in page["history"]]
    return [Draft("Tale", page) for page in pages]


LINKERS: dict[str, Callable[[Any], Any]] = {
    "categories": link_categories,
    "countries": link_countries,
    "wafv2": link_api_model,
    "webhooks": link_webhooks,
    "tales": link_tales,
}


def _linked(name: str, path: Path) -> Any:
    return LINKERS[name](read_json(path))


def _plain(path: Path, settings: Settings) -> Any:
    value = read_json(path)
    return value[: settings.count(len(value))] if settings.quick and type(value) is list else value


def find(settings: Settings, kinds: Iterable[str] = ("plain", *CLASS_KINDS)) -> list[Dataset]:
    """The folder's datasets, then the generated ones."""
    paths = sorted(settings.data.iterdir()) if settings.data else []
    files = [(match[1], path) for path in paths if (match := JSON_FILE.fullmatch(path.name))]
    found = [
        Dataset(name, "plain", "files", partial(_plain, path, settings)) for name, path in files
    ]
    found += [
        Dataset(name, kind, "files", partial(_linked, name, path))
        for name, path in files
        if name in LINKERS
        for kind in CLASS_KINDS
    ]
    found += [
        Dataset(make.__name__, kind, "untuned", partial(make, settings.count(count)))
        for makers, their_kinds in ((generated.PLAIN, ["plain"]), (generated.GRAPHS, CLASS_KINDS))
        for make, count in makers.items()
        for kind in their_kinds
    ]
    return [each for each in found if each.kind in kinds and settings.wants(each.title)]


def feeds(settings: Settings, files_only: bool = False) -> Iterator[tuple[Dataset, list[dict]]]:
    """The datasets that are lists of dicts, each with its items."""
    for dataset in find(settings, ["plain"]):
        if dataset.group == "files" or not files_only:
            value = dataset.source()
            if type(value) is list and value and all(type(item) is dict for item in value):
                yield dataset, value
