"""All columns of one order, from the 60 million rows of TPC-H SF10 lineitem sorted by order key."""

import random

from bench.harness import Bench, Session, Warehouse, WrongAnswer, data, quoted
from bench.harness.peers import duckdb_on, each_running, polars_on

KEYS = 20


def prepare(warehouse: Warehouse) -> None:
    warehouse.sql(f"CREATE TABLE lineitem SORTED BY (l_orderkey) AS FROM {quoted(data.tpch(10, 'lineitem'))}")


def queries() -> list[str]:
    # TPC-H uses the first 8 of every 32 keys.
    keys = [32 * group + 1 + group % 7 for group in random.Random(1).sample(range(60_000_000 // 32), KEYS)]
    return [f"SELECT * FROM lineitem WHERE l_orderkey = {key}" for key in keys]


def run(bench: Bench) -> None:
    warehouse = bench.prepared("lineitem-sf10-sorted", prepare)
    files = {"lineitem": warehouse.files("lineitem")}
    with Session(warehouse) as session:
        engines = {
            "Skipstone": session.query,
            "DuckDB": duckdb_on(files),
            "Polars": polars_on(files),
        }
        results = bench.contest(each_running(engines, queries()), rounds=5)
        ours = results["Skipstone"]
        ours.peak_bytes = session.peak_bytes()

    if not all(rows.num_rows for rows in ours.answer):
        raise WrongAnswer("A key that exists was not found")
    for peer, target in (("DuckDB", 3), ("Polars", 3)):
        bench.ratio(f"One key of SF10 lineitem: speed-up over {peer}", results[peer], ours, at_least=target)
