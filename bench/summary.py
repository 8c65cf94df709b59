"""table_summary of TPC-H SF1 lineitem, against DuckDB's SUMMARIZE. The topic `spark` has Spark's."""

import math
from collections.abc import Callable

from bench.harness import Bench, Sample, Session, Warehouse, WrongAnswer, data, timed
from bench.harness.peers import duckdb_on

STATEMENT = "FROM table_summary('lineitem')"


def against(
    bench: Bench,
    warehouse: Warehouse,
    peer: str,
    summarize: Callable[[], object],
    at_least: float,
    rounds: int,
) -> None:
    """Quartiles are approximate on both sides, so the answers are checked apart from the timing."""
    with Session(warehouse) as session:
        entrants = {
            "ours": lambda: Sample(session.query(STATEMENT).seconds),
            peer: lambda: Sample(timed(summarize).seconds),
        }
        results = bench.contest(entrants, rounds, warm_up=rounds > 1)
    bench.ratio(
        f"Summarising SF1 lineitem: speed-up over {peer}", results[peer], results["ours"], at_least=at_least
    )


def run(bench: Bench) -> None:
    warehouse = bench.warehouse()
    warehouse.rows("load", "lineitem", data.tpch(1, "lineitem"))
    duckdb = duckdb_on({"lineitem": warehouse.files("lineitem")})
    for ours, theirs in zip(
        warehouse.sql(STATEMENT), duckdb("SUMMARIZE lineitem").answer.to_pylist(), strict=True
    ):
        close = ours["mean"] is None or all(
            math.isclose(ours[mine], float(theirs[other]))
            for mine, other in (("mean", "avg"), ("stddev", "std"))
        )
        if not close or any(ours[figure] != theirs[figure] for figure in ("min", "max", "count")):
            raise WrongAnswer(f"{ours} against {theirs}")
    against(
        bench, warehouse, "DuckDB's SUMMARIZE", lambda: duckdb("SUMMARIZE lineitem"), at_least=1, rounds=3
    )
