"""Item files as Dask bags, through fsspec. See docs/crawlers/dask.md."""

import dataclasses
import errno
import os
import posixpath
import re
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial as bind
from types import ModuleType
from typing import Any, NamedTuple

from graphexport.errors import FormatError, GraphExportError
from graphexport.files.compression import compression_of, decompressed
from graphexport.files.streams import as_stream
from graphexport.files.urls import hide_passwords, local_path
from graphexport.integrations import importing
from graphexport.limits import DEFAULT_LIMITS, Limits
from graphexport.model.classes import Types
from graphexport.store.read.reader import Part, Reader
from graphexport.store.write.writer import Key, Writer

with importing("Dask", '"dask[bag]" fsspec'):
    import fsspec
    from dask.bag.core import Bag, Item
    from dask.highlevelgraph import HighLevelGraph
    from fsspec.utils import infer_compression

__all__ = ["read_bag", "write_bag"]

Url = str | os.PathLike[str]

INCOMPLETE = "_incomplete"
"""A file that is in a folder only while its parts are being put in place."""

_is_part = re.compile(r"part-\d+\.gx").fullmatch
_is_draft = re.compile(r"\.part-\d+\.gx\.[0-9a-f]{32}\.tmp").fullmatch


class _File(NamedTuple):
    fs: Any
    path: str

    @contextmanager
    def reading(self, limits: Limits | None) -> Iterator[Any]:
        # fsspec's readers of .xz and .bz2 take a damaged stream for the end of the file.
        compression = compression_of(self.path)
        by_fsspec = None if compression else "infer"
        with self.named(), self.fs.open(self.path, "rb", compression=by_fsspec) as file:
            if compression:
                name = hide_passwords(self.path)
                file = as_stream(decompressed(file, compression, name, limits or DEFAULT_LIMITS))
            yield file

    @contextmanager
    def named(self) -> Iterator[None]:
        """Say which of the many files an error is about."""
        try:
            yield
        except GraphExportError as error:
            error.at(file=hide_passwords(self.path))
            raise


def read_bag(
    urls: Url | Iterable[Url],
    *,
    types: Types = (),
    unknown: str = "error",
    partial: bool = False,
    run: int | None = None,
    limits: Limits | None = None,
    partition_items: int = 32_768,
    partition_bytes: int = 4 << 20,
    storage_options: dict[str, Any] | None = None,
) -> Bag:
    """The current items of a file, a folder, a glob or a list of these, in order.

    A partition is a series of whole pages of one file. It ends once it has `partition_items`
    items or `partition_bytes` stored bytes. The other options are those of `gx.open`.
    """
    types = [types] if isinstance(types, type | ModuleType) else list(types or ())
    options: dict[str, Any] = {"types": types, "unknown": unknown, "limits": limits}

    def plan(file: _File) -> list[Any]:
        with (
            file.reading(limits) as stream,
            Reader(stream, partial=partial, run=run, **options) as items,
        ):
            pages = items.split(1)
        # A compressed stream can't seek, so each partition would decompress all of it.
        is_compressed = compression_of(file.path) or infer_compression(file.path)
        bounds = () if is_compressed else (partition_items, partition_bytes)
        return [bind(_read, file, part, options) for part in _grouped(pages, *bounds)]

    listed = [urls] if isinstance(urls, str | os.PathLike) else urls
    files = [file for url in listed for file in _find(url, storage_options or {})]
    with ThreadPoolExecutor(8) as pool:  # Reading a directory is mostly waiting for the storage.
        reads = [read for planned in pool.map(plan, files) for read in planned] or [lambda: []]
    name = f"read-gx-{uuid.uuid4().hex}"
    return Bag({(name, number): (read,) for number, read in enumerate(reads)}, name, len(reads))


def write_bag(
    bag: Bag,
    folder: Url,
    *,
    key: Key = None,
    level: int = 3,
    limits: Limits | None = None,
    overwrite: bool = False,
    storage_options: dict[str, Any] | None = None,
    compute: bool = True,
    **compute_options: Any,
) -> Any:
    """Write each partition as `folder/part-00000.gx` and so on, and return the paths.

    The files get their names only when all are complete. Without `compute`, return a Dask object
    that computes to the paths. Other options, such as `retries`, go to Dask's `compute`.
    """
    fs, root = _located(folder, storage_options or {})
    if not overwrite and any(map(_is_part, _listing(fs, root))):
        raise FileExistsError(errno.EEXIST, "pass overwrite=True to replace the parts in", root)
    options = {"key": key, "level": level, "limits": limits, "flush_after": None}
    digits, token = max(5, len(str(bag.npartitions))), uuid.uuid4().hex
    paths = [posixpath.join(root, f"part-{n:0{digits}}.gx") for n in range(bag.npartitions)]
    tasks: dict[Any, Any] = {
        (f"write-gx-{token}", number): (bind(_write, _File(fs, path), options), (bag.name, number))
        for number, path in enumerate(paths)
    }
    name = f"commit-gx-{token}"
    tasks[name] = (bind(_commit, fs, root, paths), list(tasks))
    graph = HighLevelGraph.from_collections(name, tasks, [bag])  # type: ignore[list-item]
    job: Any = Item(graph, name)  # type: ignore[no-untyped-call]
    if not compute:
        return job
    try:
        return job.compute(**compute_options)
    except BaseException:
        with suppress(OSError):
            if INCOMPLETE not in (names := _listing(fs, root)):
                _remove(fs, root, filter(_is_draft, names))
        raise


