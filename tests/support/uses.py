"""Every way to use an item file, for files that may hold anything."""

import io
from contextlib import suppress

import graphexport as gx
from graphexport.store.history.diff import changes
from graphexport.store.history.rewrite import rewrite
from graphexport.store.history.verify import verify
from graphexport.store.layout import scan_layout
from graphexport.store.read.catalog import Catalog
from tests.support.item_files import page, read, write_run


def verify_whole(reader):
    """What `graphexport verify` does."""
    source, limits = reader.catalog.source, reader.catalog.limits
    layout = scan_layout(source)
    verify(Catalog(source, layout, limits), layout)
    if layout.damage:
        raise layout.damage[0]


def read_in_parts(reader):
    source, limits = reader.catalog.source, reader.catalog.limits
    for part in reader.split(1):
        list(part.read(io.BytesIO(source.read(0, source.size)), (), "record", limits))


USES = [
    list,
    lambda reader: list(reader.entries()),
    lambda reader: [reader[-1:], reader[::2], reader.runs],
    lambda reader: [reader[n] for n in range(min(len(reader), 5))],
    lambda reader: [reader.get(page(n)["url"]) for n in range(5)],
    read_in_parts,
    verify_whole,
    lambda reader: rewrite(reader, io.BytesIO()),
    lambda reader: list(changes(reader.catalog, reader.catalog, None, True, lambda *_: None)),
]


def append(path, data, **options):
    """A run that repeats an item, changes one, and links two."""
    path.write_bytes(data)
    brand = {"name": "brand", "products": []}
    brand["products"] += [page(number) | {"brand": brand} for number in (0, 3)]
    write_run(path, [page(1), page(2, 5), *brand["products"]], flush_after=None, **options)


def use_in_every_way(data, path, **options):
    """Raise if any use gives an error that is not graphexport's own."""
    with suppress(gx.GraphExportError):
        append(path, data, **options)
    for view in ({}, {"partial": True}, {"run": 1}):
        with suppress(gx.GraphExportError), read(data, unknown="record", **view, **options) as file:
            for use in USES[:2] if "run" in view else USES:
                with suppress(gx.GraphExportError):
                    use(file)
