"""Check what checksums cannot: that every item decodes, and that the indexes tell the truth."""

from collections.abc import Iterable
from itertools import chain

from graphexport.errors import FormatError
from graphexport.store.catalog import Catalog
from graphexport.store.rewrite import Progress
from graphexport.store.tables import FINGERPRINT_SIZE, fingerprint


def verify(catalog: Catalog, progress: Progress = lambda items, fraction: None) -> None:
    """Raise the first fault in the content of a file's sound frames."""
    for block, _ in catalog.stored.stream(catalog.blocks):
        if block.key is None:
            catalog.stored.notes(block, None)
        if not block.lone:
            catalog.stored.aliases(block, catalog.stored.record(block))
        progress(block.ordinal + block.count, block.end / catalog.source.size)
    for number, run in enumerate(catalog.runs, 1):
        for _ in catalog.sightings(number):
            pass
        if run.start.key is not None:
            keys = (key for block in catalog.blocks_of(number) for key in catalog.keys(block))
            if not _have(keys, b"".join(data for _, data in catalog.fingerprints_of(number))):
                raise FormatError(
                    f"run {number} has wrong fingerprints", offset=run.frames[0].offset
                )
    if catalog.key is not None and catalog.lists_replaced:
        _check_replaced(catalog)


def _have(keys: Iterable[bytes], fingerprints: bytes) -> bool:
    return all(
        fingerprints.startswith(fingerprint(key), FINGERPRINT_SIZE * position)
        for position, key in enumerate(keys)
    )


def _check_replaced(catalog: Catalog) -> None:
    listed = catalog.bases[-1] - catalog.starts[-1]
    for ordinal in chain.from_iterable(catalog.replaced_by_keys()):
        block = catalog.block_at(ordinal)
        if block.is_current(ordinal - block.ordinal):
            raise FormatError("no index lists a superseded item here", offset=block.offset)
        listed -= 1
    if listed:
        raise FormatError(f"the indexes list {listed:,} current items as superseded")
