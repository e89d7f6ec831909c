"""Check the layers of docs/architecture.md, the size of folders, and that imports form no cycle."""

import ast
import re
import sys
from collections import Counter
from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = "graphexport"
# The package's face, and what `python -m` runs.
OUTSIDE = {"__init__", "__main__", "_built"}
MOST_MODULES = 15


def documented_ranks() -> dict[str, int]:
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = page.split("## Layers")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return {name: rank for rank, row in enumerate(rows) for name in re.findall(r"`(\w+)/?`", row)}


def module_name(path: Path) -> str:
    return ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")


def imports(path: Path, modules: set[str]) -> Iterator[tuple[int, str]]:
    """The line and module of each import or cimport of the package's own, wherever it stands."""
    source = path.read_text(encoding="utf-8")
    if path.suffix == ".pxd":
        # Keep the cimports alone, on their lines, and read them as imports.
        statement = r"^(?:from \S+ )?cimport (?:\([^)]*\)|.*)"
        source = re.sub(f"({statement})|.*", r"\1", source, flags=re.MULTILINE)
        source = re.sub(r"\bcimport\b", "import", source)
    package = ".".join(path.parent.relative_to(ROOT).parts)
    for node in ast.walk(ast.parse(source, path)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = ""
            if isinstance(node, ast.ImportFrom):
                prefix = resolve_name("." * node.level + (node.module or ""), package) + "."
            for alias in node.names:
                name = (prefix + alias.name).removeprefix("cython.cimports.")
                name = name if name in modules else name.rpartition(".")[0]
                if name in modules and name != module_name(path):
                    yield node.lineno, name


def layer_faults(path: Path, imported: list[tuple[int, str]]) -> Iterator[str]:
    ranks, shown = documented_ranks(), path.relative_to(ROOT).as_posix()
    layer = Path(shown.split("/")[1]).stem
    if layer in OUTSIDE:
        return
    if layer not in ranks:
        yield f"{shown}: docs/architecture.md has no layer {layer}"
        return
    for line, name in imported:
        # The package's face reaches every layer, so it ranks with the last.
        if ranks.get([*name.split("."), ""][1], max(ranks.values())) > ranks[layer]:
            yield f"{shown}:{line}: {layer} may not import {name}"


def faults() -> Iterator[str]:
    paths = sorted([*(ROOT / PACKAGE).rglob("*.py"), *(ROOT / PACKAGE).rglob("*.pxd")])
    modules = set(map(module_name, paths))
    graph: TopologicalSorter[str] = TopologicalSorter()
    for path in paths:
        imported = list(imports(path, modules))
        yield from layer_faults(path, imported)
        graph.add(module_name(path), *(name for _, name in imported))
    try:
        graph.prepare()
    except CycleError as error:
        yield "these import each other: " + " <- ".join(error.args[1])
    own = {path.with_suffix("") for path in paths if path.stem != "__init__"}
    for folder, count in Counter(path.parent for path in own).items():
        if count > MOST_MODULES:
            yield f"{folder.relative_to(ROOT)} has {count} modules; divide it"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or print("Imports follow the layers."))
