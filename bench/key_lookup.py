"""All columns of one order, from the 60 million rows of TPC-H SF10 lineitem sorted by order key."""

import random

from bench.harness import Bench, Session, Warehouse, WrongAnswer, data, quoted
from bench.harness.peers import duckdb_on, each_running, polars_on

KEYS = 20


def prepare(warehouse: Warehouse) -> None:
    warehouse.sql(f"CREATE TABLE lineitem SORTED BY (l_orderkey) AS FROM {quoted(data.tpch(10, 'lineitem'))}")


def run(bench: Bench) -> None:
    warehouse = bench.prepared("lineitem-sf10-sorted", prepare)
    files = {"lineitem": warehouse.files("lineitem")}
    # TPC-H uses the first 8 of every 32 keys.
    keys = [32 * group + 1 + group % 7 for group in random.Random(1).sample(range(60_000_000 // 32), KEYS)]
    with Session(warehouse) as session:
        engines = {
            "Skipstone": session.query,
            "DuckDB": duckdb_on(files),
            "DuckDB with cached footers": duckdb_on(files, cache_footers=True),
            "Polars": polars_on(files),
        }
        queries = (f"SELECT * FROM lineitem WHERE l_orderkey = {key}" for key in keys)
        results = bench.contest(each_running(engines, queries), rounds=5)
        ours = results["Skipstone"]
        ours.peak_bytes = session.peak_bytes()

    if not all(rows.num_rows for rows in ours.answer):
        raise WrongAnswer("A key that exists was not found")
    for peer, target in (("DuckDB", 3), ("Polars", 3), ("DuckDB with cached footers", None)):
        bench.ratio(f"One key of SF10 lineitem: speed-up over {peer}", results[peer], ours, at_least=target)
