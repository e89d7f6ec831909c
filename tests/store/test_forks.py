import subprocess
import sys
import textwrap

import pytest

import graphexport as gx
from tests.support.item_files import write_run

START = """
import multiprocessing, os, sys
import graphexport as gx

def write(number):
    out.write({"id": number})

target = open("a.gx", "ab") if sys.argv[1] == "handle" else "a.gx"
with gx.open(target, sys.argv[2]) as out:
    out.write_all({"id": number} for number in range(1000))
    out.flush()
    write(1000)
"""
EXITS = """
    if not os.fork():
        sys.exit()
    os.wait()
    try:
        sys.argv[1] == "handle" or gx.open("a.gx", "a") and print("the lock is gone")
    except gx.StoreError:
        pass
"""
WRITES = """
    with multiprocessing.get_context("fork").Pool(1) as pool:
        try:
            pool.map(write, [-1])
            print("the child's write succeeded")
        except gx.StoreError as error:
            assert "forked child" in str(error)
"""


@pytest.mark.parametrize("child", [EXITS, WRITES])
@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize(("target", "mode"), [("path", "a"), ("path", "w"), ("handle", "w")])
def test_a_forked_child_leaves_the_run_to_its_parent(tmp_path, child, exists, target, mode):
    if exists:
        write_run(tmp_path / "a.gx", ["old"])
    program = textwrap.dedent(START + child + "    write(1001)\n")
    arguments = [sys.executable, "-W", "ignore", "-c", program, target, mode]
    done = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")
    old = ["old"] if exists and (target, mode) != ("path", "w") else []
    assert gx.load(tmp_path / "a.gx") == old + [{"id": number} for number in range(1002)]
