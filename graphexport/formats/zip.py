"""Write the binary fields of items as files in a series of ZIP archives, with manifests."""

import mimetypes
import os
import re
import shutil
import tempfile
import warnings
import zipfile
from contextlib import ExitStack, nullcontext, suppress
from itertools import count
from typing import IO, Any
from urllib.parse import unquote

from graphexport.errors import OptionError, StoreError
from graphexport.files.compression import compression_of
from graphexport.files.replace import Replacement
from graphexport.files.streams import chunks
from graphexport.formats.base.exporter import Exporter
from graphexport.formats.base.lowering import preorder
from graphexport.formats.base.notation import Notation
from graphexport.formats.base.options import ExportOptions, options_class
from graphexport.formats.base.registry import Location
from graphexport.formats.json.write import encode_tree

MANIFEST = "manifest.jsonl"

_COMMENT = b"graphexport page %d"
_NAME_FIELDS = ("filename", "file_name", "name", "title", "url", "_source")
_TYPE_FIELDS = ("content_type", "contentType", "mime_type", "mimetype")
_is_extension = re.compile(r"\.[A-Za-z][A-Za-z0-9]{0,4}|\.7z").fullmatch


class ZipExporter(Exporter):
    """`a.zip`, `a-1.zip` and so on, with `page_limit` items in each.

    An archive's manifest has a line for each of its items, with the names of their files in
    place of the bytes. The archives appear together, at the end.
    """

    @options_class
    class Options(ExportOptions):
        page_limit: int = 10_000
        name_field: str | None = None

    options: Options
    is_text = False
    holds_files = True
    notation = Notation(keeps=[bytes], nan="string")

    def __init__(self, file: Location, **options: Any) -> None:
        super().__init__(file, **options | {"atomic": True})
        self.page_limit, name_field = self.options.page_limit, self.options.name_field
        if self.page_limit < 1 or compression_of(self.path):
            raise OptionError("ZIP takes a page limit of 1 or more, and no compression suffix")
        self._name_fields = (name_field,) if name_field else _NAME_FIELDS
        self._pages = self._files = 0
        self._page = ExitStack()
        self._drafts = ExitStack()
        """The pages after the first."""

    def can_continue(self) -> bool:
        return False

    def begin(self) -> None:
        super().begin()
        # zipfile seeks back to finish each header, which fails silently in a file that appends.
        spool = nullcontext(self.file) if self.output.change else tempfile.TemporaryFile()  # noqa: SIM115
        self._first_page = self.resources.enter_context(spool)
        self.resources.push(self._drafts)
        self.resources.push(self._page)
        self._start_page(self._first_page)

    def encode_item(self, item: Any) -> None:
        if self.exported == self._pages * self.page_limit:
            self._turn_page()
        row = item if type(item) is dict else {"value": item}
        names = []
        for ancestors, step, value in preorder(row):
            if type(value) is bytes:
                self._files += 1
                owner = next(node for node in reversed(ancestors) if type(node) is dict)
                names.append(f"{self._files:06}-{self._file_name(owner, row, step)}")
                self._archive.writestr(_entry(names[-1], self.options.level), value)
        self._manifest.write(encode_tree(row, texts=names) + b"\n")

    def write_buffer(self, buffer: list[Any]) -> None:
        """Nothing is buffered, and an archive can't be read before its end."""

    def end(self) -> None:
        self._end_page()
        if self.output.change:
            self.file.flush()
            self.output.change.sync()
        else:
            self._first_page.seek(0)
            for chunk in chunks(self._first_page):
                self.output.write(chunk)
        self._drafts.close()
        for page in count(self._pages) if self.output.change else ():
            if not _is_page(self._page_path(page), page):
                break
            os.unlink(self._page_path(page))  # Left by an earlier, longer export.
        if self.exported and not self._files:
            warnings.warn("no item has a binary field, so there is only a manifest", stacklevel=2)

    def _file_name(self, owner: dict[str, Any], row: dict[str, Any], step: object) -> str:
        """Only letters, digits, dots and dashes. The number in front makes it unique."""
        name = _first_text(self._name_fields, owner, row) or str(step)
        if "://" in name:
            name = unquote(re.split("[?#]", name)[0])
        stem, extension = os.path.splitext(re.split(r"[/\\]", name.rstrip("/"))[-1])
        if not _is_extension(extension):
            url = re.split("[?#]", _first_text(("url", "_source"), owner, row).partition("://")[2])
            stem, extension = stem + extension, os.path.splitext(url[0].partition("/")[2])[1]
        media_type = _first_text(_TYPE_FIELDS, owner, row).partition(";")[0].strip().lower()
        if media_type not in ("", "application/octet-stream"):
            known = mimetypes.guess_all_extensions(media_type)
            extension = extension if extension.lower() in known or not known else known[0]
        stem = re.sub(r"[^\w-]+", "-", stem[:200]).strip("-").encode()[:120].decode(errors="ignore")
        return (stem or "file") + (extension if _is_extension(extension) else ".bin")

    def _turn_page(self) -> None:
        if self.output.change is None:
            raise OptionError(f"more than {self.page_limit:,} items need a path; see page_limit")
        path = self._page_path(self._pages)
        if os.path.lexists(path) and not _is_page(path, self._pages):
            raise StoreError("this is in the way, and is no page of an earlier export", file=path)
        self._end_page()
        draft = self._drafts.enter_context(Replacement(path, os.fstat(self.file.fileno())))
        # The first page's lock covers the series, which may be longer than the limit on open files.
        self._page.callback(draft.close)
        self._page.callback(draft.sync)
        self._start_page(self._page.enter_context(draft.open()))

    def _start_page(self, file: IO[bytes]) -> None:
        self._archive = self._page.enter_context(zipfile.ZipFile(file, "w"))
        self._archive.comment = _COMMENT % self._pages
        self._manifest = self._page.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self._pages += 1

    def _end_page(self) -> None:
        entry = _entry(MANIFEST, 6)
        entry.file_size = self._manifest.tell()
        self._manifest.seek(0)
        with self._archive.open(entry, "w") as manifest:
            shutil.copyfileobj(self._manifest, manifest)
        self._page.close()

    def _page_path(self, page: int) -> str:
        stem, extension = os.path.splitext(self.path or "")
        return f"{stem}-{page}{extension}"


def _entry(name: str, level: int | None) -> zipfile.ZipInfo:
    """Stored as it is unless a level is given: most binary files are compressed already."""
    entry = zipfile.ZipInfo(name)
    entry.external_attr = 0o100644 << 16
    entry.compress_type = zipfile.ZIP_DEFLATED if level else zipfile.ZIP_STORED
    return entry


def _first_text(names: tuple[str, ...], *rows: dict[str, Any]) -> str:
    values = (row.get(name) for row in rows for name in names)
    return next((value for value in values if type(value) is str and value), "")


def _is_page(path: str, page: int) -> bool:
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return archive.comment == _COMMENT % page
    return False
