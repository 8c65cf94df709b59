"""All TPC-DS and TPC-H queries at SF1, on analysed tables, give the answers of DuckDB's own tables."""

from collections.abc import Mapping
from pathlib import Path

from bench.harness import Bench, Session, Warehouse, check_same, connect_duckdb, data, quoted


def load_and_analyze(warehouse: Warehouse, tables: Mapping[str, Path]) -> None:
    for name, path in tables.items():
        warehouse.sql(f"CREATE TABLE {name} AS FROM {quoted(path)}; ANALYZE {name}")


def check(bench: Bench, suite: str, tables: Mapping[str, Path], queries: Mapping[str, str]) -> None:
    warehouse = bench.prepared(f"{suite.lower()}-sf1-analysed", lambda new: load_and_analyze(new, tables))
    duck = connect_duckdb()
    for name, path in tables.items():
        duck.execute(f"CREATE TABLE {name} AS FROM {quoted(path)}")
    with Session(warehouse) as session:
        for name, query in queries.items():
            check_same(f"{suite} {name}", session.query(query).answer, duck.execute(query).to_arrow_table())
    bench.figure(f"{suite} SF1: queries that give DuckDB's answer", len(queries), "")


def run(bench: Bench) -> None:
    check(bench, "TPC-DS", data.tpcds(1), data.tpcds_queries())
    check(bench, "TPC-H", {name: data.tpch(1, name) for name in data.TPCH_TABLES}, data.tpch_queries())
