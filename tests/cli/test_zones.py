"""A time whose zone is of the user's own class, read by commands that lack the class."""

import datetime as dt
import subprocess
import sys

import graphexport as gx


class Zone(dt.tzinfo):
    def __init__(self, hours):
        self.hours = hours

    def utcoffset(self, moment):
        return dt.timedelta(hours=self.hours)


gx.register(Zone, encode=lambda zone: zone.hours, decode=Zone)


def run(*arguments):
    call = [sys.executable, "-m", "graphexport", *map(str, arguments)]
    return subprocess.run(call, capture_output=True, text=True)


def test_it_survives_the_commands_that_copy_and_is_never_printed_without_its_offset(tmp_path):
    path, zone = tmp_path / "shop.gx", Zone(2)
    with gx.open(path, "w") as out:
        out.write({"seen": dt.datetime(2026, 1, 1, tzinfo=zone), "at": dt.time(9, tzinfo=zone)})
    assert run("verify", path).returncode == run("compact", path).returncode == 0
    [item] = gx.load(path)
    assert item["seen"].isoformat() == "2026-01-01T00:00:00+02:00"
    assert item["seen"].tzinfo is item["at"].tzinfo

    assert "&lt;datetime&gt;" in run("graph", path).stdout
    printed = run("cat", path)
    assert (printed.returncode, printed.stdout) == (1, "")
    assert "offset is unknown" in printed.stderr and "Traceback" not in printed.stderr
