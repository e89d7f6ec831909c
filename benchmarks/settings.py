"""What the command line tells a suite."""

import re
from pathlib import Path
from typing import NamedTuple


class Settings(NamedTuple):
    folder: Path
    """An empty folder for the suite's files."""
    data: Path | None = None
    quick: bool = False
    only: str = ""

    def count(self, full: int) -> int:
        return max(full // 100, 2) if self.quick else full

    def repeats(self, full: int = 3) -> int:
        return 1 if self.quick else full

    def wants(self, name: str) -> bool:
        return bool(re.search(self.only, name))
