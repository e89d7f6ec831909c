import datetime as dt
import io
import json
import math
import os
import random
import uuid
from decimal import Decimal

import pytest
import sqlalchemy

from graphexport import ExportError, FormatError, StoreError
from graphexport.formats import OptionError, convert, open_exporter


class Database:
    def __init__(self, url):
        self.url, self.table = url, f"t {uuid.uuid4().hex[:8]}"
        self.engine = sqlalchemy.create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
        self.is_sqlite = url.startswith("sqlite")

    def write(self, items, key="k", **options):
        with open_exporter(self.url, table=self.table, key=key, **options) as exporter:
            exporter.export_items(items)
        return exporter

    def run(self, statement):
        with self.engine.begin() as connection:
            result = connection.exec_driver_sql(statement.format(f'"{self.table}"'))
            return [dict(row) for row in result.mappings()] if result.returns_rows else None

    def rows(self):
        return self.run("SELECT * FROM {} ORDER BY 1")

    def column(self, name):
        return [row[name] for row in self.rows()]


@pytest.fixture(params=["sqlite", "postgresql"])
def database(request, tmp_path):
    url = f"sqlite:///{tmp_path}/a.db"
    if request.param == "postgresql":
        url = os.environ.get("GRAPHEXPORT_TEST_POSTGRES") or pytest.skip(
            "GRAPHEXPORT_TEST_POSTGRES is not set"
        )
    database = Database(url)
    yield database
    database.run("DROP TABLE IF EXISTS {}")
    database.engine.dispose()


def test_a_second_run_updates_and_adds_columns(database):
    database.write([{"k": "a", "n": 1, "old": "x"}, {"k": "b", "n": 2, "old": "y"}])
    second = [{"k": "a", "n": 7}, {"k": "b", "old": None}, {"k": "a", "n": 3, "new": 1.5}]
    for _ in range(2):
        database.write(second)
        assert database.rows() == [
            {"k": "a", "n": 3, "old": "x", "new": 1.5},
            {"k": "b", "n": 2, "old": None, "new": None},
        ]


def test_a_key_of_two_fields(database):
    database.write([{"a": 1, "b": 1}, {"a": 1, "b": 2}, {"a": 1, "b": 1}], key=["a", "b"])
    assert sorted(database.column("b")) == [1, 2]


@pytest.mark.parametrize("buffer_size", [1, 500])
@pytest.mark.parametrize(
    "values",
    [[None, 5, 9.99], [0.1, 7], [1, "007"], ["007", 1], [2**60 + 1, 0.5], [1, 10**30], [True]],
)
def test_a_column_never_changes_a_value_to_fit(database, values, buffer_size):
    database.write([{"k": k, "v": v} for k, v in enumerate(values)], buffer_size=buffer_size)
    for stored, value in zip(database.column("v"), values, strict=True):
        assert stored == (str(value) if isinstance(stored, str) else value)


def test_kinds_of_value(database):
    moment = dt.datetime(2024, 1, 2, 3, tzinfo=dt.UTC)
    item = {"k": 1, "b": b"\0\xff", "j": {"a": [moment.date()]}, "t": moment, "d": Decimal("1.10")}
    database.write([item | {"f": math.nan}])
    [row] = database.rows()
    if database.is_sqlite:
        row |= {"j": json.loads(row["j"]), "t": dt.datetime.fromisoformat(row["t"])}
        row |= {"d": Decimal(row["d"])}
    assert math.isnan(float(row.pop("f")))
    assert row == item | {"j": {"a": ["2024-01-02"]}}


def test_names_and_text_stay_text(database):
    item = {"k": "'); DROP TABLE x; --", 'a"b': "%s", "100%": ":x", "a b.?": "\\", "%s": "é"}
    database.write([item])
    assert database.rows() == [item]


def test_bad_items_between_good_ones(database):
    database.run("CREATE TABLE {} (k integer, n integer CHECK (n > 0))")
    items = [{"k": 1, "n": 1}, {"k": 2, "n": -1, "new": 0}, {"n": 1}, {"k": 4, "": 1}, {"k": 5}]
    errors = []
    exporter = database.write(items, on_error=errors.append)
    assert database.rows() == [{"k": 1, "n": 1}, {"k": 5, "n": None}]
    assert sorted(str(error)[:6] for error in errors) == ["at [1]", "at [2]", "at [3]"]
    assert (exporter.exported, exporter.failed) == (2, 3)


def test_a_refusal_at_the_end_is_raised_after_the_rest_is_stored(database):
    database.run("CREATE TABLE {} (k integer PRIMARY KEY CHECK (k <> 2))")
    with pytest.raises(ExportError, match=r"at \[1\]: the database refuses"):
        database.write([{"k": 1}, {"k": 2}, {"k": 3}])
    assert database.column("k") == [1, 3]


def test_a_column_of_the_users_own_is_not_altered(database):
    database.run("CREATE TABLE {} (k integer PRIMARY KEY, n integer)")
    database.write([{"k": 1, "n": 1.5}], on_error=print)
    assert database.column("n") == ([1.5] if database.is_sqlite else [])


