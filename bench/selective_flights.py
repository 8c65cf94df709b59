"""200 selective queries on three million flights, in a layout that was learned from 200 others."""

from bench.harness import Bench, Session, Warehouse, data
from bench.harness.peers import duckdb_on, each_running, polars_on


def prepare(warehouse: Warehouse) -> None:
    warehouse.rows("load", "flights", data.flights())
    warehouse.rows("optimize", "flights", "--workload", data.flights("train.sql"))


def run(bench: Bench) -> None:
    warehouse = bench.prepared("flights-learned", prepare)
    learned = {"flights": warehouse.files("flights")}
    with Session(warehouse) as session:
        engines = {
            "Skipstone": session.query,
            "DuckDB on the original": duckdb_on({"flights": [data.flights()]}),
            "DuckDB": duckdb_on(learned),
            "Polars": polars_on(learned),
        }
        results = bench.contest(each_running(engines, data.statements(data.flights("test.sql"))))
        ours = results["Skipstone"]
        ours.peak_bytes = session.peak_bytes()

    bench.ratio(
        "Flights: speed-up over DuckDB on the original", results["DuckDB on the original"], ours, at_least=3
    )
    for peer, target in (("DuckDB", 2), ("Polars", 2)):
        bench.ratio(f"Flights, same files: speed-up over {peer}", results[peer], ours, at_least=target)
