"""One table kept twice, in Skipstone and in plain DuckDB, and the checks that the two agree."""

import itertools
import re
from collections import Counter
from contextlib import ExitStack
from dataclasses import dataclass, field
from random import Random

from model_columns import ID, carried_over, condition, scalars

from bench.harness.session import Session
from tools.warehouse import connect_duckdb


def unsigned_zeros(value):
    """DuckDB's UPDATE leaves a zero in place when it should change its sign."""
    return re.sub(r"-0\.0\b", "0.0", value) if isinstance(value, str) and "-0.0" in value else value


def rows_in(table):
    return zip(*(map(unsigned_zeros, column.to_pylist()) for column in table.columns), strict=True)


def rows_of(table):
    return Counter(rows_in(table))


def assert_same(label, ours, expected):
    if ours != expected:
        missing, extra = list((expected - ours).items()), list((ours - expected).items())
        raise AssertionError(
            f"{label}\n{len(missing)} missing: {missing[:3]}\n{len(extra)} extra: {extra[:3]}"
        )


@dataclass(frozen=True)
class Copy:
    """The model's rows at some moment, in a table of their own."""

    table: str
    columns: tuple


@dataclass
class Definition:
    """What a ROLLBACK undoes besides rows."""

    columns: tuple = (ID,)
    version: int = 2
    partitioning: tuple = ()  # pairs of a transform, such as "day({})", and a column's key
    sort_keys: tuple = ()
    current_snapshot: int | None = None


@dataclass
class History:
    copies: dict = field(default_factory=dict)  # by snapshot id
    times: dict = field(default_factory=dict)  # when each was committed, if it can be found by that
    lineage: dict = field(default_factory=dict)  # _row_id and _last_updated_sequence_number by id


