"""pyspider's `result.db`, which has one table for each project."""

from collections.abc import Iterator

from graphexport.errors import FormatError
from graphexport.integrations.databases.sqlite import (
    EVERY_PROJECT,
    SqliteSource,
    from_epoch,
    from_json,
)
from graphexport.store.entry import Entry


class PyspiderSource(SqliteSource):
    """The results, oldest first, keyed by `taskid`, with `url` and `updatetime` as provenance."""

    key_field = "taskid"
    prefix = "resultdb_"
    shares = False

    def entries(self) -> Iterator[Entry]:
        tables = [table for table in self.tables if table.startswith(self.prefix)]
        # Until its first result, pyspider's database has no table at all.
        if self.tables and not tables:
            raise self.not_a(f"pyspider's result.db, whose tables are {self.prefix}PROJECT")
        for project in self.chosen([table.removeprefix(self.prefix) for table in tables]):
            yield from self._results(project)

    def _results(self, project: str) -> Iterator[Entry]:
        table, is_one_of_many = self.prefix + project, self.project == EVERY_PROJECT
        rows = self.rows(table, ["taskid", "url", "updatetime", "result"])
        for _, taskid, url, updated, text in rows:
            try:
                result, time = from_json(text, "result"), from_epoch(updated, "updatetime")
            except FormatError as error:
                self.reject(self.fault_in(f"table {table}, task {taskid!r:.80}", error))
                continue
            # A taskid is a hash of the URL, so two projects may have the same one.
            yield Entry(result, f"{project}:{taskid}" if is_one_of_many else taskid, url, time)
