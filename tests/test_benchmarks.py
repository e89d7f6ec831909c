"""Every suite of the benchmarks runs. Nothing here depends on how long it takes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.suites import SUITES


def test_each_suite_prints_a_table(tmp_path):
    for peer in ("msgspec", "pyarrow", "pyfory"):
        pytest.importorskip(peer, reason="needs the extra `bench`")
    (tmp_path / "notes.json").write_text(json.dumps([{"text": "note " * 2000}] * 3))
    rows = "notes|chain of|dumps, zstd: dict|write .csv|graphexport cat|counters"
    done = subprocess.run(
        [sys.executable, "-m", "benchmarks", "--quick", "--data", tmp_path, "--only", rows],
        cwd=Path(__file__).parent.parent,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    sections = done.stdout.split("\n## ")[1:]
    assert [section.split()[0] for section in sections if "\n| " in section] == list(SUITES)
