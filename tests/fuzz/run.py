"""Feed the readers mutated blocks and item files: python -m tests.fuzz.run --help.

An input that draws a new kind of message has reached new code, and is kept to be mutated further.
The run is a function of its seed. It happens in a child, so that a crash leaves its input behind.
"""

import argparse
import faulthandler
import mmap
import os
import random
import re
import signal
import sys
import tempfile
import time
import traceback
import warnings
from pathlib import Path

from tests.fuzz import seeds
from tests.fuzz.mutations import mutated, mutated_file
from tests.fuzz.targets import check_block, check_file
from tests.support.records import records_of

FILE_EVERY = 100
"""An item file takes about as long as fifty blocks."""
EFFORTS = [2] + [1, 0, 0, 0, 0, 0, 0] * 18
PATIENCE = 60
"""Seconds of CPU time for 4,096 inputs, after which one is taken to hang."""
MOST_KEPT = 2000

_PARTICULARS = re.compile(r"^(export: )?at .*?: |[0-9]+|['\"(].*", re.DOTALL)


def fuzz(inputs, seed, watch=lambda suffix, data: None, file_every=FILE_EVERY):
    """Try this many inputs, showing each to `watch` first; return how often each outcome came."""
    chance = random.Random(seed)
    valid, found = seeds.blocks(), []
    with tempfile.TemporaryDirectory() as folder:
        files = [records_of(data) for data in seeds.item_files(Path(folder))]
    outcomes = {}
    for number in range(inputs):
        if number % file_every == 0:
            data = mutated_file(chance.choice(files), valid, chance)
            watch(b"gx", data)
            outcome = "file read" if check_file(data, chance.getrandbits(8)) == "read" else "file"
        else:
            source = chance.choice(found if found and number % 4 == 0 else valid)
            data = mutated(source, valid, chance)
            watch(b"bl", data)
            outcome = check_block(data, chance.getrandbits(1), EFFORTS[number % len(EFFORTS)])
            outcome = outcome if outcome == "read" else _PARTICULARS.sub("", outcome)[:40]
            if outcome not in outcomes and len(found) < MOST_KEPT:
                found.append(data)
            elif outcome == "read" and number % 8 == 2 and found and len(data) < 2000:
                found.append(data)
                del found[: len(found) - MOST_KEPT]
        outcomes[outcome] = outcomes.get(outcome, 0) + 1
    return outcomes


def _run_watched(inputs, seed, file_every, latest):
    tried = 0

    def watch(suffix, data):
        nonlocal tried
        latest[: 6 + len(data)] = suffix + len(data).to_bytes(4) + data
        if not tried & 0xFFF:
            signal.setitimer(signal.ITIMER_PROF, PATIENCE)
        tried += 1
        if not tried % 1_000_000:
            print(f"{tried:,} inputs", file=sys.stderr)

    faulthandler.enable()
    warnings.simplefilter("error")
    start = time.process_time()
    outcomes = fuzz(inputs, seed, watch, file_every)
    seconds = time.process_time() - start
    files = outcomes.pop("file", 0) + outcomes.pop("file read", 0)
    print(
        f"No fault in {inputs:,} inputs from seed {seed} ({files:,} item files), "
        f"in {seconds:.0f} s of CPU time. {outcomes.pop('read', 0):,} blocks were read, and the "
        f"rest drew {len(outcomes)} kinds of message.",
        flush=True,
    )


def _start(inputs, seed, file_every, latest):
    if child := os.fork():
        return child
    try:
        _run_watched(inputs, seed, file_every, latest)
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--inputs", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, default=Path("build"), help="folder for a fault")
    parser.add_argument("--jobs", type=int, default=1, help="processes, with consecutive seeds")
    parser.add_argument("--file-every", type=int, default=FILE_EVERY, help="1 for item files alone")
    options = parser.parse_args()
    inputs, children = -(-options.inputs // options.jobs), {}
    for seed in range(options.seed, options.seed + options.jobs):
        latest = mmap.mmap(-1, 1 << 20)
        children[_start(inputs, seed, options.file_every, latest)] = latest
    while children:
        child, status = os.wait()
        latest = children.pop(child)
        if status:
            for other in children:
                os.kill(other, signal.SIGKILL)
            options.keep.mkdir(parents=True, exist_ok=True)
            path = options.keep.resolve() / ("fault.gx" if latest[:2] == b"gx" else "fault.block")
            path.write_bytes(latest[6 : 6 + int.from_bytes(latest[2:6])])
            sys.exit(f"A fault (status {status}). Keep its input, {path}, in tests/fuzz/cases/.")


if __name__ == "__main__":
    main()
