"""Store rows in transactions, so that a row which the database refuses costs only itself."""

from itertools import chain
from typing import Any

from graphexport.errors import ExportError
from graphexport.formats.sql.tables import Row, Table

Numbered = tuple[int, Row]
"""An item's position, and its row."""


class Batches:
    """`errors` are the driver's and SQLAlchemy's. One that is no row's fault is raised."""

    def __init__(self, table: Table, errors: tuple[type[Exception], ...]) -> None:
        self._table, self._errors = table, errors
        self._is_open = False
        self._uncommitted: list[Row] = []
        """Kept only where a refusal may undo them."""
        self._waiting: dict[tuple[Any, ...], list[Numbered]] = {}
        """By key, the rows that fail a deferred constraint, which later rows may yet satisfy."""
        self._begin()
        table.prepare()
        table.read_rules()

    def store(self, batch: list[Numbered]) -> list[ExportError]:
        """Store what can be stored, and return the errors of the rest."""
        if not self._attempt(batch):
            return []
        refusals = [self._attempt([numbered], may_wait=True) for numbered in batch]
        return [error for error in refusals if error]

    def settle(self) -> list[ExportError]:
        """Store the rows that were waiting, and return the errors of those that still fail."""
        refusals: list[Any] = []
        while self._waiting:
            batch, self._waiting = sorted(chain(*self._waiting.values())), {}
            refusals += self.store(batch)
            if sum(map(len, self._waiting.values())) == len(batch):
                self._waiting = {}
                refusals += [self._attempt([numbered]) for numbered in batch]
        return [error for error in refusals if error]

    def commit(self) -> None:
        if self._is_open:
            self._table.execute("COMMIT")
            self._is_open, self._uncommitted = False, []

    def _begin(self) -> None:
        # Python's sqlite3 leaves DDL out of its transactions, so these are begun by hand.
        self._table.execute(self._table.begin)
        self._is_open = True

    def _attempt(self, batch: list[Numbered], may_wait: bool = False) -> ExportError | None:
        """Store all of `batch` or none of it."""
        table, rows = self._table, [row for _, row in batch]
        if not self._is_open:
            self._begin()
        table.execute("SAVEPOINT batch")
        is_stored = False
        try:
            table.upsert(rows)
            is_stored = True
            if table.defers:
                table.check_deferred()
        except self._errors as error:
            if not table.is_refusal(getattr(error, "orig", error)):
                raise
            self._undo(error)
            if is_stored and may_wait:
                self._waiting.setdefault(table.key_of(rows[0]), []).extend(batch)
                return None
            return ExportError(f"the database refuses it: {cause_of(error)}", position=batch[0][0])
        table.execute("RELEASE SAVEPOINT batch")
        if table.rolls_back:
            self._uncommitted += rows
        for row in rows if self._waiting else ():
            for _, older in self._waiting.get(table.key_of(row), ()):
                older.update(row)  # Stored later, it must not undo this newer one.
        return None

    def _undo(self, error: Exception) -> None:
        table = self._table
        if table.rolls_back and not table.driver.in_transaction:
            self._begin()
            table.prepare()
            table.upsert(self._uncommitted)
            return
        try:
            table.execute("ROLLBACK TO SAVEPOINT batch")
            table.execute("RELEASE SAVEPOINT batch")
        except self._errors:
            raise error from None
        table.read_columns()


def cause_of(error: Exception) -> str:
    """The driver's own first line, without the statement and rows that SQLAlchemy adds."""
    return str(getattr(error, "orig", error)).partition("\n")[0][:300]
