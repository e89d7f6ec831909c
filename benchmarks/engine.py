"""Measure `dumps` and `loads` against their peers, and print Markdown tables.

python -m benchmarks.engine DATA                         # everything
python -m benchmarks.engine DATA -q -s speed -k plain    # a quick look at one part
python -m benchmarks.engine DATA -o 'flights|logs' -s speed size -l 0 -r 15
    python -m benchmarks.engine -o shop -k attrs --plot docs/sizes.svg
"""

import argparse
import gc
import os
import platform
from importlib.metadata import version
from pathlib import Path

import graphexport as gx
from benchmarks import datasets, footprint, size, speed
from benchmarks.measure import allow_deep_recursion

SECTIONS = {
    "speed": speed.run,
    "size": size.run,
    "small": speed.run_small,
    "memory": footprint.run_memory,
    "startup": footprint.run_startup,
}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    datasets.add_arguments(parser)
    parser.add_argument("-s", "--section", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("-l", "--level", nargs="+", type=int, default=[0, 3], help="to time")
    parser.add_argument("-r", "--repeats", type=int, help="runs of each contestant (default: 9)")
    parser.add_argument(
        "-q", "--quick", action="store_true", help="3 runs, no context columns, no level 19"
    )
    parser.add_argument("--plot", type=Path, help="only draw the first dataset's comparison here")
    options = parser.parse_args()
    options.repeats = options.repeats or (3 if options.quick else 9)
    return options


def main() -> None:
    options = parse_arguments()
    chosen = datasets.find(options.data, options.kind, options.only)
    if not chosen:
        raise SystemExit("no dataset matches")
    if options.plot:
        value, _ = chosen[0].build()
        gx.compare(value).plot(options.plot, title=f"{chosen[0].title}: {len(value):,} items")
        return
    allow_deep_recursion()
    gc.freeze()  # so that no contestant's collections pay for this program's own modules
    peers = ", ".join(f"{name} {version(name)}" for name in ("pyfory", "pydantic", "zstandard"))
    print(
        f"Python {platform.python_version()}, {peers}; {platform.machine()}, "
        f"{os.cpu_count()} cores; best of {options.repeats} interleaved runs, collector on."
    )
    for name in options.section:
        SECTIONS[name](chosen, options)


if __name__ == "__main__":
    main()
