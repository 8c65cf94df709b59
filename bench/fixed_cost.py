"""What a statement costs when it reads no data, against DuckDB on a table of its own, in memory.

Both times run from the text to an Arrow table. DuckDB's include its Python client.
"""

from bench.harness import Bench, Session, connect_duckdb, timed
from bench.harness.peers import each_running

TABLE = "CREATE TABLE t AS SELECT i AS id, i % 100 AS amount, 'k' || i % 7 AS kind FROM range(1000000) r(i)"
QUERIES = {
    "SELECT 1": "SELECT 1",
    "a query that skips every file": "SELECT count(*), avg(amount) FROM t WHERE id < 0 AND kind = 'k3'",
}
REPEATS = 500


def run(bench: Bench) -> None:
    warehouse, duck = bench.warehouse(), connect_duckdb()
    warehouse.sql(TABLE)
    duck.execute(TABLE)
    with Session(warehouse) as session:
        engines = {
            "Skipstone": session.query,
            "DuckDB": lambda query: timed(lambda: duck.execute(query).to_arrow_table()),
        }
        for name, query in QUERIES.items():
            results = bench.contest(each_running(engines, [query] * REPEATS))
            label = f"{REPEATS} times {name}: time / DuckDB's"
            bench.ratio(label, results["Skipstone"], results["DuckDB"], at_most=1.25)
