"""A URL is never a local path, and its password is never shown."""

import os
import traceback
from pathlib import Path

import pytest
from click.testing import CliRunner

import graphexport as gx
from graphexport.cli import main
from graphexport.formats import OptionError, open_exporter, read_value

URLS = ["memory://u:SECRET@b/a", "memory://b/a?password=SECRET&a", "zip::memory://u:SE@CRET@b/a"]
CALLS = {
    "read": gx.open,
    "write": lambda url: gx.open(url, "w"),
    "append": lambda url: gx.open(url, "a"),
    "dump": lambda url: gx.dump(1, url),
    "load": gx.load,
    "guess": read_value,
    "read csv": lambda url: read_value(url, "csv"),
    "read gx": lambda url: read_value(url, "gx"),
    **{
        f"export {format}": lambda url, format=format: open_exporter(url, format).start_exporting()
        for format in (None, "gx", "csv", "jsonl", "zip")
    },
}


@pytest.fixture(autouse=True)
def folders(tmp_path, monkeypatch):
    """The local folders that the URLs would name, which must stay empty."""
    monkeypatch.chdir(tmp_path)
    gx.dump([{"a": 1}], "in.gx")
    for url in URLS:
        Path(url).parent.mkdir(parents=True)
    yield
    assert [name for _, _, names in os.walk(".") for name in names] == ["in.gx"]


def shown(error):
    return "".join(traceback.format_exception(error))


@pytest.mark.parametrize("kind", [str, Path])
@pytest.mark.parametrize("call", CALLS)
def test_in_python(call, kind):
    for url in URLS:
        with pytest.raises(OptionError, match="URL can't be opened") as caught:
            CALLS[call](kind(url + ".gx"))
        assert "CRET" not in shown(caught.value)


@pytest.mark.parametrize(
    "command",
    [
        "convert in.gx {}.csv",
        "convert in.gx {} --format csv",
        "convert {}.csv out.gx",
        "convert in.gx out.gx {}",
        "recover in.gx {}",
        "recover {}",
        "compact in.gx {}",
        "compact {}",
        "graph in.gx -o {}.dot",
        "compare in.gx --plot {}.svg",
        *(f"{name} {{}}.gx" for name in ("cat", "inspect", "verify", "diff", "graph", "compare")),
    ],
)
def test_in_commands(command):
    for url in URLS if command.endswith("{}.csv") else [*URLS, "postgresql+nodriver://u:SECRET@/a"]:
        result = CliRunner().invoke(main, command.format(url).split(), catch_exceptions=False)
        assert result.exit_code == 2
        assert "CRET" not in result.output


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("postgresql+nodriver://u:SE@CRET@/d", "%40"),
        ("postgresql+nodriver://u:SECRET/d", "malformed"),
        ("postgresql+nodriver://u:SECRET@/d?password=SECRET", "no driver"),
        ("sqlite://u@/a.db?password=SECRET", "sqlite"),
    ],
)
def test_a_malformed_database_url(url, message):
    with pytest.raises(OptionError, match=message) as caught:
        open_exporter(url, table="t", key="k").start_exporting()
    assert "CRET" not in shown(caught.value)
