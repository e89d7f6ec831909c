"""A text format shows what an item's own library would dump, with its class or without."""

import collections.abc
import dataclasses
import json
from typing import Annotated

import attrs
import pydantic
import pytest
from click.testing import CliRunner
from pydantic import BaseModel, Field, PlainSerializer
from typing_extensions import TypedDict

import graphexport as gx
from graphexport.cli import main
from graphexport.formats import json_bytes, open_exporter

SECRET = "hunter2"
Masked = Annotated[str, PlainSerializer(lambda _: "***")]


class Excluding(BaseModel):
    name: str = "eve"
    secret: str = Field(SECRET, exclude=True)
    _session: str = SECRET


class Masking(BaseModel):
    name: str = "eve"
    secret: str = SECRET

    @pydantic.field_serializer("secret", when_used="json")
    def mask(self, secret):
        return "***"


class MaskingInside(BaseModel):
    name: str = "eve"
    secret: dict[str, list[Masked]] = {"a": [SECRET]}


class Card(TypedDict):
    last: str
    number: Annotated[str, Field(exclude=True)]


class ExcludingInside(BaseModel):
    name: str = "eve"
    secret: Card = {"last": "42", "number": SECRET}


class Nesting(BaseModel):
    name: str = "eve"
    inner: list[Excluding] = [Excluding()]
    next: "Nesting | None" = None


class Computing(BaseModel, extra="allow"):
    name: str = "eve"
    secret: str = Field(SECRET, exclude=True)

    @pydantic.computed_field
    def size(self) -> int:
        return len(self.secret)


class WhollySerialized(BaseModel):
    secret: str = SECRET

    @pydantic.model_serializer
    def dump(self):
        return {"name": "eve"}


@pydantic.dataclasses.dataclass
class ExcludingDataclass:
    name: str = "eve"
    secret: str = Field(SECRET, exclude=True)


@dataclasses.dataclass
class Undeclared:
    name: str = "eve"

    def __post_init__(self):
        self._session = self.token = SECRET


@attrs.define
class WithSerializer:
    name: str = "eve"
    secret: str = attrs.field(default=SECRET, metadata={"serializer": lambda _: "***"})


@gx.register
class Plain:
    def __init__(self):
        self.name, self._session = "eve", SECRET


@gx.register
class Headers(collections.abc.Mapping):
    def __init__(self):
        self._store, self._session = {"name": ("Name", "eve")}, SECRET

    def __getitem__(self, key):
        return self._store[key.lower()][1]

    def __iter__(self):
        return iter(self._store)

    def __len__(self):
        return len(self._store)


MODELS = [
    Excluding(),
    Masking(),
    MaskingInside(),
    ExcludingInside(),
    Nesting(next=Nesting()),
    Computing(colour="red"),
    WhollySerialized(),
    ExcludingDataclass(),
]
OTHERS = [
    (Undeclared(), {"name": "eve"}),
    (WithSerializer(), {"name": "eve", "secret": "***"}),
    (Plain(), {"name": "eve"}),
    (Headers(), {"name": "eve"}),
]
ALL = MODELS + [item for item, _ in OTHERS]


def name_of(item):
    return type(item).__name__


def run(*arguments):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize("item", MODELS, ids=name_of)
def test_json_is_what_pydantic_dumps(item):
    assert json_bytes(item) == pydantic.TypeAdapter(type(item)).dump_json(item)


@pytest.mark.parametrize(("item", "dumped"), OTHERS, ids=name_of)
def test_other_classes_show_their_declared_fields(item, dumped):
    assert json.loads(json_bytes(item)) == dumped


@pytest.mark.parametrize("item", ALL, ids=name_of)
@pytest.mark.parametrize("suffix", ["jsonl", "csv", "xml", "msgpack", "cbor"])
def test_no_format_gets_the_secret(tmp_path, item, suffix):
    path = tmp_path / f"out.{suffix}"
    with open_exporter(path, export_empty_fields=True) as exporter:
        exporter.export_item(item)
    assert b"eve" in path.read_bytes() and SECRET.encode() not in path.read_bytes()


@pytest.mark.parametrize("item", ALL, ids=name_of)
def test_a_file_keeps_everything_and_commands_show_it_only_when_asked(tmp_path, item):
    path, copy = tmp_path / "shop.gx", tmp_path / "copy.gx"
    with gx.open(path, "w") as out:
        out.write(item)
    assert gx.dumps(gx.load(path, types=[type(item)])[0]) == gx.dumps(item)
    run("convert", path, copy)
    for file in path, copy:
        assert SECRET not in run("cat", file).output
        assert SECRET not in run("convert", file, "-", "--format", "csv").output
        assert SECRET in run("cat", file, "--hidden").stdout
        assert SECRET in run("convert", file, "-", "--hidden").stdout


def test_a_command_says_what_it_left_out(tmp_path):
    gx.dump([Masking()], tmp_path / "shop.gx")
    result = run("cat", tmp_path / "shop.gx")
    assert result.stdout == '{"name":"eve"}\n'
    assert "secret" in result.stderr and "--hidden" in result.stderr


def test_a_root_model_and_a_mapping_are_what_they_wrap(tmp_path):
    tags, row = pydantic.RootModel[list[str]](["new"]), pydantic.RootModel[dict]({"a": 1})
    items = [{"tags": tags, "headers": Headers()}, row]
    expected = [{"tags": ["new"], "headers": {"name": "eve"}}, {"a": 1}]
    assert json.loads(json_bytes(items)) == expected
    gx.dump(items, tmp_path / "shop.gx")
    assert list(map(json.loads, run("cat", tmp_path / "shop.gx").stdout.splitlines())) == expected
    assert run("cat", tmp_path / "shop.gx", "--fields", "a", "--range", "1").stdout == '{"a":1}\n'


def test_models_with_serializers_keep_their_cycles():
    first = Nesting()
    first.next = first
    assert json.loads(json_bytes(first, refs=True))["next"] == {"$ref": "1"}
