"""No command shows what is in a hidden field, unless it is given --hidden."""

import json

import pydantic
import pytest

import graphexport as gx
from tests.formats.test_hidden import ALL, SECRET, Excluding, Headers, Masking, name_of
from tests.report.samples import run


class Vault(pydantic.BaseModel):
    """Has its secret as a key, and in a shared node."""

    name: str = "eve"
    tokens: dict = pydantic.Field(exclude=True)


class Sealed(pydantic.BaseModel, extra="allow"):
    @pydantic.model_serializer
    def dump(self):
        return {}


def vault(secret=SECRET):
    shared = {"token": secret}
    return Vault(tokens={secret: shared, "again": shared})


def written(path, *items, **options):
    with gx.open(path, "w", **options) as out:
        out.write_all(items)
    return path


@pytest.mark.parametrize("item", [*ALL, vault(), Sealed(**{SECRET: 1})], ids=name_of)
def test_reports_show_no_secret(tmp_path, item):
    path = written(tmp_path / "shop.gx", {"a": item, "b": item, "c": {"x": (item,)}})
    for command in "inspect", "graph":
        assert SECRET not in run(command, path).output + run(command, path, "--json").output
    assert SECRET in run("graph", path, "--hidden").stdout


@pytest.mark.parametrize("command", ["inspect", "graph"])
def test_keys_and_summaries_are_shown_when_asked_for(tmp_path, command):
    path = written(tmp_path / "shop.gx", vault())
    assert f"dict(token='{SECRET}')" in run(command, path, "--json", "--hidden").stdout


def test_a_hidden_field_keeps_its_name_and_its_bytes(tmp_path):
    path = written(tmp_path / "shop.gx", vault())
    report = json.loads(run("inspect", path, "--json").stdout)
    assert [one["fields"] for one in report["classes"]] == [{"name": 1, "tokens": 1}]
    assert report["field_bytes"].keys() == {"", "name", "tokens", "__pydantic_fields_set__"}
    assert "1 hidden" in run("graph", path).stdout
    assert run("inspect", path, "--serial").stdout == "1\n"
    assert run("inspect", path, "--serial", "--hidden").stdout == "1 2 3 #3\n"


def test_a_mapping_is_drawn_as_a_mapping(tmp_path):
    walk = json.loads(run("graph", written(tmp_path / "shop.gx", Headers()), "--json").stdout)
    assert [node["summary"] for node in walk["nodes"]] == ["Headers(name='eve')"]


@pytest.mark.parametrize(
    ("old", "new", "path"),
    [(vault("old"), vault(), "tokens"), (Sealed(**{SECRET: 1}), Sealed(**{SECRET: 2}), "(item)")],
    ids=["keys", "extra fields"],
)
def test_diff_stops_at_a_hidden_field(tmp_path, old, new, path):
    files = written(tmp_path / "old.gx", old), written(tmp_path / "new.gx", new)
    assert run("diff", *files).stdout.splitlines()[0] == f"~ 0: {path}"
    assert SECRET in run("diff", *files, "--hidden").stdout


def test_a_key_in_a_hidden_field_is_hidden(tmp_path):
    old = written(tmp_path / "old.gx", Excluding(name="eve"), key="secret")
    new = written(tmp_path / "new.gx", Excluding(name="bob"), key="secret")
    assert run("diff", old, new).stdout.splitlines()[0] == "~ <hidden>: name"
    for arguments in ("diff", old, new, "--json"), ("cat", old, "--provenance"):
        assert SECRET not in run(*arguments).output
        assert SECRET in run(*arguments, "--hidden").stdout
    assert json.loads(run("cat", old, "--provenance", "--hidden").stdout)["_key"] == SECRET


@pytest.mark.parametrize("name", ["a.jsonl", "a.csv", "a.xml", "a.msgpack"])
def test_convert_writes_no_hidden_key_as_provenance(tmp_path, name):
    source, target = written(tmp_path / "shop.gx", Excluding(), key="secret"), tmp_path / name
    run("convert", source, target, "--provenance")
    assert SECRET.encode() not in target.read_bytes()
    run("convert", source, target, "--provenance", "--hidden", "--fields", "name")
    assert SECRET.encode() in target.read_bytes()


@pytest.mark.parametrize("arguments", [["a.db"], ["a.gx", "--provenance"]])
def test_a_target_that_needs_a_hidden_key_must_ask_for_it(tmp_path, monkeypatch, arguments):
    monkeypatch.chdir(tmp_path)
    source = written(tmp_path / "shop.gx", Excluding(), key="secret")
    assert "'secret' is missing" in run("convert", source, *arguments, status=1).stderr
    run("convert", source, *arguments, "--hidden")


def test_a_hidden_key_is_kept_from_gx_to_gx(tmp_path):
    source = written(tmp_path / "shop.gx", Excluding(), key="secret")
    gx.open(target := tmp_path / "a.gx", "w", key="secret").close()
    run("convert", source, target, "--append")
    with gx.open(target, unknown="record") as items:
        assert SECRET in items


@pytest.mark.parametrize("item", [Excluding(), Masking(), vault()], ids=name_of)
def test_compare_counts_a_dropped_field_as_a_loss(tmp_path, item):
    text = run("compare", written(tmp_path / "shop.gx", item), "--json", "--level", 0).stdout
    assert SECRET not in text
    lossy = dict.fromkeys(["JSON", "msgpack", "CBOR"], ("values", "types"))
    for rows in json.loads(text)["rows"], gx.compare(item, 0).as_dict()["rows"]:
        assert {row["format"]: tuple(row["lost"]) for row in rows if row["lost"]} == lossy


@pytest.mark.parametrize("command", ["cat", "compare", "graph", "inspect", "verify"])
def test_the_path_in_an_error_ends_at_a_hidden_field(tmp_path, command):
    path = written(tmp_path / "shop.gx", Vault(tokens={SECRET: list(range(100))}))
    assert "at [0].tokens: " in run(command, path, "--max-values", 50, status=1).stderr
