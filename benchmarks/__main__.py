"""Measure graphexport beside its peers, and print Markdown tables. Needs Linux."""

import argparse
import gc
import multiprocessing
import os
import platform
import sys
import tempfile
from importlib import import_module
from importlib.metadata import version
from pathlib import Path

from benchmarks.settings import Settings
from benchmarks.suites import SUITES


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog="suites:\n" + "\n".join(f"  {name:12}{text}" for name, text in SUITES.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("suites", nargs="*", metavar="SUITE", help="by default, all")
    add("--data", type=Path, metavar="FOLDER", help="JSON and JSON Lines files to measure too")
    add("--quick", action="store_true", help="small inputs and one run: a check, not a measurement")
    add("--only", default="", metavar="PATTERN", help="only datasets and interfaces that match")
    add("--plot", type=Path, metavar="FILE", help="only draw the README's chart")
    options = parser.parse_args()
    if unknown := [name for name in options.suites if name not in SUITES]:
        parser.error(f"no suite is named {unknown[0]}; choose from {', '.join(SUITES)}")
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is not a folder")
    return options


def run_suite(name: str, options: argparse.Namespace) -> None:
    suite = import_module(f"benchmarks.suites.{name}")
    gc.freeze()  # No contestant's collections should pay for this program's own modules.
    with tempfile.TemporaryDirectory() as folder:
        suite.run(Settings(Path(folder), options.data, options.quick, options.only))


def main() -> None:
    options = parse_arguments()
    if options.plot:
        import_module("benchmarks.suites.size").plot(options.plot)
        return
    peers = ", ".join(f"{name} {version(name)}" for name in ("pyfory", "pydantic", "zstandard"))
    print(
        f"Python {platform.python_version()}, {peers}; {os.cpu_count()} {platform.machine()} cores"
    )
    failed = []
    for name in options.suites or SUITES:
        print(f"\n## {name}", flush=True)
        # A process for each suite, so that none inherits another's heap, threads or limits.
        child = multiprocessing.get_context("fork").Process(target=run_suite, args=(name, options))
        child.start()
        child.join()
        if child.exitcode:
            failed.append(name)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
