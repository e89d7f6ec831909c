"""Check that each layer of docs/architecture.md imports only the layers above it."""

import ast
import re
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

ROOT = Path(__file__).parent.parent
PACKAGE = "graphexport"
# The package's face, and what `python -m` runs.
OUTSIDE = {"__init__", "__main__", "_built"}
# `loads` hands an item file's bytes on; the import is inside the function.
EXCEPTIONS = {("graphexport/api.py", "graphexport.store.load_bytes")}


def documented_ranks() -> dict[str, int]:
    page = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    table = page.split("## Layers")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (`.*?) \|", table, re.MULTILINE)
    return {name: rank for rank, row in enumerate(rows) for name in re.findall(r"`(\w+)/?`", row)}


def imports(path: Path) -> Iterator[tuple[int, str]]:
    """The line and full name of all that `path` imports or cimports."""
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
                yield node.lineno, (prefix + alias.name).removeprefix("cython.cimports.")


def faults() -> Iterator[str]:
    ranks = documented_ranks()
    for path in sorted([*(ROOT / PACKAGE).rglob("*.py"), *(ROOT / PACKAGE).rglob("*.pxd")]):
        shown = path.relative_to(ROOT).as_posix()
        layer = Path(shown.split("/")[1]).stem
        if layer in OUTSIDE:
            continue
        if layer not in ranks:
            yield f"{shown}: docs/architecture.md has no layer {layer}"
            continue
        for line, name in imports(path):
            package, target, *_ = [*name.split("."), ""]
            # The package's face reaches every layer, so it ranks with the last.
            rank = ranks.get(target, max(ranks.values()))
            if package == PACKAGE and rank > ranks[layer] and (shown, name) not in EXCEPTIONS:
                yield f"{shown}:{line}: {layer} may not import {name}"


if __name__ == "__main__":
    sys.exit("\n".join(faults()) or print("Imports follow the layers."))
