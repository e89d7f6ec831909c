"""One line of a comparison."""

from dataclasses import dataclass

OURS = "graphexport"


@dataclass(frozen=True)
class Row:
    """One format under one compression. If it cannot hold the value, only `failure` is set."""

    format: str
    compression: str | None = None
    bytes: int | None = None
    times_smaller: float | None = None
    """The size of compact, uncompressed JSON, divided by this size."""
    export_seconds: float | None = None
    import_seconds: float | None = None
    gives_graph_back: bool = False
    lost: tuple[str, ...] = ()
    """What differs after a round trip: any of "values", "types" and "sharing"."""
    failure: str | None = None

    @property
    def name(self) -> str:
        return f"{self.format} + {self.compression}" if self.compression else self.format

    @property
    def verdict(self) -> str:
        if self.failure:
            return f"no: {self.failure}"
        return "yes" if self.gives_graph_back else f"no: loses {', '.join(self.lost)}"


def relative_size(ours: int, theirs: int) -> str:
    return f"{theirs / ours:.2f}x smaller" if ours <= theirs else f"{ours / theirs:.2f}x larger"


def milliseconds(seconds: float) -> str:
    return f"{seconds * 1e3:,.{3 if seconds < 1e-4 else 2 if seconds < 0.01 else 1}f}"
