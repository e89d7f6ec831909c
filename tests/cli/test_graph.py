import json

import pytest

import graphexport as gx
from tests.report.samples import MARKUP, SEVEN_EDGES, Vertex, needs_dot, run, seven, svg_texts


def walk_of(*arguments, **options):
    return json.loads(run("graph", *arguments, "--json", **options).stdout)


def test_nodes_have_their_indices_and_edges_their_kinds():
    walk = walk_of("-", input=gx.dumps(seven()))
    kinds = {(edge["from"], edge["to"]): edge["kind"] for edge in walk["edges"]}
    plain = {(source, target): "first" for source, each in SEVEN_EDGES.items() for target in each}
    assert kinds == plain | {(5, 4): "shared", (6, 2): "back"}


def test_dot_marks_shared_nodes_and_back_edges():
    lines = run("graph", "-", input=gx.dumps(seven())).stdout.splitlines()
    assert [line.split()[0] for line in lines if "2 refs" in line] == ["n2", "n4"]
    assert sum("->" in line for line in lines) == 8
    (back,) = (line for line in lines if "dashed" in line)
    assert "n2:" in back
    assert "n6:" in back


def test_an_item_is_chosen_by_position_or_key(tmp_path):
    path = tmp_path / "items.gx"
    with gx.open(path, "w", key="name") as out:
        out.write_all([Vertex("a", []), Vertex("b", []), Vertex(7, [])])
    for arguments, name in [((), "'a'"), (("--item", 1), "'b'"), (("--key", 7), "7")]:
        assert walk_of(path, *arguments)["nodes"][0]["summary"] == f"Vertex(name={name})"
    assert "no item" in run("graph", path, "--key", "c", status=1).stderr
    assert "no item" in run("graph", path, "--item", 3, status=2).stderr


def test_another_format_is_drawn(tmp_path):
    (tmp_path / "doc.json").write_text('{"a": {"b": 1}}')
    assert len(walk_of(tmp_path / "doc.json")["nodes"]) == 2


def test_size_is_capped():
    hub = Vertex("hub", [Vertex(n, []) for n in range(3000)])
    wide = {"text": "x" * 100_000, "hub": hub, **{f"key {n}": hub for n in range(3000)}}
    result = run("graph", "-", "--max-nodes", 5, input=gx.dumps(wide))
    assert result.stdout.count("<table") == 5
    assert len(result.stdout) < 10_000
    assert "2,997 nodes" in result.stderr


@needs_dot
@pytest.mark.parametrize("text", [MARKUP, "]", "\\N", "&lt;", "", " ", "<b>x</b>"])
def test_users_text_stays_text(text):
    svg = run("graph", "-", "--format", "svg", input=gx.dumps({text: text})).stdout_bytes
    shown = [part.replace("\xa0", " ") for part in svg_texts(svg) if part]
    assert any(part.startswith(repr(text)[:30]) for part in shown)
    assert text in shown or not text.strip() or not text.isprintable()


@needs_dot
@pytest.mark.parametrize("value", [seven(), None, [], {1: {2}}, [(1, [])]], ids=type)
def test_graphviz_takes_any_value(value, tmp_path):
    run("graph", "-", "-o", tmp_path / "out.png", input=gx.dumps(value))
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_without_graphviz_the_cure_is_named(tmp_path):
    arguments = "graph", "-", "-o", tmp_path / "out.svg"
    assert "Graphviz" in run(*arguments, status=2, env={"PATH": str(tmp_path)}).stderr
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("key", ["7", 7, -1.5, (7, "a")])
def test_a_key_is_spelled_as_for_cat(tmp_path, key):
    with gx.open(path := tmp_path / "items.gx", "w", key=True) as out:
        out.write({"found": 0}, key="other")
        out.write({"found": 1}, key=key)
    text = key if type(key) is str else json.dumps(key)
    assert walk_of(path, "--key", text)["nodes"][0]["summary"] == "dict(found=1)"
    assert run("cat", path, "--key", text).stdout == '{"found":1}\n'


def test_a_format_can_be_named(tmp_path):
    (path := tmp_path / "doc.txt").write_text('{"a": {"b": 1}}')
    assert "--from" in run("graph", path, status=2).stderr
    assert len(walk_of(path, "--from", "json")["nodes"]) == 2
