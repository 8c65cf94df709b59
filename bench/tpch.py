"""The 22 TPC-H queries at SF1, against DuckDB's own Parquet reader on the same files. Little is skipped."""

from bench.harness import Bench, Sample, Session, Warehouse, data
from bench.harness.peers import duckdb_on, each_running


def prepare(warehouse: Warehouse) -> None:
    for table in data.TPCH_TABLES:
        warehouse.rows("load", table, data.tpch(1, table))


def run(bench: Bench) -> None:
    warehouse = bench.prepared("tpch-sf1", prepare)
    duckdb = duckdb_on({table: warehouse.files(table) for table in data.TPCH_TABLES})
    ours: dict[str, Sample] = {}
    theirs: dict[str, Sample] = {}
    with Session(warehouse) as session:
        for name, query in data.tpch_queries().items():
            results = bench.contest(
                each_running({"Skipstone": session.query, "DuckDB": duckdb}, [query]), rounds=5
            )
            ours[name], theirs[name] = results["Skipstone"], results["DuckDB"]
            print(f"{name}  {ours[name].seconds / theirs[name].seconds:.2f}x  {ours[name]} / {theirs[name]}")
        total = Sample.total(ours.values())
        total.peak_bytes = session.peak_bytes()

    worst = max(ours, key=lambda name: ours[name].seconds / theirs[name].seconds)
    bench.ratio("TPC-H SF1: total time / DuckDB's", total, Sample.total(theirs.values()), at_most=1.05)
    bench.ratio(f"TPC-H SF1: the worst query ({worst}) / DuckDB's", ours[worst], theirs[worst], at_most=1.3)
