"""Clustering TPC-H SF1 lineitem on three columns, against DuckDB's sorted copy and delta-rs's Z-order."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
from deltalake import DeltaTable, write_deltalake

from bench.harness import Bench, Sample, Warehouse, connect_duckdb, data, quoted, run_process, run_python

COLUMNS = ["l_shipdate", "l_discount", "l_quantity"]


def digest(files: list[str]) -> object:
    """Of all the rows, in any order."""
    query = f"SELECT count(*), sum(hash(t))::VARCHAR FROM read_parquet([{', '.join(map(quoted, files))}]) t"
    return connect_duckdb().sql(query).to_arrow_table()


def timed_optimize(warehouse: Warehouse, table: str, clauses: str, *options: str | Path) -> Sample:
    """Times one rewrite of the table as it was loaded, and leaves it so again."""
    loaded = warehouse.iceberg(table).current_snapshot().snapshot_id
    sample = run_process(warehouse.command(*options, "sql", f"OPTIMIZE {table} {clauses}"))
    sample.answer = digest(warehouse.files(table))
    warehouse.sql(f"CALL rollback_to_snapshot('{table}', {loaded})")
    return sample


def run(bench: Bench) -> None:
    source = data.tpch(1, "lineitem")
    columns = ", ".join(COLUMNS)
    warehouse = bench.warehouse()
    warehouse.rows("load", "lineitem", source)
    delta = bench.scratch / "delta"
    write_deltalake(delta, pq.read_table(source))

    def duckdb() -> Sample:
        copy = bench.scratch / "sorted.parquet"
        statement = f"COPY (FROM {quoted(source)} ORDER BY {columns}) TO {quoted(copy)} (COMPRESSION zstd)"
        setup = "import duckdb; duck = duckdb.connect(config={'autoinstall_known_extensions': False})"
        sample = run_python(f"duck.execute({statement!r})", setup=setup)
        sample.answer = digest([str(copy)])
        return sample

    def delta_rs() -> Sample:
        copy = shutil.copytree(delta, bench.scratch / "delta-copy")
        sample = run_python(
            f"DeltaTable({str(copy)!r}).optimize.z_order({COLUMNS})", setup="from deltalake import DeltaTable"
        )
        sample.answer = digest(DeltaTable(copy).file_uris())
        shutil.rmtree(copy)
        return sample

    results = bench.contest(
        {
            "HILBERT": lambda: timed_optimize(warehouse, "lineitem", f"HILBERT BY ({columns})"),
            "ZORDER": lambda: timed_optimize(warehouse, "lineitem", f"ZORDER BY ({columns})"),
            "SORT": lambda: timed_optimize(warehouse, "lineitem", f"SORT BY ({columns})"),
            "DuckDB": duckdb,
            "delta-rs": delta_rs,
        },
        warm_up=False,
    )
    for method in ("HILBERT", "ZORDER", "SORT"):
        label = f"Lineitem SF1, {method} BY: time /"
        bench.ratio(f"{label} DuckDB's sorted copy", results[method], results["DuckDB"], at_most=1.25)
        bench.ratio(f"{label} delta-rs's z_order", results[method], results["delta-rs"], at_most=0.5)
