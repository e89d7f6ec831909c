"""Kill 1,000 writers at random moments, and fill the disk of 240 more."""

import sys

from benchmarks.settings import Settings
from benchmarks.tables import print_table
from tests.support.kills import WORK, campaign


def run(settings: Settings) -> None:
    rows, failures = [], 0
    for fault, strikes in (("kill", 125), ("full disk", 30)):
        for name in WORK:
            counts = campaign(name, fault, settings.count(strikes), seed=0)
            rows.append([f"{name}, {fault}", *(str(counts[k]) for k in ("struck", "failed"))])
            failures += counts["failed"]
    print_table("Writers stopped at work", ["Work and fault", "Nothing lost", "Failed"], rows)
    sys.exit(bool(failures))
