"""The program: ``graphexport`` and ``python -m graphexport``."""

import atexit
import gc

from graphexport.cli import main


def run() -> None:
    # Python's collections at exit are a tenth of a short command, which has closed its files.
    atexit.register(gc.freeze)
    main(prog_name="graphexport")


if __name__ == "__main__":
    run()
