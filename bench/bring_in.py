"""Bringing data in: loading CSV, adopting Parquet files, and fetching from PostgreSQL."""

import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from bench.harness import (
    Bench,
    Sample,
    Warehouse,
    connect_duckdb,
    data,
    quoted,
    run_process,
    run_python,
    timed,
)
from tools.databases import Database, postgres

FILES = 10_000
FILE_ROWS = 100
FETCHED_ROWS = 5_000_000
LINEITEM_TOTALS = "SELECT count(*), sum(l_orderkey)::BIGINT, max(l_shipdate)::VARCHAR FROM"


def emptied(bench: Bench, name: str = "warehouse") -> Warehouse:
    warehouse = bench.warehouse(name)
    shutil.rmtree(warehouse.path, ignore_errors=True)
    return warehouse


def lineitem_csv() -> Path:
    def write(path: Path) -> None:
        connect_duckdb().execute(
            f"COPY (FROM {quoted(data.tpch(1, 'lineitem'))}) TO {quoted(path)} (FORMAT csv)"
        )

    return data.cached("tpch-sf1/lineitem.csv", write)


def load(bench: Bench) -> None:
    csv = lineitem_csv()
    copy = quoted(bench.scratch / "copy.parquet")

    def ours() -> Sample:
        warehouse = emptied(bench)
        sample = run_process(warehouse.command("load", "t", csv))
        sample.answer = list(warehouse.sql(f"{LINEITEM_TOTALS} t")[0].values())
        return sample

    def duckdb() -> Sample:
        with connect_duckdb() as duck:
            seconds = timed(lambda: duck.execute(f"COPY (FROM read_csv({quoted(csv)})) TO {copy}")).seconds
            return Sample(seconds, list(duck.execute(f"{LINEITEM_TOTALS} {copy}").fetchone()))

    results = bench.contest({"Skipstone": ours, "DuckDB": duckdb})
    label = "Loading SF1 lineitem from CSV: time / DuckDB's copy to Parquet"
    bench.ratio(label, results["Skipstone"], results["DuckDB"], at_most=1.3)


def write_small_files(folder: Path) -> None:
    """PyIceberg takes a partition's value from the file, so each holds its folder's column too."""
    rows = next(pq.ParquetFile(data.tpch(1, "orders")).iter_batches(FILES * FILE_ROWS))
    for number in range(FILES):
        path = folder / f"batch={number // 100}" / f"{number}.parquet"
        path.parent.mkdir(parents=True, exist_ok=True)
        part = pa.table(rows.slice(number * FILE_ROWS % (rows.num_rows - FILE_ROWS), FILE_ROWS))
        pq.write_table(part.append_column("batch", pa.array([number // 100] * FILE_ROWS, pa.int32())), path)


PYICEBERG_SETUP = """
import sqlite3  # before pyarrow, which would load the system's older C++ library
import pathlib, sys, pyarrow.parquet as pq
from pyiceberg.catalog.sql import SqlCatalog
import pyiceberg.io.pyarrow
catalog = SqlCatalog("warehouse", uri=f"sqlite:///{sys.argv[1]}/catalog.db", warehouse=f"file://{sys.argv[1]}")
catalog.create_namespace("main")
files = sorted(map(str, pathlib.Path(sys.argv[2]).rglob("*.parquet")))
table = catalog.create_table("main.t", pq.read_schema(files[0]))
table.update_spec().add_identity("batch").commit()
"""


def adopt(bench: Bench) -> None:
    folder = data.cached(f"orders-in-{FILES}-files", write_small_files)

    def answered(sample: Sample, warehouse: Warehouse) -> Sample:
        totals = "count(*), count(DISTINCT partition), sum(record_count)::BIGINT"
        sample.answer = warehouse.value(f"SELECT [{totals}] FROM table_files('t')")
        return sample

    def ours() -> Sample:
        warehouse = emptied(bench)
        return answered(run_process(warehouse.command("load", "t", folder, "--in-place")), warehouse)

    def pyiceberg() -> Sample:
        warehouse = emptied(bench)
        warehouse.path.mkdir()
        return answered(
            run_python("table.add_files(files)", warehouse.path, folder, setup=PYICEBERG_SETUP), warehouse
        )

    ours()  # brings the files into the page cache, for both
    results = bench.contest({"Skipstone": ours, "PyIceberg": pyiceberg}, warm_up=False)
    label = f"Adopting {FILES:,} files: speed-up over PyIceberg's add_files"
    bench.ratio(label, results["PyIceberg"], results["Skipstone"], at_least=5)


def fill_orders(database: Database, table: str, rows: int) -> None:
    database.run(f"""
        CREATE UNLOGGED TABLE {table} AS
        SELECT id, (id * 7919 % 150000)::int AS customer,
               (ARRAY['open', 'paid', 'sent'])[id % 3 + 1] AS status,
               (id * 104729 % 5000000 / 100.0)::numeric(12, 2) AS total,
               timestamp '2024-01-01' + id * interval '3.217 s' AS updated_at, md5(id::text) AS note
        FROM generate_series(1::bigint, {rows}) id;
        ALTER TABLE {table} ADD PRIMARY KEY (id);
        VACUUM (FREEZE, ANALYZE) {table};
    """)


def fetch(bench: Bench) -> None:
    file = bench.scratch / "orders.txt"
    with postgres() as database:
        fill_orders(database, "orders", FETCHED_ROWS)
        fill_orders(database, "half", FETCHED_ROWS // 2)

        def ours(table: str) -> Sample:
            warehouse = emptied(bench)
            sample = run_process(
                warehouse.command("fetch", "t", "--source", database.url, "--source-table", table)
            )
            sample.answer = warehouse.value("SELECT count(DISTINCT id) FROM t")
            return sample

        def psql() -> Sample:
            seconds = timed(lambda: database.run(f"\\copy orders TO {quoted(file)}")).seconds
            with file.open("rb") as lines:
                return Sample(seconds, sum(1 for _ in lines))

        results = bench.contest({"Skipstone": lambda: ours("orders"), "psql": psql})
        half = bench.contest({"Skipstone": lambda: ours("half")}, warm_up=False)["Skipstone"]

    whole = results["Skipstone"]
    bench.ratio(
        "Fetching 5 million rows from PostgreSQL: time / psql's \\copy", whole, results["psql"], at_most=2
    )
    assert whole.peak_bytes and half.peak_bytes
    growth = whole.peak_bytes / half.peak_bytes
    bench.figure(
        "Fetching: peak memory / that for half the rows", growth, "x", at_most=1.2, detail=f"{whole} / {half}"
    )


def run(bench: Bench) -> None:
    load(bench)
    adopt(bench)
    fetch(bench)
