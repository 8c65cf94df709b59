"""The databases that rows are fetched from."""

import itertools
import sqlite3
import time
from contextlib import closing, nullcontext
from dataclasses import dataclass

import pytest

from tools import databases

TABLE_NUMBERS = itertools.count()
DEADLINE_SECONDS = 60


@dataclass
class SqliteFile:
    path: object
    scheme = "sqlite"

    @property
    def url(self):
        return f"sqlite:{self.path}"

    def session(self):
        return nullcontext(self)

    def run(self, statements):
        with closing(sqlite3.connect(self.path, timeout=60, autocommit=True)) as connection:
            if not statements.startswith("SELECT"):
                connection.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF;" + statements)
                return ""
            rows = connection.execute(statements)
            return "".join("\t".join(map(str, row)) + "\n" for row in rows)


class Source:
    """A table of a database, with a name of its own, and its copy `t` in the warehouse."""

    def __init__(self, database, warehouse):
        self.database = database
        self.warehouse = warehouse
        self.name = f"source_{next(TABLE_NUMBERS)}"
        self.timestamp = "DATETIME(6)" if database.scheme == "mysql" else "TIMESTAMP"

    def run(self, statements):
        """`$t` stands for the table."""
        return self.database.run(statements.replace("$t", self.name) + ";")

    def insert(self, rows):
        self.run(f"INSERT INTO $t VALUES {', '.join(f'({row})' for row in rows)}")

    def wait_for(self, query, answer):
        """Asks the source until it gives this answer."""
        deadline = time.monotonic() + DEADLINE_SECONDS
        while (last := self.run(query).strip()) != answer:
            assert time.monotonic() < deadline, f"{query} still gives {last}"
            time.sleep(0.02)

    def arguments(self, *options):
        return ["fetch", "t", "--source", self.database.url, "--source-table", self.name, *options]

    def fetch(self, *options):
        [report] = self.warehouse.rows(*self.arguments(*options))
        return report

    def changes(self, *options):
        report = self.fetch(*options)
        return report["inserted_rows"], report["updated_rows"], report["deleted_rows"]

    def notices(self, *options):
        done = self.warehouse.run(*self.arguments(*options))
        assert done.returncode == 0, done.stderr
        return done.stderr

    def refusal(self, *options):
        done = self.warehouse.run(*self.arguments(*options))
        assert done.returncode == 1, done.stdout + done.stderr
        return done.stderr

    def copied(self, column="id"):
        return self.warehouse.value(f"SELECT coalesce(list({column} ORDER BY {column}), []) FROM t")

    def assert_copied(self, columns):
        """For columns of numbers and text, without NULL."""
        ours = self.warehouse.sql(f"SELECT {columns} FROM t")
        theirs = self.run(f"SELECT {columns} FROM $t").splitlines()
        assert sorted("\t".join(map(str, row.values())) for row in ours) == sorted(theirs)


# Neither server is in UTC, and PostgreSQL prints dates and floats in ways that do not read back.
@pytest.fixture(scope="session")
def postgres_server():
    with databases.postgres("TimeZone=Asia/Tokyo", "DateStyle=German", "extra_float_digits=-3") as server:
        yield server


@pytest.fixture(scope="session")
def mysql_server():
    with databases.mysql("default-time-zone=+09:00") as server:
        yield server


@pytest.fixture
def postgres(postgres_server, warehouse):
    return Source(postgres_server, warehouse)


@pytest.fixture
def mysql(mysql_server, warehouse):
    return Source(mysql_server, warehouse)


@pytest.fixture
def sqlite(tmp_path, warehouse):
    return Source(SqliteFile(tmp_path / "source.db"), warehouse)


@pytest.fixture(params=["postgres", "mysql"])
def served(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["postgres", "mysql", "sqlite"])
def source(request):
    return request.getfixturevalue(request.param)