class Model(ExitStack):
    def __init__(self, warehouse, seed):
        super().__init__()
        self.warehouse = warehouse
        self.random = Random(seed)
        self.log = []
        self.table = Definition()
        self.history = History()
        self.numbers = itertools.count(1)
        self.next_id = 0
        self.reserved_names = set()  # a REST catalog keeps a partition field's name from other columns
        self.duck = self.enter_context(connect_duckdb(threads=1))
        self.duck.execute("SET TimeZone = 'UTC'")
        self.session, self.other_session = self.connect(), self.connect()

    def connect(self):
        session = self.enter_context(Session(self.warehouse))
        session.query("SET TimeZone = 'UTC'")
        return session

    def swap_sessions(self):
        self.session, self.other_session = self.other_session, self.session
        self.log.append("-- in the other session")

    def ask(self, query):
        return self.session.query(query).answer

    def ours(self, statement):
        self.log.append(f"{statement};")
        return self.ask(statement)

    def expected(self, statement):
        return self.duck.execute(statement).to_arrow_table()

    def ids(self):
        return self.expected("SELECT id FROM t ORDER BY id")["id"].to_pylist()

    def fresh_ids(self, count):
        self.next_id += count
        return self.next_id - count, self.next_id

    def condition(self, prefix=""):
        return condition(self.random, self.table.columns, self.ids(), prefix)

    def copy(self):
        copy = Copy(f"copy_{next(self.numbers)}", self.table.columns)
        self.duck.execute(f"CREATE TABLE {copy.table} AS FROM t")
        return copy

    def restore(self, copy):
        """Gives the model a copy's rows in today's columns."""
        columns = self.table.columns
        self.duck.execute(f"CREATE OR REPLACE TABLE t ({', '.join(column.definition for column in columns)})")
        values = ", ".join(carried_over(column, copy.columns) for column in columns)
        self.duck.execute(f"INSERT INTO t SELECT {values} FROM {copy.table}")

    def note_snapshots(self):
        """Keeps the model's rows as those of a new snapshot, and forgets expired snapshots."""
        listed = self.ask("SELECT snapshot_id, committed_at::VARCHAR AS at FROM table_snapshots('t')")
        times = dict(zip(*listed.to_pydict().values(), strict=True))
        copies = {key: self.history.copies.get(key) for key in times}
        if new := [key for key in times if key not in self.history.copies]:
            copies[new[-1]] = self.copy()
            self.table.current_snapshot = new[-1]
        self.history.copies = copies
        return times

    def compare(self, query, source="t", model="t"):
        """`query` reads from {}."""
        ours = query.replace("FROM {}", f"FROM {source}")
        expected = self.expected(query.replace("FROM {}", f"FROM {model}"))
        assert_same(ours, rows_of(self.ask(ours)), rows_of(expected))

    def check_rows(self, source="t", copy=None):
        model, columns = (copy.table, copy.columns) if copy else ("t", self.table.columns)
        self.compare("SELECT r::VARCHAR FROM (FROM {}) r", source, model)
        column, ids = self.random.choice(scalars(columns)), self.ids()
        extremes = ", ".join(f"{extreme}({column.path})::VARCHAR" for extreme in ("min", "max"))
        totals = f"count(*), count({column.path}), {extremes}"
        queries = [
            f"SELECT id, {column.path}::VARCHAR FROM {{}} WHERE {condition(self.random, columns, ids)}",
            f"SELECT count(*) FROM {{}} WHERE {condition(self.random, columns, ids)}",
            f"SELECT {totals} FROM {{}}",
            f"SELECT id FROM {{}} ORDER BY {column.path} {self.random.choice(['ASC', 'DESC'])}, id LIMIT 3",
        ]
        for query in queries[:2] + self.random.sample(queries[2:], 1):
            self.compare(query, source, model)

    def check_types(self):
        query = "SELECT column_name, column_type FROM (DESCRIBE t)"
        assert self.ask(query).to_pylist() == self.expected(query).to_pylist()

    def check_time_travel(self):
        known = [key for key, copy in self.history.copies.items() if copy]
        if known:
            key = self.random.choice(known)
            by_time = key in self.history.times and self.random.random() < 0.3
            at = f"TIMESTAMP => '{self.history.times[key]}'::TIMESTAMPTZ" if by_time else f"VERSION => {key}"
            self.check_rows(f"t AT ({at})", self.history.copies[key])

    def check_changes(self, since):
        """table_changes must lead from an earlier snapshot's rows to today's."""
        earlier, columns = self.history.copies.get(since), self.table.columns
        if earlier is None:
            return
        row = f"row({', '.join(column.quoted for column in columns)})::VARCHAR"
        values = ", ".join(
            f"{carried_over(column, earlier.columns)} AS {column.quoted}" for column in columns
        )
        rows = rows_of(self.expected(f"SELECT {row} FROM (SELECT {values} FROM {earlier.table})"))
        query = f"SELECT {row}, _change_type FROM table_changes('t', {since})"
        for text, kind in rows_in(self.ask(query)):
            rows[text,] += 1 if kind == "INSERT" else -1
            assert rows[text,] in (0, 1), f"{query}: {kind} of {text}"
        assert_same(query, +rows, rows_of(self.expected(f"SELECT {row} FROM t")))

    def check_lineage(self, may_update):
        """A row keeps its _row_id for life, and its sequence number until it is updated."""
        query = "SELECT id, _row_id, _last_updated_sequence_number FROM t WHERE _row_id IS NOT NULL"
        now = {key: (row_id, sequence) for key, row_id, sequence in rows_of(self.ask(query))}
        assert len({row_id for row_id, _ in now.values()}) == len(now), "Two rows share a _row_id"
        for key in self.history.lineage.keys() & self.ids():
            (row_id, sequence), after = self.history.lineage[key], now.get(key)
            assert after == (row_id, sequence) or (
                may_update and after and after[0] == row_id and after[1] > sequence
            ), f"The lineage of id {key} went from {(row_id, sequence)} to {after}"
        self.history.lineage = now

    def check_pyiceberg(self):
        names = [column.name for column in self.table.columns]
        scan = self.warehouse.iceberg("t").scan()
        if not self.ids():  # pyarrow cannot make an empty column of UUIDs
            assert not list(scan.plan_files())
            return
        read = scan.to_arrow()
        assert read.column_names == names
        self.duck.register("pyiceberg", read)
        typed = ", ".join(f"{c.quoted}::{c.sql_type} AS {c.quoted}" for c in self.table.columns)
        assert_same(
            "PyIceberg's rows",
            rows_of(self.expected(f"SELECT r::VARCHAR FROM (SELECT {typed} FROM pyiceberg) r")),
            rows_of(self.expected("SELECT r::VARCHAR FROM t r")),
        )
