"""Print what pyproject.toml declares: the `oldest` or `newest` Python, or the `lowest` libraries.

The last is a constraints file for pip, which pins each dependency to its lower bound.
"""

import re
import sys
import tomllib
from pathlib import Path

PYPROJECT = Path(__file__).parent.parent / "pyproject.toml"
PROJECT = tomllib.loads(PYPROJECT.read_text(encoding="utf-8"))["project"]


def pythons() -> list[str]:
    minors = re.findall(r"Python :: 3\.(\d+)", "\n".join(PROJECT["classifiers"]))
    return [f"3.{minor}" for minor in sorted(minors, key=int)]


def lowest_pins() -> list[str]:
    extras = PROJECT["optional-dependencies"]
    groups = [PROJECT["dependencies"], *(extras[name] for name in extras.keys() - {"bench", "dev"})]
    lines = "\n".join(requirement for group in groups for requirement in group)
    bounds = re.findall(r"^([\w.-]+)[^;\n]*?>= *([\w.]+)", lines, re.MULTILINE)
    return sorted(f"{name}=={version}" for name, version in bounds)


ANSWERS = {"oldest": pythons()[:1], "newest": pythons()[-1:], "lowest": lowest_pins()}
print(*ANSWERS[sys.argv[1]], sep="\n")
