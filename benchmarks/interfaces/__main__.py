"""Time every interface on three sizes of input, beside its fastest peer, and print one table.

python -m benchmarks.interfaces [DATA]                       # everything
python -m benchmarks.interfaces -o 'keyed|^write:' -s large  # some rows, at one size
"""

import argparse
import gc
import re
import sys
import tempfile
from pathlib import Path

from benchmarks.interfaces import commands, formats, item_files, values
from benchmarks.interfaces.rows import MEDIUM, TINY, Cell, Row, measure
from benchmarks.measure import print_table

SIZES = ("tiny", "medium", "large")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("data", nargs="?", type=Path, help="JSON files to add rows for")
    parser.add_argument("-o", "--only", default="", help="a pattern for names of rows")
    parser.add_argument("-s", "--size", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument(
        "-r", "--repeats", type=int, default=2, help="runs after the first; twice as many if quick"
    )
    return parser.parse_args()


def run(row: Row, options: argparse.Namespace, scratch: str) -> list[str]:
    counts = dict(zip(SIZES, (TINY, MEDIUM, row.large), strict=True))
    cells = []
    for size in options.size:
        with tempfile.TemporaryDirectory(dir=scratch) as folder:
            works = row.prepare(min(counts[size], row.large), Path(folder))
            cells.append(measure(works, options.repeats))
    peers = dict.fromkeys(cell.peer.partition("#")[0] for cell in cells if cell.peer)
    return [row.name, " or ".join(peers) or "no peer", *map(_text, cells), f"{row.large:,}"]


def _text(cell: Cell) -> str:
    scale, unit = (1e6, "µs") if cell.seconds < 1e-3 else (1e3, "ms")
    time = f"{cell.seconds * scale:,.{cell.seconds * scale < 10:d}f} {unit}"
    if cell.speed_up is None:
        return time
    return f"{cell.speed_up:.{2 if cell.speed_up >= 0.02 else 3}f}x ({time})"


def main() -> None:
    options = parse_arguments()
    rows = [*values.ROWS, *item_files.ROWS, *formats.ROWS, *commands.ROWS]
    rows += item_files.rows_of(options.data) if options.data else ()
    rows = [row for row in rows if re.search(options.only, row.name)]
    if not rows:
        raise SystemExit("no row matches")
    gc.freeze()  # so that no contestant's collections pay for this program's own modules
    table = []
    with tempfile.TemporaryDirectory() as scratch:
        for row in rows:
            table.append(run(row, options, scratch))
            if sys.stderr.isatty():
                print(f"{len(table)} of {len(rows)} rows", end="\r", file=sys.stderr)
    titles = {"tiny": f"{TINY} items", "medium": f"{MEDIUM:,} items", "large": "large"}
    header = ["interface", "fastest peer", *map(titles.get, options.size), "items in large"]
    print_table("Times as fast as the fastest peer, and graphexport's time", header, table)


if __name__ == "__main__":
    main()
