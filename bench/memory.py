"""Peak resident memory under a limit of 256 MB, for awkward shapes of table, and for ten times their rows.

The tables compress well, so that they are quick to make. Spilled rows need about 10 GB of disk.
"""

import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from bench.harness import Bench, Sample, Warehouse, WrongAnswer, quoted, run_process

LIMIT = "256MB"
MOST_RESIDENT_MB = 450


@dataclass
class LimitedTable:
    """A table `t` with ids from 0 to `rows`, and statements on it that run under a memory limit."""

    warehouse: Warehouse
    rows: int
    limit: str

    def create(self, columns: str) -> None:
        self.warehouse.sql(f"CREATE TABLE t AS SELECT id, {columns} FROM range({self.rows}) AS ids(id)")

    def run(self, *arguments: str, name: str = "t") -> Sample:
        """Runs the program, after which the table must still have every row."""
        spills = self.warehouse.path.parent
        sample = run_process(
            self.warehouse.command("--memory-limit", self.limit, "--temp-dir", spills, *arguments)
        )
        found = self.warehouse.sql(f"SELECT count(*) AS count, sum(id)::BIGINT AS total FROM {name}")
        if found != [{"count": self.rows, "total": self.rows * (self.rows - 1) // 2}]:
            raise WrongAnswer(f"{arguments} left {found} of {self.rows} rows")
        return sample


Steps = Iterator[tuple[str, Sample]]


def long_strings(table: LimitedTable) -> Steps:
    table.create("md5(id::VARCHAR) || repeat('x', 100000) AS s")
    yield "sort", table.run("sql", "OPTIMIZE t SORT BY (s)")


def many_columns(table: LimitedTable) -> Steps:
    table.create(", ".join(f"(id + {column}) % 1000 AS c{column}" for column in range(1, 3000)))
    yield "ANALYZE", table.run("sql", "ANALYZE t")
    yield "Z-order", table.run("sql", "OPTIMIZE t ZORDER BY (c1, id)")


def long_lists(table: LimitedTable) -> Steps:
    table.create("hash(id) % 1000 AS key, list_resize([id::FLOAT], 1536, (id % 100)::FLOAT) AS embedding")
    yield "scan", table.run("sql", "SELECT sum(embedding[1536]) FROM t")
    yield "sort", table.run("sql", "OPTIMIZE t SORT BY (key)")


def many_threads(table: LimitedTable) -> Steps:
    table.create(
        "(hash(id) % 100000)::INT AS a, (hash(-id) % 100000)::INT AS b, id % 10000 / 100 AS price, "
        "DATE '2020-01-01' + (id % 2000)::INT AS day, 'customer ' || id % 50000 AS name"
    )
    csv = table.warehouse.path / "rows.csv"
    table.warehouse.sql(f"COPY t TO {quoted(csv)}")
    threads = ("--threads", "32")
    yield "CSV load", table.run(*threads, "load", "loaded", str(csv), name="loaded")
    yield "Z-order", table.run(*threads, "sql", "OPTIMIZE t ZORDER BY (a, b)")
    merge = (
        "MERGE INTO t USING (FROM loaded WHERE id % 3 = 0) AS changed USING (id) "
        "WHEN MATCHED THEN UPDATE SET price = changed.price + 1, name = changed.name "
        "WHEN NOT MATCHED THEN INSERT"
    )
    yield "MERGE", table.run(*threads, "sql", merge)


SHAPES: list[tuple[str, Callable[[LimitedTable], Steps], int]] = [
    ("strings of 100 kB", long_strings, 3_000),
    ("rows of 3,000 columns", many_columns, 10_000),
    ("lists of 1,536 floats", long_lists, 50_000),
    ("rows on 32 threads", many_threads, 3_000_000),
]


def run(bench: Bench) -> None:
    for name, steps, fewest_rows in SHAPES:
        for rows in (fewest_rows, 10 * fewest_rows):
            warehouse = bench.warehouse()
            for step, sample in steps(LimitedTable(warehouse, rows, LIMIT)):
                bench.figure(
                    f"{rows:,} {name} in {LIMIT}, {step}: resident",
                    (sample.peak_bytes or 0) / 2**20,
                    " MB",
                    at_most=MOST_RESIDENT_MB,
                    detail=str(sample),
                )
            shutil.rmtree(warehouse.path)
