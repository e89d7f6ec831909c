"""An item with its provenance, as item files and the other formats give it."""

from typing import Any, NamedTuple


class Entry(NamedTuple):
    """An item, and the provenance that its last write gave it. What is not known is None."""

    item: Any
    key: Any = None
    source: Any = None
    fetched_at: Any = None
    run: int | None = None
    """The last run that wrote the item, changed or not."""
    stored_run: int | None = None
    """The run that stored this version."""