def _located(url: Url, storage_options: dict[str, Any]) -> tuple[Any, str]:
    text = os.fspath(url)
    # fsspec would take the URL that pathlib has made "s3:/bucket" for a local path.
    return fsspec.url_to_fs(text if "://" in text else local_path(text), **storage_options)


def _find(url: Url, storage_options: dict[str, Any]) -> list[_File]:
    fs, path = _located(url, storage_options)
    if fs.isfile(path):
        paths = [path]
    elif fs.isdir(path):
        names = (name for name in _listing(fs, path) if name.lower().endswith(".gx"))
        paths = [posixpath.join(path, name) for name in names if not name.startswith(".")]
    else:
        matches = fs.glob(path, detail=True).items()
        files = (name for name, details in matches if details["type"] != "directory")
        paths = [name for name in files if not _is_unfinished(name, path)]
    if not paths:
        raise FileNotFoundError(errno.ENOENT, "no .gx file matches", hide_passwords(path))
    for folder in set(map(posixpath.dirname, paths)) if paths != [path] else ():
        if fs.exists(posixpath.join(folder, INCOMPLETE)):
            raise FormatError(
                "a write is putting its parts in place, or was stopped while it did",
                file=hide_passwords(folder),
                hint="wait for it, or write the folder again",
            )
    return [_File(fs, found) for found in sorted(paths, key=_numbers_in_order)]


def _is_unfinished(path: str, pattern: str) -> bool:
    """Whether a match is hidden, as drafts are, or a .partial file, and was not asked for."""
    is_hidden, wants_hidden = (posixpath.basename(name).startswith(".") for name in (path, pattern))
    is_partial, wants_partial = (name.endswith(".partial") for name in (path, pattern))
    return (is_hidden and not wants_hidden) or (is_partial and not wants_partial)


def _numbers_in_order(path: str) -> str:
    """`batch-2.gx` comes before `batch-10.gx`."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), path)


def _grouped(
    pages: list[Part], most_items: float = float("inf"), most_bytes: float = float("inf")
) -> list[Part]:
    parts: list[Part] = []
    items = size = 0
    for part in pages:
        if not parts or items >= most_items or size >= most_bytes:
            parts.append(dataclasses.replace(part, pages=[]))
            items = size = 0
        parts[-1].pages.extend(part.pages)
        items += len(part)
        size += sum(page.size for page in part.pages)
    return parts


def _read(file: _File, part: Part, options: dict[str, Any]) -> list[Any]:
    with file.reading(options["limits"]) as stream:
        return list(part.read(stream, **options))


def _write(file: _File, options: dict[str, Any], items: Iterable[Any]) -> tuple[str, int]:
    """Write a draft, and return its path and size. Each attempt has its own, as two may race."""
    folder, name = posixpath.split(file.path)
    draft = posixpath.join(folder, f".{name}.{uuid.uuid4().hex}.tmp")
    file.fs.makedirs(folder, exist_ok=True)
    try:
        with file.named(), file.fs.open(draft, "wb") as stream:
            with Writer(stream, **options) as writer:
                writer.write_all(items)
            return draft, stream.tell()
    except BaseException:
        with suppress(OSError):
            file.fs.rm_file(draft)
        raise


def _commit(fs: Any, folder: str, paths: list[str], drafts: list[tuple[str, int]]) -> list[str]:
    """Give the drafts their names. After a failure part of the way, this can run again."""
    sizes = _listing(fs, folder)
    moves = []
    for path, (draft, size) in zip(paths, drafts, strict=True):
        if posixpath.basename(draft) in sizes:
            moves.append((draft, path))
        elif sizes.get(posixpath.basename(path)) != size:
            cause = "a part is gone: all workers must share the folder, and no other job write it"
            raise FileNotFoundError(errno.ENOENT, cause, draft)
    marker = posixpath.join(folder, INCOMPLETE)
    fs.pipe_file(marker, b"")
    for draft, path in moves:
        fs.mv(draft, path)
    stale = _listing(fs, folder).keys() - map(posixpath.basename, paths)
    _remove(fs, folder, [name for name in stale if _is_part(name) or _is_draft(name)])
    fs.rm_file(marker)
    return paths


def _listing(fs: Any, folder: str) -> dict[str, int]:
    """The size of each file by name, as it is now: other processes write there too."""
    fs.invalidate_cache(folder)
    try:
        found = fs.ls(folder, detail=True)
    except FileNotFoundError:
        return {}
    return {posixpath.basename(f["name"]): f["size"] for f in found if f["type"] != "directory"}


def _remove(fs: Any, folder: str, names: Iterable[str]) -> None:
    for name in names:
        with suppress(FileNotFoundError):
            fs.rm_file(posixpath.join(folder, name))
