"""Annotations allow the classes that they name, even beside a name that is undefined."""

import sys
import types

import pytest

import graphexport as gx
from graphexport.model.record import StoredClass
from tests.support.items import Node, round_trip

PRELUDE = """
import dataclasses, typing, attrs, graphexport as gx

if typing.TYPE_CHECKING:
    from nowhere import Missing

@dataclasses.dataclass
class Maker:
    name: str
"""
HEADERS = {
    "dataclass": "@dataclasses.dataclass\nclass Gadget:",
    "attrs": "@attrs.define\nclass Gadget:",
    "NamedTuple": "class Gadget(typing.NamedTuple):",
    "plain": "@gx.register\nclass Gadget:\n    def __init__(s, *both): s.maker, s.other = both",
}
POSTPONED = "from __future__ import annotations\n"


def since(minor):
    return pytest.mark.skipif(sys.version_info < (3, minor), reason=f"needs Python 3.{minor}")


@pytest.fixture
def run(monkeypatch, request):
    """Runs source as a module. Its name is new in each test, as registration is global."""

    name = f"annotated{id(request.node)}"

    def run(source):
        module = types.ModuleType(name)
        monkeypatch.setitem(sys.modules, name, module)
        exec(source, vars(module))
        return module

    return run


def assert_allows_only(gadget, maker):
    assert round_trip(gadget(maker("Acme"), None), [gadget]).maker == maker("Acme")
    with pytest.raises(gx.ClassError, match="Node"):
        round_trip(gadget(maker("Acme"), Node("not named")), [gadget])


@pytest.mark.parametrize(
    "future", [pytest.param(POSTPONED, id="strings"), pytest.param("", id="lazy", marks=since(14))]
)
@pytest.mark.parametrize("kind", HEADERS)
@pytest.mark.parametrize(
    "hint",
    ["Maker", "Maker | Missing", "list[Missing | Maker]", "Missing[Maker]", "Missing.a[Maker]"],
)
def test_a_name_imported_only_for_type_checkers(run, future, kind, hint):
    module = run(f"{future}{PRELUDE}\n{HEADERS[kind]}\n    maker: {hint}\n    other: Missing")
    assert_allows_only(module.Gadget, module.Maker)


@since(14)
def test_a_local_class_beside_an_undefined_name(run):
    source = """
def define():
    @dataclasses.dataclass
    class Local:
        name: str

    @dataclasses.dataclass
    class Gadget:
        maker: Missing | Local
        other: typing.OnlyInStubs

    return Gadget, Local
"""
    assert_allows_only(*run(PRELUDE + source).define())


@pytest.mark.parametrize(
    ("definitions", "hint"),
    [
        pytest.param("type Alias = Maker | Missing", "Alias", marks=since(14)),
        pytest.param("type Alias = Missing", "Maker | Alias", marks=since(12)),
        pytest.param("type Of[T: Missing | Maker] = list[T]", "Of", marks=since(14)),
        pytest.param(
            "class Row(typing.TypedDict):\n a: Missing\n b: Maker", "Row", marks=since(14)
        ),
    ],
)
def test_an_undefined_name_behind_another(run, definitions, hint):
    fields = f"    maker: {hint}\n    other: None"
    module = run(f"{PRELUDE}\n{definitions}\n{HEADERS['dataclass']}\n{fields}")
    assert_allows_only(module.Gadget, module.Maker)


@since(15)
@pytest.mark.parametrize("future", [POSTPONED, ""], ids=["strings", "lazy"])
def test_lazy_imports(run, future, tmp_path, monkeypatch):
    (tmp_path / "lazy_makers.py").write_text(PRELUDE)
    monkeypatch.syspath_prepend(tmp_path)
    imports = (
        "import dataclasses\nlazy from lazy_makers import Maker\nlazy from nowhere import Missing"
    )
    fields = "    other: Missing\n    maker: Maker"
    module = run(f"{future}{imports}\n{HEADERS['dataclass']}\n{fields}")
    maker = gx.Record(StoredClass("lazy_makers.Maker", "object", ("name",)), {"name": "Acme"})
    stored = gx.dumps(module.Gadget(None, maker))
    try:
        assert gx.loads(stored, [module.Gadget]).maker == sys.modules["lazy_makers"].Maker("Acme")
    finally:
        sys.modules.pop("lazy_makers", None)