def test_a_failed_conversion_changes_nothing(database):
    database.write([{"k": 1}])
    lines = b"".join(b'{"k":%d,"new":1}\n' % n for n in range(30_000)) + b"{"
    with pytest.raises(FormatError):
        convert(
            io.BytesIO(lines), database.url, input_format="jsonl", table=database.table, key="k"
        )
    assert database.rows() == [{"k": 1}]


def test_a_file_that_is_no_database_stays(tmp_path):
    (path := tmp_path / "a.db").write_bytes(b"something else" * 99)
    with pytest.raises(StoreError, match="not a database"):
        open_exporter(path, table="t", key="k").start_exporting()
    assert path.read_bytes() == b"something else" * 99


@pytest.mark.parametrize("url", ["mysql://u:secret@127.0.0.1/d", "sqlite://a.db"])
def test_wrong_urls(url):
    with pytest.raises(OptionError) as caught:
        open_exporter(url, table="t", key="k")
    assert "secret" not in str(caught.value)


@pytest.fixture
def postgres(database):
    if database.is_sqlite:
        pytest.skip("only PostgreSQL has this")
    return database


def refused(database, items, **options):
    errors = []
    exporter = database.write(items, on_error=errors.append, **options)
    assert exporter.exported == len(items) - len(errors)
    return sorted(error.position for error in errors)


def test_a_key_too_long_for_its_index(postgres):
    keys = [f"{n:04}" for n in range(1600)]
    items = [{"k": key} for key in keys]
    items.insert(700, {"k": random.Random(0).randbytes(2000).hex()})
    assert refused(postgres, items) == [700]
    assert postgres.column("k") == keys


@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize(
    "actions",
    [
        ("RAISE(ABORT, 'no')", "RAISE 'no'"),
        ("RAISE(FAIL, 'no')", "RAISE insufficient_privilege"),
        ("RAISE(ROLLBACK, 'no')", "ASSERT false"),
        ("json('{{')", "PERFORM 1 / 0"),
    ],
)
def test_a_trigger_that_raises(database, actions, atomic):
    database.run("CREATE TABLE {} (k integer)")
    body = f"BEGIN SELECT {actions[0]}; END"
    if not database.is_sqlite:
        function = f"$$ BEGIN {actions[1]}; END $$ LANGUAGE plpgsql"
        database.run(f"CREATE OR REPLACE FUNCTION refuse() RETURNS trigger AS {function}")
        body = "EXECUTE FUNCTION refuse()"
    database.run("CREATE TRIGGER t AFTER INSERT ON {} FOR EACH ROW WHEN (NEW.k IN (4, 7)) " + body)
    items = [{"k": k, "new": k} for k in range(9)]
    assert refused(database, items, buffer_size=3, atomic=atomic) == [4, 7]
    assert database.column("new") == [0, 1, 2, 3, 5, 6, 8]


@pytest.mark.parametrize(("atomic", "buffer_size"), [(False, 500), (True, 500), (True, 1)])
def test_a_deferred_constraint_waits_for_later_rows(postgres, atomic, buffer_size):
    postgres.run(
        "CREATE TABLE {0} (k integer PRIMARY KEY, n integer, "
        "parent integer REFERENCES {0} DEFERRABLE INITIALLY DEFERRED)"
    )
    rows = [(1, 0, 2), (2, 0, 4), (3, 0, 99), (5, 0, 4), (5, 1, None), (4, 0, None)]
    items = [dict(zip(("k", "n", "parent"), row, strict=True)) for row in rows]
    assert refused(postgres, items, atomic=atomic, buffer_size=buffer_size) == [2]
    assert postgres.rows() == [items[0], items[1], items[5], items[4]]


def test_a_lost_connection_ends_the_export(postgres):
    url, errors = f"{postgres.url}?application_name=doomed", []
    options = {"table": postgres.table, "key": "k", "mode": "stream", "on_error": errors.append}
    with pytest.raises(OSError, match="connection"), open_exporter(url, **options) as exporter:
        exporter.export_item({"k": 1})
        postgres.run(
            "SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity "
            "WHERE application_name = 'doomed'"
        )
        exporter.export_item({"k": 2})
    assert (errors, postgres.column("k")) == ([], [1])


def test_row_security_refuses_a_row_and_a_missing_privilege_ends_the_export(postgres):
    role = f"r{uuid.uuid4().hex}"
    postgres.run(
        f"CREATE TABLE {{0}} (k integer PRIMARY KEY); CREATE ROLE {role}; "
        "ALTER TABLE {0} ENABLE ROW LEVEL SECURITY; CREATE POLICY p ON {0} USING (k <> 2)"
    )
    postgres.url += f"?options=-crole={role}"
    try:
        with pytest.raises(OSError, match="permission denied"):
            refused(postgres, [{"k": 1}])
        postgres.run(f"GRANT ALL ON {{}} TO {role}")
        assert refused(postgres, [{"k": 1}, {"k": 2}, {"k": 3}]) == [1]
    finally:
        postgres.run(f"DROP OWNED BY {role}; DROP ROLE {role}")
