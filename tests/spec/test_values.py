"""Hold graphexport and the reader of the specification to the value files, and to the example."""

import json
import re
from dataclasses import make_dataclass
from pathlib import Path

import pytest

import graphexport as gx
from spec.conformance import make_values
from tests.spec import notation
from tests.spec.frames import read_value
from tests.spec.layouts import Invalid

SPEC = Path(__file__).parents[2] / "spec"
VALUES = SPEC / "conformance/values"
EXPECTED = json.loads((VALUES / "expected.json").read_bytes())
READERS = {
    "graphexport": (lambda data: gx.loads(data, unknown="record"), gx.GraphExportError),
    "specification": (read_value, Invalid),
}


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("name", EXPECTED)
def test_value_file(name, reader):
    read, refusal = READERS[reader]
    data, expected = (VALUES / name).read_bytes(), EXPECTED[name]
    if "error" in expected:
        with pytest.raises(refusal) as caught:
            read(data)
        if reader == "graphexport":
            assert isinstance(caught.value, gx.LimitError) == (expected["error"] == "limit")
    else:
        assert notation.text(read(data)) == json.dumps(expected["value"])


def test_the_value_files_are_what_the_generator_gives():
    stored = {path.name: path.read_bytes() for path in VALUES.iterdir() if path.suffix != ".md"}
    assert stored == make_values.files()


def test_the_valid_value_files_have_every_feature():
    seen = set()
    for name, expected in EXPECTED.items():
        if "value" in expected:
            read_value((VALUES / name).read_bytes(), seen)
    forms = {("form", form) for form in (0, 0x10, 0x20, 0x30, 0x40, 0x80, 0xB0, 0xC0)}
    wanted = forms | {("layout", n) for n in range(1, 5)} | {("code", n) for n in range(23)}
    wanted |= {("mark", mark) for mark in (32, 64, 128)}
    assert not wanted - seen
    assert {tag for what, tag in seen if what in ("tag", "short")} == set(range(32))


def test_the_example_is_what_dumps_gives():
    example = (SPEC / "values.md").read_text(encoding="utf-8").partition("## An example")[2]
    code, listing = re.findall(r"```\w+\n(.*?)```", example, re.DOTALL)[:2]
    data = bytes.fromhex("".join(line.strip().split("  ")[0] for line in listing.splitlines()))
    names = {"Brand": make_dataclass("Brand", ["name"])}
    names["Brand"].__module__ = "shop"
    exec(code, names)
    assert gx.dumps(names["value"]) == data
    first, second, again = value = read_value(data)
    assert again is value and first["brand"] is second["brand"]
    assert first["brand"].fields == {"name": "Acme"} and (first["price"], second["price"]) == (
        2.5,
        -3,
    )
    assert first["tags"] == second["tags"] == ["new", "red"] and first["tags"] is not second["tags"]
