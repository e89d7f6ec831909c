"""A result worker for pyspider's `--result-cls`. See docs/crawlers/pyspider.md.

A worker is never told to close, and may be one of several. So each result is appended as a whole
run under the file's lock, which leaves the file complete after every call. Now and then the runs
are merged into one, since each costs far more space and opening time than an item does.
"""

import datetime as dt
import errno
import io
import logging
import os
import re
import time
from pathlib import Path
from typing import Any

from graphexport.errors import ExportError, GraphExportError, StoreError
from graphexport.files.replace import Extension, replacing
from graphexport.files.streams import write_through
from graphexport.files.urls import local_path, without_login
from graphexport.integrations import importing
from graphexport.store.read.reader import Reader
from graphexport.store.write.writer import Writer

with importing("pyspider", "--no-deps pyspider six"):
    from pyspider.result import ResultWorker

logger = logging.getLogger("result")

KEY = "taskid"


class GraphResultWorker(ResultWorker):  # type: ignore[misc]
    """Keeps the latest result of each task in `FOLDER/PROJECT.gx`."""

    folder: str | os.PathLike[str] | None = None
    """The default is $GRAPHEXPORT_RESULTS, or else `results`."""

    merge_bytes = 1 << 16
    """Runs are merged once a file has grown by this much, and has doubled."""

    def __init__(self, resultdb: Any, inqueue: Any) -> None:
        super().__init__(resultdb, inqueue)
        folder = self.folder or os.environ.get("GRAPHEXPORT_RESULTS") or "results"
        self._folder = Path(local_path(folder)).absolute()
        self._folder.mkdir(parents=True, exist_ok=True)
        self._merged: dict[Path, int] = {}
        """The least size that each file has had since its last merge."""

    def on_result(self, task: dict[str, Any], result: Any) -> None:
        """When this returns, the result is on the disk."""
        if not result or not {"taskid", "project", "url"} <= task.keys():
            super().on_result(task, result)  # Which drops it.
            return
        try:
            path = self._path_of(task["project"])
            size = _append(path, _as_run(task, result))
        except (GraphExportError, OSError):
            if self.resultdb is not None:
                super().on_result(task, result)
            raise
        merged = self._merged[path] = min(self._merged.get(path, size), size)
        if size >= merged + max(merged, self.merge_bytes):
            _merge(path)
            self._merged[path] = path.stat().st_size

    def _path_of(self, project: Any) -> Path:
        if not (isinstance(project, str) and re.fullmatch(r"\w[\w.-]*", project)):
            raise ExportError(f"the project's name {project!r:.80} is no name for a file")
        return self._folder / f"{project}.gx"


def _as_run(task: dict[str, Any], result: Any) -> bytes:
    run = io.BytesIO()
    with Writer(run, key=KEY, flush_after=None) as writer:
        url = without_login(task["url"])
        writer.write(result, url, dt.datetime.now(dt.UTC), key=task["taskid"])
    return run.getvalue()


def _append(path: Path, run: bytes) -> int:
    """Wait for any other writer, add `run`, and return the file's size."""
    while True:
        try:
            with Extension(str(path)) as change:
                write_through(change.file, run)
                return change.origin + len(run)
        except StoreError as error:
            if error.errno != errno.EBUSY:
                raise
            time.sleep(0.002)


def _merge(path: Path) -> None:
    """The old file stays until the new one is whole, so a failure costs only space."""
    try:
        with replacing(path) as file, Reader(path, unknown="record") as reader:
            if any(page.key != KEY for page in reader.catalog.pages.values()):
                raise ExportError(f"some of its items have another key than {KEY}")
            with Writer(file, key=KEY, flush_after=None) as writer:
                for entry in reader.entries():
                    writer.write(entry.item, entry.source, entry.fetched_at, key=entry.key)
    except (GraphExportError, OSError) as error:
        if getattr(error, "errno", None) != errno.EBUSY:
            logger.warning("could not merge the runs of %s: %s", path, error)
